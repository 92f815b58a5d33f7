//! `doctor` on a sound set-up and on broken ones.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::json;

use super::{Replica, app, run};
use crate::support::App;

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
async fn the_live_check_only_reads_and_notices_a_strange_reply() {
    let app = app("").await;
    assert!(run(&app, &["doctor", "--live"]).await.unwrap_err().contains("FAIL  a login at test"));
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await;
    let printed = run(&app, &["doctor", "--live"]).await.unwrap();
    assert!(printed.contains("ok    quotes") && printed.contains("ok    basket margins"), "{printed}");
    assert!(app.broker_writes().is_empty() && !printed.contains(App::USER));
    assert_eq!(app.rows("SELECT FROM audit_log WHERE tool = 'doctor_live'").await.len(), 1);
    app.broker_answers("/portfolio/holdings", json!({"rows": []}));
    assert!(run(&app, &["doctor", "--live"]).await.unwrap_err().contains("FAIL  holdings"));
}
