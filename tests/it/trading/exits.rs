//! An exit never opens the opposite position.

use super::*;

async fn long_100() -> Desk {
    let desk = Desk::of(Setup { replicas: 2, ..Setup::trading("") }, TRADER).await;
    desk.place(buy(100)).await;
    desk
}

fn stop() -> Value {
    with(sell(100), json!({"order_type": "SL-M", "trigger_price": 1490}))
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

#[tokio::test]
async fn o10_exiting_everything_is_an_error_while_positions_cannot_be_read() {
    let desk = long_100().await;
    let proposal = desk.user.data("exit_positions", json!({"all": true})).await;
    desk.app.sandbox.inject(Fault::on("/portfolio/positions", bad_gateway()));
    desk.refused("exit_positions", json!({"all": true}), "broker_unavailable").await;
    assert_eq!(desk.user.approve(&proposal).await["status"], "pending");
    assert_eq!(desk.writes(), 1);
}

#[tokio::test]
async fn o15_an_exit_is_denied_once_a_stop_has_closed_the_position() {
    let desk = long_100().await;
    let (by_hand, whole) = (
        desk.propose(limit(sell(100), 1480)).await,
        desk.user.data("exit_positions", json!({"all": true})).await,
    );
    desk.place(stop()).await;
    desk.move_price(INFY, 1485.0).await;
    desk.denied(&by_hand, "guardrail_exit").await;
    desk.denied(&whole, "guardrail_exit").await;
}

#[tokio::test]
async fn o15_an_exit_is_denied_while_an_earlier_one_is_unfilled_or_unknown() {
    let desk = long_100().await;
    let whole = desk.propose(sell(100)).await;
    desk.place(limit(sell(60), 1550)).await;
    desk.denied(&whole, "guardrail_exit").await;

    let rest = desk.propose(sell(40)).await;
    desk.once("POST", "/orders", bad_gateway());
    assert_eq!(outcomes(&desk.user.trade("place_order", sell(30)).await), ["unknown"]);
    desk.denied(&rest, "guardrail_exit").await;
    desk.place(sell(10)).await;
}

#[tokio::test]
async fn of_several_exits_approved_at_once_only_what_fits_goes() {
    let desk = long_100().await;
    let proposals = join_all((97..=100).map(|quantity| desk.propose(sell(quantity)))).await;
    assert_eq!((desk.approve_at_once(&proposals).await, desk.writes()), (1, 2));
}

#[tokio::test]
async fn a_part_exit_cannot_be_larger_than_the_position() {
    let desk = long_100().await;
    let part = |quantity: i64| json!({"instruments": [INFY], "quantity": quantity});
    assert_says(desk.refused("exit_positions", part(101), "guardrail_exit").await, "only 100");
    assert_eq!(desk.done("exit_positions", part(40)).await["filled_quantity"], 40);
}

#[tokio::test]
async fn an_icebergs_later_parts_count_as_on_their_way() {
    let desk = long_100().await;
    desk.place(with(limit(sell(100), 1550), json!({"variety": "iceberg", "iceberg_quantity": 10}))).await;
    desk.refused("place_order", sell(50), "guardrail_exit").await;
    desk.refused("exit_positions", json!({"all": true}), "guardrail_exit").await;
}

#[tokio::test]
async fn a_cover_order_or_a_sale_of_shares_not_held_is_no_exit() {
    let desk = long_100().await;
    desk.refused(
        "place_order",
        with(sell(100), json!({"variety": "co", "trigger_price": 1520})),
        "guardrail_exit",
    )
    .await;
    desk.refused("place_order", market("SELL", 1, INFY, "CNC"), "guardrail_exit").await;
    assert_says(&desk.propose(sell(150)).await["preview"]["notes"], "opens the opposite position");
}

#[tokio::test]
async fn an_exit_cancels_the_stop_first_and_needs_no_quote() {
    let desk = long_100().await;
    desk.place(stop()).await;
    desk.app
        .sandbox
        .inject(Fault::on("/quote", Effect::error(403, "PermissionException", "Insufficient permission")));
    eventually("no quote is cached", async || {
        desk.user.call("get_ltp", json!({"instruments": [INFY]})).await.err()
    })
    .await;
    let request = desk.user.trade("exit_positions", json!({"all": true})).await;
    assert_says(&request["preview"]["notes"], "no quote");
    let statuses = [0, 1].map(|leg| &request["legs"][leg]["order_status"]);
    assert_eq!(statuses, ["CANCELLED", "COMPLETE"], "{request:#}");
}

#[tokio::test]
async fn one_position_excuses_one_gtt_from_the_caps_and_no_more() {
    let desk = Desk::of(Setup { replicas: 2, ..Setup::trading("") }, TRADER).await;
    desk.place(market("BUY", 65, CALL, "NRML")).await;
    let stop = |trigger| gtt("SELL", CALL, "NRML", &[(trigger, 65)]);
    let proposals = join_all([80, 81, 82].map(|trigger| desk.user.data("create_gtt", stop(trigger)))).await;
    assert_eq!(desk.approve_at_once(&proposals).await, 1);
    desk.refused("create_gtt", stop(70), "guardrail_order_value").await;
    let id = desk.user.data("get_gtts", json!({})).await["gtts"][0]["gtt_id"].take();
    desk.done("modify_gtt", json!({"gtt_id": id, "legs": gtt_legs(&[(70, 65)])})).await;
}
