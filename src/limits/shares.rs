//! Caps how much of something one address or user holds in this process at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use crate::telemetry::metrics;

/// What each holder has now, in any one unit, such as connections or bytes.
#[derive(Clone, Default)]
pub struct Shares(Arc<Mutex<HashMap<Uuid, usize>>>);

/// Given back when dropped.
pub struct Share {
    shares: Shares,
    holder: Uuid,
    amount: usize,
    most: usize,
}

impl Shares {
    /// Nothing if `holder` would then have more than `most`.
    pub fn take(&self, holder: Uuid, amount: usize, most: usize) -> Option<Share> {
        let mut share = Share { shares: self.clone(), holder, amount: 0, most };
        share.try_grow_to(amount).then_some(share)
    }
}

impl Share {
    pub fn try_grow_to(&mut self, amount: usize) -> bool {
        self.grow_within(amount, self.most)
    }

    /// For what is in use already. Any excess refuses the holder's next request.
    pub fn grow_to(&mut self, amount: usize) {
        self.grow_within(amount, usize::MAX);
    }

    fn grow_within(&mut self, amount: usize, most: usize) -> bool {
        if amount <= self.amount {
            return true;
        }
        let mut shares = self.shares.0.lock();
        let held = shares.entry(self.holder).or_default();
        let wanted = *held + (amount - self.amount);
        if wanted > most {
            metrics::get().note_refusal("share");
            return false;
        }
        (*held, self.amount) = (wanted, amount);
        true
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Entry::Occupied(mut held) = self.shares.0.lock().entry(self.holder) {
            *held.get_mut() -= self.amount;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_holder_is_capped_alone_and_forgotten_once_it_holds_nothing() {
        let (shares, [one, other]) = (Shares::default(), [1, 2].map(Uuid::from_u128));
        let mut first = shares.take(one, 6, 10).expect("there is room");
        assert!(shares.take(one, 5, 10).is_none() && shares.take(other, 10, 10).is_some());
        assert!(first.try_grow_to(10) && !first.try_grow_to(11));
        first.grow_to(20);
        assert!(shares.take(one, 1, 10).is_none() && shares.take(other, 11, 10).is_none());
        drop(first);
        assert!(shares.0.lock().is_empty());
    }
}
