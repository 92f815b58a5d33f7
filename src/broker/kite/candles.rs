//! Historical candles, in as many requests as the range needs.

use chrono::{DateTime, Days, FixedOffset, NaiveDateTime, NaiveTime, TimeDelta};
use futures_util::future::try_join_all;
use reqwest::Method;
use serde::Deserialize;

use super::wire::{Count, Number, count};
use crate::broker::{BrokerError, Budget, Session};
use crate::domain::candles::{Candle, CandleQuery, Interval};
use crate::domain::clock::IST;

/// All of an app's users share three candle requests a second.
const MAX_REQUESTS: u64 = 5;

#[derive(Deserialize)]
struct WireCandles {
    candles: Vec<WireCandle>,
}

/// Time, open, high, low, close, volume and, if asked for, open interest.
#[derive(Deserialize)]
struct WireCandle(String, Number, Number, Number, Number, Option<Count>, #[serde(default)] Option<Count>);

/// The most calendar days that one query may touch.
pub fn max_candle_days(interval: Interval) -> u64 {
    name_and_days_per_request(interval).1 * MAX_REQUESTS
}

fn name_and_days_per_request(interval: Interval) -> (&'static str, u64) {
    match interval {
        Interval::Minute => ("minute", 60),
        Interval::Minutes3 => ("3minute", 100),
        Interval::Minutes5 => ("5minute", 100),
        Interval::Minutes10 => ("10minute", 100),
        Interval::Minutes15 => ("15minute", 200),
        Interval::Minutes30 => ("30minute", 200),
        Interval::Minutes60 => ("60minute", 400),
        Interval::Day => ("day", 2000),
    }
}

impl Session {
    /// Oldest first. If any part of the range fails, all of it does.
    pub async fn candles(&self, query: CandleQuery<'_>) -> Result<Vec<Candle>, BrokerError> {
        let days = Days::new(name_and_days_per_request(query.interval).1);
        // Parts meet at midnight, so that no candle is cut in two.
        let next_start = |start: NaiveDateTime| (start.date() + days).and_time(NaiveTime::MIN);
        let starts = std::iter::successors(Some(query.from), |start| Some(next_start(*start)));
        let parts = starts.take_while(|start| *start <= query.to).map(|from| {
            let to = query.to.min(next_start(from) - TimeDelta::seconds(1));
            self.candles_in_one_request(CandleQuery { from, to, ..query })
        });
        let mut candles = try_join_all(parts).await?.concat();
        candles.sort_by_key(|candle| candle.time);
        candles.dedup_by_key(|candle| candle.time);
        Ok(candles)
    }

    async fn candles_in_one_request(&self, query: CandleQuery<'_>) -> Result<Vec<Candle>, BrokerError> {
        let (interval, _) = name_and_days_per_request(query.interval);
        let mut url = self.app.endpoint(&["instruments", "historical", query.token, interval]);
        let time = |time: NaiveDateTime| time.format("%Y-%m-%d %H:%M:%S").to_string();
        let flag = |is_set: bool| u8::from(is_set).to_string();
        url.query_pairs_mut().extend_pairs([
            ("from", time(query.from)),
            ("to", time(query.to)),
            ("continuous", flag(query.continuous)),
            ("oi", flag(query.with_open_interest)),
        ]);
        let reply = self.read(Budget::Candles, || self.request(Method::GET, url.clone())).await?;
        reply.data::<WireCandles>()?.candles.into_iter().map(candle).collect()
    }
}

fn candle(wire: WireCandle) -> Result<Candle, BrokerError> {
    let WireCandle(time, open, high, low, close, volume, open_interest) = wire;
    let time = time
        .parse::<DateTime<FixedOffset>>()
        .map_err(|_| BrokerError::Malformed("a candle's time is not as documented".into()))?;
    Ok(Candle {
        time: time.with_timezone(&IST),
        open: open.figure(),
        high: high.figure(),
        low: low.figure(),
        close: close.figure(),
        volume: count(volume),
        open_interest: count(open_interest),
    })
}
