//! Blocking a user, and what becomes of a token that was revoked.

use std::time::Duration;

use chrono::TimeDelta;

use super::*;
use crate::support::User;

async fn is_turned_away(app: &App, broker_user_id: &str) -> bool {
    let page = app.browser().sign_in_from("/reconnect", broker_user_id, &[]).await;
    page.status == 403 && page.text().contains("not among the users")
}

#[tokio::test]
async fn a_block_ends_all_access_on_every_replica_until_it_is_lifted() {
    let (app, user) = Setup { replicas: 2, ..Setup::trading("") }.with_trader().await;
    let (elsewhere, other) = (user.at(&app.urls()[1]), app.sign_in("NEW2").await);
    let proposal = elsewhere.data("place_order", buy_infy(1)).await;
    let operator = app.staff_key("operator").await;
    let blocked = operator.ask("block-user", json!({"user": " ab1234", "reason": "fraud"})).await;
    assert_eq!(blocked["revoked"], json!({"grants_revoked": 1, "token_may_live_at_broker": false}));

    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(!elsewhere.is_admitted().await);
    assert_eq!(user.client.refresh(&user.refresh_token).await.1["error"], "invalid_grant");
    user.press_approve(&proposal).await;
    assert!(app.broker_writes().is_empty() && is_turned_away(&app, App::USER).await);
    assert_eq!(app.sandbox.live_token(App::API_KEY, App::USER), None);
    other.data("get_holdings", json!({})).await;

    let listed = operator.ask("blocks", json!({})).await;
    assert_eq!([&listed[0]["broker_user_id"], &listed[0]["staff"]], [App::USER, "key:operator"]);
    let lifting = json!({"user": "test:ab1234", "reason": "cleared"});
    assert_eq!(operator.ask("unblock-user", lifting.clone()).await, json!([]));
    assert_eq!(operator.status("unblock-user", lifting).await, 404);
    app.sign_in(App::USER).await.data("get_holdings", json!({})).await;
    assert!(!user.is_admitted().await);
}

#[tokio::test]
async fn a_user_who_has_never_signed_in_can_be_blocked() {
    let app = App::start().await;
    let blocked = app.admin("block-user --user new7 --reason sanctions").await.unwrap();
    assert_eq!((&blocked["broker_user_id"], &blocked["revoked"]), (&json!("NEW7"), &Value::Null));
    assert!(is_turned_away(&app, "NEW7").await && !is_turned_away(&app, "NEW8").await);
    let tries = app.admin("search --user NEW7 --kind sign_in").await.unwrap();
    assert_eq!(tries["rows"][0]["outcome"], "user_blocked");

    assert!(app.admin("block-user --user other:NEW7 --reason x").await.unwrap_err().contains("no broker"));
    let officer = app.staff_key("compliance").await;
    assert_eq!(officer.status("block-user", json!({"user": "NEW 7", "reason": "x"})).await, 400);
    app.admin("unblock-user --user NEW7 --reason cleared").await.unwrap();
    app.sign_in("NEW7").await;
}

#[tokio::test]
async fn a_block_holds_although_the_revocation_after_it_is_cut_short() {
    let (app, user) = Setup { replicas: 2, ..Setup::trading("") }.with_trader().await;
    let elsewhere = user.at(&app.urls()[1]);
    let proposal = elsewhere.data("place_order", buy_infy(1)).await;
    let mut browser = user.browser();
    let page = browser.open(proposal["approval_url"].as_str().unwrap()).await;
    app.execute("ALTER TABLE grants ADD CHECK (revoked_at IS NULL)").await.unwrap();
    let blocking = json!({"user": App::USER, "reason": "fraud"});
    assert_ne!(app.staff_key("operator").await.status("block-user", blocking).await, 200);

    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(!user.is_admitted().await && !elsewhere.is_admitted().await);
    assert_eq!(user.client.refresh(&user.refresh_token).await.1["error"], "invalid_grant");
    browser.submit(&page, &[]).await;
    assert!(app.broker_writes().is_empty());
}

#[tokio::test]
async fn the_use_of_a_revoked_token_is_on_record_and_cannot_flood_the_log() {
    let (app, user) = Setup::config("trusted_proxies = ['127.0.0.1']").with_user().await;
    let second = app.sign_in(App::USER).await;
    let use_from = async |user: &User, address: &str| {
        assert_eq!(user.post().header("x-forwarded-for", address).send().await.unwrap().status(), 401);
    };
    app.staff_key("operator").await.ask("revoke-user", json!({"user": App::USER, "reason": "stolen"})).await;
    assert_eq!(user.client.refresh(&user.refresh_token).await.1["error"], "invalid_grant");
    for _ in 0..100 {
        use_from(&user, "203.0.113.9").await;
    }
    use_from(&second, "198.51.100.7").await;

    let found = app.admin("search --user AB1234 --kind token --address 198.51.100.7").await.unwrap();
    let told = ["tool", "outcome", "client_id"].map(|field| &found["rows"][0][field]);
    assert_eq!(told, ["access_token", "token_revoked", &second.client.id]);
    assert_eq!(
        app.rows("SELECT FROM audit_log WHERE kind = 'token' AND tool = 'refresh_token'").await.len(),
        1
    );
    app.clock.advance(TimeDelta::minutes(2));
    eventually("all are counted", async || {
        (app.column("SELECT sum(count) FROM audit_log WHERE kind = 'token'").await == json!([102]))
            .then_some(())
    })
    .await;
    assert!(app.rows("SELECT FROM audit_log WHERE kind = 'token'").await.len() < 15);
}
