//! What a restored ledger no longer knows.

use chrono::{DateTime, Utc};
use sqlx::PgPool;

/// A request that was open at the backup may have been approved and sent afterwards. So a pending one can no
/// longer be approved, and a queued leg is looked for as if it had been sent. `before_backup` is a time that the
/// database is known to have reached. Gives the number of requests and legs.
pub async fn doubt_open_requests(pool: &PgPool, before_backup: DateTime<Utc>) -> sqlx::Result<i64> {
    let query = sqlx::query_scalar(
        "WITH requests AS (UPDATE order_requests SET state = 'lost' WHERE state = 'pending' AND expires_at > $1 RETURNING 1),
              legs AS (UPDATE order_writes SET state = 'sending', sent_at = created_at WHERE state = 'queued' RETURNING 1)
         SELECT (SELECT count(*) FROM requests) + (SELECT count(*) FROM legs)",
    );
    query.bind(before_backup).fetch_one(pool).await
}
