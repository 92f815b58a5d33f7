//! The three quote calls.

use axum::extract::RawQuery;
use chrono::{NaiveDateTime, TimeDelta};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::caller::Caller;
use super::market::{Day, Exchange, Instrument, Tick};
use super::reply::{Refusal, Reply, data, merged, timestamp};

const DEPTH_LEVELS: u64 = 5;

pub async fn ltp(caller: Caller, RawQuery(query): RawQuery) -> Reply {
    quote_each(&caller, query, 1_000, last_price)
}

pub async fn ohlc(caller: Caller, RawQuery(query): RawQuery) -> Reply {
    quote_each(&caller, query, 1_000, |instrument, tick| {
        merged(last_price(instrument, tick), json!({"ohlc": day_range(instrument, tick)}))
    })
}

pub async fn full(caller: Caller, RawQuery(query): RawQuery) -> Reply {
    quote_each(&caller, query, 500, |instrument, tick| full_quote(instrument, tick, caller.now))
}

/// Like Kite, leaves out the keys that it does not know.
fn quote_each(
    caller: &Caller,
    query: Option<String>,
    most: usize,
    quote: impl Fn(Instrument, Tick) -> Value,
) -> Reply {
    let query = query.unwrap_or_default();
    let keys: Vec<_> = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name == "i").collect();
    if !(1..=most).contains(&keys.len()) {
        return Err(Refusal::input(format!("Ask for 1 to {most} instruments, not {}.", keys.len())));
    }
    let tick = Tick::latest(caller.now);
    let quotes = keys.into_iter().filter_map(|(_, key)| {
        let (exchange, symbol) = key.split_once(':')?;
        let instrument = Instrument::find(Exchange::parse(exchange)?, symbol, caller.now.date())?;
        Some((key.into_owned(), quote(instrument, tick)))
    });
    data(quotes.collect::<Map<_, _>>())
}

fn last_price(instrument: Instrument, tick: Tick) -> Value {
    json!({"instrument_token": instrument.token(), "last_price": instrument.price(tick)})
}

/// Its `close` is the previous session's.
fn day_range(instrument: Instrument, tick: Tick) -> Value {
    let range = Day::new(instrument, tick.date).so_far(tick.minute);
    let close = instrument.price(Tick::close_before(tick.date));
    json!({"open": range.open, "high": range.high, "low": range.low, "close": close})
}

fn full_quote(instrument: Instrument, tick: Tick, now: NaiveDateTime) -> Value {
    let trading = now - tick.time() < TimeDelta::minutes(1);
    let common = json!({
        "timestamp": timestamp(if trading { now } else { tick.time() }),
        "ohlc": day_range(instrument, tick),
    });
    let particular = if instrument.is_index() {
        let change = instrument.price(tick) - instrument.price(Tick::close_before(tick.date));
        json!({"tradingsymbol": instrument.symbol(), "net_change": change})
    } else {
        trading_figures(instrument, tick)
    };
    merged(merged(last_price(instrument, tick), common), particular)
}

fn trading_figures(instrument: Instrument, tick: Tick) -> Value {
    let day = Day::new(instrument, tick.date);
    let range = day.so_far(tick.minute);
    let (oi_at_open, oi) = (day.open_interest(0), day.open_interest(tick.minute));
    let (lower_limit, upper_limit) = circuit_limits(instrument, tick);
    let (bids, asks) = (depth(instrument, tick, -1.0), depth(instrument, tick, 1.0));
    let waiting =
        |side: &[Value]| side.iter().filter_map(|level| level["quantity"].as_u64()).sum::<u64>() * 9;
    json!({
        "last_trade_time": timestamp(tick.time()),
        "last_quantity": instrument.lot(),
        "buy_quantity": waiting(&bids),
        "sell_quantity": waiting(&asks),
        "volume": day.volume(tick.minute),
        "average_price": instrument.on_tick((range.open + range.high + range.low + range.close) / 4.0),
        "oi": oi,
        "oi_day_high": oi.max(oi_at_open),
        "oi_day_low": oi.min(oi_at_open),
        // Kite sends 0 here even when the price has moved.
        "net_change": 0,
        "lower_circuit_limit": lower_limit,
        "upper_circuit_limit": upper_limit,
        "depth": {"buy": bids, "sell": asks},
    })
}

/// A tenth of the asset's price on either side of the previous close.
fn circuit_limits(instrument: Instrument, tick: Tick) -> (f64, f64) {
    let before = Tick::close_before(tick.date);
    let (close, band) = (instrument.price(before), instrument.spot_price(before) * 0.1);
    (instrument.on_tick(close - band), instrument.on_tick(close + band))
}

/// Five levels away from the last price. A thin book is padded with zero rows.
fn depth(instrument: Instrument, tick: Tick, direction: f64) -> Vec<Value> {
    let last = instrument.price(tick);
    let spread = if instrument.strike().is_some() { 0.001 } else { 0.000_05 };
    let gap = instrument.on_tick(last * spread);
    let levels = if instrument.asset.terms.is_some() { DEPTH_LEVELS } else { 3 };
    let level = |level: u64| {
        let price = last + direction * gap * level as f64;
        if level > levels || price < instrument.tick() / 2.0 {
            return json!({"price": 0, "quantity": 0, "orders": 0});
        }
        let dice = instrument.asset.dice.nth(price.to_bits()).nth(tick.minute.into());
        let orders = 1 + dice.below(12);
        let lots_each = 1 + dice.nth(1).below(if instrument.contract.is_some() { 4 } else { 90 });
        let quantity = orders * lots_each * u64::from(instrument.lot());
        json!({"price": instrument.on_tick(price), "quantity": quantity, "orders": orders})
    };
    (1..=DEPTH_LEVELS).map(level).collect()
}
