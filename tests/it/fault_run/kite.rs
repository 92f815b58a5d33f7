//! The run's words in Kite's: its orders, its failures and its book.

use axum::http::request::Parts;
use broker_mcp::sandbox::{Effect, Fault};
use serde_json::{Value, json};

use super::check::Booked;
use super::schedule::{Mishap, Trial};
use crate::support::App;

const SYMBOLS: [&str; 3] = ["INFY", "TCS", "RELIANCE"];
/// So that no account runs out of funds.
pub const PRICE: f64 = 20.0;

pub fn proposal(trial: &Trial) -> (&'static str, Value) {
    let order = |(quantity, symbol)| {
        json!({"exchange": "NSE", "tradingsymbol": symbol, "transaction_type": "BUY", "quantity": quantity,
               "product": "CNC", "order_type": "LIMIT", "price": PRICE})
    };
    let mut orders: Vec<_> = trial.quantities.iter().zip(SYMBOLS).map(order).collect();
    match orders.len() {
        1 => ("place_order", orders.remove(0)),
        _ => ("place_basket", json!({"orders": orders})),
    }
}

pub fn pin_prices(app: &App) {
    for symbol in SYMBOLS {
        app.sandbox.set_price(&format!("NSE:{symbol}"), PRICE);
    }
}

pub fn effect_of(mishap: Mishap) -> Option<Effect> {
    let page = "<h1>Bad gateway</h1>";
    Some(match mishap {
        Mishap::None => return None,
        Mishap::LostReply => Effect::LoseReply,
        Mishap::FailsBeforeActing(status) => Effect::html(status, page),
        Mishap::FailsAfterActing(status) => {
            Effect::ActThenReply { status, content_type: "text/html".into(), body: page.into() }
        }
        Mishap::Refuses => Effect::error(400, "InputException", "Not today."),
        Mishap::Slow(wait) => Effect::Delay { millis: wait.as_millis() as u64 },
        Mishap::OutlivesSender => Effect::Delay { millis: 3000 },
    })
}

pub fn arrange(app: &App, account: &str, trial: &Trial) {
    let Some(effect) = effect_of(trial.mishap) else { return };
    let fault = |effect| Fault::on("/orders", effect).method("POST").user(account);
    app.sandbox.inject(fault(Effect::Delay { millis: 0 }).times(trial.at_leg as u32 - 1));
    app.sandbox.inject(fault(effect).times(1));
}

pub fn tag_of(request: &Parts, body: &[u8]) -> Option<String> {
    let tag = url::form_urlencoded::parse(body).find(|(name, _)| name == "tag");
    let is_order = request.method != "GET" && request.uri.path().starts_with("/orders");
    is_order.then(|| tag.unwrap_or_default().1.into_owned())
}

pub fn book(app: &App, account: &str) -> Vec<Booked> {
    let booked = |order: &Value| Booked {
        tag: order["tag"].as_str().unwrap_or_default().into(),
        id: order["order_id"].as_str().unwrap().into(),
        account: account.into(),
        quantity: order["quantity"].as_i64().unwrap(),
    };
    app.sandbox.placed_orders(account).iter().map(booked).collect()
}
