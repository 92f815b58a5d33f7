//! Standing orders on an account's holdings: waiting, fired and withdrawn.

use axum::extract::Path;
use chrono::{Days, Months};
use serde_json::{Value, json};

use super::caller::Caller;
use super::holdings::Holding;
use super::market::{Instrument, Tick};
use super::order::Side;
use super::reply::{Reply, data, merged, row_with, timestamp};

/// Status, and triggers against the share's level: further out than its price wanders.
const PLANS: [(&str, &[f64]); 5] = [
    ("active", &[0.78, 1.28]),
    ("active", &[0.8]),
    ("active", &[1.25]),
    ("triggered", &[]),
    ("cancelled", &[0.75]),
];

pub async fn list(caller: Caller) -> Reply {
    data(rows(&caller))
}

pub async fn one(caller: Caller, Path(id): Path<String>) -> Reply {
    row_with(rows(&caller), "id", &id)
}

fn rows(caller: &Caller) -> Vec<Value> {
    let sellable = Holding::all(caller).into_iter().filter(|holding| holding.free > 0);
    let plans = PLANS.into_iter().cycle().take(PLANS.len() * caller.scale());
    (0..)
        .zip(sellable.zip(plans))
        .map(|(number, (holding, plan))| row(caller, number, &holding, plan))
        .collect()
}

fn row(caller: &Caller, number: u64, holding: &Holding, (status, levels): (&str, &[f64])) -> Value {
    let share = holding.share;
    let created = Tick::close_before(caller.now.date() - Days::new(20 + number));
    let ended = (status != "active").then(|| Tick::close_before(caller.now.date() - Days::new(7)));
    let fired = ended.filter(|_| status == "triggered");
    let last_price = share.price(created);
    let waiting = levels.iter().map(|level| share.on_tick(share.asset.level * level));
    let triggers: Vec<_> = waiting.chain(fired.map(|tick| share.price(tick))).collect();
    let orders = triggers.iter().map(|trigger| {
        let side = if triggers.len() == 1 && *trigger < last_price { Side::Buy } else { Side::Sell };
        let order = limit_order(share, side, holding.free, *trigger);
        let result = fired.map(|tick| merged(order.clone(), firing(caller, number, tick, *trigger)));
        merged(order, json!({"result": result}))
    });
    json!({
        "id": 200_000_000 + caller.dice("gtts").below(90_000) * 1_000 + number,
        "user_id": caller.user.as_str(),
        "parent_trigger": null,
        "type": if triggers.len() == 2 { "two-leg" } else { "single" },
        "created_at": timestamp(created.time()),
        "updated_at": timestamp(ended.unwrap_or(created).time()),
        "expires_at": timestamp(created.time() + Months::new(12)),
        "status": status,
        "condition": {
            "exchange": share.exchange(),
            "last_price": last_price,
            "tradingsymbol": share.symbol(),
            "trigger_values": triggers,
            "instrument_token": share.token(),
        },
        "orders": orders.collect::<Value>(),
        "meta": fired.is_none().then(|| json!({})),
    })
}

/// Its limit is a little past the trigger, so that it fills.
fn limit_order(share: Instrument, side: Side, quantity: u32, trigger: f64) -> Value {
    json!({
        "exchange": share.exchange(),
        "tradingsymbol": share.symbol(),
        "product": "CNC",
        "order_type": "LIMIT",
        "transaction_type": side,
        "quantity": quantity,
        "price": share.on_tick(trigger * (1.0 + side.sign() * 0.005)),
    })
}

fn firing(caller: &Caller, number: u64, tick: Tick, price: f64) -> Value {
    let order_id = caller.first_order_id(tick.date) + 1_000 + number;
    json!({
        "account_id": caller.user.as_str(),
        "validity": "DAY",
        "meta": "{}",
        "timestamp": timestamp(tick.time()),
        "triggered_at": price,
        "order_result": {"status": "success", "order_id": order_id.to_string(), "rejection_reason": ""},
    })
}
