//! The work that every replica repeats in the background.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use super::gauges::{self, Gauges};
use crate::calls::Services;
use crate::config::Surface;
use crate::db::changes::POLL_INTERVAL;
use crate::db::replicas::{HEARTBEAT_INTERVAL, Replicas};
use crate::logins::Foundation;

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SEAL_INTERVAL: Duration = Duration::from_secs(1);

pub fn start(services: &Arc<Services>, base: &Foundation, replicas: &Arc<Replicas>) -> JoinSet<()> {
    let (changes, gauges) = (&base.changes, Arc::new(Gauges::new(Arc::clone(services), base.pool.clone())));
    let mut chores = JoinSet::new();
    chores.spawn(every(POLL_INTERVAL, "watch for changes", changes, |changes| async move {
        changes.poll().await
    }));
    chores.spawn(every(
        SWEEP_INTERVAL,
        "sweep changes",
        changes,
        |changes| async move { changes.sweep().await },
    ));
    chores.spawn(every(HEARTBEAT_INTERVAL, "count replicas", replicas, |replicas| async move {
        replicas.heartbeat().await
    }));
    chores.spawn(every(SWEEP_INTERVAL, "sweep logins", services, |services| async move {
        services.logins.sweep().await
    }));
    chores.spawn(every(SWEEP_INTERVAL, "sweep grants", services, |services| async move {
        services.oauth.sweep().await
    }));
    chores.spawn(every(SWEEP_INTERVAL, "follow the instrument list", services, |services| async move {
        services.market.follow_instruments().await
    }));
    chores.spawn(every(
        Duration::from_secs(1),
        "reconcile orders",
        &services.trading,
        |trading| async move { trading.reconcile().await },
    ));
    chores.spawn(every(Duration::from_secs(1), "track orders", &services.trading, |trading| async move {
        trading.track_orders().await
    }));
    chores.spawn(every(
        Duration::from_secs(1),
        "check follow-ups",
        &services.trading,
        |trading| async move { trading.in_flight.track_future(trading.check_follow_ups()).await },
    ));
    if !services.logins.apps_serving(Surface::Futures).is_empty() {
        chores.spawn(every(Duration::from_secs(1), "watch stops", &services.trading, |trading| async move {
            trading.in_flight.track_future(trading.watch_stops()).await
        }));
    }
    chores.spawn(every(Duration::from_secs(1), "record floods", services, |services| async move {
        services.audit.flush_floods(false).await;
        anyhow::Ok(())
    }));
    // The allocator gives freed pages back only as it is used, so an idle process would keep its peak.
    chores.spawn(async {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            mimalloc::collect(true);
        }
    });
    let (ledger, archive_interval) = (&services.ledger, services.config.archive.interval());
    chores.spawn(every(
        SEAL_INTERVAL,
        "seal the audit log",
        ledger,
        |ledger| async move { ledger.seal().await },
    ));
    chores.spawn(every(archive_interval, "archive the audit log", &gauges, |gauges| async move {
        gauges.archive().await
    }));
    chores.spawn(every(
        gauges::INTERVAL,
        "read the gauges",
        &gauges,
        |gauges| async move { gauges.read().await },
    ));
    chores.spawn(every(Duration::from_secs(1), "follow the token keys", services, |services| async move {
        services.oauth.follow_keys().await
    }));
    chores
}

/// Logs the first of a run of failures, and the recovery.
fn every<Part, Chore, Round, Error>(
    period: Duration,
    name: &'static str,
    part: &Arc<Part>,
    chore: Chore,
) -> impl Future<Output = ()> + use<Part, Chore, Round, Error>
where
    Chore: Fn(Arc<Part>) -> Round,
    Round: Future<Output = Result<(), Error>>,
    Error: std::fmt::Display,
{
    let part = Arc::clone(part);
    async move {
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut was_failing = false;
        loop {
            ticks.tick().await;
            let result = chore(Arc::clone(&part)).await;
            match &result {
                Err(error) if !was_failing => tracing::warn!("cannot {name}: {error:#}"),
                Ok(()) if was_failing => tracing::info!("can {name} again"),
                _ => {}
            }
            was_failing = result.is_err();
        }
    }
}
