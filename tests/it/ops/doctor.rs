//! `doctor` on a sound set-up and on broken ones.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::json;

use super::{Replica, app, run};
use crate::support::{App, Redis, Setup, StdioClient, bare_result, command, output_of};

#[tokio::test]
async fn each_fault_is_named_with_its_mend() {
    let mut app = app("").await;
    assert!(run(&app, &["doctor"]).await.unwrap().contains("ok    broker test by route direct"));
    app.redis.stop();
    app.execute("REVOKE DELETE ON logins FROM broker_mcp").await.unwrap();
    app.sandbox.inject(Fault::on("/user/profile", Effect::html(502, "down")));
    let printed = run(&app, &["doctor"]).await.unwrap_err();
    for fault in
        ["Redis", "grants: the serving role has the wrong rights on logins", "broker test by route direct"]
    {
        let after = printed.split_once(&format!("FAIL  {fault}")).unwrap_or_else(|| panic!("{printed}")).1;
        assert!(after.lines().nth(1).unwrap().contains("To mend:"));
    }
    app.config.insert_str(0, "colour = 1\n");
    assert!(run(&app, &["doctor"]).await.unwrap_err().contains("FAIL  config"));
}

#[tokio::test]
async fn a_dead_archive_fails_and_does_not_keep_a_replica_from_starting() {
    // It takes each connection and drops it.
    let dead = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", dead.local_addr().unwrap());
    tokio::spawn(async move { while dead.accept().await.is_ok() {} });
    let mut app =
        app(&format!("[archive.s3]\nendpoint = '{endpoint}'\nregion = 'r'\nbucket = 'audit'")).await;
    app.set_variable("BROKER_MCP_S3_ACCESS_KEY_ID", "id");
    app.set_variable("BROKER_MCP_S3_SECRET_ACCESS_KEY", "secret");
    let printed = run(&app, &["doctor"]).await.unwrap_err();
    assert!(printed.contains("FAIL  archive") && !printed.contains("Object Lock"), "{printed}");
    Replica::start(&app).await.sign_in(&app).await.data("get_profile", json!({})).await;
}

#[tokio::test]
async fn a_redis_cluster_is_refused_by_name_but_stops_no_staff_command() {
    let (mut app, cluster) = tokio::join!(app(""), Redis::cluster());
    app.set_variable("BROKER_MCP_REDIS_URL", &cluster.url());
    for (command, start) in [("serve", ""), ("doctor", "FAIL  Redis: ")] {
        let printed = run(&app, &[command]).await.unwrap_err();
        assert!(printed.contains(&format!("{start}`redis_url` names a Redis Cluster")), "{printed}");
    }
    run(&app, &["admin", "halts"]).await.unwrap();
}

#[tokio::test]
async fn a_slow_broker_gets_a_warning() {
    let app = app("").await;
    app.sandbox.inject(Fault::on("/user/profile", Effect::Delay { millis: 2100 }));
    let printed = run(&app, &["doctor"]).await.unwrap();
    assert!(printed.contains("warn  speed of broker test by route direct: one request took"), "{printed}");
}

#[tokio::test]
async fn a_database_error_gives_its_cause_once() {
    let app = app("").await;
    app.execute("ALTER TABLE _sqlx_migrations RENAME TO elsewhere").await.unwrap();
    for words in [&["doctor"][..], &["admin", "halts"]] {
        let printed = run(&app, words).await.unwrap_err();
        assert_eq!(printed.matches("does not exist").count(), 1, "{printed}");
    }
}

#[tokio::test]
async fn the_live_check_only_reads_and_notices_a_strange_reply() {
    let app = app("").await;
    assert!(run(&app, &["doctor", "--live"]).await.unwrap_err().contains("FAIL  a login at test"));
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await;
    let printed = run(&app, &["doctor", "--live", "--by", "asha"]).await.unwrap();
    assert!(printed.contains("ok    quotes") && printed.contains("ok    basket margins"), "{printed}");
    assert!(app.broker_writes().is_empty() && !printed.contains(App::USER));
    let actors = app.column("SELECT client_id FROM audit_log WHERE tool = 'doctor_live'").await;
    assert_eq!(actors, json!(["command:asha"]));
    app.broker_answers("/portfolio/holdings", json!({"rows": []}));
    assert!(run(&app, &["doctor", "--live"]).await.unwrap_err().contains("FAIL  holdings"));
}

#[tokio::test]
async fn the_live_check_takes_a_stdio_futures_config_and_renews_its_token() {
    let app = Setup { replicas: 0, start_at: None, ..Setup::futures("") }.start().await;
    let (account, file) = (app.sandbox.futures_account_id("ann"), app.folder.path().join("futures.toml"));
    let settings = format!(
        "listen = '127.0.0.1:0'\n[trading]\nmode = 'guardrails'\n[trading.futures]\nallowed_account_ids = [{account}]\n\
         [[brokers]]\nid = 'topstep'\nprofile = 'projectx'\napi_url = '{}'",
        app.sandbox_url
    );
    std::fs::write(&file, settings).unwrap();
    let program = |words: &[&str]| {
        let mut program = command(words);
        program.arg("--config").arg(&file).env("BROKER_MCP_DATA_DIR", app.folder.path().join("data"));
        program
    };
    assert!(output_of(program(&["doctor"])).await.is_err());
    let mut stdio = program(&["stdio", "--profile", "futures"]);
    stdio.envs([("BROKER_MCP_PROJECTX_USERNAME", "ann"), ("BROKER_MCP_PROJECTX_API_KEY", "sandbox-key")]);
    let mut client = StdioClient::start(stdio).await;
    bare_result(&client.rpc("tools/call", json!({"name": "list_accounts", "arguments": {}})).await).unwrap();
    client.quit().await;

    app.sandbox.expire_tokens("ann");
    let printed = output_of(program(&["doctor", "--live"])).await.unwrap();
    for check in ["futures accounts", "positions", "orders", "fills", "contracts", "bars", "quotes"] {
        assert!(printed.contains(&format!("ok    {check}")), "{printed}");
    }
    assert_eq!(app.broker_requests("/api/Auth/loginKey").len(), 2);
    assert!(app.broker_requests("/api/Order/place").is_empty() && !printed.contains(&account.to_string()));
}
