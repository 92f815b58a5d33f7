//! Two real gateway processes on a Postgres with a standby, what can befall them, and a browser that survives it.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::TimeDelta;
use nix::sys::signal::Signal;
use reqwest::header::COOKIE;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::schedule::Blow;
use super::witness::Witness;
use crate::support::{
    App, Browser, Client, PrimaryAndStandby, Process, REDIRECT_URI, SystemClock, User, eventually, http,
};

/// Long enough for a process to notice that its clock has stepped.
const SKEWED_FOR: Duration = Duration::from_secs(4);

pub struct Fleet {
    replicas: [(Process, String); 2],
    clocks: [SystemClock; 2],
    postgres: Mutex<PrimaryAndStandby>,
    /// How many of each kind there have been.
    pub blows: BTreeMap<&'static str, usize>,
}

/// An approval page that is open in its owner's browser.
pub struct ApprovalForm {
    pub request_id: String,
    fields: BTreeMap<String, String>,
    cookies: String,
    http: reqwest::Client,
}

impl Fleet {
    pub async fn start(app: &App, postgres: PrimaryAndStandby) -> Self {
        let clocks = [(); 2].map(|()| SystemClock::ahead_by(TimeDelta::zero()));
        let replicas = tokio::join!(spawn(app, &clocks[0]), spawn(app, &clocks[1])).into();
        Self { replicas, clocks, postgres: postgres.into(), blows: BTreeMap::new() }
    }

    pub fn url(&self, replica: usize) -> &str {
        &self.replicas[replica].1
    }

    pub async fn strike(&self, app: &App, witness: &Witness, blow: Blow, replica: usize) {
        let (process, clock) = (&self.replicas[replica].0, &self.clocks[replica]);
        match blow {
            Blow::Kill => process.signal(Signal::SIGKILL),
            Blow::Cut(length) => {
                app.database_link.cut();
                sleep(length).await;
                app.database_link.restore();
            }
            Blow::Freeze(length) => {
                process.signal(Signal::SIGSTOP);
                sleep(length).await;
                process.signal(Signal::SIGCONT);
            }
            Blow::Skew(by) => {
                clock.set_ahead_by(by);
                sleep(SKEWED_FOR).await;
                clock.set_ahead_by(TimeDelta::zero());
            }
            Blow::Failover { lost } => {
                let mut postgres = self.postgres.lock().await;
                witness.expect_lost_commits(true);
                postgres.catch_up().await;
                postgres.standby.stop().await;
                sleep(lost).await;
                postgres.fail_over().await;
            }
        }
    }

    /// Does what an orchestrator and staff would, and returns once both replicas serve.
    pub async fn mend(&mut self, app: &App, blow: Blow, replica: usize) {
        *self.blows.entry(blow.name()).or_default() += 1;
        if matches!(blow, Blow::Kill) {
            self.replicas[replica] = spawn(app, &self.clocks[replica]).await;
        }
        for (_, url) in &self.replicas {
            let register =
                || http().post(format!("{url}/register")).json(&json!({"redirect_uris": [REDIRECT_URI]}));
            eventually("the replica serves", async || register().send().await.ok()?.error_for_status().ok())
                .await;
        }
        if matches!(blow, Blow::Failover { .. }) {
            let (recovered, ()) = tokio::join!(
                app.admin("recover --reason failover"),
                self.postgres.get_mut().replace_standby()
            );
            assert!(recovered.unwrap()["noticed"].is_string(), "the failover went unnoticed");
        }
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

async fn spawn(app: &App, clock: &SystemClock) -> (Process, String) {
    let mut process = clock.spawn(app.command(&["serve"]).env("BROKER_MCP_LOG", "info"));
    let address = process.word_after("listen=").await;
    (process, format!("http://{address}"))
}
