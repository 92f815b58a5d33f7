//! Kite's request limits: per API key, over a sliding second of real time.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::sandbox::RateLimits;

const WINDOW: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq, Hash)]
enum Budget {
    Quotes,
    Candles,
    Reads,
}

pub struct Throttle {
    limits: RateLimits,
    admitted: Mutex<HashMap<(String, Budget), VecDeque<Instant>>>,
}

impl Throttle {
    pub fn new(limits: RateLimits) -> Self {
        Self { limits, admitted: Mutex::default() }
    }

    pub fn admit(&self, api_key: &str, path: &str, now: Instant) -> bool {
        let (budget, limit) = if path.starts_with("/quote") {
            (Budget::Quotes, self.limits.quotes_per_second)
        } else if path.starts_with("/instruments/historical") {
            (Budget::Candles, self.limits.candles_per_second)
        } else {
            (Budget::Reads, self.limits.reads_per_second)
        };
        let mut admitted = self.admitted.lock();
        let recent = admitted.entry((api_key.to_owned(), budget)).or_default();
        while recent.pop_front_if(|oldest| now.duration_since(*oldest) >= WINDOW).is_some() {}
        let has_room = recent.len() < limit as usize;
        if has_room {
            recent.push_back(now);
        }
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_and_kind_of_call_has_its_own_sliding_second() {
        let (throttle, start) = (Throttle::new(RateLimits::default()), Instant::now());
        let admit = |key, path, millis| throttle.admit(key, path, start + Duration::from_millis(millis));
        assert!(admit("a", "/quote/ltp", 500));
        assert!(!admit("a", "/quote", 1499));
        assert!(admit("b", "/quote", 1499));
        assert!(admit("a", "/quote/ohlc", 1500));
        assert_eq!((0..20).filter(|_| admit("a", "/orders", 1500)).count(), 10);
        assert_eq!((0..20).filter(|_| admit("a", "/instruments/historical/1/day", 1500)).count(), 3);
    }
}
