//! A Postgres of one test's own, with an asynchronous streaming standby to fail over to.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use broker_mcp::db::private::{DATABASE, OWNER_ROLE, SERVING_ROLE};
use nix::unistd::{Uid, User};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection};
use tempfile::TempDir;

use super::{Database, cluster, eventually};

/// Stops the server as a crash would once standard input closes, which it does even if the test is killed.
const WRAPPER: &str = r#"exec 3<&0; "$@" & server=$!; (read -r _ <&3; kill -QUIT $server) & wait $server"#;
/// In a mount namespace of the server's own, which needs no root and ends with it.
const ON_SMALL_DISK: &str = r#"cp -a "$PGDATA" "$PGDATA.copy" && mount -t tmpfs -o size=200m,mode=700 none "$PGDATA" &&
    cp -a "$PGDATA.copy/." "$PGDATA" && exec "$@""#;
const SETTINGS: [&str; 5] = [
    "--listen_addresses=",
    "--fsync=off",
    "--shared_buffers=16MB",
    "--wal_keep_size=256MB",
    "--wal_retrieve_retry_interval=100ms",
];

/// `Setup::start_on` runs an app on it. The app's `database` and `database_link` follow `fail_over`.
pub struct PrimaryAndStandby {
    pub primary: PostgresServer,
    pub standby: PostgresServer,
    folder: TempDir,
}

pub struct PostgresServer {
    /// Holds the socket, the log and `data`.
    folder: PathBuf,
    wrapper: Option<Child>,
}

impl PrimaryAndStandby {
    /// With the gateway's roles and schema.
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let mut primary = PostgresServer::new(folder.path());
        primary.run("initdb", &["-U", OWNER_ROLE, "-E", "UTF8", "--locale=C", "-A", "trust", "-N"]).await;
        primary.start().await;
        primary.execute(&format!("CREATE ROLE {SERVING_ROLE} LOGIN")).await;
        primary.execute(&format!("CREATE DATABASE {DATABASE}")).await;
        let mut owner = connect_options(&primary.folder, DATABASE).connect().await.unwrap();
        broker_mcp::db::migrate(&mut owner, SERVING_ROLE).await.unwrap();
        let pair = Self { standby: primary.new_standby().await, primary, folder };
        pair.route_to(&pair.primary);
        pair
    }

    /// The gateway's database, on whichever server `route_to` last named.
    pub fn database(&self) -> Database {
        Database::existing(self.folder.path().join("current"), DATABASE)
    }

    /// Sends new connections to this server, as moving a DNS name does. Open ones stay where they are.
    pub fn route_to(&self, server: &PostgresServer) {
        let draft = self.folder.path().join("next");
        symlink(&server.folder, &draft).unwrap();
        fs::rename(draft, self.folder.path().join("current")).unwrap();
    }

    /// Waits until the standby has all that is committed so far.
    pub async fn catch_up(&self) {
        let position = self.primary.text("SELECT pg_current_wal_flush_lsn()::text").await;
        let query = format!("SELECT (pg_last_wal_replay_lsn() >= '{position}')::text");
        eventually("the standby catches up", async || {
            (self.standby.text(&query).await == "true").then_some(())
        })
        .await;
    }

    /// Crashes the primary and promotes the standby. If that was stopped, all that was committed since is lost.
    /// `standby` is then the old primary, stopped, until `replace_standby`.
    pub async fn fail_over(&mut self) {
        self.primary.stop().await;
        self.standby.start().await;
        self.standby.promote().await;
        self.swap();
    }

    /// As when a disk snapshot is restored: the stopped standby starts as a primary, on the same timeline.
    pub async fn go_back_to_snapshot(&mut self) {
        self.primary.stop().await;
        fs::remove_file(self.standby.folder.join("data/standby.signal")).unwrap();
        self.standby.start().await;
        self.swap();
    }

    fn swap(&mut self) {
        std::mem::swap(&mut self.primary, &mut self.standby);
        self.route_to(&self.primary);
    }

    /// Makes a fresh standby of the primary, so that it can fail over again.
    pub async fn replace_standby(&mut self) {
        self.standby.stop().await;
        fs::remove_dir_all(&self.standby.folder).unwrap();
        self.standby = self.primary.new_standby().await;
    }
}

