//! The gauges behind the alerts rise when something is wrong, and fall when it is mended.

use std::fs;

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::json;

use super::{Replica, app};
use crate::support::{Desk, Setup, eventually, futures_order};

#[tokio::test]
async fn the_seal_lag_rises_while_nobody_can_seal() {
    let app = app("").await;
    let replica = Replica::start(&app).await;
    app.execute("REVOKE INSERT ON audit_runs FROM broker_mcp").await.unwrap();
    replica.sign_in(&app).await;
    replica.reads("audit_seal_lag_seconds", |lag| lag >= 2.0).await;
    app.execute("GRANT INSERT ON audit_runs TO broker_mcp").await.unwrap();
    replica.shows("audit_seal_lag_seconds 0").await;
}

#[tokio::test]
async fn the_archive_lag_rises_while_the_archive_cannot_be_written() {
    let app = app("[archive]\nfolder = 'archive'\nevery_seconds = 1").await;
    let (folder, aside) = (app.folder.path().join("archive"), app.folder.path().join("aside"));
    let replica = Replica::start(&app).await;
    eventually("the archive is begun", async || folder.read_dir().ok()?.next()).await.unwrap();
    fs::rename(&folder, &aside).unwrap();
    fs::write(&folder, "in the way").unwrap();
    replica.sign_in(&app).await;
    replica.reads("audit_archive_lag_seconds", |lag| lag >= 2.0).await;
    fs::remove_file(&folder).unwrap();
    fs::rename(&aside, &folder).unwrap();
    replica.shows("audit_archive_lag_seconds 0").await;
}

#[tokio::test]
async fn the_instrument_list_shows_its_age() {
    let app = app("").await;
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await.data("resolve_symbol", json!({"query": "infy"})).await;
    let series = r#"instrument_list_age_seconds{broker="test"}"#;
    replica.reads(series, |age| age < 3600.0).await;
    app.execute("UPDATE instrument_lists SET fetched_at = fetched_at - interval '2 hours'").await.unwrap();
    replica.reads(series, |age| (7200.0..10_800.0).contains(&age)).await;
}

#[tokio::test]
async fn an_unknown_futures_order_shows_its_age_and_its_wait_for_the_budget() {
    let app = Setup { replicas: 0, start_at: None, ..Setup::futures("") }.start().await;
    let replica = Replica::start(&app).await;
    let desk = Desk::sign_in(&app, vec![replica.url.clone()], Desk::USER).await;
    desk.data("get_bars", json!({"contractId": "MNQ"})).await;
    replica.shows(r#"broker_budget_wait_seconds_count{broker="test",budget="candles"} 1"#).await;

    app.sandbox.inject(Fault::on("/api/Order/place", Effect::html(502, "Bad gateway")));
    _ = desk.call("place_order", futures_order("buy", json!({}))).await;
    assert_eq!(app.column("SELECT state FROM order_writes").await, json!(["unknown"]));
    replica.reads("oldest_unknown_order_seconds", |age| age >= 1.0).await;
}
