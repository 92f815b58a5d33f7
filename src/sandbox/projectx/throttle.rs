//! The two request limits, per user, over sliding windows of real time.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::bars;
use super::reply::Refusal;
use crate::sandbox::RateLimits;
use crate::sandbox::store::UserId;

pub struct Throttle {
    bars: Window,
    others: Window,
}

struct Window {
    length: Duration,
    limit: usize,
    admitted: Mutex<HashMap<UserId, VecDeque<Instant>>>,
}

impl Throttle {
    pub fn new(limits: &RateLimits) -> Self {
        let window = |seconds, limit: u32| Window {
            length: Duration::from_secs(seconds),
            limit: limit as usize,
            admitted: Mutex::default(),
        };
        Self {
            bars: window(30, limits.futures_bars_per_30_seconds),
            others: window(60, limits.futures_requests_per_minute),
        }
    }

    pub fn admit(&self, user: &UserId, path: &str, now: Instant) -> Result<(), Refusal> {
        let window = if path == bars::PATH { &self.bars } else { &self.others };
        let mut admitted = window.admitted.lock();
        let recent = admitted.entry(user.clone()).or_default();
        while recent.pop_front_if(|oldest| now.duration_since(*oldest) >= window.length).is_some() {}
        if recent.len() >= window.limit {
            return Err(Refusal::TooManyRequests);
        }
        recent.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_gets_50_bar_requests_in_30_seconds_and_200_others_a_minute() {
        let (throttle, start) = (Throttle::new(&RateLimits::default()), Instant::now());
        let burst = |user, second| {
            let (user, now) = (UserId::parse(user).unwrap(), start + Duration::from_secs(second));
            [bars::PATH, "/api/Order/cancel"]
                .map(|path| (0..300).filter(|_| throttle.admit(&user, path, now).is_ok()).count())
        };
        assert_eq!([0, 29, 30, 60].map(|second| burst("A", second)), [[50, 200], [0, 0], [50, 0], [50, 200]]);
        assert_eq!(burst("B", 60), [50, 200]);
    }
}
