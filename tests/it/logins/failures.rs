//! Sign-ins with made-up codes.

use std::time::Instant;

use futures_util::future::join_all;
use reqwest::StatusCode;
use serde_json::json;

use crate::support::{App, Browser, Setup, query_value};

const EXCHANGE: &str = "/session/token";

fn browser_at(app: &App, address: &str) -> Browser {
    let mut browser = app.browser();
    browser.headers.insert("x-forwarded-for", address.parse().unwrap());
    browser
}

/// Begins a sign-in as anyone may, and comes back without having been to the broker.
async fn bring_made_up_code(app: &App, browser: &mut Browser) -> StatusCode {
    browser.stop_at.clone_from(&app.sandbox_url);
    let page = browser.open("/reconnect").await;
    let login_page = browser.submit(&page, &[]).await.location().unwrap();
    let state = query_value(&login_page, "redirect_params").unwrap();
    browser.open(&format!("/broker/test/callback?request_token=madeup&{state}")).await.status
}

#[tokio::test]
async fn made_up_codes_from_many_addresses_spend_little_budget_and_few_rows_and_keep_nobody_out() {
    let mut app = Setup { replicas: 2, ..Setup::config("trusted_proxies = ['127.0.0.1']") }.start().await;
    let started = Instant::now();
    let try_often = async |number| {
        let mut browser = browser_at(&app, &format!("192.0.2.{number}"));
        for _ in 0..5 {
            assert_ne!(bring_made_up_code(&app, &mut browser).await, StatusCode::OK);
        }
    };
    for first in (0..80).step_by(8) {
        join_all((first..first + 8).map(try_often)).await;
    }
    // Each address once, then the allowance for repeats, which those under way may pass.
    let (exchanges, seconds) = (app.broker_requests(EXCHANGE).len(), started.elapsed().as_secs() as usize);
    assert!(exchanges <= 80 + 10 + 8 + seconds / 6 + 1, "{exchanges} in {seconds} s");

    let page = browser_at(&app, "198.51.100.1").sign_in_from("/reconnect", App::USER, &[]).await;
    assert!(page.text().contains("You are signed in"), "{}", page.text());
    app.stop().await;
    let failed = "SELECT count(*) AS rows, sum(count) AS tries FROM audit_log WHERE kind = 'sign_in' AND outcome <> 'ok'";
    let (failed, seconds) = (app.rows(failed).await.remove(0), started.elapsed().as_secs());
    assert_eq!(failed["tries"], 400);
    assert!(failed["rows"].as_u64().unwrap() <= 40 + seconds / 4, "{failed} in {seconds} s");
}

#[tokio::test]
async fn a_browser_that_has_signed_in_before_gets_in_while_strangers_are_refused() {
    let (app, user) = Setup::config("trusted_proxies = ['127.0.0.1']").with_user().await;
    let mut number = 0;
    while bring_made_up_code(&app, &mut browser_at(&app, &format!("2001:db8:{number:x}::1"))).await != 429 {
        number += 1;
        assert!(number < 2000, "strangers are never refused");
    }
    assert!(number >= 120, "{number}");
    // That allowance soon refills. The one of the network that the user is in does not.
    for subnet in 0..10 {
        bring_made_up_code(&app, &mut browser_at(&app, &format!("2001:db8:0:{subnet}::1"))).await;
    }
    let mut returning = browser_at(&app, "2001:db8:0:ffff::1");
    returning.cookies.insert("broker_mcp_returning".into(), "forged".into());
    assert_eq!(returning.sign_in_from("/reconnect", App::USER, &[]).await.status, 429);
    returning.cookies = user.browser().cookies;
    assert!(returning.sign_in_from("/reconnect", App::USER, &[]).await.text().contains("You are signed in"));
}

#[tokio::test]
async fn an_address_may_fail_ten_times_and_a_success_costs_it_nothing() {
    let app = App::start().await;
    join_all((0..20).map(|number| format!("US{number:04}")).map(async |id| app.sign_in(&id).await)).await;
    let mut browser = app.browser();
    for expected in [400; 10].into_iter().chain([429]) {
        assert_eq!(bring_made_up_code(&app, &mut browser).await, expected);
    }
    assert_eq!(app.broker_requests(EXCHANGE).len(), 30);
}

#[tokio::test]
async fn a_pasted_code_counts_against_its_user_and_not_the_vendors_address() {
    let (app, user) = App::with_user().await;
    for expected in ["request_token_refused"; 10].into_iter().chain(["rate_limited"]) {
        assert_eq!(
            user.failure("complete_login", json!({"request_token": "madeup"})).await["code"],
            expected
        );
    }
    app.sign_in("CD5678").await.data("get_profile", json!({})).await;
}

#[tokio::test]
async fn sign_ins_that_fail_in_a_brokers_outage_count_against_nobody() {
    let app = App::start().await;
    app.sandbox.inject(broker_mcp::sandbox::Fault::on(
        "/session/token",
        broker_mcp::sandbox::Effect::html(503, "Down"),
    ));
    for _ in 0..12 {
        assert_ne!(bring_made_up_code(&app, &mut app.browser()).await, StatusCode::TOO_MANY_REQUESTS);
    }
    app.sandbox.clear_faults();
    assert!(app.sign_in(App::USER).await.is_admitted().await);
}
