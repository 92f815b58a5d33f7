//! Broker traffic leaves by the account's route, or not at all.

use std::net::SocketAddr;

use broker_mcp::config::EgressConfig;
use broker_mcp::egress::Egress;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{App, Process, Setup, User};

const TWO: &str = "[[egress]]\nname = 'two'\nsource = '127.0.0.2'\n";
const THREE: &str = "[[egress]]\nname = 'three'\nsource = '127.0.0.3'\n";

fn pool() -> Setup {
    Setup::config(&format!("{TWO}{THREE}"))
}

async fn address_seen(app: &App, user: &User) -> String {
    user.data("get_profile", json!({})).await;
    app.broker_requests("/user/profile").pop().unwrap().peer.to_string()
}

pub async fn loopback_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// A proxy for plain HTTP whose own address is 127.0.0.4. Dropping it closes its connections.
pub fn serve_as_proxy(listener: TcpListener, broker: SocketAddr) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 4], 0).into()).unwrap();
            let mut onward = socket.connect(broker).await.unwrap();
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut onward).await });
        }
    }))
}

#[tokio::test]
async fn the_broker_sees_each_account_at_its_own_address() {
    let app = Setup { replicas: 2, ..pool() }.start().await;
    for (id, route, address, share) in
        [("AB1234", "two", "127.0.0.2", "NSE:INFY"), ("CD5678", "three", "127.0.0.3", "NSE:TCS")]
    {
        let user = app.sign_in(id).await;
        for url in app.urls() {
            assert_eq!(address_seen(&app, &user.at(&url)).await, address);
        }
        let status = user.data("session_status", json!({})).await;
        assert_eq!(status["egress"], json!({"route": route, "address": address}));
        user.data("get_ltp", json!({"instruments": [share]})).await;
        assert_eq!(app.broker_requests("/quote").pop().unwrap().peer.to_string(), address);
        assert_eq!(app.rows("SELECT egress FROM audit_log ORDER BY at DESC").await[0]["egress"], route);
    }
    let exchanges: Vec<_> =
        app.broker_requests("/session/token").iter().map(|sent| sent.peer.to_string()).collect();
    assert_eq!(exchanges, ["127.0.0.2"; 2]);
}

#[tokio::test]
async fn a_pinned_account_takes_its_route_however_its_id_is_typed() {
    let (app, user) = Setup { broker: "pinned = { ab1234 = 'three' }".into(), ..pool() }.with_user().await;
    assert_eq!(address_seen(&app, &user).await, "127.0.0.3");
}

#[tokio::test]
async fn routes_stay_when_the_pool_grows() {
    let (mut app, first) = Setup::config(THREE).with_user().await;
    let second = app.sign_in("CD5678").await;
    for user in [&first, &second] {
        assert_eq!(address_seen(&app, user).await, "127.0.0.3");
    }
    app.config = app.config.replace(THREE, &format!("{TWO}{THREE}"));
    app.restart().await.unwrap();
    for user in [&first, &second, &app.sign_in(App::USER).await] {
        assert_eq!(address_seen(&app, user).await, "127.0.0.3");
    }
    assert_eq!(address_seen(&app, &app.sign_in("EF9012").await).await, "127.0.0.2");
}

#[tokio::test]
async fn nothing_is_sent_for_an_account_whose_route_was_removed() {
    let (mut app, user) = pool().with_user().await;
    assert_eq!(address_seen(&app, &user).await, "127.0.0.2");
    for removed in [TWO, THREE] {
        app.config = app.config.replace(removed, "");
        app.restart().await.unwrap();
        assert_eq!(user.failure("get_holdings", json!({})).await["code"], "route_removed");
        assert_eq!(
            user.failure("get_ltp", json!({"instruments": ["NSE:INFY"]})).await["code"],
            "route_removed"
        );
    }
    assert!(app.broker_requests("/portfolio").is_empty() && app.broker_requests("/quote").is_empty());
}

#[tokio::test]
async fn a_proxy_route_goes_through_its_proxy_or_not_at_all() {
    let (listener, url) = loopback_listener().await;
    let app = Setup::config(&format!("[[egress]]\nname = 'far'\nproxy = '{url}'")).start().await;
    let proxy = serve_as_proxy(listener, app.sandbox_url["http://".len()..].parse().unwrap());
    let user = app.sign_in(App::USER).await;
    assert_eq!(address_seen(&app, &user).await, "127.0.0.4");

    drop(proxy);
    assert_eq!(user.failure("get_holdings", json!({})).await["code"], "broker_unreachable");
    assert!(app.broker_requests("/portfolio").is_empty());
}

#[tokio::test]
async fn https_is_tunnelled_through_the_proxy_with_connect() {
    let ((proxy, url), (broker, _)) = tokio::join!(loopback_listener(), loopback_listener());
    let broker = broker.local_addr().unwrap();
    let route = EgressConfig { name: "far".into(), proxy: Some(url.into()), ..EgressConfig::default() };
    let egress = Egress::new(&[route]).unwrap();
    let request = egress.routes()[0].request(Method::GET, format!("https://{broker}/").parse().unwrap());
    let first_line =
        async { BufReader::new(proxy.accept().await.unwrap().0).lines().next_line().await.unwrap().unwrap() };
    let (sent, line) = tokio::join!(request.send(), first_line);
    assert_eq!(line, format!("CONNECT {broker} HTTP/1.1"));
    assert!(sent.unwrap_err().is_connect());
}

#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used() {
    let (app, user) = Setup { start_at: None, ..Setup::default() }.with_user().await;
    let (listener, url) = loopback_listener().await;
    let _proxy = serve_as_proxy(listener, app.sandbox_url["http://".len()..].parse().unwrap());
    let mut serve = app.command(&["serve"]);
    serve.envs(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &url)));
    let mut process = Process::spawn(serve.env_remove("NO_PROXY").env_remove("no_proxy"));
    let replica = format!("http://{}", process.word_after("listen=").await);
    assert_eq!(address_seen(&app, &user.at(&replica)).await, "127.0.0.1");
}
