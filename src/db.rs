//! Postgres: connections, migrations, and what replicas learn of each other through it.

pub mod changes;
pub mod data_dir;
pub mod durable;
pub mod failover;
mod migrate;
pub mod private;
pub mod replicas;
pub mod sweep;

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool, PgTransaction};

use self::failover::Failovers;
pub use self::migrate::{check_grants, check_schema, grant_reader, migrate};

/// How long a request waits for Postgres before it fails.
pub const PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: u32 = 12;

pub fn parse_url(url: &SecretString) -> Result<PgConnectOptions> {
    url.expose_secret().parse().context("expected a database URL like postgres://user:password@host/name")
}

pub async fn connect_once(options: &PgConnectOptions) -> Result<PgConnection> {
    let connected = within(CONNECT_PATIENCE, options.clone().disable_statement_logging().connect()).await;
    connected.with_context(|| format!("cannot connect to Postgres at {}", options.get_host()))
}

pub fn pool(options: PgConnectOptions, failovers: &Arc<Failovers>) -> PgPool {
    pool_of(MAX_CONNECTIONS, options, failovers)
}

fn pool_of(connections: u32, options: PgConnectOptions, failovers: &Arc<Failovers>) -> PgPool {
    let (on_connect, on_acquire) = (Arc::clone(failovers), Arc::clone(failovers));
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(PATIENCE)
        .after_connect(move |connection, _| {
            let failovers = Arc::clone(&on_connect);
            Box::pin(async move { failovers.check(connection).await })
        })
        .before_acquire(move |_, idle| Box::pin(ready(Ok(on_acquire.trusts_connection_aged(idle.age)))))
        .after_release(|connection, _| {
            // Or it would keep room for the largest value that it ever carried, such as an instrument list.
            connection.shrink_buffers();
            // sqlx would wait for ever on a connection that went silent mid-query, and never free its place.
            Box::pin(async { within(PATIENCE, connection.ping()).await.map(|()| true) })
        })
        .connect_lazy_with(options.application_name("broker-mcp").disable_statement_logging())
}

pub async fn answers(pool: &PgPool) -> bool {
    within(PATIENCE, sqlx::query("SELECT 1").execute(pool)).await.is_ok()
}

/// For a query that may be long. Postgres gives it up when we do, and spends no time compiling it.
pub async fn begin_report(pool: &PgPool, limit: Duration) -> sqlx::Result<PgTransaction<'static>> {
    let mut transaction = pool.begin().await?;
    let limits =
        sqlx::query("SELECT set_config('statement_timeout', $1, true), set_config('jit', 'off', true)");
    limits.bind(limit.as_millis().to_string()).execute(&mut *transaction).await?;
    Ok(transaction)
}

/// Bounds a query, since a connection that was cut without notice never answers.
pub async fn within<T>(limit: Duration, query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(limit, query).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
}
