//! `/readyz`, `doctor` and the metrics tell the truth about a Postgres or a broker that answers but cannot serve.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::json;

use super::{Replica, app, run};
use crate::support::{App, PrimaryAndStandby, Setup, eventually};

async fn app_on(postgres: &PrimaryAndStandby) -> App {
    Setup { replicas: 0, start_at: None, ..Setup::default() }.start_on(postgres.database()).await
}

async fn assert_unusable(app: &App, replica: &Replica, words: &str) {
    replica.readiness_says(words).await;
    replica.shows("postgres_usable 0").await;
    let printed = run(app, &["doctor"]).await.unwrap_err();
    assert!(printed.contains(&format!("FAIL  database writes: {words}")), "{printed}");
    assert!(run(app, &["serve"]).await.unwrap_err().contains(words));
}

#[tokio::test]
async fn a_replica_on_a_read_only_standby_is_not_ready_and_finds_the_primary_again() {
    let postgres = PrimaryAndStandby::start().await;
    let app = app_on(&postgres).await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    postgres.catch_up().await;
    postgres.route_to(&postgres.standby);
    postgres
        .primary
        .execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'broker_mcp'")
        .await;
    assert_unusable(&app, &replica, "Postgres is read-only").await;

    postgres.route_to(&postgres.primary);
    replica.readiness_says("ready").await;
    let ask = || user.rpc("tools/call", json!({"name": "get_profile"}));
    eventually("a call works", async || ask().await.1["result"].get("structuredContent").cloned()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_replica_is_not_ready_while_postgress_disk_is_full() {
    let mut postgres = PrimaryAndStandby::start().await;
    postgres.primary.move_to_small_disk().await;
    let app = app_on(&postgres).await;
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await;
    postgres.primary.execute("COPY (SELECT WHERE false) TO PROGRAM 'cat /dev/zero > filler; true'").await;
    assert_unusable(&app, &replica, "Postgres's disk is full").await;

    postgres.primary.execute("COPY (SELECT WHERE false) TO PROGRAM 'rm filler'").await;
    replica.readiness_says("ready").await;
    replica.shows("postgres_usable 1").await;
}

#[tokio::test]
async fn a_rejected_address_is_counted_apart_from_other_refusals() {
    let app = app("").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    let rejection =
        Effect::error(403, "PermissionException", "IP (203.0.113.9) is not allowed for this app.");
    app.sandbox.inject(Fault::on("/user/margins", rejection));
    assert_eq!(user.failure("get_margins", json!({})).await["code"], "address_not_allowed");
    replica
        .shows(r#"broker_requests_total{broker="test",outcome="address_rejected",route="direct"} 1"#)
        .await;
}

#[tokio::test]
async fn stranded_audit_rows_raise_the_seal_lag_and_fail_doctor_and_exports_until_staff_seal_them() {
    let app = app("").await;
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await;
    replica.stop().await;
    app.execute(
        "SELECT audit_ensure_partition(now() - interval '1 hour');
         INSERT INTO audit_log (stream, seq, at, count, correlation_id, kind, salt, tool, arguments, outcome)
         VALUES (999, 1, now() - interval '1 hour', 1, '', 'call', '', 'get_profile', '{}', 'ok')",
    )
    .await
    .unwrap();
    let (replica, folder) = (Replica::start(&app).await, app.folder.path().join("export"));
    replica.reads("audit_seal_lag_seconds", |lag| lag >= 3600.0).await;
    assert!(run(&app, &["doctor"]).await.unwrap_err().contains("FAIL  audit rows: 1 are committed"));
    let export = ["audit", "export", "--out", folder.to_str().unwrap()];
    assert!(run(&app, &export).await.unwrap_err().contains("first at stream 999, seq 1"));

    let sealed = run(&app, &["audit", "seal-stranded", "--reason", "a pooler"]).await.unwrap();
    assert!(sealed.contains("Sealed 1 stranded rows"), "{sealed}");
    run(&app, &export).await.unwrap();
    run(&app, &["doctor"]).await.unwrap();
}
