//! An account's trading day: what it began with, and the orders it has placed.
//!
//! Positions, trades, funds and shares sold are all worked out from these, so they cannot disagree.

mod seed;

use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::funds::Transfers;
use super::gtts::Gtt;
use super::holdings::Holding;
use super::mutual_funds::Written;
use super::order::{Leg, Order};
use super::reply::Refusal;

/// The day's lower numbers belong to seeded orders and GTTs.
const FIRST_NEW_ORDER: u64 = 2_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Book {
    pub day: NaiveDate,
    /// The last minute whose prices the orders have met.
    pub matched_to: NaiveDateTime,
    /// The opening balance of each segment.
    pub cash: [f64; 2],
    #[serde(default)]
    pub transfers: Transfers,
    pub holdings: Vec<Holding>,
    pub carried: Vec<Leg>,
    /// In order of id.
    pub orders: Vec<Order>,
    pub gtts: Vec<Gtt>,
    pub mutual_funds: Written,
}

impl Caller {
    pub fn book(&self) -> Arc<Book> {
        self.stored.clone().unwrap_or_else(|| Arc::new(Book::seeded(self)))
    }
}

impl Book {
    /// Gives the order its id.
    pub fn add(&mut self, caller: &Caller, order: Order) -> u64 {
        let id = caller.first_order_id(self.day) + FIRST_NEW_ORDER + self.orders.len() as u64;
        self.orders.push(Order { id, ..order });
        id
    }

    pub fn place_of(&self, id: &str) -> Result<usize, Refusal> {
        id.parse().ok().and_then(|id| self.index_of(id)).ok_or_else(|| Refusal::unknown("order_id"))
    }

    pub fn index_of(&self, id: u64) -> Option<usize> {
        self.orders.binary_search_by_key(&id, |order| order.id).ok()
    }
}
