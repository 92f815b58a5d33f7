//! The Kite Connect v3 protocol, and its BlinkX dialect.

pub mod instruments;
mod portfolio;
mod quotes;
mod reply;
pub(super) mod transport;
mod user;
mod wire;

pub use self::quotes::QuoteBatch;
