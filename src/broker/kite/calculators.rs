//! Margins and charges for proposed orders. These requests are POSTs, but change nothing.

use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::wire::Number;
use crate::broker::{BrokerError, Budget, Session};
use crate::domain::margin::{LegMargin, MarginLeg, MarginQuote};
use crate::domain::money::Price;
use crate::domain::order::{OrderType, Product, TransactionType};

#[skip_serializing_none]
#[derive(Serialize)]
struct WireProposal<'a> {
    exchange: &'a str,
    tradingsymbol: &'a str,
    transaction_type: TransactionType,
    variety: &'static str,
    product: Product,
    order_type: OrderType,
    quantity: i64,
    price: Option<Price>,
    trigger_price: Option<Price>,
}

/// The basket's own `charges` are not a sum of its orders', and are never read.
#[derive(Deserialize)]
struct WireBasket {
    initial: WireTotal,
    r#final: WireTotal,
    orders: Vec<WireMargin>,
}

#[derive(Deserialize)]
struct WireMargin {
    total: Number,
    charges: Option<WireTotal>,
}

#[derive(Deserialize)]
struct WireTotal {
    total: Number,
}

impl Session {
    pub async fn order_margins(&self, legs: &[MarginLeg]) -> Result<MarginQuote, BrokerError> {
        let rows = self.calculate(self.app.endpoint(&["margins", "orders"]), legs).await?;
        Ok(MarginQuote::unhedged(leg_margins(rows, legs)?, true))
    }

    pub async fn basket_margins(&self, legs: &[MarginLeg]) -> Result<MarginQuote, BrokerError> {
        let mut url = self.app.endpoint(&["margins", "basket"]);
        url.set_query(Some("consider_positions=true"));
        let basket: WireBasket = self.calculate(url, legs).await?;
        Ok(MarginQuote {
            required: basket.r#final.total.figure(),
            before_hedge: basket.initial.total.figure(),
            legs: leg_margins(basket.orders, legs)?,
            authoritative: true,
        })
    }

    async fn calculate<T: DeserializeOwned>(&self, url: Url, legs: &[MarginLeg]) -> Result<T, BrokerError> {
        let body: Vec<_> = legs.iter().map(proposal).collect();
        self.read(Budget::Reads, || self.request(Method::POST, url.clone()).json(&body)).await?.data()
    }
}

fn proposal(leg: &MarginLeg) -> WireProposal<'_> {
    WireProposal {
        exchange: leg.key.exchange(),
        tradingsymbol: leg.key.tradingsymbol(),
        transaction_type: leg.transaction_type,
        variety: "regular",
        product: leg.product,
        order_type: leg.order_type,
        quantity: leg.quantity,
        price: leg.price,
        trigger_price: leg.trigger_price,
    }
}

fn leg_margins(rows: Vec<WireMargin>, asked: &[MarginLeg]) -> Result<Vec<LegMargin>, BrokerError> {
    if rows.len() != asked.len() {
        return Err(BrokerError::Malformed(format!("it covers {} of {} orders", rows.len(), asked.len())));
    }
    let margin = |row: WireMargin| LegMargin {
        required: row.total.figure(),
        charges: row.charges.map(|charges| charges.total.figure()),
    };
    Ok(rows.into_iter().map(margin).collect())
}
