//! Quotes that are young enough to share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use parking_lot::RwLock;

use crate::domain::instrument::InstrumentKey;
use crate::domain::quote::{Detail, Quote};

/// What the broker said of one instrument, and when it was asked.
#[derive(Clone)]
pub struct Sighting {
    /// Absent if the broker left the instrument out.
    pub quote: Option<Arc<Quote>>,
    pub at: DateTime<Utc>,
    pub(super) asked: Instant,
    pub(super) detail: Detail,
    pub(super) route: Arc<str>,
}

pub struct QuoteCache {
    share_for: Duration,
    sightings: RwLock<HashMap<InstrumentKey, Sighting>>,
}

impl QuoteCache {
    pub fn new(share_for: Duration) -> Self {
        Self { share_for, sightings: RwLock::default() }
    }

    /// Fills the empty slots that it can.
    pub fn fill(&self, keys: &[InstrumentKey], slots: &mut [Option<Sighting>], detail: Detail) {
        let (now, sightings) = (Instant::now(), self.sightings.read());
        let serves =
            |sighting: &&Sighting| sighting.detail >= detail && now - sighting.asked < self.share_for;
        for (key, slot) in keys.iter().zip(slots).filter(|(_, slot)| slot.is_none()) {
            *slot = sightings.get(key).filter(serves).cloned();
        }
    }

    pub fn store(&self, fetched: &HashMap<InstrumentKey, Sighting>) {
        if self.share_for.is_zero() {
            return;
        }
        let (now, mut sightings) = (Instant::now(), self.sightings.write());
        // Clearing out before growing keeps this to about a second's worth.
        if sightings.len() + fetched.len() > sightings.capacity() {
            sightings.retain(|_, sighting| now - sighting.asked < self.share_for);
            let kept = sightings.len();
            sightings.reserve(kept);
        }
        for (key, sighting) in fetched {
            if sightings.get(key).is_none_or(|stored| stored.asked <= sighting.asked) {
                sightings.insert(key.clone(), sighting.clone());
            }
        }
    }
}
