//! Shares held in a demat account, and what they are worth.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::instrument::InstrumentKey;
use super::money::{Money, Percent, Price};
use super::text::warning_about;

#[derive(Clone, Debug)]
pub struct Holding {
    pub key: InstrumentKey,
    pub isin: Option<String>,
    pub free_quantity: i64,
    /// Bought, and not yet delivered.
    pub t1_quantity: Option<i64>,
    pub pledged_quantity: Option<i64>,
    pub sold_today_quantity: Option<i64>,
    pub average_price: Price,
    pub last_price: Option<Price>,
    pub previous_close: Option<Price>,
    /// The broker does not trust its own record of the cost.
    pub is_discrepant: bool,
    pub margin_funded: Option<FundedShares>,
}

/// Shares bought with the broker's money (MTF), at a cost of their own.
#[derive(Clone, Copy, Debug)]
pub struct FundedShares {
    pub quantity: i64,
    pub average_price: Price,
}

#[derive(Clone, Copy, Debug)]
pub struct Valuation {
    pub invested: Money,
    pub current_value: Money,
    pub day_pnl: Option<Money>,
}

/// Amounts are absent when no row could be valued.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub total_invested: Option<Money>,
    pub current_value: Option<Money>,
    pub pnl: Option<Money>,
    pub pnl_percent: Option<Percent>,
    pub day_pnl: Option<Money>,
    /// Rows that have no price or no trusted cost, and are in none of these totals.
    pub left_out_count: Option<usize>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HoldingsSummary {
    #[serde(flatten)]
    pub owned: Totals,
    /// Shares bought on margin funding (MTF). They are not in the totals above.
    pub margin_funded: Option<Totals>,
}

impl Holding {
    /// All that is owned. Margin-funded shares are kept apart.
    pub fn quantity(&self) -> i64 {
        self.free_quantity + self.t1_quantity.unwrap_or(0) + self.pledged_quantity.unwrap_or(0)
    }

    pub fn valuation(&self) -> Option<Valuation> {
        self.value(self.quantity(), self.average_price)
    }

    pub fn funded_valuation(&self) -> Option<Valuation> {
        self.margin_funded.and_then(|funded| self.value(funded.quantity, funded.average_price))
    }

    fn value(&self, quantity: i64, average_price: Price) -> Option<Valuation> {
        let last_price = self.last_price.filter(|_| !self.is_discrepant)?;
        Some(Valuation {
            invested: average_price.times(quantity),
            current_value: last_price.times(quantity),
            day_pnl: self.previous_close.map(|close| (last_price - close).times(quantity)),
        })
    }
}

impl Valuation {
    pub fn pnl(&self) -> Money {
        self.current_value - self.invested
    }

    pub fn pnl_percent(&self) -> Option<Percent> {
        self.pnl().percent_of(self.invested)
    }
}

impl Totals {
    /// Takes one item per row, absent where the row could not be valued.
    pub fn of(rows: impl Iterator<Item = Option<Valuation>>) -> Self {
        let rows: Vec<_> = rows.collect();
        let valued = || rows.iter().flatten();
        let left_out_count = Some(rows.len() - valued().count()).filter(|count| *count > 0);
        if left_out_count == Some(rows.len()) {
            return Self { left_out_count, ..Self::default() };
        }
        let total = Valuation {
            invested: valued().map(|row| row.invested).sum(),
            current_value: valued().map(|row| row.current_value).sum(),
            day_pnl: Money::sum_known(valued().map(|row| row.day_pnl)),
        };
        Self {
            total_invested: Some(total.invested),
            current_value: Some(total.current_value),
            pnl: Some(total.pnl()),
            pnl_percent: total.pnl_percent(),
            day_pnl: total.day_pnl,
            left_out_count,
        }
    }
}

impl HoldingsSummary {
    pub fn of(holdings: &[Holding]) -> Self {
        let mut funded = holdings.iter().filter(|holding| holding.margin_funded.is_some()).peekable();
        Self {
            owned: Totals::of(holdings.iter().map(Holding::valuation)),
            margin_funded: funded.peek().is_some().then(|| Totals::of(funded.map(Holding::funded_valuation))),
        }
    }
}

/// What the reader must know before trusting the totals.
pub fn warnings(holdings: &[Holding]) -> Vec<String> {
    type Test = fn(&Holding) -> bool;
    let doubts: [(&str, Test); 5] = [
        ("Left out of the totals, as the broker has no price", |holding| holding.last_price.is_none()),
        ("Left out of the totals, as the broker flags the cost as discrepant", |holding| {
            holding.is_discrepant
        }),
        ("Left out of day_pnl, as there is no previous close", |holding| {
            holding.previous_close.is_none() && holding.last_price.is_some() && !holding.is_discrepant
        }),
        ("The whole value counts as profit, as the broker gives a cost of 0", |holding| {
            holding.average_price == Price::ZERO && holding.quantity() > 0 && holding.valuation().is_some()
        }),
        ("The quantity may be too low, as the broker did not report T1 or pledged shares", |holding| {
            holding.t1_quantity.is_none() || holding.pledged_quantity.is_none()
        }),
    ];
    let warn = |(doubt, applies): (&str, Test)| {
        warning_about(doubt, holdings.iter().filter(|row| applies(row)).map(|row| row.key.as_str()))
    };
    doubts.into_iter().filter_map(warn).collect()
}
