//! Reads the gauges that no request keeps up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sqlx::PgPool;

use crate::calls::Services;
use crate::db::failover::lost_commits;
use crate::db::{self, PATIENCE, within};
use crate::market::list_fetched_at;
use crate::telemetry::metrics::{self, named};

pub const INTERVAL: Duration = Duration::from_secs(2);

pub struct Gauges {
    services: Arc<Services>,
    pool: PgPool,
    archived_at: Mutex<Instant>,
}

impl Gauges {
    pub fn new(services: Arc<Services>, pool: PgPool) -> Self {
        Self { services, pool, archived_at: Mutex::new(Instant::now()) }
    }

    /// Archives, and notes that the archive is not overdue.
    pub async fn archive(&self) -> anyhow::Result<()> {
        self.services.ledger.archive().await.inspect(|()| *self.archived_at.lock() = Instant::now())
    }

    pub async fn read(&self) -> sqlx::Result<()> {
        let metrics = metrics::get();
        let overdue =
            self.archived_at.lock().elapsed().saturating_sub(self.services.config.archive.interval());
        metrics.archive_lag.record(overdue.as_secs() as f64, &[]);
        let (redis, postgres) = tokio::join!(self.services.limits.redis_answers(), db::answers(&self.pool));
        metrics.redis_up.record(f64::from(redis != Some(false)), &[]);
        metrics.postgres_up.record(f64::from(postgres), &[]);
        within(PATIENCE, self.read_ages()).await
    }

    async fn read_ages(&self) -> sqlx::Result<()> {
        let (metrics, services) = (metrics::get(), &self.services);
        let age = |since: Option<_>| since.map_or(0.0, |since| services.clock.since(since).as_secs_f64());
        metrics.seal_lag.record(age(services.ledger.oldest_unsealed().await?), &[]);
        metrics.oldest_unknown_order.record(age(services.trading.oldest_unknown().await?), &[]);
        metrics.commits_lost.record(f64::from(lost_commits::unconfirmed(&self.pool).await?.is_some()), &[]);
        for app in services.logins.apps() {
            if let fetched_at @ Some(_) = list_fetched_at(&self.pool, app).await? {
                metrics.instrument_list_age.record(age(fetched_at), &[named("broker", &app.id)]);
            }
        }
        Ok(())
    }
}
