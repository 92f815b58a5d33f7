//! The exchange's days: 17:00 to 16:00 in Chicago, from Sunday evening to Friday. Times are Unix seconds.

use std::ops::Range;

use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveTime, Utc, Weekday};

pub const HOUR: i64 = 3_600;
pub const DAY: i64 = 24 * HOUR;

/// The hours of the trading day that ends on `date`, whether or not the exchange opens for it.
pub fn hours(date: NaiveDate) -> Range<i64> {
    let sunday = |month, nth| NaiveDate::from_weekday_of_month_opt(date.year(), month, Weekday::Sun, nth);
    let is_summer = (sunday(3, 2)..sunday(11, 1)).contains(&Some(date));
    let midnight = date.and_time(NaiveTime::MIN).and_utc().timestamp() + if is_summer { 5 } else { 6 } * HOUR;
    midnight - 7 * HOUR..midnight + 16 * HOUR
}

/// The date of the trading day that began last.
pub fn trading_date(time: DateTime<Utc>) -> NaiveDate {
    let tomorrow = time.date_naive() + Days::new(1);
    if hours(tomorrow).start <= time.timestamp() { tomorrow } else { time.date_naive() }
}

pub fn is_open_on(date: &NaiveDate) -> bool {
    !matches!(date.weekday(), Weekday::Sat | Weekday::Sun)
}
