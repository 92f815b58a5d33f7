//! How many requests may be under way: the configured most, or fewer while the CPU cannot keep up.
//!
//! A request that is let in to wait behind too many others misses its deadline, and its work is wasted.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::telemetry::metrics;

const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// How long a task that is ready may have to wait for a thread.
const MAX_DELAY: Duration = Duration::from_millis(50);
/// A burst or a pause makes a probe or two late. A queue that does not drain makes them all late.
const LATE_PROBES: u32 = 4;
/// After this many probes on time, the trouble is over.
const CALM_PROBES: u32 = 10;
/// Enough to keep the CPU busy while some wait for Postgres or the broker.
const FEWEST_PLACES: usize = 32;

pub struct Admission {
    most: usize,
    places: AtomicUsize,
    taken: AtomicUsize,
}

/// How the latest probes went, and how many in a row.
#[derive(Clone, Copy)]
enum Streak {
    OnTime(u32),
    Late(u32),
}

pub struct Place<'a>(&'a Admission);

impl Admission {
    pub fn start(most: usize) -> Arc<Self> {
        let admission = Arc::new(Self::new(most));
        let watched = Arc::downgrade(&admission);
        tokio::spawn(async move {
            let mut streak = Streak::OnTime(0);
            while let Some(admission) = watched.upgrade() {
                let due = Instant::now() + PROBE_INTERVAL;
                sleep_until(due).await;
                streak = streak.after(due.elapsed());
                admission.adapt(streak);
            }
        });
        admission
    }

    fn new(most: usize) -> Self {
        Self { most, places: most.into(), taken: AtomicUsize::default() }
    }

    pub fn enter(&self) -> Option<Place<'_>> {
        let places = self.places.load(Ordering::Relaxed);
        let one_more = |taken| (taken < places).then_some(taken + 1);
        self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        metrics::get().requests_in_flight.add(1, &[]);
        Some(Place(self))
    }

    /// Shrinks quickly and at first grows slowly, so that it settles near what the CPU can serve.
    fn adapt(&self, streak: Streak) {
        let (places, taken) = (self.places.load(Ordering::Relaxed), self.taken.load(Ordering::Relaxed));
        // Requests that only wait for the broker may hold more places than there now are.
        let in_use = places.max(taken);
        let wanted = match streak {
            Streak::OnTime(CALM_PROBES..) => in_use * 2,
            Streak::OnTime(_) => in_use + in_use.div_ceil(16),
            Streak::Late(LATE_PROBES..) => (places.min(taken) / 2).max(FEWEST_PLACES),
            Streak::Late(_) => places,
        };
        self.places.store(wanted.min(self.most), Ordering::Relaxed);
    }
}

impl Streak {
    fn after(self, delay: Duration) -> Self {
        match (self, delay > MAX_DELAY) {
            (Self::Late(probes), true) => Self::Late(probes.saturating_add(1)),
            (Self::OnTime(probes), false) => Self::OnTime(probes.saturating_add(1)),
            (_, true) => Self::Late(1),
            (_, false) => Self::OnTime(1),
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Ordering::Relaxed);
        metrics::get().requests_in_flight.add(-1, &[]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(admission: &Admission) -> Vec<Place<'_>> {
        std::iter::from_fn(|| admission.enter()).collect()
    }

    #[test]
    fn a_short_delay_costs_no_place() {
        let admission = Admission::new(500);
        (1..LATE_PROBES).for_each(|late_probes| admission.adapt(Streak::Late(late_probes)));
        assert_eq!(fill(&admission).len(), 500);
    }

    #[test]
    fn a_lasting_delay_halves_the_places_down_to_a_floor_and_they_come_back() {
        let admission = Admission::new(500);
        let mut counts = Vec::new();
        for late_probes in LATE_PROBES..LATE_PROBES + 6 {
            let taken = fill(&admission);
            counts.push(taken.len());
            admission.adapt(Streak::Late(late_probes));
        }
        assert_eq!(counts, [500, 250, 125, 62, FEWEST_PLACES, FEWEST_PLACES]);
        (1..CALM_PROBES + 4).for_each(|probes| admission.adapt(Streak::OnTime(probes)));
        assert_eq!(fill(&admission).len(), 500);
    }

    #[test]
    fn requests_that_only_wait_keep_nobody_out_once_the_delay_is_over() {
        let admission = Admission::new(500);
        let _waiting: Vec<_> = (0..100).map(|_| admission.enter()).collect();
        admission.adapt(Streak::Late(LATE_PROBES));
        assert!(admission.enter().is_none());
        admission.adapt(Streak::OnTime(1));
        assert!(admission.enter().is_some());
    }

    #[tokio::test]
    async fn a_runtime_that_stays_behind_takes_fewer_requests() {
        let admission = Admission::start(500);
        while fill(&admission).len() == 500 {
            std::thread::sleep(PROBE_INTERVAL + 2 * MAX_DELAY);
            tokio::task::yield_now().await;
        }
        assert_eq!(fill(&admission).len(), FEWEST_PLACES);
    }
}
