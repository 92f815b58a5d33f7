//! Our own identifiers. They are random, and say nothing about the person.

use std::fmt;

use chrono::{DateTime, Utc};
use uuid::Uuid;

pub type UserId = Uuid;
pub type GrantId = Uuid;

/// Ties an answer to its audit row, trace and log lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CorrelationId {
    millis: u64,
    random: u64,
}

impl CorrelationId {
    /// Leads with the time, so that new ids land together in an index.
    pub fn new(now: DateTime<Utc>) -> Self {
        Self { millis: now.timestamp_millis() as u64, random: fastrand::u64(..) }
    }
}

impl fmt::Display for CorrelationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "mcp-{:011x}{:016x}", self.millis, self.random)
    }
}

impl serde::Serialize for CorrelationId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
