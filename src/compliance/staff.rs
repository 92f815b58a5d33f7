//! Who is acting: the holder of a key, or someone at the command line.

use std::net::IpAddr;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use super::Refusal;
use crate::audit::{Kind, Origin, Record};
use crate::calls::Services;
use crate::db::{PATIENCE, within};
use crate::domain::clock::Clock;
use crate::domain::ids::UserId;
use crate::domain::text::clip;
use crate::vault::sha256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Role {
    Compliance,
    Operator,
}

pub struct Staff {
    /// `key:NAME` or `command:NAME`.
    pub(super) name: String,
    pub(super) origin: Origin,
    proof: Proof,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Proof {
    Role(Role),
    /// The operating system's account. The name beside it is only the person's own word.
    Account(String),
}

impl Role {
    pub(super) const COMPLIANCE: &[Self] = &[Self::Compliance];
    pub(super) const OPERATOR: &[Self] = &[Self::Operator];
    pub(super) const EITHER: &[Self] = &[Self::Compliance, Self::Operator];
    pub(super) const COMMAND_ONLY: &[Self] = &[];
}

impl Staff {
    pub fn at_command_line(name: &str, account: String, clock: &Clock) -> Self {
        let name = format!("command:{}", clip(name, 80));
        Self { name, origin: Origin::new(clock, None), proof: Proof::Account(account) }
    }

    /// A key that is missing, unknown or revoked goes on record, with what it was `attempting`.
    pub async fn with_key(
        services: &Services,
        key: Option<&str>,
        source: Option<IpAddr>,
        attempting: &str,
    ) -> Result<Self, Refusal> {
        let origin = Origin::new(&services.clock, source);
        let query = sqlx::query_as(
            "SELECT 'key:' || name, role, revoked_at IS NULL FROM staff_keys WHERE key_hash = $1",
        );
        let query = query.bind(key.map(sha256)).fetch_optional(&services.trading.base.pool);
        let found: Option<(String, Role, bool)> = within(PATIENCE, query).await?;
        let (name, fault) = match found {
            Some((name, role, true)) => return Ok(Self { name, origin, proof: Proof::Role(role) }),
            Some((name, ..)) => (Some(name), "revoked"),
            None => (None, if key.is_some() { "unknown" } else { "missing" }),
        };
        let record = Record {
            client_id: name.map(Into::into),
            arguments: json!({"key": fault}).to_string(),
            outcome: Refusal::KeyRefused.code(),
            ..Record::new(origin, Kind::Staff, attempting)
        };
        services.audit.record(record).await?;
        Err(Refusal::KeyRefused)
    }

    pub(super) fn is_among(&self, roles: &[Role]) -> bool {
        match &self.proof {
            Proof::Role(role) => roles.contains(role),
            Proof::Account(_) => true,
        }
    }

    pub fn record(&self, task: &str, user: Option<UserId>, asked: Value) -> Record {
        Record {
            user,
            client_id: Some(self.name.as_str().into()),
            arguments: json!({"by": self.proof, "asked": asked}).to_string(),
            ..Record::new(self.origin, Kind::Staff, task)
        }
    }
}
