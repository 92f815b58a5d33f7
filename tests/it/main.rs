//! The gateway through its real interfaces: HTTP, Postgres, Redis and the sandbox broker.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod end_to_end;
mod instruments;
mod support;
