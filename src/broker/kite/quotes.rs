//! The three quote calls.

use std::collections::HashMap;

use reqwest::Method;
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::wire::{Count, Number, count, known_price, known_time};
use crate::broker::{BrokerError, Session};
use crate::domain::instrument::InstrumentKey;
use crate::domain::quote::{DepthLevel, Detail, Quote};

/// Kite refuses a URL of about 16 KB, which many symbols reach before the count does.
const MAX_QUERY_BYTES: usize = 15_000;

/// As many instruments as fit in one request.
pub struct QuoteBatch {
    detail: Detail,
    keys: Vec<InstrumentKey>,
    query: String,
}

#[derive(Deserialize)]
struct WireQuote {
    last_price: Option<Number>,
    ohlc: Option<WireOhlc>,
    average_price: Option<Number>,
    volume: Option<Count>,
    oi: Option<Count>,
    lower_circuit_limit: Option<Number>,
    upper_circuit_limit: Option<Number>,
    depth: Option<WireDepth>,
    last_trade_time: Option<String>,
}

#[derive(Default, Deserialize)]
struct WireOhlc {
    open: Option<Number>,
    high: Option<Number>,
    low: Option<Number>,
    close: Option<Number>,
}

#[derive(Default, Deserialize)]
struct WireDepth {
    buy: Option<Vec<WireLevel>>,
    sell: Option<Vec<WireLevel>>,
}

#[derive(Deserialize)]
struct WireLevel {
    price: Number,
    quantity: Count,
    orders: Count,
}

impl QuoteBatch {
    pub fn new(detail: Detail) -> Self {
        Self { detail, keys: Vec::new(), query: String::new() }
    }

    /// False, with nothing added, when the request is full.
    pub fn try_add(&mut self, key: &InstrumentKey) -> bool {
        let max_keys = if self.detail == Detail::Full { 500 } else { 1000 };
        let length_before = self.query.len();
        self.query.push_str(if self.keys.is_empty() { "i=" } else { "&i=" });
        // A colon needs no escape in a query, and leaving it saves a tenth of the URL.
        self.query.extend(byte_serialize(key.exchange().as_bytes()));
        self.query.push(':');
        self.query.extend(byte_serialize(key.tradingsymbol().as_bytes()));
        let fits = self.keys.len() < max_keys && self.query.len() <= MAX_QUERY_BYTES;
        if fits {
            self.keys.push(key.clone());
        } else {
            self.query.truncate(length_before);
        }
        fits
    }

    pub fn keys(&self) -> &[InstrumentKey] {
        &self.keys
    }
}

impl Session {
    /// One request, sent at once: the caller has waited for the quote budget. Gives an item for each of the
    /// batch's keys, absent where the broker left the instrument out.
    pub async fn quotes(&self, batch: &QuoteBatch) -> Result<Vec<Option<Quote>>, BrokerError> {
        let mut url = self.app.endpoint(match batch.detail {
            Detail::LastPrice => &["quote", "ltp"],
            Detail::Ohlc => &["quote", "ohlc"],
            Detail::Full => &["quote"],
        });
        url.set_query(Some(&batch.query));
        let mut rows: HashMap<String, WireQuote> = self.send(self.request(Method::GET, url)).await?.data()?;
        Ok(batch.keys.iter().map(|key| rows.remove(key.as_str()).map(quote)).collect())
    }
}

fn quote(wire: WireQuote) -> Quote {
    let (ohlc, depth) = (wire.ohlc.unwrap_or_default(), wire.depth.unwrap_or_default());
    Quote {
        last_price: known_price(wire.last_price),
        open: known_price(ohlc.open),
        high: known_price(ohlc.high),
        low: known_price(ohlc.low),
        previous_close: known_price(ohlc.close),
        average_price: known_price(wire.average_price),
        volume: count(wire.volume),
        open_interest: count(wire.oi),
        lower_circuit: known_price(wire.lower_circuit_limit),
        upper_circuit: known_price(wire.upper_circuit_limit),
        bids: levels(depth.buy),
        asks: levels(depth.sell),
        last_trade_time: known_time(wire.last_trade_time.as_deref()),
    }
}

/// Kite pads the book to five levels with zeros.
fn levels(side: Option<Vec<WireLevel>>) -> Vec<DepthLevel> {
    let level = |wire: WireLevel| {
        Some(DepthLevel {
            price: known_price(Some(wire.price))?,
            quantity: wire.quantity.0,
            orders: wire.orders.0,
        })
    };
    side.into_iter().flatten().filter_map(level).collect()
}
