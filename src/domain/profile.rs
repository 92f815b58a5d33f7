//! Who owns an account, and what the broker lets them trade.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UserProfile {
    pub user_id: String,
    pub user_name: Option<String>,
    pub email: Option<String>,
    pub broker: Option<String>,
    pub exchanges: Option<Vec<String>>,
    pub products: Option<Vec<String>>,
    pub order_types: Option<Vec<String>>,
}
