//! Standing orders that the broker places when a price is reached (good till triggered).

use chrono::{DateTime, FixedOffset};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::instrument::InstrumentKey;
use super::money::{Percent, Price};
use super::order::TransactionType;

#[derive(Clone, Debug)]
pub struct Gtt {
    pub id: String,
    /// The broker's word, such as `active`. `triggered` does not mean filled.
    pub status: String,
    pub key: InstrumentKey,
    pub kind: GttKind,
    /// One for each leg, in the same order.
    pub trigger_values: Vec<Price>,
    pub legs: Vec<GttLeg>,
    pub created_at: Option<DateTime<FixedOffset>>,
    pub updated_at: Option<DateTime<FixedOffset>>,
    pub expires_at: Option<DateTime<FixedOffset>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GttKind {
    Single,
    TwoLeg,
    /// A kind that the broker has added.
    #[serde(other)]
    Other,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GttLeg {
    pub transaction_type: TransactionType,
    pub quantity: i64,
    pub order_type: String,
    pub product: String,
    pub price: Option<Price>,
    /// For a market leg, as the broker writes it: -1 leaves it to the broker.
    #[serde(skip)]
    pub market_protection: Option<Percent>,
    /// Present once this leg has fired.
    pub result: Option<GttResult>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GttResult {
    /// Whether the order was placed, not whether it was filled.
    pub status: Option<String>,
    pub order_id: Option<String>,
    pub rejection_reason: Option<String>,
    pub triggered_at: Option<DateTime<FixedOffset>>,
}

impl Gtt {
    pub fn is_active(&self) -> bool {
        self.status.eq_ignore_ascii_case("active")
    }
}

/// False for a status that we do not know.
pub fn has_ended(status: &str) -> bool {
    let ended = ["triggered", "disabled", "expired", "cancelled", "rejected", "deleted"];
    ended.iter().any(|word| status.eq_ignore_ascii_case(word))
}
