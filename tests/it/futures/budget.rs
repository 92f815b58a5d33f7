//! The broker's request limits, and who may spend them.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;

use super::with_deadline;
use crate::support::{Desk, Setup, eventually, futures_order as order};

#[tokio::test]
async fn a_flood_of_reads_stays_within_the_allowances_and_leaves_room_to_protect_and_close() {
    let started = Instant::now();
    let (app, desk, id) = Desk::of(Setup { real_rates: true, ..with_deadline(5) }).await;
    desk.data("place_order", order("buy", json!({}))).await;
    let bars = (0..60).map(|_| desk.call("get_bars", json!({"contractId": id, "limit": 1})));
    let others = (0..120).map(|_| desk.call("list_open_positions", json!({})));
    let answers = join_all(bars.chain(others)).await;
    let refusals: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
    assert!(!refusals.is_empty());
    for (path, burst, per_minute) in [("/api/History", 20.0, 56.0), ("/api/Position", 46.0, 90.0)] {
        let sent = app.broker_requests(path).len() as f64;
        let most = burst + per_minute * started.elapsed().as_secs_f64() / 60.0;
        assert!((burst / 2.0..=most).contains(&sent), "{sent} requests to {path}");
    }

    let protect = order("sell", json!({"contractId": id, "type": "stop", "stopPrice": 19_900}));
    let stop = desk.data("place_order", protect).await["orderId"].take();
    assert_eq!(desk.data("close_position", json!({"contractId": id})).await["success"], true);
    assert_eq!(desk.data("cancel_order", json!({"orderId": stop})).await["success"], true);
}

#[tokio::test]
async fn all_of_an_accounts_resting_entries_are_watched_by_one_read() {
    let (app, desk, _) = Desk::open("max_position_size = 6").await;
    let entry = json!({"type": "limit", "limitPrice": 19_900, "stopLossBracket": {"ticks": 40}});
    for _ in 0..6 {
        desk.data("place_order", order("buy", entry.clone())).await;
    }
    let (started, before) = (Instant::now(), app.broker_requests("/api").len());
    app.execute("UPDATE stop_duties SET next_look_at = '2000-01-01'").await.unwrap();
    let waiting = format!(
        "SELECT FROM stop_duties WHERE next_look_at > '2001-01-01' AND next_look_at < '{}'",
        app.clock.now() + chrono::TimeDelta::seconds(20)
    );
    eventually("each has been looked at", async || (app.rows(&waiting).await.len() == 6).then_some(())).await;
    // The watcher's own beat may fall in between.
    let (reads, beats) = (app.broker_requests("/api").len() - before, started.elapsed().as_secs() / 5 + 2);
    assert!(reads as u64 <= 1 + beats, "{reads} reads");
}
