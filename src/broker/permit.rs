//! Leave to write, and what can come of writing.

use super::BrokerError;

/// Leave to send one write, once. `clippy.toml` lets only the guardrails issue it.
pub struct Permit {
    tag: String,
}

impl Permit {
    pub fn issue(tag: String) -> Self {
        Self { tag }
    }

    /// Unique to this write, so that it can be found again.
    pub(super) fn into_tag(self) -> String {
        self.tag
    }
}

#[derive(Debug)]
pub enum Sent {
    Accepted {
        broker_id: String,
    },
    /// The broker split the order at the freeze limit, and took at least one slice.
    Sliced {
        ids: Vec<String>,
        /// Its reason for each slice that it did not take.
        failures: Vec<String>,
    },
    Refused(BrokerError),
    /// A delivery sell that the depository must first be told to allow.
    NeedsAuthorisation(BrokerError),
    NotSent(BrokerError),
    Unknown(BrokerError),
}

impl Sent {
    /// Only an answer that clearly says no is a refusal. Brokers have placed orders behind every other kind.
    pub(super) fn after(error: BrokerError) -> Self {
        use BrokerError::*;
        match &error {
            Unreachable | BudgetSpent { .. } => Self::NotSent(error),
            Refused { status: 428, .. } => Self::NeedsAuthorisation(error),
            Refused { is_definite: true, .. }
            | TokenDead
            | AddressNotAllowed(_)
            | NotPermitted(_)
            | RateLimited { .. }
            | Blocked(401 | 403) => Self::Refused(error),
            Refused { .. }
            | Coded { .. }
            | Blocked(_)
            | Unavailable(_)
            | ConnectionLost
            | TimedOut
            | Malformed(_) => Self::Unknown(error),
        }
    }
}
