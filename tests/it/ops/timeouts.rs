//! Postgres ends what a frozen replica holds, and spares the work that is meant to be long.

use broker_mcp::db;
use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;

use super::{Replica, app, run};
use crate::support::{Client, PgBouncer, eventually};

const OURS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'broker-mcp'";

#[tokio::test]
async fn a_replica_frozen_inside_a_refresh_holds_up_neither_the_others_nor_a_halt() {
    let app = app("").await;
    let (frozen, healthy) = tokio::join!(Replica::start(&app), Replica::start(&app));
    let user = frozen.sign_in(&app).await;
    let obstacle = app.database.obstruct("AFTER UPDATE ON grants").await;
    let freeze = async {
        let waiting = format!("SELECT pid {OURS} AND wait_event = 'advisory'");
        let backend = eventually("the refresh is under way", async || app.rows(&waiting).await.pop()).await;
        frozen.process.signal(Signal::SIGSTOP);
        obstacle.rollback().await.unwrap();
        backend["pid"].clone()
    };
    let backend = tokio::select! {
        backend = freeze => backend,
        answer = user.client.refresh(&user.refresh_token) => panic!("{answer:?}"),
    };

    let elsewhere = Client::with_id(&user.client.id, &app.public_url, vec![healthy.url.clone()]);
    let retries = join_all((0..8).map(|_| elsewhere.refresh(&user.refresh_token)));
    let (halted, _) = tokio::join!(app.admin("halt --everyone --reason drill"), retries);
    halted.unwrap();
    let is_over = format!("SELECT {OURS} AND (pid = {backend} OR wait_event_type = 'Lock')");
    eventually("nothing is held or waits", async || app.rows(&is_over).await.is_empty().then_some(())).await;
    assert_eq!(elsewhere.refresh(&user.refresh_token).await.0, 200);
}

#[tokio::test]
async fn every_connection_has_the_time_outs_also_through_pgbouncer() {
    let mut app = app("").await;
    let _pgbouncer = PgBouncer::before(&mut app, "").await;
    let settings = "concat_ws(' ', current_setting('statement_timeout'), current_setting('lock_timeout'),
        current_setting('idle_in_transaction_session_timeout'))";
    for table in ["audit_log", "audit_checkpoints", "replicas"] {
        app.execute(&format!(
            "CREATE TABLE IF NOT EXISTS seen (name text, settings text); GRANT INSERT ON seen TO PUBLIC;
             CREATE OR REPLACE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                 AS $$ BEGIN INSERT INTO seen VALUES (TG_TABLE_NAME, {settings}); RETURN NULL; END $$;
             CREATE TRIGGER note AFTER INSERT ON {table} EXECUTE FUNCTION note()"
        ))
        .await
        .unwrap();
    }
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await;
    run(&app, &["audit", "checkpoint"]).await.unwrap();
    assert_eq!(
        app.column("SELECT DISTINCT name || ' ' || settings FROM seen ORDER BY 1").await,
        json!(["audit_checkpoints 30s 3s 15s", "audit_log 30s 3s 5s", "replicas 30s 3s 5s"])
    );
}

#[tokio::test]
async fn a_migration_may_run_long_but_gives_up_on_a_lock_that_calls_would_queue_behind() {
    let app = app("").await;
    let options = app.database.url(db::private::OWNER_ROLE).parse().unwrap();
    let mut owner = db::connect_once(&options).await.unwrap();
    db::migrate(&mut owner, db::private::SERVING_ROLE).await.unwrap();
    let limit: String = sqlx::query_scalar("SHOW statement_timeout").fetch_one(&mut owner).await.unwrap();
    assert_eq!(limit, "6h");

    let mut blocker = app.database.owner.begin().await.unwrap();
    sqlx::query("LOCK _sqlx_migrations").execute(&mut *blocker).await.unwrap();
    assert!(run(&app, &["migrate"]).await.unwrap_err().contains("lock timeout"));
    blocker.rollback().await.unwrap();
    run(&app, &["migrate"]).await.unwrap();
}
