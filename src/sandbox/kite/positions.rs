//! Positions: what was carried in, plus today's trades.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::book::Book;
use super::caller::Caller;
use super::market::{Instrument, Tick};
use super::order::{Leg, Order, Product, Side};
use super::reply::{Reply, data, merged};

pub async fn list(caller: Caller) -> Reply {
    let mut positions = Position::all(&caller.book());
    positions.sort_by_cached_key(|position| (position.instrument.exchange(), position.instrument.symbol()));
    let net: Vec<_> = positions.iter().map(|position| position.row(position.carried, &caller)).collect();
    let traded = positions.iter().filter(|position| !position.trades.is_empty());
    let day: Vec<_> = traded.map(|position| position.row(None, &caller)).collect();
    data(json!({"net": net, "day": day}))
}

pub struct Position {
    pub instrument: Instrument,
    product: Product,
    carried: Option<Leg>,
    trades: Vec<Leg>,
}

/// One side of a position.
#[derive(Default)]
struct Total {
    quantity: f64,
    value: f64,
    price: f64,
}

impl Total {
    fn of<'a>(side: Side, legs: impl Iterator<Item = &'a Leg>) -> Self {
        legs.filter(|leg| leg.side == side).fold(Self::default(), |total, leg| {
            let (quantity, value) = (total.quantity + f64::from(leg.quantity), total.value + leg.value());
            Self { quantity, value, price: value / quantity / leg.instrument.multiplier() }
        })
    }
}

impl Position {
    pub fn all(book: &Book) -> Vec<Self> {
        let mut positions = BTreeMap::new();
        let carried = book.carried.iter().map(|leg| (*leg, true));
        let traded = book.orders.iter().flat_map(Order::trades).map(|leg| (leg, false));
        for (leg, was_carried) in carried.chain(traded) {
            let Leg { instrument, product, .. } = leg;
            let empty = Self { instrument, product, carried: None, trades: Vec::new() };
            let position = positions.entry((instrument.token(), product)).or_insert(empty);
            if was_carried { position.carried = Some(leg) } else { position.trades.push(leg) }
        }
        positions.into_values().collect()
    }

    /// What is still held, at its average price.
    pub fn open(&self) -> Option<Leg> {
        let total = |side| Total::of(side, self.carried.iter().chain(&self.trades));
        let net = total(Side::Buy).quantity - total(Side::Sell).quantity;
        let side = if net > 0.0 { Side::Buy } else { Side::Sell };
        let (instrument, product, quantity) = (self.instrument, self.product, net.abs() as u32);
        (quantity > 0).then(|| Leg { instrument, product, side, quantity, price: total(side).price })
    }

    /// The profit on what was both bought and sold. An option has none, since its premiums move the cash.
    pub fn realised(&self) -> f64 {
        if self.instrument.strike().is_some() {
            return 0.0;
        }
        let [buy, sell] =
            [Side::Buy, Side::Sell].map(|side| Total::of(side, self.carried.iter().chain(&self.trades)));
        buy.quantity.min(sell.quantity) * (sell.price - buy.price) * self.instrument.multiplier()
    }

    /// The `day` view is the same row with nothing carried.
    fn row(&self, carried: Option<Leg>, caller: &Caller) -> Value {
        let instrument = self.instrument;
        let close = instrument.price(Tick::close_before(caller.tick().date));
        let last = match caller.price(instrument) {
            quoted if !caller.is_odd() => quoted,
            // An `ODD` account's price is stale: the previous close, and never the quote.
            quoted if quoted == close => instrument.on_tick(close + instrument.tick()),
            _ => close,
        };
        let marked = carried.map(|leg| Leg { price: close, ..leg });
        let totals = |carried: Option<Leg>| {
            [Side::Buy, Side::Sell].map(|side| Total::of(side, carried.iter().chain(&self.trades)))
        };
        let ([buy, sell], [buy_m2m, sell_m2m], [day_buy, day_sell]) =
            (totals(carried), totals(marked), totals(None));
        let quantity = buy.quantity - sell.quantity;
        let held = quantity * last * instrument.multiplier();
        let pnl = sell.value - buy.value + held;
        let average_price = match quantity {
            0.0 => 0.0,
            long if long > 0.0 => buy.price,
            _ => sell.price,
        };
        let position = json!({
            "tradingsymbol": instrument.symbol(),
            "exchange": instrument.exchange(),
            "instrument_token": instrument.token(),
            "product": self.product,
            "quantity": quantity,
            "overnight_quantity": carried.map_or(0.0, |leg| leg.side.sign() * f64::from(leg.quantity)),
            "multiplier": instrument.multiplier(),
            "average_price": average_price,
            "close_price": close,
            "last_price": last,
            "value": sell.value - buy.value,
            "pnl": pnl,
            "m2m": sell_m2m.value - buy_m2m.value + held,
            // Kite leaves even a closed position's profit here.
            "unrealised": pnl,
            "realised": 0,
            "buy_m2m": buy_m2m.value,
            "sell_m2m": sell_m2m.value,
        });
        let sides = [("buy", buy), ("sell", sell), ("day_buy", day_buy), ("day_sell", day_sell)];
        let figures = sides.into_iter().flat_map(|(side, Total { quantity, value, price })| {
            [("quantity", quantity), ("price", price), ("value", value)]
                .map(|(name, figure)| (format!("{side}_{name}"), figure))
        });
        merged(position, figures.collect())
    }
}
