//! `stdio`, through the real binary.

mod configured;
mod mock;

use std::path::Path;

use broker_mcp::db::private::{DATABASE, OWNER_ROLE, PrivatePostgres};
use serde_json::{Value, json};
use sqlx::ConnectOptions;

use crate::support::{Browser, StdioClient};

/// The one text column of a statement, run on the database in this data folder.
async fn query(folder: &Path, statement: &'static str) -> Vec<String> {
    let server = PrivatePostgres::hold(folder, &[]).await.unwrap();
    let mut connection = server.options(OWNER_ROLE, DATABASE).connect().await.unwrap();
    sqlx::query_scalar(statement).fetch_all(&mut connection).await.unwrap()
}

async fn sign_ins(folder: &Path) -> Vec<String> {
    query(folder, "SELECT tool || ' ' || outcome FROM audit_log WHERE kind = 'sign_in' ORDER BY at").await
}

async fn user_of(client: &mut StdioClient) -> Value {
    client.data("get_profile", json!({})).await["user_id"].take()
}

async fn login_url(client: &mut StdioClient) -> String {
    client.data("get_login_url", json!({})).await["login_url"].as_str().unwrap().to_owned()
}

fn origin_of(url: &str) -> String {
    reqwest::Url::parse(url).unwrap().origin().ascii_serialization()
}

fn browser_at(origin: &str) -> Browser {
    Browser::new(origin, vec![origin.to_owned()])
}

async fn sign_in_by_browser(client: &mut StdioClient, broker_user_id: &str) {
    let link = login_url(client).await;
    let page = browser_at(&origin_of(&link)).sign_in_from(&link, broker_user_id, &[]).await;
    assert!(page.text().contains("You are signed in"), "{}", page.text());
}
