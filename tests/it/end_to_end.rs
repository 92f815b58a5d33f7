//! The main job, on every broker profile.

use serde_json::json;

use crate::support::{App, Setup};

async fn signs_in_and_reads_an_account(profile: &'static str) -> App {
    let (app, user) = Setup { profile, replicas: 2, ..Setup::default() }.with_user().await;
    assert_eq!(user.data("get_profile", json!({})).await["user_id"], App::USER);
    assert_eq!(user.data("session_status", json!({})).await["expires_at"], "2026-08-19T06:00:00+05:30");
    assert!(user.data("get_margins", json!({})).await["equity"]["spendable"].is_number());
    assert_eq!(user.data("get_holdings", json!({})).await["total_count"], 60);
    assert!(user.data("get_positions", json!({})).await["summary"]["pnl"].is_number());
    for tool in ["get_ltp", "get_ohlc", "get_quote"] {
        let quotes = user.data(tool, json!({"instruments": ["NSE:INFY"]})).await;
        assert!(quotes["quotes"][0]["last_price"].is_number(), "{quotes}");
    }
    assert_eq!(app.rows("SELECT FROM audit_log WHERE kind = 'call' AND outcome = 'ok'").await.len(), 8);

    let source = user.call("get_login_url", json!({})).await.unwrap()["data_source"].to_string();
    assert_eq!(source.contains("SANDBOX"), profile == "sandbox", "{source}");
    app
}

fn version_headers(app: &App) -> Vec<String> {
    let headers = app.broker_requests("/portfolio/holdings").remove(0).headers;
    headers
        .into_iter()
        .filter(|(name, value)| name.ends_with("version") && value == "3")
        .map(|(name, _)| name)
        .collect()
}

#[tokio::test]
async fn kite_signs_in_with_a_request_token() {
    let app = signs_in_and_reads_an_account("kite").await;
    assert_eq!(app.broker_requests("/session/token").len(), 1);
    assert_eq!(version_headers(&app), ["x-kite-version"]);
}

#[tokio::test]
async fn blinkx_is_sent_both_of_its_version_headers() {
    let app = signs_in_and_reads_an_account("blinkx").await;
    assert_eq!(version_headers(&app), ["x-blinkx-version", "x-version"]);
}

#[tokio::test]
async fn the_sandbox_signs_in_with_oauth2() {
    let app = signs_in_and_reads_an_account("sandbox").await;
    assert_eq!(app.broker_requests("/oauth/token").len(), 1);
}
