//! TLS to a Postgres and a Redis of this test's own, with a certificate made for them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use broker_mcp::db::private::{DATABASE, OWNER_ROLE, PrivatePostgres, SERVING_ROLE};
use serde_json::json;
use sqlx::ConnectOptions;
use tempfile::TempDir;

use super::{Replica, app, run};
use crate::support::{Process, eventually};

/// Linux serves all of 127/8, so the usual ports are free on an address of our own.
fn own_address() -> String {
    let [_, a, b, c] = std::process::id().to_be_bytes();
    if cfg!(target_os = "linux") { format!("127.{}.{b}.{c}", a + 100) } else { "127.0.0.1".into() }
}

fn make_certificate(folder: &Path, name: &str, address: &str) -> String {
    let arguments = format!(
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.crt \
         -addext subjectAltName=IP:{address} -addext basicConstraints=critical,CA:FALSE"
    );
    let made =
        Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    folder.join(format!("{name}.crt")).display().to_string()
}

async fn start_postgres(folder: &Path, address: &str) -> PrivatePostgres {
    let postgres =
        PrivatePostgres::hold(folder, &["fsync=off", &format!("listen_addresses={address}")]).await.unwrap();
    let data = postgres.socket_folder().join("data");
    for name in ["server.crt", "server.key"] {
        fs::copy(folder.join(name), data.join(name)).unwrap();
        fs::set_permissions(data.join(name), Permissions::from_mode(0o600)).unwrap();
        chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    fs::write(data.join("pg_hba.conf"), "local all all trust\nhostssl all all 127.0.0.0/8 trust\n").unwrap();
    let mut owner = postgres.options(OWNER_ROLE, DATABASE).connect().await.unwrap();
    for statement in ["ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()"] {
        sqlx::raw_sql(statement).execute(&mut owner).await.unwrap();
    }
    postgres
}

#[tokio::test]
async fn postgres_and_redis_are_reached_over_verified_tls() {
    let (folder, address) = (TempDir::new().unwrap(), own_address());
    let [ours, strangers] =
        ["server", "stranger"].map(|name| make_certificate(folder.path(), name, &address));
    let _postgres = start_postgres(folder.path(), &address).await;
    let settings =
        "--port 0 --tls-port 6380 --tls-cert-file server.crt --tls-key-file server.key --tls-auth-clients no";
    let mut redis = Command::new("redis-server");
    redis.args(settings.split(' ')).args(["--bind", &address, "--protected-mode", "no"]).current_dir(&folder);
    let redis = Process::spawn(&mut redis);
    eventually("Redis listens", async || redis.output().contains("Ready to accept").then_some(())).await;

    let mut app = app("").await;
    let url = |root: &str| {
        format!("postgres://{SERVING_ROLE}@{address}/{DATABASE}?sslmode=verify-full&sslrootcert={root}")
    };
    app.set_variable("BROKER_MCP_REDIS_URL", &format!("rediss://{address}:6380"));
    app.set_variable("SSL_CERT_FILE", &strangers);
    app.set_variable("BROKER_MCP_DATABASE_URL", &url(&strangers));
    assert!(run(&app, &["doctor"]).await.unwrap_err().contains("certificate"));
    app.set_variable("BROKER_MCP_DATABASE_URL", &url(&ours));
    assert!(run(&app, &["doctor"]).await.unwrap_err().contains("FAIL  Redis"));

    app.set_variable("SSL_CERT_FILE", &ours);
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await.data("get_profile", json!({})).await;
    replica.shows("redis_up 1").await;
}
