//! A process whose system clock is wrong keeps Postgres's time, serves nobody and harms nothing.

use chrono::TimeDelta;
use serde_json::json;

use super::{Replica, app};
use crate::support::{App, Setup, SystemClock, buy_infy, eventually};

async fn start_on(clock: &SystemClock, app: &App) -> Replica {
    Replica::of(clock.spawn(app.command(&["serve"]).env("BROKER_MCP_LOG", "info"))).await
}

#[tokio::test]
async fn a_replica_that_is_a_day_fast_erases_no_login_and_serves_once_its_clock_is_mended() {
    let (app, clock) = (app("").await, SystemClock::ahead_by(TimeDelta::days(1)));
    let healthy = Replica::start(&app).await;
    let user = healthy.sign_in(&app).await;
    let skewed = start_on(&clock, &app).await;
    skewed.readiness_says("seconds ahead of Postgres's").await;
    skewed.reads("clock_skew_seconds", |skew| (86_390.0..86_410.0).contains(&skew)).await;
    skewed.logs("cannot sweep logins: this machine's clock").await;
    assert_eq!(user.at(&skewed.url).rpc("tools/call", json!({"name": "get_profile"})).await.0, 503);
    user.data("get_profile", json!({})).await;

    clock.set_ahead_by(TimeDelta::zero());
    skewed.readiness_says("ready").await;
    user.at(&skewed.url).data("get_profile", json!({})).await;
    clock.set_ahead_by(TimeDelta::seconds(-10));
    skewed.readiness_says("seconds behind Postgres's").await;
}

#[tokio::test]
async fn a_replica_whose_clock_jumps_ahead_takes_no_lease_from_another() {
    let setup = Setup { start_at: None, ..Setup::trading("") };
    let ((app, user), clock) = (setup.with_trader().await, SystemClock::ahead_by(TimeDelta::zero()));
    let mut order = buy_infy(1);
    (order["order_type"], order["price"], order["variety"]) = (json!("LIMIT"), json!(1500), json!("amo"));
    app.sandbox.set_price("NSE:INFY", 1500.0);
    user.data("place_order", order).await;
    let skewed = start_on(&clock, &app).await;
    app.execute("UPDATE order_requests SET lease_until = now() + interval '1 hour'").await.unwrap();
    let lease = app.column("SELECT lease_until FROM order_requests").await;
    clock.set_ahead_by(TimeDelta::hours(2));
    skewed.logs("cannot close abandoned requests: this machine's clock").await;
    assert_eq!(app.column("SELECT lease_until FROM order_requests").await, lease);

    app.execute("UPDATE order_requests SET lease_until = now() - interval '1 hour'").await.unwrap();
    let is_closed = async || app.rows("SELECT FROM order_requests WHERE lease_until IS NULL").await.pop();
    eventually("the healthy replica closes it once it has lapsed", is_closed).await;
}

#[tokio::test]
async fn a_command_records_postgress_time_and_doctor_names_the_skew() {
    let (app, clock) = (app("").await, SystemClock::ahead_by(TimeDelta::days(-1)));
    let mut halt = clock.spawn(&mut app.command(&["admin", "halt", "--everyone", "--reason", "drill"]));
    assert!(halt.wait().await.success(), "{}", halt.output());
    let is_recent = "SELECT DISTINCT at BETWEEN now() - interval '1 hour' AND now() FROM audit_log";
    assert_eq!(app.column(is_recent).await, json!([true]));
    let mut doctor = clock.spawn(&mut app.command(&["doctor"]));
    assert!(!doctor.wait().await.success());
    assert!(doctor.output().contains("FAIL  clock: this machine's clock is 86"), "{}", doctor.output());
}
