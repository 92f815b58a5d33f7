//! The daily loss limit on default settings: $500, with MNQ at $2 a point and $0.62 a fill.

use broker_mcp::sandbox::{Effect, Fault};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{App, Desk, eventually, futures_order as order, json_reply};

fn risking(dollars: u32) -> Value {
    order("buy", json!({"stopLossBracket": {"ticks": dollars * 2}}))
}

fn resting(dollars: u32) -> Value {
    order("buy", json!({"type": "limit", "limitPrice": 19_900, "stopLossBracket": {"ticks": dollars * 2}}))
}

async fn move_price(app: &App, desk: &Desk, id: &str, price: u32) {
    app.sandbox.set_futures_price(id, Some(price.into()));
    let last = async || desk.data("get_quote", json!({"contractId": id})).await["quote"]["lastPrice"].take();
    eventually("the quote arrives", async || (last().await == price).then_some(())).await;
}

#[tokio::test]
async fn an_entry_whose_stop_risks_more_than_is_left_of_the_day_is_blocked() {
    let (app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", json!({}))).await;
    desk.data("close_position", json!({"contractId": id})).await;
    desk.is_blocked(&app, "place_order", risking(2000), "risks $2,000.00. Only $498.76 is left").await;
    desk.is_blocked(&app, "place_order", risking(499), "risks $499.00").await;
    assert_eq!(desk.data("place_order", risking(498)).await["success"], true);

    let (_app, desk, _) = Desk::open("max_daily_loss = 0").await;
    assert_eq!(desk.data("place_order", risking(2000)).await["success"], true);
}

#[tokio::test]
async fn an_open_loss_counts_toward_the_day_and_an_open_gain_does_not() {
    for (side, exit, sign) in [("buy", "sell", 1), ("sell", "buy", -1)] {
        let (app, desk, id) = Desk::open("").await;
        let gain = async |points: i32| move_price(&app, &desk, &id, (20_000 + sign * points) as u32).await;
        let other =
            |ticks: u32| order("buy", json!({"contractId": "MES", "stopLossBracket": {"ticks": ticks}}));
        desk.data("place_order", order(side, json!({}))).await;
        gain(500).await;
        desk.is_blocked(&app, "place_order", other(400), "Only $499.38").await;
        gain(-200).await;
        desk.is_blocked(&app, "place_order", other(80), "Only $99.38").await;
        let today = desk.data("get_account_snapshot", json!({})).await["today"].take();
        assert_eq!(json!([today["openLoss"], today["remainingBeforeLimit"]]), json!([400, 99.38]));
        gain(-250).await;
        desk.is_blocked(&app, "place_order", order(side, json!({})), "$500.00 of open losses").await;
        assert_eq!(desk.data("place_order", order(exit, json!({}))).await["success"], true);
    }
}

#[tokio::test]
async fn entries_share_what_is_left_whether_they_have_filled_rest_or_are_on_their_way() {
    for entry in [risking, resting] {
        let (app, desk, _) = Desk::open("").await;
        join_all((0..2).map(|_| desk.call("place_order", entry(300)))).await;
        assert_eq!(app.broker_requests("/api/Order/place").len(), 1);
        desk.is_blocked(&app, "place_order", entry(300), "other positions and entries risk $300.00").await;
        assert_eq!(desk.data("place_order", entry(150)).await["success"], true);
    }
}

#[tokio::test]
async fn a_resting_entry_cannot_grow_past_what_is_left() {
    let (app, desk, _) = Desk::open("max_order_size = 3\nmax_position_size = 3").await;
    let id = desk.data("place_order", resting(200)).await["orderId"].take();
    desk.is_blocked(&app, "modify_order", json!({"orderId": id, "size": 3}), "Only $500.00").await;
    assert_eq!(desk.data("modify_order", json!({"orderId": id, "size": 2})).await["success"], true);
}

#[tokio::test]
async fn without_the_hub_a_bar_prices_the_position_and_without_either_only_exits_go() {
    let (app, desk, _) = Desk::open("").await;
    app.sandbox.inject(Fault::on("/hubs", Effect::html(502, "")));
    desk.data("place_order", order("buy", json!({}))).await;
    let bar = json!({"t": app.clock.now(), "o": 20_000, "h": 20_000, "l": 19_700, "c": 19_700, "v": 9});
    app.sandbox
        .inject(json_reply("/api/History", json!({"success": true, "errorCode": 0, "bars": [bar]})).times(1));
    desk.is_blocked(&app, "place_order", order("buy", json!({})), "$600.00 of open losses").await;

    app.sandbox.inject(Fault::on("/api/History", Effect::html(403, "")));
    desk.is_blocked(&app, "place_order", order("buy", json!({})), "cannot be priced").await;
    let snapshot = desk.data("get_account_snapshot", json!({})).await;
    assert!(snapshot["today"]["openLoss"].is_null());
    assert!(snapshot["warnings"][0].as_str().unwrap().contains("leaves out open losses"), "{snapshot}");
    assert_eq!(desk.data("place_order", order("sell", json!({}))).await["success"], true);
}
