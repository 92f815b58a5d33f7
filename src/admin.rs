//! The ops port. It is never the public one.

pub mod probes;
