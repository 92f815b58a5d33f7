//! A row that cannot be decoded, or a broken constraint, is reported as the gateway's fault and not as an outage.

use serde_json::json;

use crate::support::{App, Setup, buy_infy};

async fn refuse_new_rows(app: &App, table: &str) {
    app.execute(&format!("ALTER TABLE {table} ADD CHECK (false) NOT VALID")).await.unwrap();
}

#[tokio::test]
async fn a_row_that_cannot_be_decoded_is_an_internal_error_in_tools_and_pages() {
    let (app, user) = Setup::trading("").with_trader().await;
    let proposal = user.data("place_order", buy_infy(1)).await;
    app.execute("UPDATE order_requests SET plan = '[1]'").await.unwrap();
    let failure = user.failure("get_order_requests", json!({"request_id": proposal["request_id"]})).await;
    assert_eq!((&failure["error_type"], &failure["code"]), (&json!("fatal"), &json!("internal_error")));
    let page = user.browser().open(proposal["approval_url"].as_str().unwrap()).await;
    assert_eq!(page.status, 500);
    assert!(!page.text().contains("database"), "{}", page.text());
}

#[tokio::test]
async fn a_broken_constraint_is_an_internal_error_in_tools_oauth_and_the_admin_api() {
    let (app, user) = Setup::trading("").with_trader().await;
    for table in ["order_requests", "refresh_tokens", "halts"] {
        refuse_new_rows(&app, table).await;
    }
    assert_eq!(user.failure("place_order", buy_infy(1)).await["code"], "internal_error");
    let (status, body) = user.client.refresh(&user.refresh_token).await;
    assert_eq!((status.as_u16(), &body["error"]), (500, &json!("server_error")));
    let halt = json!({"everyone": true, "reason": "drill"});
    let operator = app.staff_key("operator").await;
    assert_eq!(operator.status("halt", halt.clone()).await, 500);

    app.execute("REVOKE INSERT ON halts FROM broker_mcp").await.unwrap();
    assert_eq!(operator.status("halt", halt).await, 503);
}
