//! Price history.

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::money::{Percent, Price};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Interval {
    #[serde(rename = "minute")]
    Minute,
    #[serde(rename = "3minute")]
    Minutes3,
    #[serde(rename = "5minute")]
    Minutes5,
    #[serde(rename = "10minute")]
    Minutes10,
    #[serde(rename = "15minute")]
    Minutes15,
    #[serde(rename = "30minute")]
    Minutes30,
    #[serde(rename = "60minute")]
    Minutes60,
    #[default]
    #[serde(rename = "day")]
    Day,
}

#[derive(Clone, Copy, Debug)]
pub struct CandleQuery<'a> {
    pub token: &'a str,
    pub is_index: bool,
    pub interval: Interval,
    /// Indian time. Both ends are included.
    pub from: NaiveDateTime,
    pub to: NaiveDateTime,
    /// Whether `to` is the present.
    pub ends_now: bool,
    pub with_open_interest: bool,
    /// Joins a future to those that expired before it.
    pub continuous: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Candle {
    pub time: DateTime<FixedOffset>,
    pub open: Price,
    pub high: Price,
    pub low: Price,
    pub close: Price,
    pub volume: Option<i64>,
    pub open_interest: Option<i64>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct CandlesSummary {
    pub first_candle_at: DateTime<FixedOffset>,
    pub last_candle_at: DateTime<FixedOffset>,
    pub open: Price,
    pub high: Price,
    pub high_at: DateTime<FixedOffset>,
    pub low: Price,
    pub low_at: DateTime<FixedOffset>,
    pub close: Price,
    /// From the first open to the last close.
    pub change: Price,
    pub change_percent: Option<Percent>,
    pub volume: Option<i64>,
}

impl CandlesSummary {
    /// Takes candles oldest first. Absent if there are none.
    pub fn of(candles: &[Candle]) -> Option<Self> {
        let (first, last) = (candles.first()?, candles.last()?);
        let highest = candles.iter().max_by_key(|candle| candle.high)?;
        let lowest = candles.iter().min_by_key(|candle| candle.low)?;
        let change = last.close - first.open;
        Some(Self {
            first_candle_at: first.time,
            last_candle_at: last.time,
            open: first.open,
            high: highest.high,
            high_at: highest.time,
            low: lowest.low,
            low_at: lowest.time,
            close: last.close,
            change,
            change_percent: change.percent_of(first.open),
            volume: candles.iter().try_fold(0i64, |sum, candle| sum.checked_add(candle.volume?)),
        })
    }
}
