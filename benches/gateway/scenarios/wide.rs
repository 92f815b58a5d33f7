//! Every tool, page and command, one at a time, at the usual size and at ten times it.

mod assistant;
mod commands;
mod futures;
mod pages;
mod reads;
mod sheet;
mod site;
mod writes;

use anyhow::{Context, Result, ensure};
use broker_mcp::sandbox::FUTURES_API_KEY;
use serde_json::{Value, json};

use self::assistant::Assistant;
use self::sheet::Sheet;
use self::site::Site;
use crate::listing::Listing;
use crate::rig::Rig;
use crate::support::{Browser, Desk, StdioClient, User};

const SCALES: [usize; 2] = [1, 10];
const READ_ROUNDS: usize = 9;
/// Fewer, since each leaves the account a little larger.
const WRITE_ROUNDS: usize = 5;

pub async fn run(rig: &Rig) -> Result<()> {
    let sheet = Sheet::default();
    for scale in SCALES {
        fastrand::seed(1);
        let site = Site::start(rig, &sheet, scale).await?;
        let user = site.client().await.sign_in(&site.account("HTTP"), &[("trade", "yes")]).await;
        site.add_users().await?;
        over_http(&site, &user, &rig.listing).await.context("over HTTP")?;
        over_stdio(&site, &rig.listing).await.context("over stdio")?;
        pages::run(&site, &user).await?;
        commands::run(&site).await?;
    }
    sheet.print();
    Ok(())
}

async fn over_http(site: &Site<'_>, user: &User, listing: &Listing) -> Result<()> {
    let assistant = Assistant::over_http(site, site.address, "/mcp", &user.access_token).await?;
    brokerage(assistant, user.browser(), &site.account("HTTP"), listing).await?;

    let client = site.client().await;
    let token = Desk::token(&client, &mut client.browser(), &site.account("HTTP")).await;
    site::add_journal(&site.postgres, site.scale).await?;
    futures::run(Assistant::over_http(site, site.address, "/mcp/futures", &token).await?).await
}

async fn over_stdio(site: &Site<'_>, listing: &Listing) -> Result<()> {
    let mut assistant = Assistant::over_stdio(site, StdioClient::start(site.stdio("brokerage")).await);
    let link = assistant.ask("get_login_url", json!({})).await?;
    let mut browser = Browser::new(&site.public_url, vec![site.public_url.clone()]);
    let account = site.account("STDIO");
    let page = browser.sign_in_from(text(&link["login_url"])?, &account, &[]).await;
    ensure!(page.status.is_success(), "{}", page.text());
    let postgres = site.hold_local_postgres().await?;
    brokerage(assistant, browser, &account, listing).await?;

    let mut command = site.stdio("futures");
    command.env("BROKER_MCP_PROJECTX_USERNAME", "STDIO").env("BROKER_MCP_PROJECTX_API_KEY", FUTURES_API_KEY);
    let mut assistant = Assistant::over_stdio(site, StdioClient::start(command).await);
    assistant.ask("list_accounts", json!({})).await?;
    site::add_journal(&postgres, site.scale).await?;
    futures::run(assistant).await
}

async fn brokerage(
    mut assistant: Assistant<'_>,
    mut browser: Browser,
    account: &str,
    listing: &Listing,
) -> Result<()> {
    reads::run(&mut assistant, listing).await?;
    writes::run(&mut assistant, &mut browser, listing).await?;
    for _ in 0..WRITE_ROUNDS {
        assistant.time("logout", json!({}), |data| data["ended_at_broker"] == true).await?;
        let link = assistant.time("get_login_url", json!({}), |data| data["login_url"].is_string()).await?;
        let address = browser.callback_from(text(&link["login_url"])?, account).await;
        let pasted = json!({"request_token": address.as_str()});
        assistant.time("complete_login", pasted, |data| data["signed_in"] == true).await?;
    }
    assistant.check_every_tool_was_timed().await
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not text"))
}

fn rows(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
