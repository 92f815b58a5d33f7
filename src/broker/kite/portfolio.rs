//! Holdings and positions.

use std::borrow::Cow;

use serde::Deserialize;

use super::wire::{Count, Number, count, known_price};
use crate::broker::{BrokerError, Session};
use crate::domain::holdings::{FundedShares, Holding};
use crate::domain::instrument::InstrumentKey;
use crate::domain::money::Figure;
use crate::domain::positions::Position;

#[derive(Deserialize)]
struct WireHolding<'a> {
    #[serde(borrow)]
    exchange: Cow<'a, str>,
    #[serde(borrow)]
    tradingsymbol: Cow<'a, str>,
    isin: Option<String>,
    quantity: Count,
    t1_quantity: Option<Count>,
    collateral_quantity: Option<Count>,
    used_quantity: Option<Count>,
    average_price: Number,
    last_price: Option<Number>,
    close_price: Option<Number>,
    discrepancy: Option<bool>,
    mtf: Option<WireFunded>,
}

#[derive(Deserialize)]
struct WireFunded {
    quantity: Option<Count>,
    average_price: Option<Number>,
}

/// Kite's `day` list is a second view of the same trades, and is never read.
#[derive(Deserialize)]
struct WirePositions {
    net: Vec<WirePosition>,
}

#[derive(Deserialize)]
struct WirePosition {
    exchange: String,
    tradingsymbol: String,
    product: String,
    quantity: Count,
    multiplier: Number,
    average_price: Option<Number>,
    last_price: Option<Number>,
    buy_value: Number,
    sell_value: Number,
    buy_m2m: Option<Number>,
    sell_m2m: Option<Number>,
    day_buy_quantity: Option<Count>,
    day_sell_quantity: Option<Count>,
}

impl Session {
    pub async fn holdings(&self) -> Result<Vec<Holding>, BrokerError> {
        let reply = self.get_reply(&["portfolio", "holdings"]).await?;
        reply.data::<Vec<WireHolding>>()?.into_iter().map(holding).collect()
    }

    pub async fn positions(&self) -> Result<Vec<Position>, BrokerError> {
        let book: WirePositions = self.get(&["portfolio", "positions"]).await?;
        book.net.into_iter().map(position).collect()
    }
}

fn holding(wire: WireHolding) -> Result<Holding, BrokerError> {
    let margin_funded = match wire.mtf {
        Some(WireFunded { quantity: Some(Count(quantity @ 1..)), average_price }) => {
            let cost =
                average_price.ok_or_else(|| BrokerError::Malformed("funded shares have no cost".into()))?;
            Some(FundedShares { quantity, average_price: cost.figure() })
        }
        _ => None,
    };
    Ok(Holding {
        key: InstrumentKey::new(&wire.exchange, &wire.tradingsymbol),
        isin: wire.isin,
        free_quantity: wire.quantity.0,
        t1_quantity: count(wire.t1_quantity),
        pledged_quantity: count(wire.collateral_quantity),
        sold_today_quantity: count(wire.used_quantity).filter(|sold| *sold > 0),
        average_price: wire.average_price.figure(),
        last_price: known_price(wire.last_price),
        previous_close: known_price(wire.close_price),
        is_discrepant: wire.discrepancy == Some(true),
        margin_funded,
    })
}

fn position(wire: WirePosition) -> Result<Position, BrokerError> {
    let multiplier = known_price(Some(wire.multiplier));
    Ok(Position {
        key: InstrumentKey::new(&wire.exchange, &wire.tradingsymbol),
        product: wire.product,
        quantity: wire.quantity.0,
        multiplier: multiplier
            .ok_or_else(|| BrokerError::Malformed("a position has no multiplier".into()))?
            .0,
        average_price: known_price(wire.average_price),
        last_price: known_price(wire.last_price),
        proceeds: Figure(wire.sell_value.0 - wire.buy_value.0),
        bought_today: count(wire.day_buy_quantity),
        sold_today: count(wire.day_sell_quantity),
        day_proceeds: wire.sell_m2m.zip(wire.buy_m2m).map(|(sold, bought)| Figure(sold.0 - bought.0)),
    })
}
