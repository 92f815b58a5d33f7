//! `stdio --mock`: the protocol, the automatic sign-in and the shared folder.

use std::fs::File;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{login_url, origin_of, query, sign_in_by_browser, sign_ins, user_of};
use crate::support::{Process, StdioClient, command, eventually, http};

#[tokio::test]
async fn the_first_call_works_in_both_eras_and_is_on_record() {
    let folder = TempDir::new().unwrap();
    let mut legacy = StdioClient::mock(folder.path()).await;
    let holdings = legacy.call("get_holdings", json!({})).await.unwrap();
    assert!(holdings["data_source"].as_str().unwrap().starts_with("SANDBOX DATA"));
    assert!(holdings["data"]["total_count"].as_u64().unwrap() > 0);

    let mut modern = StdioClient::modern(StdioClient::mock_command(folder.path()));
    let discovered = modern.rpc("server/discover", json!({})).await;
    assert!(discovered["result"]["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
    let listed = modern.rpc("tools/list", json!({})).await["result"].take();
    assert_eq!(listed["resultType"], "complete");
    assert_eq!(listed["tools"], legacy.rpc("tools/list", json!({})).await["result"]["tools"]);
    assert!(!listed.to_string().contains("securitySchemes"));
    assert_eq!(user_of(&mut modern).await, "DEMO01");

    let calls = "SELECT concat_ws(' ', tool, client_id, broker_user_id) FROM audit_log
                 JOIN users ON users.id = user_id WHERE kind = 'call' ORDER BY at";
    assert_eq!(
        query(folder.path(), calls).await,
        ["get_holdings stdio:test DEMO01", "get_profile stdio:modern test DEMO01"]
    );
}

/// Postgres cannot start while its folder is locked.
fn hold_back_postgres(folder: &TempDir) -> File {
    std::fs::create_dir(folder.path().join("postgres")).unwrap();
    let lock = File::open(folder.path().join("postgres")).unwrap();
    lock.lock().unwrap();
    lock
}

#[tokio::test]
async fn too_many_unanswered_requests_are_refused() {
    let folder = TempDir::new().unwrap();
    let _lock = hold_back_postgres(&folder);
    let mut client = StdioClient::mock(folder.path()).await;
    for _ in 0..1000 {
        client.send("tools/list", json!({})).await;
    }
    let refused = client.rpc("tools/list", json!({})).await;
    assert!(refused["error"]["message"].as_str().unwrap().contains("1000 requests are under way"));
}

#[tokio::test]
async fn the_handshake_does_not_wait_for_the_database_and_a_call_outlives_the_input() {
    let folder = TempDir::new().unwrap();
    let lock = hold_back_postgres(&folder);
    let mut client = StdioClient::mock(folder.path()).await;
    client.send("tools/call", json!({"name": "get_profile"})).await;
    client.end_input();
    lock.unlock().unwrap();
    assert_eq!(client.receive().await["result"]["structuredContent"]["data"]["user_id"], "DEMO01");
    assert!(client.wait().await.success());
}

#[tokio::test]
async fn a_bad_line_is_refused_by_its_cause_and_the_session_goes_on() {
    let folder = TempDir::new().unwrap();
    let mut client = StdioClient::mock(folder.path()).await;
    let ping = |params: String| format!(r#"{{"jsonrpc":"2.0","id":"x","method":"ping","params":{params}}}"#);
    let padded = |length: usize| {
        let line = ping("{}".into());
        line.clone() + &" ".repeat(length - line.len())
    };
    let nested = ping(format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)));
    let cases: [(Vec<u8>, i32, &str, Value); 7] = [
        (padded((1 << 20) + 1).into(), -32600, "longer than 1 MiB", Value::Null),
        (padded(5 << 20).into(), -32600, "longer than 1 MiB", Value::Null),
        (nested.into(), -32600, "nested more than 32", json!("x")),
        ("{\"jsonrpc\":".into(), -32700, "not valid JSON", Value::Null),
        (b"\xff\xfe".into(), -32700, "not valid JSON", Value::Null),
        ("[1]".into(), -32600, "batches", Value::Null),
        (ping("7".into()).into(), -32602, "`params`", json!("x")),
    ];
    for (line, code, cause, id) in cases {
        client.send_line(line).await;
        let reply = client.receive().await;
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{reply}");
        assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "{reply}");
    }
    client.send_line(" \r").await;
    client.send_line(padded(1 << 20)).await;
    assert_eq!(client.receive().await["result"], json!({}));
    assert_eq!(user_of(&mut client).await, "DEMO01");
    client.quit().await;
}

#[tokio::test]
async fn it_signs_in_again_when_the_day_ends_but_not_after_a_logout() {
    let folder = TempDir::new().unwrap();
    let mut client = StdioClient::mock(folder.path()).await;
    assert_eq!(user_of(&mut client).await, "DEMO01");
    query(folder.path(), "UPDATE logins SET expires_at = now() - interval '1 hour' RETURNING app_id").await;
    assert_eq!(user_of(&mut client).await, "DEMO01");
    assert_eq!(sign_ins(folder.path()).await, ["broker_login ok"; 2]);

    sign_in_by_browser(&mut client, "OTHER1").await;
    assert_eq!(user_of(&mut client).await, "OTHER1");
    client.data("logout", json!({})).await;
    let refused = client.failure("get_profile", json!({})).await;
    assert_eq!(refused["code"], "login_required");
    assert_eq!(refused["login_url"], login_url(&mut client).await);
    client.quit().await;
    assert_eq!(user_of(&mut StdioClient::mock(folder.path()).await).await, "DEMO01");
}

