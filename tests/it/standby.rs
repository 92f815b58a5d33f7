//! The gateway on a Postgres that has a standby.

use serde_json::json;

use crate::support::{App, PrimaryAndStandby, Setup, eventually, http};

#[tokio::test]
async fn a_running_replica_follows_each_failover_and_a_stopped_standby_loses_commits() {
    let mut postgres = PrimaryAndStandby::start().await;
    let app = Setup::default().start_on(postgres.database()).await;
    app.sign_in(App::USER).await;
    app.execute("CREATE TABLE marks AS SELECT 0 AS mark").await.unwrap();
    for (mark, is_lost) in [(1, true), (2, false)] {
        postgres.catch_up().await;
        postgres.standby.stop().await;
        app.execute(&format!("INSERT INTO marks VALUES ({mark})")).await.unwrap();
        if !is_lost {
            postgres.standby.start().await;
            postgres.catch_up().await;
        }
        postgres.fail_over().await;
        let ready = || http().get(format!("{}/readyz", app.replicas[0].ops_url)).send();
        eventually("it is ready", async || ready().await.unwrap().error_for_status().ok()).await;
        postgres.replace_standby().await;
    }
    assert_eq!(app.column("SELECT mark FROM marks ORDER BY 1").await, json!([0, 2]));
}
