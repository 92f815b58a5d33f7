//! GTTs, fund orders and SIPs.

use super::*;

#[tokio::test]
async fn a_gtt_is_created_changed_and_deleted() {
    let desk = Desk::open("").await;
    desk.place(market("BUY", 10, INFY, "CNC")).await;
    let protect = |legs| gtt("SELL", INFY, "CNC", legs);
    desk.refused("create_gtt", protect(&[(1300, 10), (1400, 10)]), "guardrail_terms").await;
    desk.refused("create_gtt", protect(&[(1499, 10)]), "guardrail_terms").await;
    desk.refused("create_gtt", protect(&[(1400, 11)]), "guardrail_exit").await;
    let id = desk.done("create_gtt", protect(&[(1700, 10), (1400, 10)])).await["gtt_id"].take();
    desk.done("modify_gtt", json!({"gtt_id": id, "legs": gtt_legs(&[(1450, 10)])})).await;
    assert_eq!(desk.sent("type"), ["two-leg"; 2]);
    let triggers =
        |condition: &String| serde_json::from_str::<Value>(condition).unwrap()["trigger_values"].take();
    assert_eq!(
        desk.sent("condition").iter().map(triggers).collect::<Value>(),
        json!([[1400, 1700], [1450, 1700]])
    );

    let active = async || desk.user.data("get_gtts", json!({})).await["summary"]["active_count"].take();
    assert_eq!(active().await, 1);
    desk.done("delete_gtt", json!({"gtt_id": id})).await;
    assert_eq!(active().await, 0);
}

#[tokio::test]
async fn fund_orders_and_sips_pass_the_same_gate_and_survive_lost_replies() {
    let desk = Desk::of(Setup { profile: "sandbox", ..Setup::trading("") }, App::USER).await;
    let fund = desk.user.data("get_mf_holdings", json!({})).await["holdings"][0]["tradingsymbol"].take();
    let purchase = |amount: i64| json!({"tradingsymbol": fund, "transaction_type": "BUY", "amount": amount});
    let sale = |units: i64| json!({"tradingsymbol": fund, "transaction_type": "SELL", "quantity": units});
    let sip = |amount: i64| json!({"tradingsymbol": fund, "amount": amount, "frequency": "monthly", "instalment_day": 5});
    desk.refused("place_mf_order", purchase(500_001), "guardrail_order_value").await;
    desk.refused("create_sip", sip(500_001), "guardrail_order_value").await;
    desk.refused("place_mf_order", sale(100_000_000), "guardrail_exit").await;
    desk.done("place_mf_order", sale(1)).await;

    for _ in 0..2 {
        let cases = [
            ("place_mf_order", purchase(5000), "cancel_mf_order", "order_id"),
            ("create_sip", sip(1000), "cancel_sip", "sip_id"),
        ];
        for (make, terms, cancel, id) in cases {
            let made = desk.settled(&desk.user.trade(make, terms).await).await;
            let cancelled = desk.settled(&desk.user.trade(cancel, json!({id: made[id]})).await).await;
            assert_eq!([&made["outcome"], &cancelled["outcome"]], ["accepted"; 2]);
            desk.refused(cancel, json!({id: made[id]}), "guardrail_changed").await;
        }
        for method in ["POST", "DELETE"] {
            desk.app.sandbox.inject(Fault::on("/mf", Effect::LoseReply).method(method));
        }
    }
    assert_eq!(desk.writes(), 9);
}
