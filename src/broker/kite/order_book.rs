//! Reads orders and trades.

use serde::Deserialize;
use serde_json::Value;

use super::wire::{Count, Id, Number, count, known_price, known_text, known_time};
use crate::broker::{BrokerError, Session};
use crate::domain::instrument::InstrumentKey;
use crate::domain::order::TransactionType;
use crate::domain::order_book::{Order, Trade};

#[derive(Deserialize)]
struct WireOrder {
    order_id: Id,
    exchange: String,
    tradingsymbol: String,
    variety: String,
    transaction_type: TransactionType,
    order_type: String,
    product: String,
    validity: String,
    validity_ttl: Option<Count>,
    quantity: Count,
    disclosed_quantity: Option<Count>,
    filled_quantity: Count,
    price: Option<Number>,
    trigger_price: Option<Number>,
    average_price: Option<Number>,
    status: String,
    status_message: Option<String>,
    status_message_raw: Option<String>,
    parent_order_id: Option<String>,
    tag: Option<String>,
    tags: Option<Vec<String>>,
    order_timestamp: Option<String>,
    exchange_update_timestamp: Option<String>,
    /// Free-form, so it is searched and not decoded.
    meta: Option<Value>,
}

#[derive(Deserialize)]
struct WireTrade {
    trade_id: Id,
    order_id: Id,
    exchange: String,
    tradingsymbol: String,
    transaction_type: TransactionType,
    product: String,
    quantity: Count,
    average_price: Number,
    fill_timestamp: Option<String>,
}

impl Session {
    pub async fn orders(&self) -> Result<Vec<Order>, BrokerError> {
        self.get_rows(&["orders"], order).await
    }

    /// Oldest state first, and never empty: the last is the order as it stands.
    pub async fn order_history(&self, order_id: &str) -> Result<Vec<Order>, BrokerError> {
        let states = self.get_rows(&["orders", order_id], order).await?;
        if states.is_empty() || states.iter().any(|state| state.order_id != order_id) {
            return Err(BrokerError::Malformed("it is not the history of that order".into()));
        }
        Ok(states)
    }

    pub async fn order_trades(&self, order_id: &str) -> Result<Vec<Trade>, BrokerError> {
        self.get_rows(&["orders", order_id, "trades"], trade).await
    }

    pub async fn trades(&self) -> Result<Vec<Trade>, BrokerError> {
        self.get_rows(&["trades"], trade).await
    }
}

fn order(wire: WireOrder) -> Order {
    let mut tags = wire.tags.unwrap_or_default();
    tags.extend(wire.tag.filter(|tag| !tag.is_empty() && !tags.contains(tag)));
    let unreleased = wire.meta.and_then(|meta| meta.pointer("/iceberg/remaining_quantity")?.as_f64());
    Order {
        order_id: wire.order_id.0,
        key: InstrumentKey::new(&wire.exchange, &wire.tradingsymbol),
        variety: wire.variety,
        transaction_type: wire.transaction_type,
        order_type: wire.order_type,
        product: wire.product,
        validity: wire.validity,
        validity_ttl: count(wire.validity_ttl).filter(|minutes| *minutes > 0),
        quantity: wire.quantity.0,
        disclosed_quantity: count(wire.disclosed_quantity).filter(|shown| *shown > 0),
        filled_quantity: wire.filled_quantity.0,
        unreleased_quantity: unreleased.map_or(0, |quantity| quantity as i64),
        price: known_price(wire.price),
        trigger_price: known_price(wire.trigger_price),
        average_price: known_price(wire.average_price),
        status: wire.status,
        status_message: known_text(wire.status_message).or(known_text(wire.status_message_raw)),
        parent_order_id: known_text(wire.parent_order_id),
        tags,
        placed_at: known_time(wire.order_timestamp.as_deref()),
        updated_at: known_time(wire.exchange_update_timestamp.as_deref()),
    }
}

fn trade(wire: WireTrade) -> Trade {
    Trade {
        trade_id: wire.trade_id.0,
        order_id: wire.order_id.0,
        key: InstrumentKey::new(&wire.exchange, &wire.tradingsymbol),
        transaction_type: wire.transaction_type,
        product: wire.product,
        quantity: wire.quantity.0,
        price: wire.average_price.figure(),
        filled_at: known_time(wire.fill_timestamp.as_deref()),
    }
}
