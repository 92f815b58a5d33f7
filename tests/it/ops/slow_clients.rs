//! What one address or user can hold of a replica, at the default limits.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use reqwest::StatusCode;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::{Replica, app};
use crate::support::{App, Setup, User, eventually, http};

const STRANGER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const GET: &str = "GET /assets/style.css HTTP/1.1\r\nhost: localhost\r\n";

async fn send_from(source: Ipv4Addr, url: &str, text: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((source, 0).into()).unwrap();
    let mut stream = socket.connect(url["http://".len()..].parse().unwrap()).await.unwrap();
    // A connection that is refused may be closed already.
    _ = stream.write_all(text.as_bytes()).await;
    stream
}

async fn send_many(count: usize, source: Ipv4Addr, url: &str, text: &str) -> Vec<TcpStream> {
    rlimit::increase_nofile_limit(8192).unwrap();
    let mut streams = Vec::new();
    for _ in 0..count {
        streams.push(send_from(source, url, text).await);
    }
    streams
}

/// Nothing if the connection was reset.
async fn status_of(mut stream: impl AsyncRead + Unpin) -> Option<u16> {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.ok()?;
    str::from_utf8(&start[9..]).ok()?.parse().ok()
}

fn post(path: &str, user: &User, length: usize, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nx-forwarded-for: 192.0.2.1\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}",
        user.access_token
    )
}

async fn holds_too_much(user: &User) -> bool {
    let (status, reply) = user.rpc("ping", json!({})).await;
    status == StatusCode::TOO_MANY_REQUESTS && reply.to_string().contains("under way")
}

async fn assert_others_are_served_and_it_is_given_back(app: &App, user: &User, held: Vec<TcpStream>) {
    app.sign_in("CD5678").await.data("get_profile", json!({})).await;
    drop(held);
    eventually("it is given back", async || (!holds_too_much(user).await).then_some(())).await;
}

#[tokio::test]
async fn slow_bodies_from_one_address_keep_nobody_out_directly_or_behind_a_proxy() {
    let app = app("trusted_proxies = ['127.0.0.1']\n[limits]\ncall_deadline_seconds = 55").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    for (source, path) in [(STRANGER, "/token"), (Ipv4Addr::LOCALHOST, "/mcp")] {
        let slow = send_many(2100, source, &replica.url, &post(path, &user, 1000, "{")).await;
        user.data("get_profile", json!({})).await;

        let mut open: FuturesUnordered<_> = slow.into_iter().map(status_of).collect();
        while open.len() > 64 {
            let status = open.next().await.unwrap();
            assert!(matches!(status, Some(429) | None), "{status:?}");
        }
        replica.shows("requests_in_flight 0").await;
        // A prompt user at the very same address, as at a vendor that is not listed.
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}).to_string();
        let ping = post("/mcp", &user, ping.len(), &ping);
        let is_served = async || status_of(send_from(source, &replica.url, &ping).await).await == Some(200);
        eventually("a prompt request is served", async || is_served().await.then_some(())).await;
    }
    replica.shows(r#"limiter_refusals_total{limiter="shed"} 0"#).await;
}

#[tokio::test]
async fn a_slow_body_is_served_if_it_comes_in_time() {
    let app = app("[limits]\ncall_deadline_seconds = 5").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}).to_string() + &" ".repeat(200_000);
    let start = post("/mcp", &user, ping.len(), &ping[..1]);
    let [mut late, stalled] = send_many(2, STRANGER, &replica.url, &start).await.try_into().unwrap();
    tokio::time::sleep(Duration::from_millis(1200)).await;
    late.write_all(&ping.as_bytes()[1..]).await.unwrap();
    assert_eq!((status_of(late).await, status_of(stalled).await), (Some(200), Some(408)));
}

#[tokio::test]
async fn headers_and_connections_are_capped_for_an_address_but_not_for_a_vendor_or_a_proxy() {
    let app = app("trusted_proxies = ['127.0.0.4']\n[limits]\nshared_addresses = ['127.0.0.3']").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    let unfinished = |bytes: usize| format!("{GET}x-padding: {}", "x".repeat(bytes));
    let status = async |source, text: &str| status_of(send_from(source, &replica.url, text).await).await;
    let other = Ipv4Addr::new(127, 0, 0, 5);
    assert_eq!(status(other, &(unfinished(30_000) + "\r\n\r\n")).await, Some(200));
    assert_eq!(status(other, &unfinished(33_000)[..32 << 10]).await, Some(431));

    let whole = format!("{GET}\r\n");
    for (last_byte, text, expected) in [(2, "", 429), (3, &*whole, 200), (4, &*whole, 200)] {
        let source = Ipv4Addr::new(127, 0, 0, last_byte);
        let _held = send_many(1024, source, &replica.url, &unfinished(1000)).await;
        assert_eq!(status(source, text).await, Some(expected), "{source}");
        user.data("get_profile", json!({})).await;
    }
    let is_served = async || (status(STRANGER, &whole).await == Some(200)).then_some(());
    eventually("its connections are given back", is_served).await;
}

#[tokio::test]
async fn one_address_has_only_so_many_requests_waiting_for_the_database() {
    let app = Setup::config("trusted_proxies = ['127.0.0.1']").start().await;
    let mut blocker = app.database.owner.begin().await.unwrap();
    sqlx::query("LOCK clients").execute(&mut *blocker).await.unwrap();
    let (client, url) = (http(), format!("{}/token", app.public_url));
    let ask =
        |address, form: &'static str| client.post(&url).header("x-forwarded-for", address).body(form).send();
    let answers = join_all((0..300).map(|_| ask("192.0.2.1", "client_id=any")));
    let (answers, other) = tokio::join!(answers, ask("192.0.2.2", ""));
    assert!(answers.iter().flatten().any(|answer| answer.status() == StatusCode::TOO_MANY_REQUESTS));
    assert_eq!(other.unwrap().status(), StatusCode::BAD_REQUEST);
}

#[tokio::test]
async fn one_users_unfinished_bodies_take_only_their_own_share_of_memory() {
    let (app, user) = Setup::config("[limits]\ncall_deadline_seconds = 55").with_user().await;
    let nearly_all = post("/mcp", &user, 1 << 20, &" ".repeat((1 << 20) - 1));
    let mut held = send_many(7, STRANGER, &user.url, &nearly_all).await;
    // The eighth is itself refused if it grows while a ping is under way.
    while !holds_too_much(&user).await {
        assert!(held.len() < 100, "the user may hold any amount");
        held.push(send_from(STRANGER, &user.url, &nearly_all).await);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_others_are_served_and_it_is_given_back(&app, &user, held).await;
}

#[tokio::test]
async fn one_users_unread_replies_take_only_their_own_share_of_memory() {
    let (mut app, user) = App::with_user().await;
    // On loopback the system's own buffer would take a whole reply.
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_send_buffer_size(4096).unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    app.start_replica(socket.listen(16).unwrap()).await.unwrap();
    let user = user.at(&app.replicas[1].url);
    // A reply repeats its id.
    let ping = json!({"jsonrpc": "2.0", "id": "x".repeat((1 << 20) - 1000), "method": "ping"}).to_string();
    let mut held = Vec::new();
    for _ in 0..8 {
        let mut stream = send_from(STRANGER, &user.url, &post("/mcp", &user, ping.len(), &ping)).await;
        assert_eq!(status_of(&mut stream).await, Some(200));
        held.push(stream);
    }
    assert!(holds_too_much(&user).await);
    assert_others_are_served_and_it_is_given_back(&app, &user, held).await;
}
