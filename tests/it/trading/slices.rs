//! A freeze limit that is out of date, or missing, costs no order.

use super::*;

const FUTURE: &str = "NFO:INFY26AUGFUT";

#[tokio::test]
async fn the_broker_splits_an_order_in_a_stock_that_the_table_lacks_and_all_slices_count() {
    let desk = Desk::open(ROOMY).await;
    let option = "NFO:INFY26AUG1500CE";
    desk.app.sandbox.set_price(option, 2.0);
    let found = desk.user.data("search_instruments", json!({"query": FUTURE})).await;
    let quantity = 100 * found["instruments"][0]["lot_size"].as_i64().unwrap();
    let bought = desk.user.trade("place_order", limit(market("BUY", quantity, option, "NRML"), 2)).await;
    assert_eq!(bought["preview"]["orders"][0].get("slices"), None);
    assert!(desk.at_broker("/orders").await.as_array().unwrap().len() > 1);
    desk.until_no_write("track_at IS NOT NULL").await;
    let leg = desk.user.request(&bought).await["legs"][0].take();
    assert_eq!(json!([leg["result"], leg["filled_quantity"]]), json!(["filled", quantity]));

    desk.user.trade("exit_positions", json!({"all": true})).await;
    desk.until_no_write("track_at IS NOT NULL").await;
    assert_eq!(desk.at_broker("/portfolio/positions").await["net"][0]["quantity"], 0);
}

#[tokio::test]
async fn a_slice_that_the_broker_refuses_is_reported_and_stops_the_basket() {
    let failed =
        json!({"error": {"code": 400, "error_type": "MarginException", "message": "Insufficient funds."}});
    let replies = [
        json!({"order_id": "1", "children": [{"order_id": "2"}, failed]}),
        json!([{"order_id": "1"}, failed, {"order_id": "2"}]),
    ];
    for reply in replies {
        let desk = Desk::open(ROOMY).await;
        desk.once("POST", "/orders", Effect::data(reply));
        let request = desk
            .user
            .trade("place_basket", json!({"orders": [market("BUY", 65, CALL, "NRML"), buy(1)]}))
            .await;
        assert_eq!(outcomes(&request), ["accepted", "not_sent"]);
        assert_says(&request["legs"][0]["message"], "1 of 3 slices failed. It said: Insufficient funds.");
        assert_says(&request["message"], "Only part");
    }
}

#[tokio::test]
async fn the_limits_that_fell_in_november_hold_from_then() {
    let desk =
        Desk::of(Setup { start_at: Some(ist("2026-11-03 10:00")), ..Setup::trading(ROOMY) }, TRADER).await;
    let order = with(market("BUY", 40 * 65, "NFO:NIFTY26NOVFUT", "NRML"), json!({"dry_run": true}));
    assert_eq!(desk.propose(order).await["preview"]["orders"][0]["slices"], json!([1755, 845]));
}
