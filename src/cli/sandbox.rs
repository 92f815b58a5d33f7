//! `sandbox`: the simulated broker alone, for a gateway or an SDK to be pointed at.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use secrecy::ExposeSecret;

use crate::app::built_in_sandbox::{API_KEY, API_SECRET, SECRET_VARIABLE};
use crate::app::server::{Server, listen, stop_signal};
use crate::config::Environment;
use crate::sandbox::{RateLimits, Sandbox, SandboxApp, SandboxOptions};

#[derive(Args)]
#[command(after_help = "The API secret is BROKER_MCP_SANDBOX_SECRET, or else `sandbox-secret`.")]
pub struct RunSandbox {
    /// Where the API and the login page are served
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    listen: SocketAddr,
    /// Where faults can be injected
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    control_listen: SocketAddr,
    #[arg(long, default_value = API_KEY)]
    api_key: String,
    /// Where the browser is sent after signing in
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080/broker/sandbox/callback")]
    redirect_url: url::Url,
    /// Keep accounts here across restarts [default: in memory]
    #[arg(long, value_name = "FOLDER")]
    state_dir: Option<PathBuf>,
    /// Allow this many times the brokers' request rates
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate_multiple: u32,
}

impl RunSandbox {
    pub async fn run(self) -> Result<()> {
        let secret = Environment::of_process().secret(SECRET_VARIABLE)?.unwrap_or(API_SECRET.into());
        let sandbox = Sandbox::new(SandboxOptions {
            apps: vec![SandboxApp {
                api_key: self.api_key,
                api_secret: secret.expose_secret().into(),
                redirect_url: self.redirect_url.into(),
            }],
            state_dir: self.state_dir,
            rate_limits: RateLimits::times(self.rate_multiple),
            ..SandboxOptions::default()
        })?;
        let (api, control) = (listen(self.listen)?, listen(self.control_listen)?);
        let stopped = stop_signal()?;
        println!("Sandbox API:    http://{}", api.local_addr()?);
        println!("Fault controls: http://{}", control.local_addr()?);
        let _servers = [
            Server::start(api, sandbox.api_router().merge(sandbox.login_router())),
            Server::start(control, sandbox.control_router()),
        ];
        stopped.await;
        Ok(())
    }
}
