//! An order, its fills, and the words that describe it.

use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

use super::market::Instrument;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    Buy,
    Sell,
}

impl Side {
    pub fn sign(self) -> f64 {
        if self == Self::Buy { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Product {
    Cnc,
    Mtf,
    Nrml,
    Mis,
}

/// A quantity of one instrument at one price: an order's terms, or a position.
#[derive(Clone, Copy)]
pub struct Leg {
    pub instrument: Instrument,
    pub product: Product,
    pub side: Side,
    pub quantity: u32,
    pub price: f64,
}

impl Leg {
    pub fn units(&self) -> f64 {
        f64::from(self.quantity) * self.instrument.multiplier()
    }

    pub fn value(&self) -> f64 {
        self.units() * self.price
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Open,
    TriggerPending,
    AfterMarket,
    Complete,
    Cancelled,
    Rejected(Rejection),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rejection {
    ShortOfFunds,
    BelowCircuit,
}

pub struct Order {
    pub id: u64,
    /// Its price is the limit.
    pub leg: Leg,
    pub trigger_price: Option<f64>,
    /// The limit before it was modified.
    pub first_price: Option<f64>,
    pub status: Status,
    pub placed_at: NaiveDateTime,
    pub fills: Vec<Fill>,
}

pub struct Fill {
    pub quantity: u32,
    pub price: f64,
}

impl Order {
    pub fn filled(&self) -> u32 {
        self.fills.iter().map(|fill| fill.quantity).sum()
    }

    pub fn trades(&self) -> impl Iterator<Item = Leg> {
        self.fills.iter().map(|fill| Leg { quantity: fill.quantity, price: fill.price, ..self.leg })
    }

    /// What still waits to trade.
    pub fn resting(&self) -> Option<Leg> {
        let waiting = matches!(self.status, Status::Open | Status::TriggerPending | Status::AfterMarket);
        waiting.then(|| Leg { quantity: self.leg.quantity - self.filled(), ..self.leg })
    }
}
