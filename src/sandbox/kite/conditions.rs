//! The market as callers meet it: the made-up prices, under whatever a test has set.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::Kite;
use super::caller::Caller;
use super::market::{Instrument, Tick};
use super::order::Side;
use super::reply::Refusal;

const DEPTH_LEVELS: u64 = 5;

/// Instruments are keyed by token.
#[derive(Clone, Default)]
pub struct Conditions {
    pub closed: bool,
    free_plan: bool,
    pub fill_limits: BTreeMap<u32, u64>,
    /// The users whose delivery sells need the depository's authorisation.
    pub unauthorised: BTreeSet<String>,
    prices: BTreeMap<u32, f64>,
}

#[derive(Default, Serialize)]
pub struct Level {
    pub price: f64,
    pub quantity: u64,
    orders: u64,
}

impl Conditions {
    pub fn price(&self, instrument: Instrument, tick: Tick) -> f64 {
        self.pinned(instrument).unwrap_or_else(|| instrument.price(tick))
    }

    /// A tenth of the asset's price on either side of the previous close, or of a pinned price.
    pub fn circuit_limits(&self, instrument: Instrument, tick: Tick) -> (f64, f64) {
        let before = Tick::close_before(tick.date);
        let (middle, band) = (self.price(instrument, before), instrument.spot_price(before) * 0.1);
        (instrument.on_tick(middle - band), instrument.on_tick(middle + band))
    }

    /// Five levels of bids or of offers, best first. A thin book is padded with zero rows.
    pub fn depth(&self, instrument: Instrument, tick: Tick, side: Side) -> Vec<Level> {
        let last = self.price(instrument, tick);
        let spread = if instrument.strike().is_some() { 0.001 } else { 0.000_05 };
        let gap = instrument.on_tick(last * spread);
        let levels = if instrument.asset.terms.is_some() { DEPTH_LEVELS } else { 3 };
        let level = |level: u64| {
            let price = last - side.sign() * gap * level as f64;
            if level > levels || price < instrument.tick() / 2.0 {
                return Level::default();
            }
            let dice = instrument.asset.dice.nth(price.to_bits()).nth(tick.minute.into());
            let orders = 1 + dice.below(12);
            let lots_each = 1 + dice.nth(1).below(if instrument.contract.is_some() { 4 } else { 90 });
            let quantity = orders * lots_each * u64::from(instrument.lot());
            Level { price: instrument.on_tick(price), quantity, orders }
        };
        (1..=DEPTH_LEVELS).map(level).collect()
    }

    fn pinned(&self, instrument: Instrument) -> Option<f64> {
        self.prices.get(&instrument.token()).copied()
    }
}

impl Caller {
    pub fn tick(&self) -> Tick {
        Tick::latest(self.now)
    }

    pub fn price(&self, instrument: Instrument) -> f64 {
        self.market.price(instrument, self.tick())
    }

    pub fn require_market_data(&self) -> Result<(), Refusal> {
        if self.market.free_plan { Err(Refusal::insufficient_permission()) } else { Ok(()) }
    }
}

impl Kite {
    pub fn set_market_open(&self, open: bool) {
        self.change_conditions(|market| market.closed = !open);
    }

    pub fn set_free_plan(&self, free: bool) {
        self.change_conditions(|market| market.free_plan = free);
    }

    pub fn set_price(&self, key: &str, price: f64) -> Result<(), String> {
        let instrument = self.listed(key)?;
        if !(price > 0.0 && price < 1e9) {
            return Err(format!("A price is above 0 and under a billion, not {price}."));
        }
        self.change_conditions(|market| market.prices.insert(instrument.token(), instrument.on_tick(price)));
        Ok(())
    }

    pub fn set_fill_limit(&self, key: &str, quantity: Option<u64>) -> Result<(), String> {
        let token = self.listed(key)?.token();
        self.change_conditions(|market| match quantity {
            Some(quantity) => market.fill_limits.insert(token, quantity),
            None => market.fill_limits.remove(&token),
        });
        Ok(())
    }

    pub fn require_depository_authorisation(&self, user_id: &str, required: bool) {
        let user = user_id.to_ascii_uppercase();
        self.change_conditions(|market| {
            if required { market.unauthorised.insert(user) } else { market.unauthorised.remove(&user) }
        });
    }

    fn listed(&self, key: &str) -> Result<Instrument, String> {
        Instrument::with_key(key, self.now().date()).ok_or_else(|| format!("{key} is not listed."))
    }

    fn change_conditions<R>(&self, change: impl FnOnce(&mut Conditions) -> R) {
        change(Arc::make_mut(&mut self.conditions.lock()));
    }
}
