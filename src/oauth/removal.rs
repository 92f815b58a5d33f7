//! What only staff do: bar a client, and erase a user's tokens.

use super::{Oauth, OauthError};
use crate::audit::Origin;
use crate::domain::ids::UserId;
use futures_util::{StreamExt, TryStreamExt, stream};

const USERS_AT_ONCE: usize = 4;

impl Oauth {
    /// Says how many grants ended. The client is barred from the first statement on, and if the rest is cut
    /// short, a repeat completes it.
    pub async fn revoke_client(&self, id: &str, origin: Origin) -> Result<usize, OauthError> {
        let query = sqlx::query_as(
            "WITH barred AS (UPDATE clients SET barred_at = coalesce(barred_at, $2), expires_at = NULL WHERE id = $1),
                  live AS (SELECT user_id, id FROM grants WHERE client_id = $1 AND revoked_at IS NULL),
                  announced AS (INSERT INTO changes (user_id) SELECT DISTINCT user_id FROM live)
             SELECT * FROM live",
        );
        let grants: Vec<(UserId, _)> = query.bind(id).bind(origin.at).fetch_all(&self.base.pool).await?;
        let revoking = stream::iter(grants)
            .map(|(user, grant)| self.revoke_grants(user, Some(grant), "client_revoked", origin));
        let counts: Vec<usize> = revoking.buffer_unordered(USERS_AT_ONCE).try_collect().await?;
        Ok(counts.iter().sum())
    }

    pub(super) async fn refuse_revoked_client(&self, id: &str) -> Result<(), OauthError> {
        let query = sqlx::query("SELECT FROM clients WHERE id = $1 AND barred_at IS NOT NULL");
        match query.bind(id).fetch_optional(&self.base.pool).await? {
            Some(_) => {
                Err(OauthError::InvalidClient("this gateway's operator has revoked this client".into()))
            }
            None => Ok(()),
        }
    }

    /// The grants themselves stay, as the record of what was consented to.
    pub async fn erase_tokens(&self, user: UserId) -> sqlx::Result<()> {
        let query = sqlx::query(
            "WITH theirs AS (UPDATE grants SET sealed_refresh_token = NULL WHERE user_id = $1 RETURNING id),
                  codes AS (DELETE FROM authorization_codes WHERE grant_id IN (SELECT id FROM theirs))
             DELETE FROM refresh_tokens WHERE grant_id IN (SELECT id FROM theirs)",
        );
        query.bind(user).execute(&self.base.pool).await.map(drop)
    }
}
