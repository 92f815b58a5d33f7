//! Several orders under one approval.

use super::*;

/// The short is asked for first.
fn spread() -> Value {
    json!({"orders": [market("SELL", 65, CALL, "NRML"), market("BUY", 65, HEDGE, "NRML")]})
}

#[tokio::test]
async fn a_short_waits_for_its_hedge_to_fill_and_is_closed_before_it() {
    let desk = Desk::open(ROOMY).await;
    desk.app.sandbox.set_fill_limit(HEDGE, Some(0));
    let proposal = desk.user.data("place_basket", spread()).await;
    assert_eq!(proposal["preview"]["orders"][1]["waits_for"], json!([1]));
    let fill_late = async {
        eventually("the hedge has been looked at a few times", async || {
            desk.app.broker_requests("/orders").iter().skip_while(|seen| seen.method == "GET").nth(4).cloned()
        })
        .await;
        assert_eq!(desk.writes(), 1);
        desk.app.sandbox.set_fill_limit(HEDGE, None);
    };
    let (request, ()) = tokio::join!(desk.user.approve(&proposal), fill_late);
    assert_eq!(outcomes(&request), ["accepted"; 2]);

    assert_eq!(outcomes(&desk.user.trade("exit_positions", json!({"all": true})).await), ["accepted"; 2]);
    assert_eq!(desk.sent("tradingsymbol"), [HEDGE, CALL, CALL, HEDGE].map(|key| &key["NFO:".len()..]));
    assert_eq!(desk.sent("transaction_type"), ["BUY", "SELL", "BUY", "SELL"]);
}

#[tokio::test]
async fn a_short_is_not_sent_if_its_hedge_ends_unfilled_or_could_not_be_waited_for() {
    let desk = Desk::open(ROOMY).await;
    let hedged_by = |terms: Value| json!({"orders": [market("SELL", 130, CALL, "NRML"), with(limit(market("BUY", 130, HEDGE, "NRML"), 45), terms)]});
    for terms in [json!({"variety": "iceberg", "iceberg_quantity": 65}), json!({"variety": "amo"})] {
        assert_says(desk.refused("place_basket", hedged_by(terms), "guardrail_terms").await, "hedge");
    }
    let request = desk.user.trade("place_basket", hedged_by(json!({"validity": "IOC"}))).await;
    assert_eq!((outcomes(&request), desk.writes()), (vec!["accepted", "not_sent"], 1));
}

#[tokio::test]
async fn the_first_leg_that_is_refused_rejected_or_unknown_stops_the_rest() {
    let desk = Desk::open(ROOMY).await;
    let after = async |first: Value| {
        desk.user.trade("place_basket", json!({"orders": [first, buy(2), buy(3)]})).await
    };
    desk.once("POST", "/orders", Effect::error(400, "InputException", "No."));
    assert_eq!(outcomes(&after(buy(1)).await), ["refused", "not_sent", "not_sent"]);

    let unaffordable = after(market("BUY", 10_000, INFY, "CNC")).await;
    assert_eq!(outcomes(&unaffordable), ["accepted", "not_sent", "not_sent"]);
    assert_eq!(unaffordable["legs"][0]["order_status"], "REJECTED");

    desk.once("POST", "/orders", Effect::LoseReply);
    let request = after(buy(1)).await;
    assert_says(&request["legs"][1]["message"], "was not known");
    assert_eq!(desk.settled(&request).await["outcome"], "accepted");
    assert_eq!(outcomes(&desk.user.request(&request).await), ["accepted", "not_sent", "not_sent"]);
    assert_eq!(desk.writes(), 3);
}

#[tokio::test]
async fn a_slow_hedge_holds_back_only_its_own_short() {
    let desk = Desk::open(ROOMY).await;
    let (bank_hedge, bank_short) = ("NFO:BANKNIFTY26AUG56000CE", "NFO:BANKNIFTY26AUG55500CE");
    desk.app.sandbox.set_fill_limit(HEDGE, Some(0));
    let mut orders = spread()["orders"].take();
    for (side, option) in [("SELL", bank_short), ("BUY", bank_hedge)] {
        desk.app.sandbox.set_price(option, 300.0);
        orders.as_array_mut().unwrap().push(limit(market(side, 30, option, "NRML"), 300));
    }
    let request = desk.user.trade("place_basket", json!({"orders": orders})).await;
    assert_eq!(outcomes(&request), ["accepted", "accepted", "not_sent", "accepted"], "{request:#}");
    assert_says(&request["legs"][2]["message"], "waited for leg 1");
}
