//! Reads GTTs.

use serde::Deserialize;

use super::wire::{Count, Id, Number, known_price, known_text, known_time};
use crate::broker::{BrokerError, Session};
use crate::domain::gtt::{Gtt, GttKind, GttLeg, GttResult};
use crate::domain::instrument::InstrumentKey;
use crate::domain::order::TransactionType;

#[derive(Deserialize)]
struct WireGtt {
    id: Id,
    status: String,
    #[serde(rename = "type")]
    kind: GttKind,
    condition: WireCondition,
    orders: Vec<WireLeg>,
    created_at: Option<String>,
    updated_at: Option<String>,
    expires_at: Option<String>,
}

#[derive(Deserialize)]
struct WireCondition {
    exchange: String,
    tradingsymbol: String,
    trigger_values: Vec<Number>,
}

#[derive(Deserialize)]
struct WireLeg {
    transaction_type: TransactionType,
    quantity: Count,
    order_type: String,
    product: String,
    price: Option<Number>,
    result: Option<WireFiring>,
}

#[derive(Deserialize)]
struct WireFiring {
    timestamp: Option<String>,
    order_result: Option<WirePlacement>,
}

#[derive(Default, Deserialize)]
struct WirePlacement {
    status: Option<String>,
    order_id: Option<String>,
    rejection_reason: Option<String>,
}

impl Session {
    pub async fn gtts(&self) -> Result<Vec<Gtt>, BrokerError> {
        self.get_rows(&["gtt", "triggers"], gtt).await
    }
}

fn gtt(wire: WireGtt) -> Gtt {
    Gtt {
        id: wire.id.0,
        status: wire.status,
        key: InstrumentKey::new(&wire.condition.exchange, &wire.condition.tradingsymbol),
        kind: wire.kind,
        trigger_values: wire.condition.trigger_values.into_iter().map(Number::figure).collect(),
        legs: wire.orders.into_iter().map(leg).collect(),
        created_at: known_time(wire.created_at.as_deref()),
        updated_at: known_time(wire.updated_at.as_deref()),
        expires_at: known_time(wire.expires_at.as_deref()),
    }
}

fn leg(wire: WireLeg) -> GttLeg {
    GttLeg {
        transaction_type: wire.transaction_type,
        quantity: wire.quantity.0,
        order_type: wire.order_type,
        product: wire.product,
        price: known_price(wire.price),
        result: wire.result.map(result),
    }
}

fn result(wire: WireFiring) -> GttResult {
    let placement = wire.order_result.unwrap_or_default();
    GttResult {
        status: known_text(placement.status),
        order_id: known_text(placement.order_id),
        rejection_reason: known_text(placement.rejection_reason),
        triggered_at: known_time(wire.timestamp.as_deref()),
    }
}
