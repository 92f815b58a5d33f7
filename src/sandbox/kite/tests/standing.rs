//! GTTs, fund orders and SIPs.

use serde_json::json;

use super::trader::*;
use super::*;

fn gtt(triggers: &[u32]) -> String {
    let condition =
        json!({"exchange": "NSE", "tradingsymbol": "INFY", "trigger_values": triggers, "last_price": 1500});
    let order = |price| json!({"transaction_type": "BUY", "quantity": 2, "order_type": "LIMIT", "product": "CNC", "price": price});
    let orders: Value = triggers.iter().map(order).collect();
    let kind = if triggers.len() == 1 { "single" } else { "two-leg" };
    serde_urlencoded::to_string([
        ("type", kind),
        ("condition", &condition.to_string()),
        ("orders", &orders.to_string()),
    ])
    .unwrap()
}

#[tokio::test]
async fn a_gtt_is_modified_fires_once_and_is_deleted() {
    let (rig, user) = trader("NEW1").await;
    for triggers in [&[1503][..], &[1600, 1400], &[]] {
        assert_eq!(user.write("POST", "/gtt/triggers", &gtt(triggers)).await.refusal(), "400 InputException");
    }
    let url = format!(
        "/gtt/triggers/{}",
        user.write("POST", "/gtt/triggers", &gtt(&[1450])).await.data()["trigger_id"]
    );
    user.write("PUT", &url, &gtt(&[1400, 1600])).await.data();
    for (price, status) in [(1450.0, "active"), (1600.0, "triggered"), (1400.0, "triggered")] {
        rig.sandbox.set_price("NSE:INFY", price);
        assert_eq!(user.data(&url).await["status"], status);
    }
    let (legs, orders) = (user.data(&url).await["orders"].take(), user.data("/orders").await);
    assert_eq!(
        (&legs[0]["result"], &legs[1]["result"]["order_result"]["order_id"]),
        (&Value::Null, &orders[0]["order_id"])
    );
    assert!(rows(&orders).iter().map(|order| show(order, "status price")).eq(["COMPLETE 1600"]));

    assert_eq!(user.write("PUT", &url, &gtt(&[1450])).await.status, 400);
    user.write("DELETE", &url, "").await.data();
    assert_eq!(user.data("/gtt/triggers").await, json!([]));
}

#[tokio::test]
async fn fund_orders_and_sips_are_placed_and_cancelled() {
    let user = Rig::new().sign_in("AB1").await;
    let fund = format!("tradingsymbol={}", text(&user.data("/mf/holdings").await[0]["tradingsymbol"]));
    let sip = "amount=500&instalments=12&frequency=monthly&instalment_day=2&tag=t";
    let cases = [
        (
            "/mf/orders",
            "order_id",
            "transaction_type=BUY&amount=500&tag=t",
            "status amount tag",
            "OPEN 500 t",
        ),
        ("/mf/orders", "order_id", "transaction_type=SELL&quantity=1.5", "status quantity", "OPEN 1.5"),
        (
            "/mf/sips",
            "sip_id",
            sip,
            "status instalment_amount next_instalment tag",
            "ACTIVE 500 2027-02-02 t",
        ),
    ];
    for (path, id, terms, fields, expected) in cases {
        let url = format!(
            "{path}/{}",
            text(&user.write("POST", path, &format!("{fund}&{terms}")).await.data()[id])
        );
        assert_eq!(show(&user.data(&url).await, fields), expected);
        for status in [200, 400] {
            assert_eq!(user.write("DELETE", &url, "").await.status, status);
        }
        assert_eq!(user.data(&url).await["status"], "CANCELLED");
    }
    for terms in ["BUY&amount=5", "SELL&quantity=9999999", "BUY&amount=500&tradingsymbol=INF0"] {
        assert_eq!(
            user.write("POST", "/mf/orders", &format!("{fund}&transaction_type={terms}")).await.status,
            400
        );
    }
    assert_eq!(rows(&user.data("/mf/orders").await).len(), 5);
}
