//! An assistant on the futures tools, signed in with a key.

use std::collections::BTreeMap;

use broker_mcp::sandbox::{Effect, FUTURES_API_KEY, Fault};
use serde_json::{Value, json};

use super::{App, Browser, Client, Setup, query_value};

pub const RATIONALE: &str = "a test of the futures tools";

pub struct Desk {
    pub client: Client,
    pub token: String,
    pub account: i32,
    cookies: BTreeMap<String, String>,
}

impl Setup {
    /// A futures sandbox with trading on, and these keys in `[trading.futures]`.
    pub fn futures(limits: &str) -> Self {
        let config = format!(
            "[limits]\ncalls_per_minute = 100000\nanonymous_per_minute = 100000\n\
             [trading]\nmode = 'approval'\n[trading.futures]\n{limits}"
        );
        Self { profile: "projectx", broker: "sandbox = true".into(), ..Self::config(&config) }
    }
}

impl Desk {
    pub const USER: &str = "ann";

    /// With MNQ held at 20,000, and its id.
    pub async fn open(limits: &str) -> (App, Self, String) {
        Self::of(Setup::futures(limits)).await
    }

    pub async fn of(setup: Setup) -> (App, Self, String) {
        let app = setup.start().await;
        let desk = Self::sign_in(&app, app.urls(), Self::USER).await;
        let contract = desk.data("get_contract", json!({"contractId": "MNQ"})).await;
        let id = contract["id"].as_str().unwrap().to_owned();
        app.sandbox.set_futures_price(&id, Some(20_000.0));
        (app, desk, id)
    }

    pub async fn sign_in(app: &App, replicas: Vec<String>, user_name: &str) -> Self {
        let client = Client::register(&app.public_url, replicas).await;
        let mut browser = client.browser();
        let token = Self::token(&client, &mut browser, user_name).await;
        Self { client, token, account: app.sandbox.futures_account_id(user_name), cookies: browser.cookies }
    }

    pub async fn token(client: &Client, browser: &mut Browser, user_name: &str) -> String {
        let resource = format!("{}/mcp/futures", client.public_url);
        let consent = browser.open(&client.authorize_url(&[("resource", &resource)])).await;
        let page = browser.submit(&consent, &[("trade", "yes")]).await;
        let back = browser.submit(&page, &[("user_name", user_name), ("api_key", FUTURES_API_KEY)]).await;
        let code =
            back.location().and_then(|url| query_value(&url, "code")).unwrap_or_else(|| panic!("{back:?}"));
        client.redeem(&code, &[]).await.1["access_token"].as_str().unwrap().to_owned()
    }

    /// The browser in which the user signed in.
    pub fn browser(&self) -> Browser {
        let mut browser = self.client.browser();
        browser.cookies = self.cookies.clone();
        browser
    }

    /// Adds the account to a tool's arguments, if it takes one.
    pub fn request(&self, url: &str, tool: &str, mut arguments: Value) -> reqwest::RequestBuilder {
        let takes_none = ["contract", "bars", "quote", "config", "accounts", "journal"]
            .iter()
            .any(|word| tool.contains(word));
        if !takes_none && arguments.get("accountId").is_none() {
            arguments["accountId"] = self.account.into();
        }
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        self.client.http.post(format!("{url}/mcp/futures")).bearer_auth(&self.token).json(&message)
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let response = self.request(&self.client.replicas[0], tool, arguments).send().await.unwrap();
        bare_result(&response.json().await.unwrap())
    }

    pub async fn data(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).await.unwrap_or_else(|failure| panic!("{tool} failed: {failure}"))
    }

    /// The guardrails must refuse with these words, and no write may reach the broker.
    pub async fn is_blocked(&self, app: &App, tool: &str, arguments: Value, words: &str) {
        let writes = || {
            let is_write = |path: &str| {
                ["/place", "/modify", "/cancel", "loseContract"].iter().any(|end| path.ends_with(end))
            };
            app.broker_requests("/api").iter().filter(|request| is_write(&request.path)).count()
        };
        let before = writes();
        let text = self.call(tool, arguments).await.unwrap_err();
        assert!(
            text.starts_with("Blocked by risk guardrail: ") && text.contains(words),
            "{words:?} is not in {text}"
        );
        assert_eq!(writes(), before);
    }
}

/// A market order for one MNQ, but for `changes`.
pub fn futures_order(side: &str, changes: Value) -> Value {
    let mut order =
        json!({"contractId": "MNQ", "side": side, "type": "market", "size": 1, "rationale": RATIONALE});
    order.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    order
}

pub fn bare_result(reply: &Value) -> Result<Value, String> {
    let [item] = reply["result"]["content"].as_array().unwrap_or_else(|| panic!("{reply}")).as_slice() else {
        panic!("{reply}")
    };
    let text = item["text"].as_str().unwrap();
    if reply["result"]["isError"] == true {
        Err(text.into())
    } else {
        Ok(serde_json::from_str(text).unwrap())
    }
}

pub fn json_reply(path: &str, body: impl ToString) -> Fault {
    Fault::on(
        path,
        Effect::Reply { status: 200, content_type: "application/json".into(), body: body.to_string() },
    )
}
