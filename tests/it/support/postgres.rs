//! One Postgres for the whole run, and a fresh database for each test.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, mpsc};

use broker_mcp::db::private::{DATABASE, OWNER_ROLE, PrivatePostgres};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, PgPool, PgTransaction};

use super::standby::connect_options;

const FOLDER_PREFIX: &str = "broker-mcp-test-";

/// Lives on a thread of its own, since each test's runtime ends with the test.
static CLUSTER: LazyLock<(PrivatePostgres, tokio::runtime::Handle)> = LazyLock::new(|| {
    let (sender, started) = mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        remove_folders_of_ended_runs();
        let folder = std::env::temp_dir().join(format!("{FOLDER_PREFIX}{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let server = runtime.block_on(PrivatePostgres::hold(&folder, &["fsync=off", "max_connections=400"]));
        sender.send((server.unwrap(), runtime.handle().clone())).unwrap();
        runtime.block_on(std::future::pending::<()>());
    });
    started.recv().expect("Postgres did not start; scripts/test installs it")
});

pub fn cluster() -> &'static PrivatePostgres {
    &CLUSTER.0
}

pub struct Database {
    pub name: String,
    /// A superuser's connections, for looking behind the gateway's back.
    pub owner: PgPool,
    pub socket_folder: PathBuf,
}

impl Database {
    pub async fn migrated() -> Self {
        Self::copy_of(DATABASE).await
    }

    pub async fn empty() -> Self {
        Self::copy_of("template0").await
    }

    /// Nothing may be connected to `template`.
    pub async fn copy_of(template: &str) -> Self {
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        administer(format!("CREATE DATABASE {name} TEMPLATE {template}")).await.unwrap();
        Self::existing(cluster().socket_folder().into(), &name)
    }

    pub(super) fn existing(socket_folder: PathBuf, name: &str) -> Self {
        let owner =
            PgPoolOptions::new().max_connections(3).connect_lazy_with(connect_options(&socket_folder, name));
        Self { name: name.into(), owner, socket_folder }
    }

    /// Holds each statement that fires a trigger for `event` until the transaction ends, past the lock time-out.
    pub async fn obstruct(&self, event: &str) -> PgTransaction<'static> {
        let trigger = format!(
            "CREATE FUNCTION obstacle() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
                 AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END';
             CREATE TRIGGER obstacle {event} EXECUTE FUNCTION obstacle()"
        );
        sqlx::raw_sql(AssertSqlSafe(trigger)).execute(&self.owner).await.unwrap();
        let mut obstacle = self.owner.begin().await.unwrap();
        sqlx::query("SELECT pg_advisory_xact_lock(7)").execute(&mut *obstacle).await.unwrap();
        obstacle
    }

    pub fn url(&self, role: &str) -> String {
        format!("postgres://{role}@localhost/{}?host={}", self.name, self.socket_folder.display())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.socket_folder == cluster().socket_folder() {
            CLUSTER.1.spawn(administer(format!("DROP DATABASE {} WITH (FORCE)", self.name)));
        }
    }
}

async fn administer(statement: String) -> sqlx::Result<()> {
    let mut connection = cluster().options(OWNER_ROLE, "postgres").connect().await?;
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.map(drop)
}

/// A static is never dropped, so each run clears up after those before it.
fn remove_folders_of_ended_runs() {
    let owner_of = |folder: &Path| folder.file_name()?.to_str()?.strip_prefix(FOLDER_PREFIX)?.parse().ok();
    for folder in std::fs::read_dir(std::env::temp_dir()).unwrap().flatten().map(|entry| entry.path()) {
        if owner_of(&folder).is_some_and(|pid| kill(Pid::from_raw(pid), None).is_err()) {
            _ = std::fs::remove_dir_all(folder);
        }
    }
}
