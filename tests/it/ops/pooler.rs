//! Behind a real PgBouncer: session mode works on its defaults, and the other modes are refused by name.

use futures_util::future::join_all;
use serde_json::json;

use super::{Replica, app, run};
use crate::support::PgBouncer;

#[tokio::test]
async fn two_replicas_and_the_commands_work_on_pgbouncers_defaults_and_an_export_holds_every_call() {
    let mut app = app("").await;
    let _pgbouncer = PgBouncer::before(&mut app, "").await;
    run(&app, &["migrate"]).await.unwrap();
    let (first, second) = tokio::join!(Replica::start(&app), Replica::start(&app));
    let user = first.sign_in(&app).await;
    let users = [user.at(&second.url), user];
    for _ in 0..2 {
        join_all(users.iter().cycle().take(20).map(|user| user.data("get_profile", json!({})))).await;
    }
    app.admin("halt --everyone --reason drill").await.unwrap();
    run(&app, &["doctor"]).await.unwrap();

    let (folder, key) = (app.folder.path().join("export"), run(&app, &["audit", "key"]).await.unwrap());
    run(&app, &["audit", "export", "--out", folder.to_str().unwrap()]).await.unwrap();
    let verified = run(&app, &["audit", "verify", folder.to_str().unwrap(), "--key", key.trim()]).await;
    assert!(verified.unwrap().contains("Proved complete"));
    let records = std::fs::read_to_string(folder.join("records.jsonl")).unwrap();
    assert_eq!(records.matches(r#""tool":"get_profile""#).count(), 40);
}

#[tokio::test]
async fn a_pooler_that_shares_sessions_is_refused_by_name() {
    let mut app = app("").await;
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = transaction\nserver_reset_query_always = 1\nignore_startup_parameters = extra_float_digits,options",
        "pool_mode = statement",
    ] {
        let _pgbouncer = PgBouncer::before(&mut app, settings).await;
        for words in [&["serve"][..], &["doctor"], &["migrate"], &["audit", "checkpoint"]] {
            let printed = run(&app, words).await.unwrap_err();
            assert!(printed.contains("`pool_mode = session`"), "{settings}: {printed}");
        }
    }
}

#[tokio::test]
async fn a_replica_leaves_service_when_its_pooler_is_switched_to_transaction_mode() {
    let mut app = app("").await;
    let pgbouncer = PgBouncer::before(&mut app, "").await;
    let replica = Replica::start(&app).await;
    let user = replica.sign_in(&app).await;
    pgbouncer.reload("pool_mode = transaction");
    replica.readiness_says("`pool_mode = session`").await;
    replica.shows("postgres_usable 0").await;
    replica.shows("postgres_up 0").await;
    assert_eq!(user.rpc("tools/call", json!({"name": "get_profile"})).await.0, 503);
}
