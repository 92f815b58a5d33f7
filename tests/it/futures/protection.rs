//! When the gateway's own attempt to protect an entry fails.

use broker_mcp::sandbox::{BracketMode, Effect, Fault};
use serde_json::json;

use super::{brackets, pass, warnings, working};
use crate::support::{Desk, futures_order as order};

const CLOSE: &str = "/api/Position/closeContract";

#[tokio::test]
async fn a_refused_protective_close_is_told_journalled_and_sent_anew() {
    let (app, desk, _) = Desk::open("").await;
    app.sandbox.set_bracket_mode(Desk::USER, BracketMode::FailToAttach);
    app.sandbox.inject(Fault::on(CLOSE, Effect::futures_error(5, "Trading is paused.")));
    let told = desk.call("place_order", order("buy", brackets())).await.unwrap_err();
    assert!(told.contains("may be open") && told.contains("OrderRejected: Trading is paused."), "{told}");
    let exit = desk.data("journal_read", json!({"kind": "exit"})).await[0].take();
    assert_eq!(json!([exit["data"]["success"], exit["data"]["errorCode"]]), json!([false, 6]));
    assert!(exit["text"].as_str().unwrap().contains("Trading is paused."), "{exit}");
    assert!(warnings(&desk).await.contains("Trading is paused."));

    app.sandbox.clear_faults();
    pass(&app, 10).await;
    assert_eq!(desk.data("list_open_positions", json!({})).await, json!([]));
    let closes = app
        .column("SELECT state FROM order_writes WHERE terms -> 'change' ? 'close' ORDER BY created_at")
        .await;
    assert_eq!(json!([closes[0], closes.as_array().unwrap().last()]), json!(["refused", "accepted"]));
    assert_eq!(warnings(&desk).await, "null");
}

#[tokio::test]
async fn a_protective_close_of_unknown_outcome_is_followed_by_another_only_if_the_position_stays() {
    for (effect, closes) in [(Effect::LoseReply, 1), (Effect::html(502, ""), 2)] {
        let (app, desk, _) = Desk::open("").await;
        app.sandbox.set_bracket_mode(Desk::USER, BracketMode::FailToAttach);
        app.sandbox.inject(Fault::on(CLOSE, effect).times(1));
        let told = desk.call("place_order", order("buy", brackets())).await.unwrap_err();
        assert!(told.contains("outcome is not known"), "{told}");
        pass(&app, 10).await;
        assert_eq!(app.broker_requests(CLOSE).len(), 1);
        pass(&app, 25).await;
        assert_eq!(desk.data("list_open_positions", json!({})).await, json!([]));
        assert_eq!(app.broker_requests(CLOSE).len(), closes);
    }
}

#[tokio::test]
async fn a_halt_that_stops_a_protective_close_is_named_and_the_close_follows_it() {
    let (app, desk, id) = Desk::open("").await;
    app.sandbox.set_bracket_mode(Desk::USER, BracketMode::FailToAttach);
    let resting = json!({"type": "limit", "limitPrice": 19_990, "stopLossBracket": {"ticks": 40}});
    desk.data("place_order", order("buy", resting)).await;
    let halt =
        "INSERT INTO halts (reduce_only, reason, staff, created_at) VALUES (false, 'Review', 'desk', now())";
    app.execute(halt).await.unwrap();
    app.sandbox.set_futures_price(&id, Some(19_989.0));
    pass(&app, 10).await;
    let told = warnings(&desk).await;
    assert!(told.contains("without its stop") && told.contains("Trading is halted"), "{told}");
    assert!(
        desk.data("journal_read", json!({"kind": "exit"})).await.to_string().contains("Trading is halted")
    );
    app.execute("DELETE FROM halts").await.unwrap();
    pass(&app, 30).await;
    assert_eq!(desk.data("list_open_positions", json!({})).await, json!([]));
}

#[tokio::test]
async fn an_entry_that_could_not_be_withdrawn_is_told_with_the_close_and_cancelled_later() {
    let (app, desk, id) = Desk::open("max_order_size = 2").await;
    app.sandbox.set_bracket_mode(Desk::USER, BracketMode::FailToAttach);
    app.sandbox.set_futures_fill_limit(&id, Some(1));
    app.sandbox.inject(Fault::on("/api/Order/cancel", Effect::futures_error(3, "Try later.")));
    let placed =
        desk.data("place_order", order("buy", json!({"size": 2, "stopLossBracket": {"ticks": 40}}))).await;
    assert_eq!(placed["protection"]["status"], "flattened_stop_unconfirmed");
    assert!(placed["warning"].as_str().unwrap().contains("Try later"), "{placed}");
    app.sandbox.clear_faults();
    pass(&app, 30).await;
    assert_eq!(working(&app), [0; 0]);
}

#[tokio::test]
async fn a_target_that_is_too_large_after_our_close_is_cancelled_in_the_end() {
    let (app, desk, id) = Desk::open("max_order_size = 3\nmax_position_size = 3").await;
    app.sandbox.set_futures_fill_limit(&id, Some(2));
    let mut entry = order("buy", brackets());
    entry["size"] = 3.into();
    desk.data("place_order", entry).await;
    let stop = working(&app).remove(1);
    desk.data("modify_order", json!({"orderId": stop, "size": 1})).await;
    for path in ["/api/Order/modify", "/api/Order/cancel"] {
        app.sandbox.inject(Fault::on(path, Effect::futures_error(3, "Try later.")));
    }
    pass(&app, 10).await;
    assert_eq!(desk.data("list_open_positions", json!({})).await[0]["size"], 1);
    assert!(warnings(&desk).await.contains("Try later"));
    app.sandbox.clear_faults();
    pass(&app, 30).await;
    pass(&app, 5).await;
    assert_eq!(working(&app), [stop]);
}
