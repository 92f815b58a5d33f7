//! The gateway through its real interfaces: HTTP, Postgres, Redis and the sandbox broker.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod audit;
mod commands;
mod config;
mod egress;
mod end_to_end;
mod historical;
mod instruments;
mod layers;
mod limits;
mod logins;
mod margins;
mod oauth;
mod options;
mod outage;
mod portfolio;
mod protocol;
mod quotes;
mod risk;
mod schemas;
mod secrets;
mod stdio;
mod support;
