//! The overview's sections, each cut to a few rows.

use std::cmp::Reverse;

use chrono::{Days, NaiveDate};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::domain::funds::{Funds, SegmentFunds};
use crate::domain::holdings::Holding;
use crate::domain::money::{Money, Percent};
use crate::domain::order::TransactionType;
use crate::domain::order_book::Order;
use crate::domain::positions::Position;
use crate::mcp::tools::Named;

const SHOWN: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Few<Row> {
    count: usize,
    /// At most three.
    first: Vec<Row>,
}

/// `cash`, `collateral` and `used` cover all segments.
#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct Cash {
    /// After today's payouts, and before what is used is taken off.
    cash: Option<Money>,
    collateral: Option<Money>,
    used: Option<Money>,
    /// Free for new trades, without any `commodity_spendable`.
    spendable: Option<Money>,
    /// Free for commodities only, where the broker keeps their funds apart.
    commodity_spendable: Option<Money>,
}

/// Stocks, by change from the previous close.
#[derive(Serialize, JsonSchema)]
pub struct Movers {
    gainers: Vec<Mover>,
    losers: Vec<Mover>,
}

#[derive(Serialize, JsonSchema)]
struct Mover {
    #[serde(flatten)]
    name: Named,
    change_percent: Percent,
    day_pnl: Money,
}

/// Shares of the stocks' value.
#[derive(Serialize, JsonSchema)]
pub struct Concentration {
    top_5_percent: Percent,
    largest: Vec<Weight>,
}

#[derive(Serialize, JsonSchema)]
struct Weight {
    #[serde(flatten)]
    name: Named,
    percent: Percent,
}

#[derive(Serialize, JsonSchema)]
pub struct OpenOrder {
    order_id: String,
    #[serde(flatten)]
    name: Named,
    transaction_type: TransactionType,
    pending_quantity: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Expiring {
    #[serde(flatten)]
    name: Named,
    quantity: i64,
    expiry: NaiveDate,
}

impl<Row> Few<Row> {
    pub fn of(rows: Vec<Row>) -> Self {
        Self { count: rows.len(), first: rows.into_iter().take(SHOWN).collect() }
    }
}

impl Cash {
    /// A figure is absent unless there is an enabled segment, and every one gives it.
    pub fn of(funds: &Funds) -> Self {
        let (equity, commodity) = (funds.enabled_equity(), funds.separate_commodity());
        let enabled = || equity.into_iter().chain(commodity);
        let total =
            |figure: fn(&SegmentFunds) -> Option<Money>| enabled().next().and(enabled().map(figure).sum());
        Self {
            cash: total(SegmentFunds::cash_after_payouts),
            collateral: total(|segment| segment.collateral),
            used: total(|segment| segment.used),
            spendable: equity.and_then(|segment| segment.spendable),
            commodity_spendable: commodity.and_then(|segment| segment.spendable),
        }
    }
}

impl Movers {
    pub fn of(holdings: &[Holding]) -> Self {
        let mover = |holding: &Holding| {
            let close = holding.previous_close.filter(|_| holding.quantity() > 0)?;
            Some(Mover {
                name: Named::from(&holding.key),
                change_percent: (holding.last_price? - close).percent_of(close)?,
                day_pnl: holding.valuation()?.day_pnl?,
            })
        };
        let mut moved: Vec<_> =
            holdings.iter().filter_map(mover).filter(|row| row.day_pnl != Money::ZERO).collect();
        moved.sort_by_key(|row| Reverse(row.change_percent.0.abs()));
        let (mut gainers, mut losers): (Vec<_>, Vec<_>) =
            moved.into_iter().partition(|row| row.day_pnl > Money::ZERO);
        gainers.truncate(SHOWN);
        losers.truncate(SHOWN);
        Self { gainers, losers }
    }
}

impl Concentration {
    /// Absent when no stock has a value.
    pub fn of(holdings: &[Holding]) -> Option<Self> {
        let mut values: Vec<_> = holdings
            .iter()
            .filter_map(|holding| Some((holding.valuation()?.current_value, &holding.key)))
            .collect();
        values.sort_by_key(|(value, _)| Reverse(*value));
        let top = |count| values.iter().take(count).map(|(value, _)| *value).sum::<Money>();
        let total = top(values.len());
        let largest = values.iter().take(SHOWN).filter_map(|(value, key)| {
            Some(Weight { name: Named::from(*key), percent: value.percent_of(total)? })
        });
        Some(Self { top_5_percent: top(5).percent_of(total)?, largest: largest.collect() })
    }
}

pub fn open_orders(orders: &[Order]) -> Few<OpenOrder> {
    let row = |order: &Order| OpenOrder {
        order_id: order.order_id.clone(),
        name: Named::from(&order.key),
        transaction_type: order.transaction_type,
        pending_quantity: order.pending_quantity(),
    };
    Few::of(orders.iter().filter(|order| order.may_be_working()).map(row).collect())
}

/// Soonest first.
pub fn expiring<'a>(
    dated: impl Iterator<Item = (&'a Position, NaiveDate)>,
    today: NaiveDate,
) -> Few<Expiring> {
    let mut rows: Vec<_> = dated
        .filter(|(_, expiry)| *expiry <= today + Days::new(7))
        .map(|(position, expiry)| Expiring {
            name: Named::from(&position.key),
            quantity: position.quantity,
            expiry,
        })
        .collect();
    rows.sort_by_key(|row| row.expiry);
    Few::of(rows)
}
