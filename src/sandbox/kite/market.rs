//! A made-up market: what is listed on a date, and what it costs at any minute.
//!
//! Only shares, bonds and indices are held in memory, once per process. Contracts and prices come by rule.

mod calendar;
mod instrument;
mod names;
mod prices;
mod universe;

pub use calendar::Tick;
pub use instrument::{Instrument, Payoff};
pub use prices::Day;
pub use universe::{Asset, Class, Exchange, universe};
