//! Each field of each row of Kite's samples is nulled, dropped and respelt in turn.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::{Value, json};

use crate::it::support::{App, Setup, User};
use crate::sample;

const OVERVIEW: &str = "get_portfolio_overview";
const OPEN_ORDER: &str = "900";
const STORY: &str = "/orders/171229000724687";
/// Each sample, its path at the broker, where its rows are in `data`, and the tool that lists them. A path comes
/// before any that is a prefix of it.
const LISTS: [(&str, &str, &str, &str); 11] = [
    ("holdings", "/portfolio/holdings", "", "get_holdings"),
    ("positions", "/portfolio/positions", "/net", "get_positions"),
    ("order_trades", "/orders/171229000724687/trades", "", "get_order"),
    ("order_info", STORY, "", "get_order"),
    ("orders", "/orders", "", "get_orders"),
    ("trades", "/trades", "", "get_trades"),
    ("gtt_get_orders", "/gtt/triggers", "", "get_gtts"),
    ("mf_holdings", "/mf/holdings", "", "get_mf_holdings"),
    ("mf_orders", "/mf/orders", "", "get_mf_orders"),
    ("mf_sips", "/mf/sips", "", "get_sips"),
    ("margins", "/user/margins", "", OVERVIEW),
];

fn data_of(file: &str) -> Value {
    serde_json::from_slice::<Value>(&sample(&format!("kite/{file}.json"))).unwrap()["data"].take()
}

/// The pointer and value of everything inside `value`.
fn children(pointer: &str, value: &Value) -> Vec<(String, Value)> {
    let named: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), value)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect()
        }
        _ => Vec::new(),
    };
    named.into_iter().map(|(name, value)| (format!("{pointer}/{name}"), value.clone())).collect()
}

fn descendants((pointer, value): (String, Value)) -> Vec<(String, Value)> {
    let with_own = |child: (String, Value)| [vec![child.clone()], descendants(child)].concat();
    children(&pointer, &value).into_iter().flat_map(with_own).collect()
}

/// What a field may be turned into. Nothing stands for dropping it.
fn spellings(value: &Value) -> Vec<Option<Value>> {
    let alike = match value {
        Value::String(text) if *text == text.to_lowercase() => json!(text.to_uppercase()),
        Value::String(text) => json!(text.to_lowercase()),
        other => json!(other.to_string()),
    };
    vec![None, Some(Value::Null), Some(alike), Some(json!("NEW WORD"))]
}

fn with_field(data: &Value, pointer: &str, spelling: Option<Value>) -> Value {
    let (mut data, (parent, name)) = (data.clone(), pointer.rsplit_once('/').unwrap());
    match (spelling, data.pointer_mut(parent).unwrap()) {
        (None, Value::Array(items)) => _ = items.remove(name.parse().unwrap()),
        (None, fields) => _ = fields.as_object_mut().unwrap().remove(name),
        (Some(value), _) => *data.pointer_mut(pointer).unwrap() = value,
    }
    data
}

/// Serves every sample, with one of them replaced. The order book also has an order that can be cancelled.
fn serve(app: &App, samples: &[Value], changed: usize, data: &Value) {
    app.sandbox.clear_faults();
    app.sandbox.inject(Fault::on("/orders", Effect::data(json!({"order_id": OPEN_ORDER}))).method("DELETE"));
    for (index, (file, path, ..)) in LISTS.into_iter().enumerate() {
        let mut data = if index == changed { data } else { &samples[index] }.clone();
        if file == "orders" {
            data.as_array_mut().unwrap().push(json!({
                "order_id": OPEN_ORDER, "exchange": "NSE", "tradingsymbol": "SBIN", "status": "OPEN", "variety": "regular",
                "transaction_type": "BUY", "order_type": "LIMIT", "product": "CNC", "quantity": 1, "filled_quantity": 0,
            }));
        }
        app.broker_answers(path, data);
    }
}

/// The totals and the warnings of each tool that reads this list.
async fn read(user: &User, file: &str, tool: &str, change: &str) -> Vec<(Value, Value)> {
    let in_overview = ["holdings", "positions", "mf_holdings"].contains(&file).then_some(OVERVIEW);
    let mut answers = Vec::new();
    for tool in [tool].into_iter().chain(in_overview) {
        let arguments =
            if tool == "get_order" { json!({"order_id": STORY["/orders/".len()..]}) } else { json!({}) };
        let mut answer =
            user.call(tool, arguments).await.unwrap_or_else(|failure| panic!("{change}: {failure}"));
        let totals =
            ["summary", "total_count", "total_value", "holdings_pnl"].map(|name| answer["data"][name].take());
        answers.push((json!(totals), answer["warnings"].take()));
    }
    answers
}

#[tokio::test]
async fn no_list_fails_no_total_changes_without_a_warning_and_another_order_can_be_cancelled() {
    let mut setup = Setup::trading("");
    setup.config += "[limits]\ncalls_per_minute = 1000000\n";
    let (app, user) = setup.with_trader().await;
    let samples = LISTS.map(|(file, ..)| data_of(file));
    let mut count = 0;
    for (index, (file, _, rows, tool)) in LISTS.into_iter().enumerate() {
        let data = &samples[index];
        serve(&app, &samples, index, data);
        let tidy = read(&user, file, tool, file).await;
        for (pointer, value) in children(rows, data.pointer(rows).unwrap()).into_iter().flat_map(descendants)
        {
            for spelling in spellings(&value) {
                let change = format!("{file}{pointer} = {spelling:?}");
                serve(&app, &samples, index, &with_field(data, &pointer, spelling));
                for (now, before) in read(&user, file, tool, &change).await.iter().zip(&tidy) {
                    let is_new =
                        |warning: &Value| !before.1.as_array().is_some_and(|old| old.contains(warning));
                    let is_warned = now.1.as_array().is_some_and(|warnings| warnings.iter().any(is_new));
                    assert!(now.0 == before.0 || is_warned, "{change}: {before:?} became {now:?}");
                }
                count += 1;
                if file == "orders" || count % 100 == 0 {
                    let proposal = user.data("cancel_order", json!({"order_id": OPEN_ORDER})).await;
                    // The broker takes ten writes a second, so only some are approved.
                    if count % 20 == 0 {
                        assert_eq!(
                            user.approve(&proposal).await["legs"][0]["outcome"],
                            "accepted",
                            "{change}"
                        );
                    }
                }
            }
        }
    }
    assert!(count > 4000, "only {count} changes were tried");
}
