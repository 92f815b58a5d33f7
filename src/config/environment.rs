//! Where secrets come from.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

/// Environment variables, held apart from the process so that tests can supply their own.
#[derive(Clone, Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// The value of `name`, or else the contents of the file that `name_FILE` points to.
    pub fn secret(&self, name: &str) -> Result<Option<SecretString>> {
        let value = match (self.value(name), self.value(&format!("{name}_FILE"))) {
            (Some(value), _) => value.to_owned(),
            (None, Some(file)) => std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {file}, which {name}_FILE names"))?,
            (None, None) => return Ok(None),
        };
        ensure!(!value.trim().is_empty(), "the secret in {name} (or {name}_FILE) is blank");
        Ok(Some(value.trim().into()))
    }

    pub fn required_secret(&self, name: &str) -> Result<SecretString> {
        // A secret that was typed in place of its variable's name must not reach the log.
        let is_surely_a_name = !name.contains(|character: char| character.is_lowercase());
        self.secret(name)?.with_context(|| match is_surely_a_name {
            true => format!("the environment variable {name} (or {name}_FILE) is not set"),
            false => {
                "no environment variable has that name: an `_env` key takes a name, not the secret".into()
            }
        })
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

impl<Name: Into<String>, Value: Into<String>> FromIterator<(Name, Value)> for Environment {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
