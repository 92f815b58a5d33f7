//! Unsafe set-ups are refused, and the line that each refusal names does mend it.

use serde_json::json;

use super::*;
use crate::support::{Client, http, output_of};

/// `serve` and `doctor` must both refuse, and name each of these lines.
async fn assert_refused(app: &App, lines: &[&str]) {
    for words in ["serve", "doctor"] {
        let mut process = Process::spawn(&mut app.command(&[words]));
        assert!(!process.wait().await.success());
        assert!(lines.iter().all(|line| process.output().contains(line)), "{words}: {}", process.output());
    }
}

fn without(config: &str, key: &str) -> String {
    config.lines().filter(|line| !line.starts_with(key)).map(|line| format!("{line}\n")).collect()
}

async fn trading_app() -> App {
    Setup { replicas: 0, start_at: None, ..Setup::trading("") }.start().await
}

#[test]
fn a_store_on_another_host_needs_tls_or_the_operators_word() {
    let postgres = [
        ("postgres://role:hunter2@db.example/name?sslmode=prefer", false),
        ("postgres://role:hunter2@db.example/name?sslmode=allow", false),
        ("postgres://role:hunter2@192.0.2.1/name?sslmode=disable", false),
        ("postgres://role:hunter2@localhost/name?sslmode=disable&hostaddr=192.0.2.1", false),
        ("postgres://role:hunter2@db.example/name", false),
        ("postgres://role:hunter2@db.example/name?sslmode=require", true),
        ("postgres://role:hunter2@db.example/name?sslmode=verify-full", true),
        ("postgres://role:hunter2@localhost/name?sslmode=disable", true),
        ("postgres://role:hunter2@[::1]/name?sslmode=disable", true),
        ("postgres://role:hunter2@db.example/name?sslmode=disable&host=/run/postgresql", true),
    ];
    let redis = [
        ("redis://:hunter2@cache.example", false),
        ("rediss://:hunter2@cache.example", true),
        ("redis://127.0.0.1:6379", true),
        ("redis://[::1]", true),
        ("redis+unix:///run/redis.sock", true),
    ];
    let (for_postgres, for_redis) = ("database_without_tls = true", "redis_without_tls = true");
    for (variable, urls, line, other_line) in [
        ("BROKER_MCP_DATABASE_URL", &postgres[..], for_postgres, for_redis),
        ("BROKER_MCP_OWNER_DATABASE_URL", &postgres, for_postgres, for_redis),
        ("BROKER_MCP_REDIS_URL", &redis, for_redis, for_postgres),
    ] {
        for (url, is_safe) in urls {
            let environment = Environment::from_iter([("SECRET", "secret"), (variable, url)]);
            let parse = |line: &str| Config::parse(&format!("{line}\n{BROKER}"), &environment);
            let refusal = parse(other_line).err().map(|error| format!("{error:#}"));
            assert_eq!(refusal.is_none(), *is_safe, "{url}");
            assert!(refusal.is_none_or(|words| words.contains(line) && !words.contains("hunter2")));
            parse(line).unwrap();
        }
    }
}

#[tokio::test]
async fn https_needs_its_proxies_listed() {
    let setup = Setup { start_at: None, public_url: Some("https://localhost"), ..Setup::replicas(0) };
    let mut app = setup.start().await;
    let bare = without(&app.config, "trusted_proxies");
    app.config.clone_from(&bare);
    assert_refused(&app, &["`trusted_proxies = ["]).await;
    app.config = format!("trusted_proxies = ['0.0.0.0/0']\n{bare}");
    assert_refused(&app, &["covers every address"]).await;
    app.config = format!("trusted_proxies = ['127.0.0.1']\n{bare}");
    app.spawn_replica().await;
}

#[tokio::test]
async fn the_demo_serves_behind_a_tunnel() {
    for public_url in ["https://tunnel.example", "https://localhost"] {
        let folder = tempfile::tempdir().unwrap();
        // The demo prints only its public address, so the port is chosen here, on an address that no other test binds.
        let address = std::net::TcpListener::bind("127.0.0.14:0")
            .or_else(|_| std::net::TcpListener::bind("127.0.0.1:0"));
        let address = address.unwrap().local_addr().unwrap().to_string();
        let mut demo = command(&["demo", "--listen", &address, "--public-url", public_url, "--data-dir"]);
        let mut demo = Process::spawn(demo.arg(folder.path()));
        assert_eq!(demo.word_after("Connector URL:").await, format!("{public_url}/mcp"));
        let metadata = http().get(format!("http://{address}/.well-known/oauth-protected-resource"));
        assert_eq!(metadata.send().await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn real_trading_needs_its_users_listed_or_the_operators_word() {
    let mut app = trading_app().await;
    let bare = without(&app.config, "allow_any_user");
    app.config.clone_from(&bare);
    assert_refused(&app, &["`allowed_users = [", "`allow_any_user = true`"]).await;
    for line in ["allowed_users = ['AB1234']", "allow_any_user = true"] {
        app.config = format!("{bare}{line}");
        app.spawn_replica().await;
    }
}

#[tokio::test]
async fn real_trading_needs_an_archive_and_a_private_database_makes_its_own() {
    let mut app = trading_app().await;
    app.config = without(&app.config, "archive.folder");
    assert_refused(&app, &["`archive.folder = "]).await;

    app.config.insert_str(0, "data_dir = 'data'\n");
    app.set_variable("BROKER_MCP_DATABASE_URL", "");
    let (mut process, url) = app.spawn_replica().await;
    let user = Client::register(&app.public_url, vec![url]).await.sign_in(App::USER, &[]).await;
    user.data("get_profile", json!({})).await;
    let key = output_of(app.command(&["audit", "key"])).await.unwrap();
    output_of(app.command(&["audit", "checkpoint"])).await.unwrap();
    process.signal(nix::sys::signal::Signal::SIGTERM);
    process.wait().await;
    let verified = output_of(app.command(&["audit", "verify", "--archive", "--key", key.trim()])).await;
    assert!(verified.unwrap().contains("Proved complete: these 3 records"));
    assert!(app.folder.path().join("data/archive").is_dir());
}

#[tokio::test]
async fn stdio_trades_for_its_one_user_with_no_list() {
    let mut app = trading_app().await;
    app.config =
        format!("data_dir = 'data'\n{}", without(&without(&app.config, "allow_any_user"), "archive"));
    app.set_variable("BROKER_MCP_DATABASE_URL", "");
    let mut client = crate::support::StdioClient::start(app.command(&["stdio"])).await;
    let status = client.rpc("tools/call", json!({"name": "session_status", "arguments": {}})).await;
    assert_eq!(status["result"]["structuredContent"]["data"]["signed_in"], false, "{status}");
    client.quit().await;
    assert!(output_of(app.command(&["doctor"])).await.unwrap().contains("ok    archive"));
}
