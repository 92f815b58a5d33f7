//! Real replicas, killed under load.

use std::collections::HashSet;

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{public_key, run};
use crate::support::{App, Client, Setup, User, command, eventually};

const NOW_SEALS: &str = "now seals the audit log";

/// Gives the answer's correlation id, or nothing once the replica is gone.
async fn call(user: &User) -> Option<String> {
    let message =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "session_status"}});
    let reply: Value = user.post().json(&message).send().await.ok()?.json().await.ok()?;
    Some(reply["result"]["structuredContent"]["correlation_id"].as_str().unwrap_or_default().to_owned())
}

#[tokio::test]
async fn killing_replicas_and_the_sealer_under_load_loses_no_answered_call() {
    let config = "[limits]\ncalls_per_minute = 1000000\n[archive]\nfolder = 'archive'\nevery_seconds = 1";
    let app = Setup { replicas: 0, start_at: None, ..Setup::config(config) }.start().await;
    let mut replicas = vec![app.spawn_replica().await];
    replicas[0].0.word_after(NOW_SEALS).await;
    replicas.extend(join_all([(); 3].map(|()| app.spawn_replica())).await);
    let user =
        Client::register(&app.public_url, vec![replicas[0].1.clone()]).await.sign_in(App::USER, &[]).await;

    let answered = Mutex::new(HashSet::new());
    let callers: Vec<_> = replicas.iter().flat_map(|(_, url)| [user.at(url), user.at(url)]).collect();
    let load = join_all(callers.iter().map(async |caller| {
        while let Some(id) = call(caller).await {
            answered.lock().extend(Some(id).filter(|id| !id.is_empty()));
        }
    }));
    let kills = async {
        for kill_sealer in [false, true, true, true] {
            let (sealed, calls) = (sealed_size(&app).await, answered.lock().len());
            eventually("more is answered and sealed", async || {
                (sealed_size(&app).await > sealed && answered.lock().len() > calls + 20).then_some(())
            })
            .await;
            let victim = eventually("a replica takes over", async || {
                replicas.iter().position(|(process, _)| process.output().contains(NOW_SEALS) == kill_sealer)
            });
            let victim = victim.await;
            replicas.remove(victim).0.signal(Signal::SIGKILL);
        }
    };
    tokio::join!(load, kills);

    let (mut survivor, _) = app.spawn_replica().await;
    survivor.word_after(NOW_SEALS).await;
    let (key, out) = (public_key(&app).await, format!("{}/out", app.folder.path().display()));
    run(app.command(&["audit", "export", "--out", &out])).await.unwrap();
    let rows = app.rows("SELECT FROM audit_log").await.len();
    let complete = |rows| format!("Proved complete: these {rows} records");
    // The export's own outcome came after it.
    let verified = run(command(&["audit", "verify", &out, "--key", &key])).await;
    assert!(verified.unwrap().contains(&complete(rows - 1)));
    eventually("the archive is whole", async || {
        let verified = run(app.command(&["audit", "verify", "--archive", "--key", &key])).await;
        verified.ok().filter(|report| report.contains(&complete(rows)))
    })
    .await;
    let lines = std::fs::read_to_string(format!("{out}/records.jsonl")).unwrap();
    let id_in =
        |line| serde_json::from_str::<Value>(line).unwrap()["correlation_id"].as_str().unwrap().to_owned();
    assert!(answered.into_inner().is_subset(&lines.lines().map(id_in).collect()));
}

async fn sealed_size(app: &App) -> i64 {
    app.column("SELECT coalesce(max(size), 0) FROM audit_checkpoints").await[0].as_i64().unwrap()
}
