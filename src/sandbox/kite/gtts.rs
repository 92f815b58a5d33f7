//! Standing orders: waiting, fired and withdrawn.

mod seed;
mod writes;

use axum::extract::Path;
use chrono::{Months, NaiveDateTime};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use writes::{create, delete, modify};

use super::book::Book;
use super::caller::Caller;
use super::flaw::{Flaw, flawed};
use super::liquidity::check_order_type;
use super::matching::Moment;
use super::order::{Leg, Order, OrderType, Origin};
use super::reply::{Refusal, Reply, data, merged, row_with, timestamp};
use super::rules::{AUTOMATIC_PROTECTION, check_price, protected_price};
use super::settlement::has_expired;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Gtt {
    id: u64,
    status: Status,
    /// Like a seeded order, it holds still until it is modified.
    seeded: bool,
    created_at: NaiveDateTime,
    updated_at: NaiveDateTime,
    last_price: f64,
    /// One, or a lower and an upper.
    triggers: Vec<Trigger>,
    leg_flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Triggered,
    Cancelled,
    Expired,
    Deleted,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Trigger {
    price: f64,
    order: Leg,
    /// Only a `MARKET` leg has one. It is as it was given, so it may be 0 or -1.
    market_protection: Option<f64>,
    firing: Option<Firing>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Firing {
    price: f64,
    /// The order's id, or why it was refused.
    outcome: Result<u64, String>,
}

pub async fn list(caller: Caller) -> Reply {
    let book = caller.book();
    let kept = book.gtts.iter().filter(|gtt| gtt.status != Status::Deleted);
    data(kept.map(|gtt| gtt.row(&caller)).collect::<Value>())
}

pub async fn one(caller: Caller, Path(id): Path<String>) -> Reply {
    row_with(caller.book().gtts.iter().map(|gtt| gtt.row(&caller)).collect(), "id", &id)
}

impl Book {
    pub fn fire_gtts(&mut self, moment: &mut Moment) {
        for index in 0..self.gtts.len() {
            let gtt = &mut self.gtts[index];
            if !gtt.is_armed() {
                continue;
            }
            let leg = gtt.triggers[0].order;
            if gtt.expires_at() <= moment.at || has_expired(leg, moment.at.date()) {
                gtt.end(Status::Expired, moment.at);
                continue;
            }
            let price = moment.price(leg.instrument);
            if let Some(reached) = gtt.reached_by(price).filter(|_| !moment.caller.market.closed) {
                gtt.end(Status::Triggered, moment.at);
                let trigger = gtt.triggers[reached].clone();
                let outcome = self.place_for_gtt(&trigger, price, moment).map_err(Refusal::into_message);
                self.gtts[index].triggers[reached].firing = Some(Firing { price, outcome });
            }
        }
    }

    /// A `MARKET` leg becomes a limit at the edge of its protection, like any other market order.
    fn place_for_gtt(&mut self, trigger: &Trigger, last: f64, moment: &Moment) -> Result<u64, Refusal> {
        let (Moment { caller, tick, at, .. }, leg) = (moment, trigger.order);
        let mut order = Order::new(leg, Origin::Broker, *at);
        if let Some(given) = trigger.market_protection {
            check_order_type(leg.instrument, OrderType::Market, *tick)?;
            let percent = if given > 0.0 { given } else { AUTOMATIC_PROTECTION };
            order.leg.price = protected_price(caller, *tick, leg, last, percent);
            order.extras.protection = Some(percent);
        }
        check_price(caller, *tick, leg.instrument, "price", order.leg.price)?;
        self.submit(caller, order)
    }
}

impl Gtt {
    pub fn is_armed(&self) -> bool {
        self.status == Status::Active && !self.seeded
    }

    fn expires_at(&self) -> NaiveDateTime {
        self.created_at + Months::new(12)
    }

    fn end(&mut self, status: Status, at: NaiveDateTime) {
        (self.status, self.updated_at) = (status, at);
    }

    fn reached_by(&self, price: f64) -> Option<usize> {
        self.triggers.iter().position(|trigger| {
            if trigger.price > self.last_price { price >= trigger.price } else { price <= trigger.price }
        })
    }

    fn row(&self, caller: &Caller) -> Value {
        let instrument = self.triggers[0].order.instrument;
        json!({
            "id": self.id,
            "user_id": caller.user.as_str(),
            "parent_trigger": null,
            "type": if self.triggers.len() == 2 { "two-leg" } else { "single" },
            "created_at": timestamp(self.created_at),
            "updated_at": timestamp(self.updated_at),
            "expires_at": timestamp(self.expires_at()),
            "status": self.status,
            "condition": {
                "exchange": instrument.exchange(),
                "last_price": self.last_price,
                "tradingsymbol": instrument.symbol(),
                "trigger_values": self.triggers.iter().map(|trigger| trigger.price).collect::<Value>(),
                "instrument_token": instrument.token(),
            },
            "orders": self.triggers.iter().map(|trigger| self.order_row(caller, trigger)).collect::<Value>(),
            "meta": (self.status != Status::Triggered).then(|| json!({})),
        })
    }

    fn order_row(&self, caller: &Caller, trigger: &Trigger) -> Value {
        let Leg { instrument, product, side, quantity, price } = trigger.order;
        let order = json!({
            "exchange": instrument.exchange(),
            "tradingsymbol": instrument.symbol(),
            "product": product,
            "transaction_type": side,
            "quantity": quantity,
            "price": price,
        });
        let order = merged(
            order,
            match trigger.market_protection {
                Some(given) => json!({"order_type": OrderType::Market, "market_protection": given}),
                None => json!({"order_type": OrderType::Limit}),
            },
        );
        let result = trigger.firing.as_ref().map(|firing| {
            let (status, order_id, reason) = match &firing.outcome {
                Ok(id) => ("success", id.to_string(), ""),
                Err(reason) => ("failed", String::new(), reason.as_str()),
            };
            let fired = json!({
                "account_id": caller.user.as_str(),
                "validity": "DAY",
                "meta": "{}",
                "timestamp": timestamp(self.updated_at),
                "triggered_at": firing.price,
                "order_result": {"status": status, "order_id": order_id, "rejection_reason": reason},
            });
            merged(order.clone(), fired)
        });
        flawed(merged(order, json!({"result": result})), self.leg_flaw)
    }
}

fn first_id(caller: &Caller) -> u64 {
    200_000_000 + caller.dice("gtts").below(90_000) * 1_000
}
