//! Connections made under an older schema outlive its migration.

use broker_mcp::db::migrate;
use broker_mcp::db::private::SERVING_ROLE;
use chrono::TimeDelta;
use serde_json::json;

use super::assert_refused;
use crate::support::App;

#[tokio::test]
async fn a_grant_from_before_rotations_were_counted_goes_on() {
    let (mut app, mut user) = App::with_user().await;
    user.refresh().await;
    assert!(user.is_admitted().await);
    let undo = "ALTER TABLE grants DROP rotations, DROP unrecorded_reason CASCADE;
                DELETE FROM _sqlx_migrations WHERE version = 11";
    app.execute(undo).await.unwrap();
    migrate(&mut app.database.owner.acquire().await.unwrap(), SERVING_ROLE).await.unwrap();
    app.restart().await.unwrap();

    user.client.http = crate::support::http();
    assert_eq!(user.data("get_profile", json!({})).await["user_id"], App::USER);
    let old = user.refresh_token.clone();
    user.refresh().await;
    assert!(user.is_admitted().await);
    app.clock.advance(TimeDelta::seconds(121));
    assert_refused(user.client.refresh(&old).await, "invalid_grant");
}