impl PostgresServer {
    fn new(parent: &Path) -> Self {
        let folder = TempDir::new_in(parent).unwrap().keep();
        if let Some(user) = unprivileged_user() {
            chown(&folder, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
        }
        Self { folder, wrapper: None }
    }

    async fn new_standby(&self) -> Self {
        let mut standby = Self::new(self.folder.parent().unwrap());
        let host = self.folder.to_str().unwrap();
        standby.run("pg_basebackup", &["-h", host, "-U", OWNER_ROLE, "-R", "-N", "--checkpoint=fast"]).await;
        standby.start().await;
        standby
    }

    /// Does nothing to one that runs.
    pub async fn start(&mut self) {
        if self.wrapper.is_none() {
            self.start_under(&[]).await;
        }
    }

    /// Restarts it with its data on a file system that a test can fill.
    pub async fn move_to_small_disk(&mut self) {
        self.stop().await;
        let unshare =
            ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", ON_SMALL_DISK, "sh"];
        self.start_under(&unshare).await;
        // With no room for the next segment of its log, Postgres would stop altogether.
        self.execute("SELECT pg_switch_wal(); CHECKPOINT").await;
    }

    async fn start_under(&mut self, launcher: &[&str]) {
        let mut command = self.command(Path::new("/bin/sh"));
        command.args(["-c", WRAPPER, "test-postgres"]).args(launcher).arg(postgres_program("postgres"));
        command.arg("-k").arg(&self.folder).args(SETTINGS).stdin(Stdio::piped());
        self.wrapper = Some(command.spawn().unwrap());
        eventually("Postgres answers", async || {
            let has_ended = self.wrapper.as_mut().unwrap().try_wait().unwrap().is_some();
            assert!(!has_ended, "Postgres did not start:\n{}", self.log());
            self.connect().await.ok()
        })
        .await;
    }

    pub async fn stop(&mut self) {
        if let Some(mut wrapper) = self.wrapper.take() {
            tokio::task::spawn_blocking(move || wrapper.wait()).await.unwrap().unwrap();
        }
    }

    pub async fn promote(&self) {
        assert_eq!(self.text("SELECT pg_promote()::text").await, "true", "{}", self.log());
    }

    /// Runs as a superuser, in the database `postgres`.
    pub async fn execute(&self, statement: &str) {
        let mut connection = self.connect().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
    }

    pub async fn text(&self, query: &str) -> String {
        let mut connection = self.connect().await.unwrap();
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut connection).await.unwrap()
    }

    async fn connect(&self) -> sqlx::Result<PgConnection> {
        connect_options(&self.folder, "postgres").connect().await
    }

    async fn run(&self, program: &str, arguments: &[&str]) {
        let mut command = self.command(&postgres_program(program));
        command.arg("-D").arg(self.folder.join("data")).args(arguments);
        let status = tokio::process::Command::from(command).status().await.unwrap();
        assert!(status.success(), "{program} failed:\n{}", self.log());
    }

    fn command(&self, program: &Path) -> Command {
        let log = File::options().create(true).append(true).open(self.folder.join("log")).unwrap();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("PGDATA", self.folder.join("data"));
        command.current_dir("/").stdout(log.try_clone().unwrap()).stderr(log);
        if let Some(user) = unprivileged_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        _ = self.wrapper.as_mut().map(Child::wait);
    }
}

/// A folder on `PATH` may hold links to only some of the programs.
fn postgres_program(name: &str) -> PathBuf {
    cluster().binaries().join("initdb").canonicalize().unwrap().with_file_name(name)
}

pub(super) fn connect_options(socket_folder: &Path, database: &str) -> PgConnectOptions {
    PgConnectOptions::new_without_pgpass()
        .socket(socket_folder)
        .port(5432)
        .username(OWNER_ROLE)
        .database(database)
}

/// Postgres and PgBouncer refuse to run as root.
pub(super) fn unprivileged_user() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}
