//! Finds a user by a name that staff would know.

use anyhow::{Result, bail};
use sqlx::PgPool;

use crate::domain::ids::UserId;

/// Takes the broker's user id in any letter case, the same after `broker:`, or our own id.
pub async fn find_user(pool: &PgPool, name: &str) -> Result<UserId> {
    let found: Vec<(UserId, String)> = sqlx::query_as(
        "SELECT id, broker || ':' || broker_user_id FROM users
         WHERE lower($1) IN (id::text, lower(broker_user_id), lower(broker || ':' || broker_user_id))",
    )
    .bind(name.trim())
    .fetch_all(pool)
    .await?;
    match &found[..] {
        [] => bail!("no user {name:?} has signed in here"),
        [(user, _)] => Ok(*user),
        [(_, one), (_, another), ..] => bail!("{name:?} is several users: say which, as {one} or {another}"),
    }
}
