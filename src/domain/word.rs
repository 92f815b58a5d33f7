//! The names that our enums have on the wire and in the database.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn from_word<T: DeserializeOwned>(word: &str) -> Option<T> {
    serde_json::from_value(word.into()).ok()
}

pub fn word(value: impl Serialize) -> &'static str {
    serde_variant::to_variant_name(&value).expect("only enums are named")
}
