//! The ways in which a row of an `ODD` account is untidy. They change the reply, and never the book.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    Discrepant,
    NullAveragePrice,
    ZeroInitialMargin,
    NullValidity,
    NullQuantity,
}

pub fn flawed(mut row: Value, flaw: Option<Flaw>) -> Value {
    match flaw {
        Some(Flaw::Discrepant) => row["discrepancy"] = json!(true),
        // Its `pnl` would give the cost away.
        Some(Flaw::NullAveragePrice) => (row["average_price"], row["pnl"]) = (Value::Null, json!(0)),
        Some(Flaw::ZeroInitialMargin) => row["mtf"]["initial_margin"] = json!(0),
        Some(Flaw::NullValidity) => row["validity"] = Value::Null,
        Some(Flaw::NullQuantity) => row["quantity"] = Value::Null,
        None => {}
    }
    row
}
