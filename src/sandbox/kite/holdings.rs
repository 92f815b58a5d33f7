//! The shares in an account's demat.

mod odd;

use axum::extract::Form;
use axum::extract::rejection::FormRejection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::caller::Caller;
use super::flaw::{Flaw, flawed};
use super::market::{Class, Exchange, Instrument, Tick, isin, universe};
use super::order::{Leg, Product};
use super::positions::Position;
use super::reply::{Reply, data, require};
use crate::sandbox::dice::Dice;

const ORDINARY_COUNT: usize = 60;
/// Everyone owns the best-known shares, so that an example can name one.
const OWNED_BY_ALL: usize = 8;
const PLEDGE_HAIRCUT: f64 = 0.2;
pub const MTF_MARGIN: f64 = 0.3;

pub async fn list(caller: Caller) -> Reply {
    let (mut holdings, positions) = if caller.stored.is_some() || caller.is_odd() {
        let book = caller.book();
        (book.holdings.clone(), Position::all(&book))
    } else {
        // No other made-up day has a sale of shares, so the rest of its book is not needed.
        (Holding::seeded(&caller), Vec::new())
    };
    let open: Vec<_> =
        positions.iter().filter_map(Position::open).filter(|leg| leg.product == Product::Cnc).collect();
    holdings.sort_by_key(|holding| &holding.share.asset.symbol);
    let row = |holding: &Holding| {
        let bought: i64 = open.iter().filter(|leg| holding.is_of(leg)).map(Leg::signed).sum();
        holding.row(&caller, (-bought).max(0) as u32)
    };
    data(holdings.iter().map(row).collect::<Value>())
}

pub async fn authorise(_: Caller, form: Result<Form<Vec<(String, String)>>, FormRejection>) -> Reply {
    // With no form at all, it asks for everything.
    let fields = form.map(|Form(fields)| fields).unwrap_or_default();
    let count = |wanted: &str| fields.iter().filter(|(name, _)| name == wanted).count();
    require(count("isin") == count("quantity"), "Each `isin` needs a `quantity`.")?;
    data(json!({"request_id": Uuid::new_v4().simple()}))
}

/// As it stood at the start of the day.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub share: Instrument,
    pub free: u32,
    t1: u32,
    pledged: u32,
    /// Bought on margin, apart from the rest and at a cost of their own.
    funded: u32,
    average_price: f64,
    flaw: Option<Flaw>,
}

impl Holding {
    /// Best known first.
    pub fn seeded(caller: &Caller) -> Vec<Self> {
        let (dice, count) = (caller.dice("holdings"), ORDINARY_COUNT * caller.scale());
        let shares = |exchange| universe().listed(exchange, Class::Share).filter_map(Instrument::spot);
        let mut ranks: Vec<usize> = (0..count * 4 / 3).collect();
        ranks.sort_by_cached_key(|rank| {
            (*rank >= OWNED_BY_ALL).then(|| dice.nth(*rank as u64).below(1 << 32))
        });
        let on_nse: Vec<_> = shares(Exchange::Nse).take(ranks.len()).collect();
        let holding = |(number, rank): (usize, usize)| {
            let bought_on_bse =
                (number % 20 == 19).then(|| universe().find(Exchange::Bse, &on_nse[rank].asset.symbol));
            let share = bought_on_bse.flatten().and_then(Instrument::spot).unwrap_or(on_nse[rank]);
            Self::new(share, number % ORDINARY_COUNT, dice.about(&share.asset.symbol))
        };
        ranks.into_iter().take(count).enumerate().map(holding).collect()
    }

    fn new(share: Instrument, number: usize, dice: Dice) -> Self {
        let invested = dice.between(9.2, 11.3).exp() * if number < OWNED_BY_ALL { 4.0 } else { 1.0 };
        let owned = ((invested / share.asset.level) as u32).max(2);
        let (t1, pledged, funded) = match number {
            4 | 21 => (0, owned, 0),
            1 | 13 | 34 => (0, owned / 2, 0),
            5 | 27 => (owned / 2, 0, 0),
            42 => (owned, 0, 0),
            6 => (0, 0, owned),
            _ => (0, 0, 0),
        };
        let cost = (share.asset.level * dice.nth(1).between(0.62, 1.18) * f64::from(owned)).round();
        let average_price = (cost / f64::from(owned) * 1e6).round() / 1e6;
        Self { share, free: owned - t1 - pledged, t1, pledged, funded, average_price, flaw: None }
    }

    pub fn empty(share: Instrument) -> Self {
        Self { share, free: 0, t1: 0, pledged: 0, funded: 0, average_price: 0.0, flaw: None }
    }

    pub fn is_empty(&self) -> bool {
        self.sellable() + self.pledged + self.funded == 0
    }

    /// A share is the same on either exchange.
    pub fn is_of(&self, leg: &Leg) -> bool {
        self.share.asset.company() == leg.instrument.asset.company()
    }

    pub fn sellable(&self) -> u32 {
        self.free + self.t1
    }

    pub fn receive(&mut self, bought: Leg) {
        let owned = f64::from(self.sellable() + self.pledged);
        self.average_price = (owned * self.average_price + bought.value()) / (owned + bought.units());
        self.t1 += bought.quantity;
    }

    pub fn give_up(&mut self, quantity: u32) {
        let settled = quantity.min(self.free);
        (self.free, self.t1) = (self.free - settled, self.t1.saturating_sub(quantity - settled));
    }

    pub fn settle(&mut self) {
        (self.free, self.t1) = (self.sellable(), 0);
    }

    /// The margin that its pledged shares raise.
    pub fn collateral(&self, tick: Tick) -> f64 {
        if self.pledged == 0 {
            return 0.0;
        }
        f64::from(self.pledged) * self.share.price(tick) * (1.0 - PLEDGE_HAIRCUT)
    }

    /// Its quantities are net of the shares `used` by today's sales.
    fn row(&self, caller: &Caller, used: u32) -> Value {
        let (share, tick, mut left) = (self.share, caller.tick(), self.clone());
        left.give_up(used);
        let (last, close) = (caller.price(share), share.price(Tick::close_before(tick.date)));
        let funded_price = if self.funded > 0 { share.on_tick(share.asset.level * 0.97) } else { 0.0 };
        let funded_value = funded_price * f64::from(self.funded);
        let row = json!({
            "tradingsymbol": share.asset.symbol,
            "exchange": share.exchange(),
            "instrument_token": share.token(),
            "isin": isin("INE", share.asset.dice),
            "product": "CNC",
            "price": 0,
            "quantity": left.free,
            "used_quantity": used,
            "t1_quantity": left.t1,
            "realised_quantity": self.free,
            "authorised_quantity": 0,
            "authorised_date": format!("{} 00:00:00", tick.date),
            "authorisation": {},
            "opening_quantity": self.sellable(),
            "short_quantity": 0,
            "collateral_quantity": self.pledged,
            "collateral_type": if self.pledged > 0 { "pledge" } else { "" },
            "discrepancy": false,
            "average_price": self.average_price,
            "last_price": last,
            "close_price": close,
            // Kite's own figure leaves out pledged and funded shares.
            "pnl": (last - self.average_price) * f64::from(left.sellable()),
            "day_change": last - close,
            "day_change_percentage": (last - close) / close * 100.0,
            "mtf": {
                "quantity": self.funded,
                "used_quantity": 0,
                "average_price": funded_price,
                "value": funded_value,
                "initial_margin": funded_value * MTF_MARGIN,
            },
        });
        flawed(row, self.flaw)
    }
}
