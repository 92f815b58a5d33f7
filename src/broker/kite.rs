//! The Kite Connect v3 protocol, and its BlinkX dialect.

mod calculators;
mod candles;
mod fields;
mod funds;
mod gtts;
pub mod instruments;
mod mutual_funds;
mod order_book;
mod portfolio;
mod quotes;
mod reply;
mod transport;
mod user;
mod wire;
mod writes;

pub use self::candles::max_candle_days;
pub use self::quotes::QuoteBatch;
