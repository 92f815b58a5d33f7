//! What an account can spend.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::money::Money;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Funds {
    pub equity: Option<SegmentFunds>,
    pub commodity: Option<SegmentFunds>,
}

/// A segment that is not enabled has no amounts.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct SegmentFunds {
    pub enabled: bool,
    /// Margin free for new trades: cash and collateral, less what is used.
    pub spendable: Option<Money>,
    /// Cash before what is used is taken off. Not the amount that can be spent.
    pub cash: Option<Money>,
    /// Margin given against pledged holdings.
    pub collateral: Option<Money>,
    /// Margin blocked by positions and open orders.
    pub used: Option<Money>,
    pub opening_balance: Option<Money>,
    pub paid_in_today: Option<Money>,
    pub span: Option<Money>,
    pub exposure: Option<Money>,
    pub option_premium: Option<Money>,
}
