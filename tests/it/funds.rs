//! Mutual funds and SIPs.

use serde_json::{Value, json};

use crate::support::{App, Setup};

const TOOLS: [&str; 3] = ["get_mf_holdings", "get_mf_orders", "get_sips"];

fn sip(status: &str, frequency: &str, amount: i64) -> Value {
    json!({
        "sip_id": frequency, "fund": "F", "tradingsymbol": "INF1", "status": status, "frequency": frequency,
        "instalment_amount": amount, "instalments": 12, "pending_instalments": 4, "next_instalment": "2026-09-01",
    })
}

#[tokio::test]
async fn pnl_is_worked_out_and_a_fund_with_no_nav_is_not_a_total_loss() {
    let (app, user) = App::with_user().await;
    let holding = |fund: &str, last_price: f64, pledged: f64| {
        json!({
            "fund": fund, "tradingsymbol": fund, "quantity": 10.125, "pledged_quantity": pledged,
            "average_price": 80, "last_price": last_price, "last_price_date": "", "pnl": 0,
        })
    };
    app.broker_answers("/mf/holdings", json!([holding("A", 88.0, 2.0), holding("B", 0.0, 0.0)]));
    let answer = user.call("get_mf_holdings", json!({})).await.unwrap();
    let totals = json!({"total_invested": 810, "current_value": 891, "pnl": 81, "pnl_percent": 10, "left_out_count": 1});
    assert_eq!(answer["data"]["summary"], totals);
    let unpriced = json!({"fund": "B", "tradingsymbol": "B", "quantity": 10.125, "average_price": 80});
    assert_eq!(answer["data"]["holdings"][1], unpriced);
    let warnings = answer["warnings"].to_string();
    assert!(warnings.contains("no NAV: B") && warnings.contains("`quantity`: A"), "{warnings}");
}

#[tokio::test]
async fn an_order_has_units_only_once_allotted_and_a_rejection_has_its_reason() {
    let (_app, user) = App::with_user().await;
    let orders = user.data("get_mf_orders", json!({})).await["orders"].take();
    let seen = [0, 1, 2].map(|row| json!([orders[row]["status"], orders[row]["quantity"].is_number()]));
    assert_eq!(json!(seen), json!([["OPEN", false], ["REJECTED", false], ["COMPLETE", true]]));
    assert_eq!(orders[1]["status_message"], "The payment was not received.");
}

#[tokio::test]
async fn the_monthly_amount_counts_active_plans_and_is_never_a_guess() {
    let (app, user) = App::with_user().await;
    let plans =
        [sip("PAUSED", "monthly", 5000), sip("ACTIVE", "weekly", 300), sip("ACTIVE", "quarterly", 900)];
    app.broker_answers("/mf/sips", json!(plans));
    let data = user.data("get_sips", json!({})).await;
    assert_eq!(data["summary"], json!({"active_count": 2, "monthly_amount": 1600}));
    assert_eq!(
        json!([data["sips"][0]["pending_instalments"], data["sips"][2].get("next_instalment")]),
        json!([4, null])
    );

    app.sandbox.clear_faults();
    app.broker_answers("/mf/sips", json!([sip("ACTIVE", "monthly", 300), sip("ACTIVE", "daily", 100)]));
    assert_eq!(user.data("get_sips", json!({})).await["summary"], json!({"active_count": 2}));
}

#[tokio::test]
async fn a_broker_without_mutual_funds_neither_lists_nor_runs_their_tools() {
    let (app, user) = Setup { profile: "blinkx", ..Setup::default() }.with_user().await;
    let listed = user.tool_names().await;
    assert!(listed.contains(&"get_orders".to_owned()));
    for tool in TOOLS {
        assert!(!listed.contains(&tool.to_owned()), "{tool}");
        let (_, reply) = user.rpc("tools/call", json!({"name": tool, "arguments": {}})).await;
        assert!(reply["error"]["message"].as_str().unwrap().contains("unknown_tool"), "{reply}");
    }
    app.broker_answers("/portfolio/positions", json!({"net": []}));
    let overview = user.data("get_portfolio_overview", json!({})).await;
    assert_eq!((overview.get("unread"), overview.get("mutual_funds")), (None, None));
    assert!(overview["total_value"].is_number());
    assert!(app.broker_requests("/mf").is_empty());
}
