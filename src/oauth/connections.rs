//! A user's own view of the assistants that they have connected.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use super::Oauth;
use crate::db::{PATIENCE, within};
use crate::domain::ids::{GrantId, UserId};

#[derive(sqlx::FromRow)]
pub struct Connection {
    pub grant: GrantId,
    /// The client's own claim.
    pub name: String,
    pub redirect_uri: String,
    pub may_trade: bool,
    pub created_at: DateTime<Utc>,
}

impl Oauth {
    /// The user's live grants, newest first.
    pub async fn connections(&self, user: UserId, limit: u16) -> sqlx::Result<Vec<Connection>> {
        let query = sqlx::query_as(
            "SELECT grants.id AS grant, name, redirect_uri, may_trade, grants.created_at
             FROM grants JOIN clients ON clients.id = client_id
             WHERE user_id = $1 AND revoked_at IS NULL AND grants.expires_at > $2
             ORDER BY grants.created_at DESC LIMIT $3",
        );
        let query = query.bind(user).bind(self.base.clock.now()).bind(i64::from(limit));
        within(PATIENCE, query.fetch_all(&self.base.pool)).await
    }

    pub async fn client_names(&self, ids: &[&str]) -> sqlx::Result<HashMap<String, String>> {
        let query = sqlx::query_as("SELECT id, name FROM clients WHERE id = ANY($1)").bind(ids);
        Ok(within(PATIENCE, query.fetch_all(&self.base.pool)).await?.into_iter().collect())
    }
}
