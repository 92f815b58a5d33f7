//! Two real gateway processes, and a browser that survives their deaths.

use std::collections::BTreeMap;

use nix::sys::signal::Signal;
use reqwest::header::COOKIE;

use crate::support::{App, Browser, Client, Process, User, eventually};

pub struct Fleet([(Process, String); 2]);

/// An approval page that is open in its owner's browser.
pub struct ApprovalForm {
    pub request_id: String,
    fields: BTreeMap<String, String>,
    cookies: String,
    http: reqwest::Client,
}

impl Fleet {
    pub async fn start(app: &App) -> Self {
        Self(tokio::join!(spawn(app), spawn(app)).into())
    }

    pub fn url(&self, replica: usize) -> &str {
        &self.0[replica].1
    }

    pub fn kill(&self, replica: usize) {
        self.0[replica].0.signal(Signal::SIGKILL);
    }

    pub async fn replace(&mut self, app: &App, replica: usize) {
        self.0[replica] = spawn(app).await;
    }

    pub async fn sign_in(&self, app: &App, account: &str) -> User {
        let urls = vec![self.url(0).into(), self.url(1).into()];
        Client::register(&app.public_url, urls).await.sign_in(account, &[("trade", "yes")]).await
    }

    pub async fn open(&self, user: &User, request_id: String) -> ApprovalForm {
        let mut browser = Browser::new(&user.client.public_url, vec![user.url.clone()]);
        browser.cookies = user.browser().cookies;
        let path = format!("/approve/{request_id}");
        let opened = async || Some(browser.open(&path).await).filter(|page| page.status.is_success());
        let (_, fields) = eventually("the approval page opens", opened).await.form("form");
        let cookies: Vec<_> = browser.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        ApprovalForm { request_id, fields, cookies: cookies.join("; "), http: user.client.http.clone() }
    }
}

impl ApprovalForm {
    /// The reply may be an error or never come. Only the ledger and the broker's book are believed.
    pub async fn press(&self, replica_url: &str, decision: &str) {
        let mut fields = self.fields.clone();
        fields.insert("decision".into(), decision.into());
        let request = self.http.post(format!("{replica_url}/approve/{}", self.request_id));
        _ = request.header(COOKIE, &self.cookies).form(&fields).send().await;
    }
}

async fn spawn(app: &App) -> (Process, String) {
    let mut process = Process::spawn(app.command(&["serve"]).env("BROKER_MCP_LOG", "info"));
    let address = process.word_after("listen=").await;
    (process, format!("http://{address}"))
}
