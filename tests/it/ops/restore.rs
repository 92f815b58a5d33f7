//! Orders that were open when a backup was made. `scripts/drill` restores real backups.

use serde_json::json;

use super::run;
use crate::support::{Setup, buy_infy, eventually};

#[tokio::test]
async fn after_a_restore_an_open_request_is_neither_sent_again_nor_called_unsent() {
    let (mut app, user) = Setup::trading("").with_trader().await;
    let (sent, pending) =
        (user.trade("place_order", buy_infy(1)).await, user.data("place_order", buy_infy(2)).await);
    let mut browser = user.browser();
    let page = browser.open(pending["approval_url"].as_str().unwrap()).await;
    let address = app.stop().await[0];
    let as_at_the_backup = "UPDATE order_writes SET state = 'queued', broker_id = NULL, sent_at = NULL;
        UPDATE order_requests SET lease_until = created_at - interval '1 minute' WHERE state = 'approved'";
    app.execute(as_at_the_backup).await.unwrap();

    let printed = run(&app, &["audit", "new-log", "--reason", "restored"]).await.unwrap();
    assert!(printed.contains("goes on from"), "{printed}");
    app.start_replica(broker_mcp::app::server::listen(address).unwrap()).await.unwrap();
    let states = async || app.column("SELECT state FROM order_writes").await;
    eventually("the order is found", async || (states().await == json!(["accepted"])).then_some(())).await;
    assert_eq!(user.request(&sent).await["legs"][0]["order_id"], sent["legs"][0]["order_id"]);

    browser.submit(&page, &[]).await;
    let lost = user.request(&pending).await;
    assert_eq!(lost["status"], "lost");
    assert!(lost["message"].as_str().unwrap().contains("It is not known whether"), "{lost}");
    assert_eq!(app.broker_writes().len(), 1);
    assert_eq!(user.trade("place_order", buy_infy(3)).await["status"], "approved");
}
