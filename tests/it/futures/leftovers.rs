//! Stops and targets that outlive their position.

use broker_mcp::sandbox::{Effect, FUTURES_API_KEY, Fault};
use serde_json::{Value, json};

use super::{brackets, pass, warnings, working};
use crate::support::{App, Desk, futures_order as order, http, json_reply};

/// What the user does in the broker's own app.
async fn at_the_broker(app: &App, desk: &Desk, path: &str, mut body: Value) -> Value {
    let post = |path: &str| http().post(format!("{}/api/{path}", app.sandbox_url));
    let login = post("Auth/loginKey").json(&json!({"userName": Desk::USER, "apiKey": FUTURES_API_KEY}));
    let login: Value = login.send().await.unwrap().json().await.unwrap();
    body["accountId"] = desk.account.into();
    let request = post(path).bearer_auth(login["token"].as_str().unwrap()).json(&body);
    let reply: Value = request.send().await.unwrap().json().await.unwrap();
    assert_eq!(reply["success"], true, "{reply}");
    reply
}

/// Several looks, over more than the 30 seconds.
async fn pass_a_minute(app: &App) {
    for _ in 0..4 {
        pass(app, 15).await;
    }
}

#[tokio::test]
async fn a_close_leaves_its_orders_and_after_30_seconds_and_a_restart_they_are_cancelled_on_record() {
    let (mut app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", brackets())).await;
    pass_a_minute(&app).await;
    let closed = desk.data("close_position", json!({"contractId": id})).await;
    assert_eq!(closed["workingOrders"].as_array().unwrap().len(), 2);
    pass(&app, 10).await;
    pass(&app, 5).await;
    assert_eq!(working(&app).len(), 2);

    app.restart().await.unwrap();
    pass_a_minute(&app).await;
    assert_eq!(working(&app), [0; 0]);
    let notes = desk.data("journal_read", json!({"kind": "note"})).await;
    assert_eq!(notes.as_array().unwrap().len(), 2);
    assert!(notes[0]["text"].as_str().unwrap().contains("outlived its position"), "{notes}");
    let recorded = "SELECT outcome FROM audit_log JOIN order_requests r ON r.id = request_id
                    WHERE r.tool = 'cancel_leftover' AND audit_log.tool = 'outcome'";
    assert_eq!(app.column(recorded).await, json!(["accepted", "accepted"]));
    pass_a_minute(&app).await;
    assert!(app.rows("SELECT FROM exit_duties").await.is_empty());
}

#[tokio::test]
async fn only_our_own_exits_are_cancelled_however_the_position_ended() {
    let (app, desk, id) = Desk::open("max_position_size = 9").await;
    desk.data("place_order", order("buy", json!({}))).await;
    desk.data("place_order", order("sell", json!({"type": "stop", "stopPrice": 19_900}))).await;
    desk.data("place_order", order("sell", json!({"type": "limit", "limitPrice": 20_100}))).await;
    let entry = json!({"type": "limit", "limitPrice": 19_000, "stopLossBracket": {"ticks": 40}});
    let entry = desk.data("place_order", order("buy", entry)).await["orderId"].take();
    let stop = json!({"contractId": id, "type": 4, "side": 1, "size": 1, "stopPrice": 19_900});
    let theirs = at_the_broker(&app, &desk, "Order/place", stop).await["orderId"].take();
    at_the_broker(&app, &desk, "Position/closeContract", json!({"contractId": id})).await;
    pass_a_minute(&app).await;
    assert_eq!(working(&app), [entry, theirs]);
    assert_eq!(app.broker_requests("/api/Order/cancel").len(), 2);
}

#[tokio::test]
async fn an_old_stop_stays_while_a_new_position_needs_it() {
    let (app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", brackets())).await;
    desk.data("close_position", json!({"contractId": id})).await;
    pass(&app, 15).await;
    desk.data("place_order", order("buy", json!({}))).await;
    pass_a_minute(&app).await;
    assert_eq!(working(&app).len(), 2);
    desk.data("close_position", json!({"contractId": id})).await;
    pass_a_minute(&app).await;
    assert_eq!(working(&app), [0; 0]);
}

#[tokio::test]
async fn old_exits_go_once_a_new_position_has_its_own_stop_or_is_on_the_other_side() {
    for side in ["buy", "sell"] {
        let (app, desk, id) = Desk::open("").await;
        desk.data("place_order", order("buy", brackets())).await;
        desk.data("close_position", json!({"contractId": id})).await;
        pass(&app, 11).await;
        desk.data("place_order", order(side, brackets())).await;
        let new_legs = working(&app).split_off(2);
        pass_a_minute(&app).await;
        assert_eq!(working(&app), new_legs, "{side}");
    }
}

#[tokio::test]
async fn a_stop_stays_while_its_position_is_unreadable_or_missing_from_the_list() {
    let (app, desk, _) = Desk::open("").await;
    desk.data("place_order", order("buy", brackets())).await;
    for positions in [json!([]), json!(null)] {
        app.sandbox.clear_faults();
        let reply = json!({"success": true, "errorCode": 0, "positions": positions});
        app.sandbox.inject(json_reply("/api/Position/searchOpen", reply));
        pass_a_minute(&app).await;
        assert_eq!(working(&app).len(), 2, "{positions}");
    }
}

#[tokio::test]
async fn a_cancel_that_fails_is_told_and_tried_again() {
    let (app, desk, id) = Desk::open("").await;
    desk.data("place_order", order("buy", json!({"takeProfitBracket": {"ticks": 80}}))).await;
    desk.data("close_position", json!({"contractId": id})).await;
    app.sandbox.inject(Fault::on("/api/Order/cancel", Effect::futures_error(3, "Try later.")));
    pass_a_minute(&app).await;
    let told = warnings(&desk).await;
    assert!(told.contains("could open a position") && told.contains("Try later"), "{told}");
    app.sandbox.clear_faults();
    pass(&app, 30).await;
    assert_eq!((working(&app).len(), warnings(&desk).await), (0, "null".into()));
}
