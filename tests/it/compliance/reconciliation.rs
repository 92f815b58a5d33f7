//! Every trader's day is compared with the broker's book while it still can be, and the result is kept.

use super::*;
use crate::support::{Desk, eventually, futures_order, ist};

const ROOMY: &str = "max_order_value = 1000000000\nmax_day_value = 1000000000\nmax_lots = 200";

async fn kept(officer: &StaffKey) -> Value {
    officer.ask("reconciliations", json!({"from": "2026-08-18", "to": "2026-08-19"})).await
}

async fn until_status(officer: &StaffKey, expected: Value) {
    let has_come = async || (each(&kept(officer).await, "status") == expected).then_some(());
    eventually(&format!("the days are {expected}"), has_come).await;
}

#[tokio::test]
async fn a_day_is_reconciled_unasked_once_it_is_quiet_and_again_before_it_ends() {
    let (app, user) = Setup { replicas: 2, ..Setup::trading("") }.with_trader().await;
    let officer = app.staff_key("compliance").await;
    app.sign_in("NEW2").await;
    user.trade("place_order", buy_infy(1)).await;
    assert_eq!(each(&kept(&officer).await, "status"), json!(["not_compared"]));
    app.clock.set(ist("2026-08-18 10:20"));
    until_status(&officer, json!(["agrees"])).await;

    app.execute("UPDATE order_writes SET terms = jsonb_set(terms, '{quantity}', '7')").await.unwrap();
    app.clock.set(ist("2026-08-18 23:40"));
    until_status(&officer, json!(["discrepancies"])).await;
    let on_record = "SELECT outcome FROM audit_log WHERE tool = 'reconciliation' ORDER BY at";
    eventually("both are on record, once each", async || {
        (app.column(on_record).await == json!(["agrees", "discrepancies"])).then_some(())
    })
    .await;

    app.clock.set(ist("2026-08-19 07:00"));
    let day = app.admin("reconciliations --to 2026-08-18").await.unwrap()[0].take();
    assert_eq!(
        (&day["broker_user_id"], each(&day["orders"], "finding")),
        (&json!(App::USER), json!(["terms_differ"]))
    );
}

#[tokio::test]
async fn an_order_just_before_the_login_expires_is_reconciled_without_waiting() {
    let app = Setup { start_at: Some(ist("2026-08-19 05:50")), ..Setup::trading("") }.start().await;
    app.sandbox.set_price("NSE:INFY", 1500.0);
    let (user, officer) = (app.sign_in_to_trade(TRADER).await, app.staff_key("compliance").await);
    let mut order = resting(1);
    order["variety"] = json!("amo");
    user.trade("place_order", order).await;
    until_status(&officer, json!(["agrees"])).await;
}

#[tokio::test]
async fn each_way_of_ending_a_login_reconciles_first_and_a_failing_broker_stops_none() {
    let (app, user, officer) = desk().await;
    let mut traders = vec![user];
    for id in ["NEW2", "NEW3", "NEW4"] {
        traders.push(app.sign_in_to_trade(id).await);
    }
    for trader in &traders {
        trader.trade("place_order", buy_infy(1)).await;
    }
    assert_eq!(traders[0].data("logout", json!({})).await["ended_at_broker"], true);
    let mut browser = traders[1].browser();
    let page = browser.open("/account").await;
    browser.submit_form(&page, "form[action$='logout']", &[]).await;
    officer.ask("revoke-user", json!({"user": "NEW3", "reason": "fraud"})).await;
    app.sandbox.inject(Fault::on("/orders", Effect::Hang));
    assert_eq!(traders[3].data("logout", json!({})).await["ended_at_broker"], true);

    assert_eq!(each(&kept(&officer).await, "status"), json!(["agrees", "agrees", "agrees", "not_compared"]));
    assert_eq!(app.rows("TABLE logins").await.len(), 0);
}

