//! What one approval covers: its writes in order, as they were shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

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
    /// It closes a long option that a short one relies on, and so is held to the caps.
    #[serde(default)]
    pub bares_short: bool,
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

#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// In the order that they go.
    pub orders: Vec<PreviewItem>,
    pub margin: Option<PreviewMargin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PreviewItem {
    pub terms: String,
    pub lots: Option<i64>,
    pub last_price: Option<Price>,
    /// The order is denied if the market has passed this by approval.
    pub worst_price: Option<Price>,
    /// As counted against the limits: futures and short options at notional.
    pub value: Option<Money>,
    /// It only closes, protects or withdraws.
    pub reduces_risk: bool,
    /// The quantities that it is split into, being above the exchange's freeze limit.
    pub slices: Option<Vec<i64>>,
    /// Earlier orders in this list, counted from 1, that must finish first.
    pub waits_for: Option<Vec<usize>>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PreviewMargin {
    pub required: Option<Money>,
    pub available: Option<Money>,
    pub charges: Option<Money>,
    /// False for the gateway's rough estimate.
    pub authoritative: bool,
}

impl Preview {
    pub(super) fn of(items: &[Item], mut notes: Vec<String>) -> Self {
        let item = |Item { write, awaits, assessed }: &Item| PreviewItem {
            terms: write.to_string(),
            lots: assessed.lots,
            last_price: assessed.last_price,
            worst_price: assessed.worst_price,
            value: Some(assessed.value).filter(|value| *value != Money::ZERO),
            reduces_risk: assessed.reduces_risk,
            slices: Some(assessed.slices.clone()).filter(|slices| !slices.is_empty()),
            waits_for: (!awaits.is_empty()).then(|| awaits.iter().map(|index| index + 1).collect()),
        };
        notes.extend(items.iter().flat_map(|item| item.assessed.notes.clone()));
        Self { orders: items.iter().map(item).collect(), margin: None, notes }
    }
}

impl Assessment {
    pub fn withdrawal() -> Self {
        Self { reduces_risk: true, ..Self::default() }
    }

    pub fn opens_nothing(&self) -> bool {
        self.reduces_risk || self.bares_short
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
