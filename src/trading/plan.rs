//! What one approval covers: its writes in order, as they were shown.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::view::Preview;
use crate::domain::money::{Money, Price};
use crate::domain::write::{OrderTerms, Write};
use crate::vault::sha256_text;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub items: Vec<Item>,
    pub preview: Preview,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub write: Write,
    /// Earlier items that must have filled, or been cancelled, before this one goes.
    pub awaits: Vec<usize>,
    pub assessed: Assessment,
}

/// What the guardrails made of one write.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assessment {
    /// It closes, protects or withdraws, and so is held to no cap.
    pub reduces_risk: bool,
    /// What it counts for against the day's cap.
    pub value: Money,
    pub lots: Option<i64>,
    pub last_price: Option<Price>,
    /// The furthest that a protected market order may fill.
    pub worst_price: Option<Price>,
    /// The quantities of its parts, for an order above the freeze limit.
    pub slices: Vec<i64>,
    pub notes: Vec<String>,
}

impl Assessment {
    pub fn withdrawal() -> Self {
        Self { reduces_risk: true, ..Self::default() }
    }
}

impl Plan {
    pub fn writes(&self) -> Vec<Write> {
        self.items.iter().map(|item| item.write.clone()).collect()
    }

    pub fn fingerprint(&self) -> String {
        sha256_text(serde_json::to_vec(&self.writes()).expect("terms are plain data"))
    }
}

impl Item {
    /// What is left of this item once its first slices have gone.
    pub fn without_slices(&self, sent: usize) -> Self {
        let mut rest = self.clone();
        if let Write::PlaceOrder(terms) = &mut rest.write {
            terms.quantity -= rest.assessed.slices.drain(..sent).sum::<i64>();
        }
        rest
    }

    /// The requests that the broker gets for `write`: this item's own, or that as made ready to send.
    pub fn legs(&self, write: &Write) -> Vec<Write> {
        match write {
            Write::PlaceOrder(terms) if !self.assessed.slices.is_empty() => {
                let slice =
                    |quantity: &i64| Write::PlaceOrder(OrderTerms { quantity: *quantity, ..terms.clone() });
                self.assessed.slices.iter().map(slice).collect()
            }
            whole => vec![whole.clone()],
        }
    }
}
