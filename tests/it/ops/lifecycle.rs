//! Draining, shedding and slow clients.

use broker_mcp::sandbox::{Effect, Fault};
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::{Replica, app};
use crate::support::{Setup, buy_infy, eventually};

async fn connect(replica: &Replica) -> TcpStream {
    TcpStream::connect(&replica.url["http://".len()..]).await.unwrap()
}

async fn read_until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let reading = tokio::time::timeout(std::time::Duration::from_secs(40), stream.read_to_string(&mut text));
    reading.await.unwrap().unwrap();
    text
}

/// As much as is read before a request is admitted.
fn start_of_long_body() -> String {
    format!("content-length: 100000\r\n\r\n{}", " ".repeat(64 << 10))
}

#[tokio::test]
async fn a_replica_stops_being_ready_before_it_stops_serving() {
    let app = app("drain_delay_seconds = 60").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    assert_eq!(replica.ask("/readyz").await, "ready\n");
    replica.process.signal(Signal::SIGTERM);
    eventually("it drains", async || (replica.ask("/readyz").await == "draining\n").then_some(())).await;
    user.data("get_profile", json!({})).await;
    assert_eq!(user.post().send().await.unwrap().headers()["connection"], "close");
}

#[tokio::test]
async fn a_drain_finishes_the_call_and_the_order_in_flight() {
    let (mut app, user) = Setup::trading("").with_trader().await;
    let proposal = user.data("place_order", buy_infy(1)).await;
    app.sandbox.inject(Fault::on("/orders/regular", Effect::Delay { millis: 1000 }));
    app.sandbox.inject(Fault::on("/mf/holdings", Effect::Delay { millis: 2000 }));
    let stop = async {
        eventually("the order is sent", async || app.broker_writes().pop()).await;
        eventually("the read is sent", async || app.broker_requests("/mf/holdings").pop()).await;
        app.stop().await;
        assert_eq!(app.column("SELECT state FROM order_writes").await, json!(["accepted"]));
        assert_eq!(
            app.column("SELECT outcome FROM audit_log WHERE tool = 'get_mf_holdings'").await,
            json!(["ok"])
        );
    };
    let mut browser = user.browser();
    let page = browser.open(proposal["approval_url"].as_str().unwrap()).await;
    // The approval redirects to a page that the stopped replica no longer serves.
    let _approving = AbortOnDropHandle::new(tokio::spawn(async move { browser.submit(&page, &[]).await }));
    tokio::join!(user.data("get_mf_holdings", json!({})), stop);
}

#[tokio::test]
async fn requests_past_the_limit_are_shed_until_there_is_room() {
    let app = app("[limits]\nmax_concurrent_requests = 1").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    let mut unfinished = connect(&replica).await;
    let head =
        format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n", user.access_token);
    unfinished.write_all((head + &start_of_long_body()).as_bytes()).await.unwrap();
    replica.shows("requests_in_flight 1").await;
    let shed = user.post().send().await.unwrap();
    assert_eq!((shed.status().as_u16(), shed.headers()["retry-after"].to_str().unwrap()), (503, "1"));
    replica.shows(r#"limiter_refusals_total{limiter="shed"} 1"#).await;
    drop(unfinished);
    replica.shows("requests_in_flight 0").await;
    assert!(user.is_admitted().await);
}

#[tokio::test]
async fn connections_are_capped_and_slow_or_idle_ones_are_closed() {
    let app = app("[limits]\nmax_connections = 2\nidle_seconds = 3").await;
    let replica = Replica::start(&app).await;
    let (mut slow, mut idle) = (connect(&replica).await, connect(&replica).await);
    slow.write_all(b"GET / HT").await.unwrap();
    idle.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    assert!(read_until_closed(connect(&replica).await).await.starts_with("HTTP/1.1 503"));
    assert_eq!(read_until_closed(slow).await, "");
    assert!(read_until_closed(idle).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_client_that_stops_reading_loses_its_connection() {
    let app = app("[limits]\nmax_connections = 1\nidle_seconds = 1").await;
    let replica = Replica::start(&app).await;
    let mut deaf = connect(&replica).await;
    // Asks until every buffer between us is full, and so is never idle.
    let requests = "GET /assets/style.css HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(100);
    let asking = async { while deaf.write_all(requests.as_bytes()).await.is_ok() {} };
    tokio::time::timeout(std::time::Duration::from_secs(60), asking).await.unwrap();
    let mut next = connect(&replica).await;
    next.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    assert!(read_until_closed(next).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_refusal_that_beats_its_body_says_that_the_connection_ends() {
    let app = app("").await;
    let replica = Replica::start(&app).await;
    let mut early = connect(&replica).await;
    early
        .write_all(format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\n{}", start_of_long_body()).as_bytes())
        .await
        .unwrap();
    let reply = read_until_closed(early).await;
    assert!(reply.starts_with("HTTP/1.1 401") && reply.contains("connection: close"), "{reply}");
}
