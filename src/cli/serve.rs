//! `serve`: the gateway.

use anyhow::Result;

use crate::app::Gateway;
use crate::app::server::{Server, listen, stop_signal};
use crate::config::Config;
use crate::domain::clock::Clock;

pub async fn run(config: Config) -> Result<()> {
    let (public, ops) = (listen(config.listen)?, listen(config.ops_listen)?);
    let gateway = Gateway::start(config, Clock::default()).await?;
    let stopped = stop_signal()?;
    let connector = gateway.services.config.public_url.connector();
    tracing::info!(listen = %public.local_addr()?, ops = %ops.local_addr()?, connector, "serving");
    let _ops = Server::start(ops, gateway.ops_routes());
    let public = Server::start(public, gateway.public_routes());
    stopped.await;
    tracing::info!("draining");
    public.finish().await;
    gateway.drain().await;
    Ok(())
}
