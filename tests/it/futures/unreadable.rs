//! One odd row in a ProjectX list.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::{Value, json};

use super::{brackets, pass, refusal, warnings, working};
use crate::support::{App, Desk, eventually, futures_order as order, json_reply};

const ORDERS: (&str, &str) = ("/api/Order/v2/query", "orders");
const POSITIONS: (&str, &str) = ("/api/Position/searchOpen", "positions");
const FILLS: (&str, &str) = ("/api/Trade/search", "trades");
const MES: &str = "CON.F.US.MES.U26";

/// In place of any earlier fault.
fn list(app: &App, (path, field): (&str, &str), rows: Value) {
    app.sandbox.clear_faults();
    app.sandbox.inject(json_reply(path, json!({"success": true, "errorCode": 0, field: rows})));
}

fn changed(row: &Value, changes: Value) -> Value {
    let mut row = row.clone();
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    row
}

#[tokio::test]
async fn whichever_field_is_null_missing_or_respelt_the_other_rows_are_answered_and_that_row_stays() {
    let (app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", brackets())).await;
    let since = json!({"startTimestamp": "2026-08-01T00:00:00Z"});
    for (source, tool, arguments, essential) in [
        (("/api/Account/search", "accounts"), "list_accounts", json!({}), "balance"),
        (("/api/Contract/search", "contracts"), "search_contracts", json!({"searchText": "MNQ"}), "tickSize"),
        (("/api/Contract/available", "contracts"), "list_available_contracts", json!({}), "tickValue"),
        (ORDERS, "list_open_orders", json!({}), "side"),
        (("/api/Order/search", "orders"), "search_orders", since, "status"),
        (POSITIONS, "list_open_positions", json!({}), "size"),
        (FILLS, "search_trades", json!({}), "side"),
    ] {
        app.sandbox.clear_faults();
        let good = desk.data(tool, arguments.clone()).await[0].take();
        for field in good.as_object().unwrap().keys() {
            let mut missing = good.clone();
            missing.as_object_mut().unwrap().shift_remove(field);
            for odd in
                [missing, changed(&good, json!({field: null})), changed(&good, json!({field: ["odd"]}))]
            {
                list(&app, source, json!([odd, good, null]));
                let answer = desk.data(tool, arguments.clone()).await;
                let rows = answer.as_array().unwrap();
                assert!(rows.len() == 3 && rows.contains(&good), "{tool} {field}: {answer}");
                if field == essential {
                    assert_eq!((&rows[1]["unreadableField"], rows[1].get(field)), (&json!(field), None));
                    assert_eq!(rows[1]["id"], good["id"]);
                }
            }
        }
        list(&app, source, json!([changed(&good, json!({essential: null}))]));
        assert!(desk.call(tool, arguments).await.unwrap_err().contains(essential), "{tool}");
    }

    let bar = json!({"t": "2026-08-18T00:00:00Z", "o": 1, "h": 1, "l": 1, "c": 1, "v": 1});
    list(
        &app,
        ("/api/History", "bars"),
        json!([changed(&bar, json!({"t": "2026-08-18T00:05:00Z", "c": 1e15})), bar]),
    );
    let bars = desk.data("get_bars", json!({"contractId": id})).await;
    assert_eq!((&bars["bars"], &bars["unreadableBars"][0]["unreadableField"]), (&json!([bar]), &json!("c")));
}

#[tokio::test]
async fn an_unreadable_order_is_never_a_buy_and_blocks_only_orders_that_it_could_add_to() {
    let (app, desk, id) = Desk::open("max_position_size = 9").await;
    let resting = |side, price: u32| order(side, json!({"type": "limit", "limitPrice": price}));
    let placed = desk.data("place_order", resting("buy", 19_900)).await["orderId"].take();
    let good = app.sandbox.futures_orders(Desk::USER).remove(0);
    let beside =
        |changes| list(&app, ORDERS, json!([good, changed(&changed(&good, json!({"id": 7})), changes)]));

    beside(json!({"side": null}));
    assert_eq!(desk.data("list_open_orders", json!({})).await[1]["sideName"], "unknown");
    assert!(warnings(&desk).await.contains("7 (side)"));
    desk.is_blocked(&app, "place_order", resting("sell", 20_100), "7 (side)").await;
    desk.is_blocked(&app, "modify_order", json!({"orderId": 7, "limitPrice": 1}), "7 (side)").await;
    desk.data("place_order", order("buy", json!({"contractId": "MES", "type": "limit", "limitPrice": 100})))
        .await;
    assert_eq!(
        desk.data("modify_order", json!({"orderId": placed, "limitPrice": 19_901})).await["success"],
        true
    );

    beside(json!({"size": null}));
    desk.is_blocked(&app, "place_order", resting("buy", 19_900), "7 (size)").await;
    desk.data("place_order", resting("sell", 20_100)).await;
    beside(json!({"side": null, "status": 5}));
    desk.data("place_order", order("buy", json!({}))).await;

    list(&app, ORDERS, json!([null]));
    assert_eq!(desk.data("cancel_order", json!({"orderId": placed})).await["success"], true);
    assert_eq!(desk.data("close_position", json!({"contractId": id})).await["success"], true);
}

#[tokio::test]
async fn an_unreadable_position_is_never_taken_for_flat() {
    let (app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", brackets())).await;
    let good = desk.data("list_open_positions", json!({})).await[0].take();
    let other = changed(&good, json!({"contractId": MES}));
    list(&app, POSITIONS, json!([other, changed(&good, json!({"type": 0}))]));
    assert_eq!(desk.data("list_open_positions", json!({})).await[1]["direction"], "unknown");
    desk.is_blocked(&app, "place_order", order("sell", json!({})), "(type)").await;
    desk.is_blocked(&app, "place_order", order("buy", json!({"contractId": "MES"})), "loss is not known")
        .await;

    app.sandbox.inject(Fault::on("/api/Position/closeContract", Effect::html(502, "")).times(1));
    desk.data("close_position", json!({"contractId": id})).await;
    let searched = "SELECT FROM order_writes WHERE state = 'unknown' AND unseen_since IS NOT NULL";
    eventually("the close is looked for, and not found", async || app.rows(searched).await.pop()).await;
    assert_eq!(desk.data("close_position", json!({"contractId": id})).await["success"], true);
    for _ in 0..3 {
        pass(&app, 20).await;
    }
    assert_eq!(working(&app).len(), 2);
}

#[tokio::test]
async fn totals_say_that_they_leave_out_a_fill_and_only_entries_wait_for_it() {
    let (app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", json!({}))).await;
    let good = app.sandbox.futures_trades(Desk::USER).remove(0);
    list(&app, FILLS, json!([good, changed(&good, json!({"id": 7, "profitAndLoss": "n/a"}))]));
    let performance = desk.data("get_performance", json!({})).await;
    for stats in [&performance["overall"], &performance["byContract"][&id]] {
        assert_eq!(json!([stats["fills"], stats["unreadableFills"]]), json!([1, 1]));
    }
    assert!(performance["warnings"].to_string().contains("7 (profitAndLoss)"));
    assert!(warnings(&desk).await.contains("7 (profitAndLoss)"));
    desk.is_blocked(&app, "place_order", order("buy", json!({})), "loss is not known").await;
    assert_eq!(desk.data("place_order", order("sell", json!({}))).await["success"], true);
}

#[tokio::test]
async fn a_contract_with_no_tick_is_not_traded_but_is_closed_by_its_name() {
    let (app, desk, _) = Desk::open("").await;
    desk.data("place_order", order("buy", json!({}))).await;
    let odd =
        changed(&desk.data("get_contract", json!({"contractId": "MNQ"})).await, json!({"tickValue": 0}));
    list(&app, ("/api/Contract/searchById", "contract"), odd.clone());
    app.sandbox.inject(json_reply(
        "/api/Contract/search",
        json!({"success": true, "errorCode": 0, "contracts": [odd]}),
    ));
    assert!(desk.call("place_order", order("buy", json!({}))).await.unwrap_err().contains("`tickValue`"));
    assert_eq!(desk.data("close_position", json!({"contractId": "MNQ"})).await["success"], true);
}

#[tokio::test]
async fn a_fill_is_not_closed_while_an_unreadable_order_may_be_its_stop() {
    let (app, desk, id) = Desk::open("").await;
    let resting = json!({"type": "limit", "limitPrice": 19_990, "stopLossBracket": {"ticks": 40}});
    desk.data("place_order", order("buy", resting)).await;
    let [entry, stop] = &app.sandbox.futures_orders(Desk::USER)[..] else { panic!("an entry and its stop") };
    let rows = [
        changed(entry, json!({"status": 2, "fillVolume": 1})),
        changed(stop, json!({"status": 1, "size": null})),
    ];
    list(&app, ("/api/Order/", "orders"), json!(rows));
    app.sandbox.set_futures_price(&id, Some(19_989.0));
    pass(&app, 10).await;
    assert!(warnings(&desk).await.contains("may have a position open without its stop"));
    assert_eq!(app.sandbox.futures_trades(Desk::USER).len(), 1);
}

#[tokio::test]
async fn a_lost_placement_is_found_by_its_tag_in_a_row_that_cannot_be_read() {
    let (app, desk, id) = Desk::open("").await;
    let row = json!({"id": 7, "contractId": id, "status": 1, "customTag": "mine"});
    list(&app, ("/api/Order/search", "orders"), json!([row]));
    app.sandbox.inject(Fault::on("/api/Order/place", Effect::LoseReply));
    assert_eq!(refusal(&desk, order("buy", json!({"customTag": "mine"}))).await["errorCode"], 7);
    let found = "SELECT FROM order_writes WHERE state = 'accepted' AND broker_id = '7'";
    eventually("it is found", async || app.rows(found).await.pop()).await;
}
