//! Every scenario, in the order that they run. To add one, write a function and list it here.

mod audit;
mod burst;
mod memory;
mod sizes;
mod speed;
mod wide;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use crate::rig::Rig;

type Scenario = fn(&Rig) -> LocalBoxFuture<'_, Result<()>>;

pub const SCENARIOS: &[(&str, Scenario)] = &[
    ("ltp", |rig| Box::pin(speed::ltp(rig))),
    ("ltp-unshared", |rig| Box::pin(speed::ltp_unshared(rig))),
    ("holdings", |rig| Box::pin(speed::holdings(rig))),
    ("resolve", |rig| Box::pin(speed::resolve(rig))),
    ("search", |rig| Box::pin(speed::search(rig))),
    ("one-caller", |rig| Box::pin(speed::one_caller(rig))),
    ("burst", |rig| Box::pin(burst::run(rig))),
    ("memory", |rig| Box::pin(memory::run(rig))),
    ("sizes", |rig| Box::pin(sizes::run(rig))),
    ("wide", |rig| Box::pin(wide::run(rig))),
    // Last, since the rows that it adds stay.
    ("audit", |rig| Box::pin(audit::run(rig))),
];
