//! `migrate`: sets up or upgrades the database.

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::ConfigFile;
use crate::app::storage::Storage;
use crate::db;

#[derive(Args)]
pub struct Migrate {
    #[command(flatten)]
    config: ConfigFile,
    /// Let this existing Postgres role read the compliance views, and nothing else
    #[arg(long, value_name = "ROLE")]
    reader: Option<String>,
}

impl Migrate {
    pub async fn run(self) -> Result<()> {
        let config = self.config.load()?;
        let Some(serving_url) = &config.database_url else {
            ensure!(self.reader.is_none(), "--reader needs an outside database: set `database_url`");
            Storage::open(&config).await?;
            println!("The private database is up to date.");
            return Ok(());
        };
        let owner_url = config.owner_database_url.as_ref().context(
            "set BROKER_MCP_OWNER_DATABASE_URL to the URL of the role that owns the database. The role in \
         `database_url` is another, which is given only the rights that serving needs",
        )?;
        let serving_role = db::parse_url(serving_url)?.get_username().to_owned();
        let mut owner = db::connect_first(&db::parse_url(owner_url)?).await?;
        db::migrate(&mut owner, &serving_role).await?;
        println!("The database is up to date, and `{serving_role}` may serve from it.");
        if let Some(reader) = &self.reader {
            db::grant_reader(&mut owner, reader).await?;
            println!("`{reader}` may read the compliance views.");
        }
        Ok(())
    }
}
