//! Mutual fund holdings, orders and SIPs.

use serde::Deserialize;

use super::wire::{Count, Id, Number, count, known_date, known_price, known_text, known_time};
use crate::broker::{BrokerError, Session};
use crate::domain::money::Money;
use crate::domain::mutual_funds::{FundHolding, FundOrder, Sip};

/// A plan with no end has -1 instalments, or this many.
const ENDLESS: i64 = 9999;

#[derive(Deserialize)]
struct WireHolding {
    fund: String,
    tradingsymbol: String,
    quantity: Number,
    pledged_quantity: Option<Number>,
    average_price: Option<Number>,
    last_price: Option<Number>,
    last_price_date: Option<String>,
}

#[derive(Deserialize)]
struct WireOrder {
    order_id: Id,
    fund: String,
    tradingsymbol: String,
    transaction_type: String,
    status: String,
    status_message: Option<String>,
    amount: Option<Number>,
    quantity: Option<Number>,
    average_price: Option<Number>,
    order_timestamp: Option<String>,
    tag: Option<String>,
}

#[derive(Deserialize)]
struct WireSip {
    sip_id: Id,
    fund: String,
    tradingsymbol: String,
    status: String,
    frequency: String,
    instalment_amount: Number,
    instalments: Option<Count>,
    completed_instalments: Option<Count>,
    pending_instalments: Option<Count>,
    next_instalment: Option<String>,
}

impl Session {
    pub async fn fund_holdings(&self) -> Result<Vec<FundHolding>, BrokerError> {
        self.get_rows(&["mf", "holdings"], holding).await
    }

    pub async fn fund_orders(&self) -> Result<Vec<FundOrder>, BrokerError> {
        self.get_rows(&["mf", "orders"], order).await
    }

    pub async fn sips(&self) -> Result<Vec<Sip>, BrokerError> {
        self.get_rows(&["mf", "sips"], sip).await
    }
}

fn holding(wire: WireHolding) -> FundHolding {
    FundHolding {
        fund: wire.fund,
        tradingsymbol: wire.tradingsymbol,
        quantity: wire.quantity.figure(),
        pledged_quantity: known_price(wire.pledged_quantity),
        average_price: known_price(wire.average_price),
        last_price: known_price(wire.last_price),
        last_price_date: known_date(wire.last_price_date.as_deref()),
    }
}

fn order(wire: WireOrder) -> FundOrder {
    FundOrder {
        order_id: wire.order_id.0,
        fund: wire.fund,
        tradingsymbol: wire.tradingsymbol,
        transaction_type: wire.transaction_type,
        status: wire.status,
        status_message: known_text(wire.status_message),
        amount: wire.amount.and_then(|amount| Money::if_positive(amount.0)),
        quantity: known_price(wire.quantity),
        average_price: known_price(wire.average_price),
        placed_at: known_time(wire.order_timestamp.as_deref()),
        tag: wire.tag,
    }
}

fn sip(wire: WireSip) -> Sip {
    let has_an_end = count(wire.instalments).is_some_and(|planned| (0..ENDLESS).contains(&planned));
    let sip = Sip {
        sip_id: wire.sip_id.0,
        fund: wire.fund,
        tradingsymbol: wire.tradingsymbol,
        status: wire.status,
        frequency: wire.frequency,
        instalment_amount: wire.instalment_amount.figure(),
        completed_instalments: count(wire.completed_instalments),
        pending_instalments: count(wire.pending_instalments).filter(|_| has_an_end),
        next_instalment: known_date(wire.next_instalment.as_deref()),
    };
    Sip { next_instalment: sip.next_instalment.filter(|_| sip.is_active()), ..sip }
}
