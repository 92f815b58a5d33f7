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
    Refused(BrokerError),
    /// A delivery sell that the depository must first be told to allow.
    NeedsAuthorisation(BrokerError),
    NotSent(BrokerError),
    Unknown(BrokerError),
}