#[tokio::test]
async fn two_assistants_share_one_login_and_either_may_quit_first() {
    let folder = TempDir::new().unwrap();
    let (mut first, mut second) =
        tokio::join!(StdioClient::mock(folder.path()), StdioClient::mock(folder.path()));
    assert_eq!(tokio::join!(user_of(&mut first), user_of(&mut second)), (json!("DEMO01"), json!("DEMO01")));
    assert_eq!(sign_ins(folder.path()).await, ["broker_login ok"]);
    sign_in_by_browser(&mut first, "OTHER1").await;
    first.quit().await;
    assert_eq!(user_of(&mut second).await, "OTHER1");

    let mut third = StdioClient::mock(folder.path()).await;
    assert_eq!(user_of(&mut third).await, "OTHER1");
    third.signal(Signal::SIGKILL);
    third.wait().await;
    assert_eq!(user_of(&mut second).await, "OTHER1");
    second.quit().await;
    let server_file = folder.path().join("postgres/data/postmaster.pid");
    eventually("Postgres stops", async || (!server_file.exists()).then_some(())).await;
}

#[tokio::test]
async fn only_the_users_own_pages_are_served_and_only_under_our_own_name() {
    let home = TempDir::new().unwrap();
    let mut command = command(&["stdio", "--mock"]);
    command.env("HOME", home.path()).env_remove("XDG_DATA_HOME");
    let mut client = StdioClient::start(command).await;
    let link = login_url(&mut client).await;
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    assert!(home.path().join(usual).join("broker-mcp/stdio-mock/master.key").exists());

    let origin = origin_of(&link);
    for path in ["/mcp", "/authorize", "/token", "/register", "/.well-known/oauth-authorization-server"] {
        assert_eq!(http().post(format!("{origin}{path}")).send().await.unwrap().status(), 404, "{path}");
    }
    assert_eq!(http().get(format!("{origin}/")).send().await.unwrap().headers()["location"], "/account");
    assert_eq!(http().get(&link).send().await.unwrap().status(), 200);
    for url in [link, format!("{origin}/sandbox/oauth/authorize")] {
        assert_eq!(http().get(url).header("host", "other.example").send().await.unwrap().status(), 403);
    }
}

#[tokio::test]
async fn a_hosted_and_a_local_gateway_never_share_a_folder() {
    let demo = |folder: &TempDir| {
        Process::spawn(
            command(&["demo", "--listen", "127.0.0.1:0"]).env("BROKER_MCP_DATA_DIR", folder.path()),
        )
    };
    let (hosted, local) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut running = demo(&hosted);
    running.word_after("Connector URL:").await;
    let mut refused = StdioClient::spawn(StdioClient::mock_command(hosted.path()));
    assert!(!refused.wait().await.success());
    assert!(refused.log().contains("is not a folder for `stdio`"), "{}", refused.log());

    StdioClient::mock(local.path()).await.quit().await;
    let mut refused = demo(&local);
    assert!(!refused.wait().await.success());
    assert!(refused.output().contains("is not a folder for `serve` or `demo`"), "{}", refused.output());
}

#[tokio::test]
async fn a_batch_gets_one_line_on_its_revision_even_if_a_member_is_cancelled() {
    let folder = TempDir::new().unwrap();
    let lock = hold_back_postgres(&folder);
    let mut client = StdioClient::spawn(StdioClient::mock_command(folder.path()));
    let hello = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    client.rpc("initialize", hello).await;
    let call = |id: &str| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "get_profile"}});
    let ping = json!({"jsonrpc": "2.0", "id": "ping", "method": "ping"});
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "dropped"}});
    let replies_to = async |client: &mut StdioClient, lines: &[Value]| {
        for line in lines {
            client.send_line(line.to_string()).await;
        }
        let mut replies: Vec<Value> = serde_json::from_str(&client.next_line().await.unwrap()).unwrap();
        replies.sort_by_key(|reply| reply["id"].to_string());
        json!(replies.iter().map(|reply| json!([reply["id"], reply["error"]["code"]])).collect::<Vec<_>>())
    };
    let ready = json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]);
    assert_eq!(replies_to(&mut client, &[ready, json!([1])]).await, json!([[null, -32600]]));
    assert_eq!(
        replies_to(&mut client, &[json!([ping, call("dropped")]), cancel]).await,
        json!([["ping", null]])
    );

    lock.unlock().unwrap();
    let replies = replies_to(&mut client, &[json!([call("a"), 5, call("b")])]).await;
    assert_eq!(replies, json!([["a", null], ["b", null], [null, -32600]]));
    let recorded = query(folder.path(), "SELECT outcome FROM audit_log WHERE kind = 'call'").await;
    assert!(recorded.len() >= 2 && recorded.iter().all(|outcome| outcome == "ok"), "{recorded:?}");
    client.quit().await;
}
