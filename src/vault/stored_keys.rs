//! Signing keys, shared by all replicas through Postgres and sealed under the master key.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::Ed25519KeyPair;
use secrecy::ExposeSecret;
use sqlx::{PgConnection, PgPool};

use super::{Vault, random_bytes};

/// Run before anything is written, so that a wrong key leaves nothing behind.
pub async fn check_master_key(pool: &PgPool, vault: &Vault) -> Result<()> {
    let rows: Vec<(String, i32, Vec<u8>)> =
        sqlx::query_as("SELECT purpose, generation, sealed FROM stored_keys").fetch_all(pool).await?;
    let opens = |(purpose, generation, sealed): &(String, i32, Vec<u8>)| {
        vault.open(&binding(purpose, *generation), sealed).is_ok()
    };
    ensure!(rows.iter().all(opens), WRONG_MASTER_KEY);
    Ok(())
}

/// Every Ed25519 key kept for `purpose`, newest first. The first replica to ask creates one.
pub async fn signing_keys(pool: &PgPool, vault: &Vault, purpose: &str) -> Result<Vec<Ed25519KeyPair>> {
    sqlx::query(
        "INSERT INTO stored_keys (purpose, generation, sealed)
         SELECT $1, 1, $2 WHERE NOT EXISTS (SELECT FROM stored_keys WHERE purpose = $1) ON CONFLICT DO NOTHING",
    )
    .bind(purpose)
    .bind(vault.seal(&binding(purpose, 1), &random_bytes::<32>()))
    .execute(pool)
    .await?;
    let rows: Vec<(i32, Vec<u8>)> = sqlx::query_as(
        "SELECT generation, sealed FROM stored_keys WHERE purpose = $1 ORDER BY generation DESC",
    )
    .bind(purpose)
    .fetch_all(pool)
    .await?;
    let open = |(generation, sealed): (i32, Vec<u8>)| {
        let seed = vault.open(&binding(purpose, generation), &sealed).context(WRONG_MASTER_KEY)?;
        Ok(Ed25519KeyPair::from_seed_unchecked(seed.expose_secret())?)
    };
    rows.into_iter().map(open).collect()
}

/// A cheap way to see that [`signing_keys`] would now give other keys.
pub async fn generations(connection: &mut PgConnection, purpose: &str) -> sqlx::Result<Vec<i32>> {
    let query =
        sqlx::query_scalar("SELECT generation FROM stored_keys WHERE purpose = $1 ORDER BY generation");
    query.bind(purpose).fetch_all(connection).await
}

fn binding(purpose: &str, generation: i32) -> String {
    format!("stored_keys/{purpose}/{generation}")
}

const WRONG_MASTER_KEY: &str =
    "the master key is not the one that this database was set up with; nothing has been changed";
