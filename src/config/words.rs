//! Words of the config, read in any letter case.

use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};

/// For a choice that is spelled in lower case, such as a mode.
pub fn lower<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

/// For a list that is spelled in upper case, such as products. An item that is not one word would match nothing.
pub fn upper_list<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let read = |text: &String| {
        let word = text.trim();
        if word.is_empty() || word.contains([' ', ',', ';']) {
            return Err(serde::de::Error::custom(format!(
                "{text:?} is not one name: give each its own quotes"
            )));
        }
        T::deserialize(word.to_uppercase().into_deserializer())
    };
    Vec::<String>::deserialize(deserializer)?.iter().map(read).collect()
}
