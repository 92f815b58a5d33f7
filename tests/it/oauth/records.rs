//! While the audit log refuses rows, nobody gains access and anybody can lose it.

use broker_mcp::db::private::SERVING_ROLE;
use chrono::TimeDelta;
use reqwest::StatusCode;
use serde_json::json;

use super::{client_of, revocation_reasons};
use crate::support::{App, Setup, eventually};

#[tokio::test]
async fn nothing_is_stored_for_a_sign_in_or_consent_that_is_not_on_record() {
    for (kind, table) in [("sign_in", "logins"), ("consent", "grants")] {
        let app = App::start().await;
        let refuse_this_kind = format!(
            "CREATE TRIGGER refuse BEFORE INSERT ON audit_log
             FOR EACH ROW WHEN (NEW.kind = '{kind}') EXECUTE FUNCTION audit_refuse_change()"
        );
        app.execute(&refuse_this_kind).await.unwrap();
        let (url, mut browser) = (client_of(&app).await.authorize_url(&[]), app.browser());
        let page = browser.sign_in_from(&url, App::USER, &[]).await;
        assert_eq!(page.status, StatusCode::SERVICE_UNAVAILABLE, "{kind}");
        assert!(app.rows(&format!("SELECT FROM {table}")).await.is_empty(), "{table}");
        assert_eq!(app.rows("SELECT FROM audit_log").await.len(), usize::from(kind == "consent"));
        assert!(!browser.open("/account").await.text().contains(App::USER));
    }
}

#[tokio::test]
async fn a_revocation_holds_without_the_log_and_goes_on_record_once_it_is_back() {
    let (app, first) = Setup::replicas(2).with_user().await;
    let second = app.sign_in(App::USER).await;
    app.execute(&format!("REVOKE INSERT ON audit_log FROM {SERVING_ROLE}")).await.unwrap();
    let revoked = first.client.post_form("/revoke", &[("token", &first.refresh_token)]).await;
    assert_eq!(revoked.0, StatusCode::OK);
    assert_eq!(second.failure("logout", json!({"everywhere": true})).await["error_type"], "retryable");
    for user in [&first, &second] {
        eventually("it is refused", async || (!user.is_admitted().await).then_some(())).await;
    }
    assert!(app.rows("SELECT FROM logins").await.is_empty());
    assert_eq!(app.sandbox.live_token(App::API_KEY, App::USER), None);

    let sweep = async |replica: usize| app.replicas[replica].gateway.services.oauth.sweep().await.unwrap();
    app.clock.advance(TimeDelta::minutes(1));
    sweep(0).await;
    assert_eq!(revocation_reasons(&app).await, json!([]));
    app.execute(&format!("GRANT INSERT ON audit_log TO {SERVING_ROLE}")).await.unwrap();
    tokio::join!(sweep(0), sweep(1));
    sweep(0).await;
    let on_record = "SELECT arguments::json ->> 'reason' FROM audit_log JOIN grants ON grants.id = grant_id
                     WHERE kind = 'revocation' AND arguments::json ->> 'revoked_at' IS NOT NULL ORDER BY revoked_at";
    assert_eq!(app.column(on_record).await, json!(["client_request", "logout_everywhere"]));
}

#[tokio::test]
async fn barring_a_client_puts_each_of_its_many_grants_on_record_once() {
    let (app, user) = App::with_user().await;
    let more = "INSERT INTO grants (id, user_id, app_id, client_id, may_trade, resource, redirect_uri,
                    disclosure_version, created_at, expires_at)
                SELECT gen_random_uuid(), user_id, app_id, client_id, may_trade, resource, redirect_uri,
                    disclosure_version, created_at, expires_at FROM grants, generate_series(1, 1200)";
    app.execute(more).await.unwrap();
    let body = json!({"client": user.client.id, "reason": "abuse"});
    assert_eq!(app.staff_key("compliance").await.ask("revoke-client", body).await["grants_revoked"], 1201);
    app.clock.advance(TimeDelta::minutes(1));
    app.replicas[0].gateway.services.oauth.sweep().await.unwrap();
    assert_eq!(revocation_reasons(&app).await, json!(vec!["client_revoked"; 1201]));
}

#[tokio::test]
async fn a_logout_on_the_account_page_holds_without_the_log_and_its_row_follows() {
    let (app, user) = App::with_user().await;
    let mut browser = user.browser();
    let page = browser.open("/account").await;
    app.execute(&format!("REVOKE INSERT ON audit_log FROM {SERVING_ROLE}")).await.unwrap();
    let logged_out = browser.submit_form(&page, "form[action='/account/logout']", &[]).await;
    assert_eq!(logged_out.status, StatusCode::OK);
    assert!(app.rows("SELECT FROM logins").await.is_empty());

    app.execute(&format!("GRANT INSERT ON audit_log TO {SERVING_ROLE}")).await.unwrap();
    let row = "SELECT FROM audit_log WHERE kind = 'revocation' AND tool = 'logout'";
    eventually("it is on record", async || app.rows(row).await.pop()).await;
}
