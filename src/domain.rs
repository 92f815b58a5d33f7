//! The trading vocabulary and its arithmetic. Pure: no I/O, and exact decimals throughout.

pub mod calendar;
pub mod clock;
pub mod instrument;
pub mod money;