#[tokio::test]
async fn staff_reconcile_everyone_at_once_and_a_failure_keeps_the_earlier_result() {
    let (app, user, officer) = desk().await;
    let other = app.sign_in_to_trade("NEW2").await;
    for trader in [&user, &other] {
        trader.trade("place_order", buy_infy(1)).await;
    }
    app.sandbox.expire_tokens("NEW2");
    let days = officer.ask("reconcile", json!({})).await;
    assert_eq!(each(&days, "status"), json!(["agrees", "not_compared"]));
    assert!(days[1]["failure"].as_str().unwrap().contains("no live login"), "{days}");
    assert_eq!(officer.ask("reconciliations", json!({"only_problems": true})).await, json!([days[1]]));

    user.trade("place_order", buy_infy(2)).await;
    app.sandbox.expire_tokens(TRADER);
    officer.ask("reconcile", json!({})).await;
    let day = officer.ask("reconciliations", json!({"user": TRADER})).await[0].take();
    assert_eq!(
        (&day["status"], each(&day["orders"], "finding")),
        (&json!("not_compared"), json!(["agrees"]))
    );
}

#[tokio::test]
async fn a_futures_day_is_reconciled_by_chicagos_clock() {
    let (app, desk, _) = Desk::open("").await;
    desk.data("place_order", futures_order("buy", json!({}))).await;
    let days = app.staff_key("compliance").await.ask("reconcile", json!({})).await;
    assert_eq!(each(&days, "status"), json!(["agrees"]));
}

#[tokio::test]
async fn slices_and_a_stop_that_became_an_exit_are_no_discrepancies() {
    let app = Setup::trading(ROOMY).start().await;
    let (user, officer) = (app.sign_in_to_trade(TRADER).await, app.staff_key("compliance").await);
    app.sandbox.set_price("NSE:INFY", 1500.0);
    let order = |side: &str, terms: Value| {
        let mut order =
            json!({"tradingsymbol": "INFY", "transaction_type": side, "quantity": 10, "product": "MIS"});
        order.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
        order
    };
    user.trade("place_order", order("BUY", json!({"order_type": "MARKET"}))).await;
    user.trade(
        "place_order",
        order("SELL", json!({"order_type": "SL", "trigger_price": 1490, "price": 1485})),
    )
    .await;
    user.trade("exit_positions", json!({"all": true})).await;
    assert_eq!(app.rows("SELECT FROM compliance_orders WHERE action = 'modify_order'").await.len(), 1);

    // The gateway knows no freeze limit for a share's contracts, so the broker splits this.
    app.sandbox.set_price("NFO:INFY26AUG1500CE", 2.0);
    let call = json!({
        "tradingsymbol": "NFO:INFY26AUG1500CE", "product": "NRML", "quantity": 36_000, "order_type": "LIMIT", "price": 1.9,
    });
    user.trade("place_order", order("BUY", call)).await;
    let slices = app.column("SELECT slice_ids FROM order_writes WHERE slice_ids <> '{}'").await[0].take();
    assert_eq!(slices.as_array().unwrap().len(), 3);
    let changed =
        user.trade("modify_order", json!({"order_id": slices[1], "quantity": 400, "price": 1.85})).await;
    assert_eq!(changed["legs"][0]["outcome"], "accepted", "{changed}");
    let findings = async || each(&officer.ask("book", json!({"user": TRADER})).await["orders"], "finding");
    assert_eq!(findings().await, json!(vec!["agrees"; 3]));
    assert_eq!(officer.ask("breaches", json!({})).await, json!([]));

    for (change, finding) in [
        ("terms = jsonb_set(terms, '{quantity}', '40000')", "terms_differ"),
        ("message = 'One of 4 slices failed.'", "agrees"),
        ("slice_ids = slice_ids || '{1}'", "missing_at_broker"),
    ] {
        app.execute(&format!("UPDATE order_writes SET {change} WHERE slice_ids <> '{{}}'")).await.unwrap();
        assert_eq!(findings().await, json!(["agrees", "agrees", finding]));
    }
}
