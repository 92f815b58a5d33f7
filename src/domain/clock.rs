//! The injected clock, and Indian time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, TimeDelta, Utc};

/// India keeps one offset all year.
pub const IST: FixedOffset = FixedOffset::east_opt(5 * 3600 + 1800).expect("within a day");

/// The system's time, shifted by an amount that only tests change.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    shift_micros: Arc<AtomicI64>,
}

impl Clock {
    pub fn now(&self) -> DateTime<Utc> {
        Utc::now() + TimeDelta::microseconds(self.shift_micros.load(Ordering::Relaxed))
    }

    /// Zero for a time that is yet to come.
    pub fn since(&self, time: DateTime<Utc>) -> std::time::Duration {
        (self.now() - time).to_std().unwrap_or_default()
    }

    pub fn today(&self) -> NaiveDate {
        to_ist(self.now()).date_naive()
    }

    /// Moves this clock and all its clones. Time runs on from there.
    pub fn advance(&self, by: TimeDelta) {
        let micros = by.num_microseconds().expect("a shift of under 290,000 years");
        self.shift_micros.fetch_add(micros, Ordering::Relaxed);
    }

    pub fn set(&self, to: DateTime<Utc>) {
        self.advance(to - self.now());
    }
}

pub fn to_ist(time: DateTime<Utc>) -> DateTime<FixedOffset> {
    time.with_timezone(&IST)
}

/// Reads a wall-clock time as Indian time.
pub fn from_ist(local: NaiveDateTime) -> DateTime<FixedOffset> {
    DateTime::from_naive_utc_and_offset(local - IST, IST)
}
