//! Halts, revocation, erasure and egress moves.

use super::*;
use crate::support::User;

async fn loses_access(user: &User) {
    eventually("access has ended", async || (!user.is_admitted().await).then_some(())).await;
    assert_eq!(user.client.refresh(&user.refresh_token).await.1["error"], "invalid_grant");
}

#[tokio::test]
async fn a_halt_needs_one_scope_and_a_reason_and_holds_until_it_is_lifted() {
    let (app, user) = Setup::trading("").with_trader().await;
    let operator = app.staff_key("operator").await;
    for (body, status) in [
        (json!({"reason": "x"}), 400),
        (json!({"everyone": true, "user": App::USER, "reason": "x"}), 400),
        (json!({"everyone": true, "reason": " "}), 400),
        (json!({"everyone": true, "usr": App::USER, "reason": "x"}), 400),
        (json!({"client": "mistyped", "reason": "x"}), 404),
    ] {
        assert_eq!(operator.status("halt", body).await, status);
    }
    let halt = app.admin("halt --user ab1234 --reason drill --by asha").await.unwrap();
    assert_eq!(user.failure("place_order", buy_infy(1)).await["code"], "guardrail_halted");
    let listed = operator.ask("halts", json!({})).await;
    assert_eq!([&listed[0]["broker_user_id"], &listed[0]["staff"]], [App::USER, "command:asha"]);

    let resume = json!({"halt": halt["id"], "reason": "over"});
    assert_eq!(operator.ask("resume", resume.clone()).await, json!([]));
    assert_eq!(operator.status("resume", resume).await, 404);
    user.data("place_order", buy_infy(1)).await;

    app.execute("UPDATE halts SET lifted_at = NULL, staff = NULL").await.unwrap();
    assert_eq!(operator.status("resume", json!({"halt": halt["id"], "reason": "the user's own"})).await, 404);
}

#[tokio::test]
async fn revoking_a_grant_or_a_user_ends_that_and_no_more() {
    let (app, first) = App::with_user().await;
    let (second, other) = (app.sign_in(App::USER).await, app.sign_in("NEW2").await);
    let operator = app.staff_key("operator").await;
    let access = operator.ask("access", json!({"user": " ab1234 "})).await;
    let grant =
        access.as_array().unwrap().iter().find(|grant| grant["client_id"] == first.client.id).unwrap();
    operator.ask("revoke-grant", json!({"grant": grant["grant_id"], "reason": "lost phone"})).await;
    loses_access(&first).await;
    assert!(second.is_admitted().await);

    let revoked = operator.ask("revoke-user", json!({"user": App::USER, "reason": "fraud"})).await;
    assert_eq!(revoked, json!({"grants_revoked": 1, "token_may_live_at_broker": false}));
    loses_access(&second).await;
    assert_eq!(app.sandbox.live_token(App::API_KEY, App::USER), None);
    other.data("get_holdings", json!({})).await;
}

#[tokio::test]
async fn a_revoked_client_cannot_come_back_even_by_a_consent_under_way() {
    let (app, user) = App::with_user().await;
    let (client, other) = (&user.client, app.sign_in(App::USER).await);
    let mut browser = client.browser();
    let callback = browser.callback_from(&client.authorize_url(&[]), "NEW2").await;
    let body = json!({"client": client.id, "reason": "abuse"});
    assert_eq!(app.staff_key("compliance").await.ask("revoke-client", body).await["grants_revoked"], 1);

    loses_access(&user).await;
    for url in [callback.to_string(), client.authorize_url(&[])] {
        let page = browser.open(&url).await;
        assert!(page.status == 400 && page.text().contains("revoked this client"), "{page:?}");
    }
    assert!(other.is_admitted().await);
}

#[tokio::test]
async fn erasing_a_user_leaves_their_records_whole_and_attributable() {
    let (app, user) = Setup::trading("").with_trader().await;
    let other = app.sign_in("NEW2").await;
    let order = user.trade("place_order", buy_infy(1)).await["legs"][0]["order_id"].take();
    app.execute("INSERT INTO user_guardrails SELECT id, '{}' FROM users").await.unwrap();
    let (officer, before) = (app.staff_key("compliance").await, app.rows("TABLE audit_log").await);
    officer.ask("erase-user", json!({"user": App::USER, "reason": "their request"})).await;

    loses_access(&user).await;
    for table in
        ["logins", "browser_sessions", "user_guardrails", "refresh_tokens JOIN grants ON id = grant_id"]
    {
        let owners = format!(
            "SELECT DISTINCT broker_user_id FROM (SELECT user_id FROM {table}) AS kept JOIN users ON id = user_id"
        );
        assert_eq!(app.column(&owners).await, json!(["NEW2"]), "{table}");
    }
    let after = app.rows("TABLE audit_log").await;
    assert!(before.iter().all(|row| after.contains(row)));
    assert_eq!(officer.ask("order", json!({"id": order})).await[0]["broker_user_id"], App::USER);
    assert_eq!(officer.ask("access", json!({"user": App::USER})).await[0]["is_live"], false);
    other.data("get_holdings", json!({})).await;
}

#[tokio::test]
async fn an_account_is_moved_to_another_route_unless_it_is_pinned() {
    let routes = "[[egress]]\nname = 'one'\nsource = '127.0.0.1'\n[[egress]]\nname = 'two'\ndirect = true";
    let (app, user) =
        Setup { broker: "pinned = { NEW2 = 'one' }".into(), ..Setup::config(routes) }.with_user().await;
    app.sign_in("NEW2").await;
    user.data("get_holdings", json!({})).await;
    app.execute("UPDATE users SET egress = 'gone'").await.unwrap();
    let operator = app.staff_key("operator").await;
    let accounts = operator.ask("egress", json!({})).await["accounts"].take();
    let told = |index: usize| ["route", "is_pinned", "is_removed"].map(|field| &accounts[index][field]);
    assert_eq!(json!([told(0), told(1)]), json!([["gone", false, true], ["one", true, false]]));

    let moving = |user: &str, route: &str| json!({"user": user, "route": route, "reason": "retired"});
    assert_eq!(operator.status("move-egress", moving(App::USER, "three")).await, 404);
    assert_eq!(operator.status("move-egress", moving("NEW2", "two")).await, 400);
    assert_eq!(
        operator.ask("move-egress", moving(App::USER, "two")).await,
        json!({"from": "gone", "to": "two"})
    );
    user.data("get_positions", json!({})).await;
    assert_eq!(app.column("SELECT egress FROM audit_log WHERE tool = 'get_positions'").await, json!(["two"]));
}
