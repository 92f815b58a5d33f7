//! What the released version stored opens whole after the migrations.

use broker_mcp::db::migrate;
use broker_mcp::db::private::SERVING_ROLE;
use serde_json::{Value, json};

use crate::support::{Database, Setup, buy_infy, ist};

const LAST_RELEASED_MIGRATION: i64 = 14;

#[tokio::test]
async fn requests_and_halts_from_the_released_version_go_on() {
    let database = Database::empty().await;
    let mut owner = database.owner.acquire().await.unwrap();
    sqlx::migrate!().run_to(LAST_RELEASED_MIGRATION, &mut *owner).await.unwrap();
    sqlx::raw_sql(include_str!("upgrade/released_rows.sql")).execute(&mut *owner).await.unwrap();
    migrate(&mut owner, SERVING_ROLE).await.unwrap();

    let setup = Setup { profile: "sandbox", start_at: Some(ist("2027-01-02 21:31")), ..Setup::trading("") };
    let app = setup.start_on(database).await;
    let user = app.sign_in_to_trade("NEW1").await;
    let requests = user.data("get_order_requests", json!({})).await["requests"].take();
    let summary =
        |request: &Value| json!([request["status"], request["legs"].as_array().map_or(0, Vec::len)]);
    assert_eq!(
        requests.as_array().unwrap().iter().map(summary).collect::<Value>(),
        json!([["pending", 0], ["approved", 1], ["approved", 2], ["approved", 1], ["approved", 1]])
    );
    assert_eq!(user.failure("place_order", buy_infy(1)).await["code"], "guardrail_halted");

    app.execute("UPDATE halts SET lifted_at = now()").await.unwrap();
    app.sandbox.set_price("NSE:INFY", requests[0]["preview"]["orders"][0]["last_price"].as_f64().unwrap());
    let link = format!("{}/approve/{}", app.public_url, requests[0]["request_id"].as_str().unwrap());
    assert_eq!(requests[0]["approval_url"], link);
    // The grant behind the pending request is the released version's too.
    assert_eq!(user.approve(&requests[0]).await["legs"][0]["result"], "filled");
}
