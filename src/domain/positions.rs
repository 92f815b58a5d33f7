//! Open and closed trading positions, and their P&L.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::instrument::InstrumentKey;
use super::money::{Money, Price};
use super::order::TransactionType;
use super::text::warning_about;

#[derive(Clone, Debug)]
pub struct Position {
    pub key: InstrumentKey,
    pub product: String,
    /// Negative when short, and zero once closed.
    pub quantity: i64,
    /// Units of the price in one of the quantity: above 1 for commodities, which trade in lots.
    pub multiplier: Decimal,
    pub average_price: Option<Price>,
    pub last_price: Option<Price>,
    /// Sales less purchases, at the prices traded.
    pub proceeds: Money,
    /// The same, with what was carried overnight taken at the previous close.
    pub day_proceeds: Option<Money>,
    pub bought_today: Option<i64>,
    pub sold_today: Option<i64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PositionsSummary {
    /// Since each position was opened, closed ones included. Before charges.
    pub pnl: Option<Money>,
    /// Since the previous close.
    pub day_pnl: Option<Money>,
    pub open_count: usize,
    pub closed_count: usize,
}

impl Position {
    pub fn is_open(&self) -> bool {
        self.quantity != 0
    }

    pub fn traded_today(&self, side: TransactionType) -> Option<i64> {
        if side == TransactionType::Buy { self.bought_today } else { self.sold_today }
    }

    pub fn pnl(&self) -> Option<Money> {
        Some(self.proceeds + self.market_value()?)
    }

    pub fn day_pnl(&self) -> Option<Money> {
        Some(self.day_proceeds? + self.market_value()?)
    }

    fn market_value(&self) -> Option<Money> {
        if !self.is_open() {
            return Some(Money::ZERO);
        }
        Some(self.last_price?.times(Decimal::from(self.quantity) * self.multiplier))
    }
}

impl PositionsSummary {
    pub fn of(positions: &[Position]) -> Self {
        let open_count = positions.iter().filter(|position| position.is_open()).count();
        Self {
            pnl: Money::sum_known(positions.iter().map(Position::pnl)),
            day_pnl: Money::sum_known(positions.iter().map(Position::day_pnl)),
            open_count,
            closed_count: positions.len() - open_count,
        }
    }
}

/// What the reader must know before trusting the totals.
pub fn warnings(positions: &[Position]) -> Vec<String> {
    let warn = |doubt: &str, applies: fn(&Position) -> bool| {
        warning_about(doubt, positions.iter().filter(|row| applies(row)).map(|row| row.key.as_str()))
    };
    let unpriced = warn("Left out of the totals, as the broker has no price", |row| row.pnl().is_none());
    let undated = warn("Left out of day_pnl, as the broker gave no figures for today", |row| {
        row.pnl().is_some() && row.day_pnl().is_none()
    });
    // Nobody can be short for delivery, yet the broker lists a sale from holdings with a negative quantity.
    let sold =
        warn("Sold from holdings today, so not short, and P&L is only the move since the sale", |row| {
            row.product == "CNC" && row.quantity < 0
        });
    unpriced.into_iter().chain(undated).chain(sold).collect()
}
