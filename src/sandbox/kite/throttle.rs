//! Kite's request limits: reads per API key and orders per account, over sliding windows of real time.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use chrono::NaiveDate;
use parking_lot::Mutex;

use super::reply::Refusal;
use crate::sandbox::RateLimits;
use crate::sandbox::store::UserId;

const WINDOW: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(PartialEq, Eq, Hash)]
enum Budget {
    Quotes,
    Candles,
    Reads,
}

pub struct Throttle {
    limits: RateLimits,
    admitted: Mutex<HashMap<(String, Budget), VecDeque<Instant>>>,
    orders: Mutex<HashMap<UserId, OrderRequests>>,
}

#[derive(Default)]
struct OrderRequests {
    last_minute: VecDeque<Instant>,
    day: NaiveDate,
    that_day: u32,
}

impl Throttle {
    pub fn new(limits: RateLimits) -> Self {
        Self { limits, admitted: Mutex::default(), orders: Mutex::default() }
    }

    pub fn admit_order(&self, user: &UserId, today: NaiveDate, now: Instant) -> Result<(), Refusal> {
        let mut orders = self.orders.lock();
        let OrderRequests { last_minute, day, that_day } = orders.entry(user.clone()).or_default();
        if *day != today {
            (*day, *that_day) = (today, 0);
        }
        if *that_day >= self.limits.orders_per_day {
            return Err(Refusal::order_quota_spent());
        }
        while last_minute.pop_front_if(|oldest| now.duration_since(*oldest) >= MINUTE).is_some() {}
        let last_second = last_minute.iter().rev().take_while(|at| now.duration_since(**at) < WINDOW);
        if last_second.count() >= self.limits.orders_per_second as usize
            || last_minute.len() >= self.limits.orders_per_minute as usize
        {
            return Err(Refusal::too_many_requests());
        }
        last_minute.push_back(now);
        *that_day += 1;
        Ok(())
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
    fn an_account_gets_ten_orders_a_second_400_a_minute_and_5000_a_day() {
        let (throttle, start) = (Throttle::new(RateLimits::default()), Instant::now());
        let burst = |user, day, second| {
            let (user, now) = (UserId::parse(user).unwrap(), start + Duration::from_secs(second));
            (0..12).filter(|_| throttle.admit_order(&user, day, now).is_ok()).count()
        };
        let admitted: Vec<_> = (0..900).map(|second| burst("A", NaiveDate::MIN, second)).collect();
        assert_eq!((admitted[0], admitted[..60].iter().sum(), admitted.iter().sum()), (10, 400, 5_000));
        assert_eq!((burst("B", NaiveDate::MIN, 900), burst("A", NaiveDate::MAX, 900)), (10, 10));
    }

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
