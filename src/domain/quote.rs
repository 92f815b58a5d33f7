//! An instrument's market prices at one moment. What the broker does not know is absent.

use chrono::{DateTime, FixedOffset};
use schemars::JsonSchema;
use serde::Serialize;

use super::money::{Percent, Price};

/// How much of a quote is asked for. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Detail {
    LastPrice,
    Ohlc,
    Full,
}

#[derive(Clone, Debug, Default)]
pub struct Quote {
    pub last_price: Option<Price>,
    pub open: Option<Price>,
    pub high: Option<Price>,
    pub low: Option<Price>,
    pub previous_close: Option<Price>,
    pub average_price: Option<Price>,
    pub volume: Option<i64>,
    pub open_interest: Option<i64>,
    pub lower_circuit: Option<Price>,
    pub upper_circuit: Option<Price>,
    /// Best first.
    pub bids: Vec<DepthLevel>,
    pub asks: Vec<DepthLevel>,
    pub last_trade_time: Option<DateTime<FixedOffset>>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct DepthLevel {
    pub price: Price,
    pub quantity: i64,
    pub orders: i64,
}

impl Quote {
    pub fn change(&self) -> Option<Price> {
        Some(self.last_price? - self.previous_close?)
    }

    pub fn change_percent(&self) -> Option<Percent> {
        self.change()?.percent_of(self.previous_close?)
    }

    pub fn bid(&self) -> Option<Price> {
        self.bids.first().map(|level| level.price)
    }

    pub fn ask(&self) -> Option<Price> {
        self.asks.first().map(|level| level.price)
    }
}
