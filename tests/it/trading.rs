//! Orders: proposed by an assistant, approved by the user, sent at most once.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::{Value, json};

use crate::support::{App, Setup, eventually};

fn buy(quantity: i64) -> Value {
    json!({"tradingsymbol": "infy", "transaction_type": "BUY", "quantity": quantity, "product": "CNC", "order_type": "MARKET"})
}

#[tokio::test]
async fn an_order_is_sent_only_once_approved_and_its_whole_story_is_on_record() {
    let (app, user) = Setup::trading("").with_trader().await;
    app.sandbox.set_price("NSE:INFY", 1500.0);
    let proposal = user.data("place_order", buy(10)).await;
    let shown = &proposal["preview"]["orders"][0];
    assert_eq!(
        shown["terms"],
        "BUY 10 NSE:INFY at the market price with 2% protection, for delivery (CNC), good for today"
    );
    assert_eq!((&shown["worst_price"], &shown["value"]), (&json!(1530), &json!(15300)));
    assert!(app.broker_writes().is_empty());

    let leg = &user.approve(&proposal).await["legs"][0];
    assert_eq!(
        (&leg["outcome"], &leg["order_status"], &leg["filled_quantity"]),
        (&json!("accepted"), &json!("COMPLETE"), &json!(10))
    );
    assert_eq!(app.broker_writes().len(), 1);
    let steps = app.column("SELECT tool FROM audit_log WHERE request_id IS NOT NULL ORDER BY seq").await;
    assert_eq!(steps, json!(["request", "place_order", "approve", "send", "outcome"]));
}

#[tokio::test]
async fn o1_a_lost_reply_is_settled_by_the_tag_and_never_resent() {
    let (app, user) = Setup::trading("").with_trader().await;
    app.sandbox.inject(Fault::on("/orders", Effect::LoseReply).method("POST"));
    let proposal = user.data("place_order", buy(1)).await;
    user.press_approve(&proposal).await;
    let settled = async || {
        Some(user.request(&proposal).await["legs"][0].take()).filter(|leg| leg["outcome"] == "accepted")
    };
    let leg = eventually("the tag is found", settled).await;
    let [placed] = app.sandbox.placed_orders(App::USER).try_into().unwrap();
    assert_eq!(leg["order_id"], placed["order_id"]);
    assert_eq!(
        app.column("SELECT outcome FROM audit_log WHERE tool = 'outcome' ORDER BY seq").await,
        json!(["unknown", "accepted"])
    );
}

#[tokio::test]
async fn exiting_everything_leaves_no_position_open() {
    let (_app, user) = Setup::trading("").with_trader().await;
    let request = user.trade("exit_positions", json!({"all": true, "product": "NRML"})).await;
    let positions = user.data("get_positions", json!({"limit": 100})).await;
    let open = positions["positions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["product"] == "NRML" && row["quantity"] != 0);
    assert_eq!(open.count(), 0, "{request:#}\n{positions:#}");
}
