//! `migrate`: sets up or upgrades the database.

use anyhow::{Context, Result};

use crate::app::storage::Storage;
use crate::config::Config;
use crate::db;

pub async fn run(config: Config) -> Result<()> {
    let Some(serving_url) = &config.database_url else {
        Storage::open(&config).await?;
        println!("The private database is up to date.");
        return Ok(());
    };
    let owner_url = config.owner_database_url.as_ref().context(
        "set BROKER_MCP_OWNER_DATABASE_URL to the URL of the role that owns the database. The role in \
         `database_url` is another, which is given only the rights that serving needs",
    )?;
    let serving_role = db::parse_url(serving_url)?.get_username().to_owned();
    db::migrate(&mut db::connect_once(&db::parse_url(owner_url)?).await?, &serving_role).await?;
    println!("The database is up to date, and `{serving_role}` may serve from it.");
    Ok(())
}
