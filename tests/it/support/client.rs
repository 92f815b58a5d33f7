//! An assistant's side of OAuth.

use broker_mcp::vault::sha256_text;
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use super::{Browser, User, http};

/// Nothing listens here: the browser stops short of it.
pub const REDIRECT_URI: &str = "http://127.0.0.1:1/callback";
pub const VERIFIER: &str = "a-verifier-that-is-at-least-forty-three-characters-long";

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub redirect_uri: String,
    pub public_url: String,
    pub replicas: Vec<String>,
    pub http: reqwest::Client,
}

pub fn query_value(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(known, _)| known == name).map(|(_, value)| value.into_owned())
}

impl Client {
    pub fn with_id(id: &str, public_url: &str, replicas: Vec<String>) -> Self {
        Self {
            id: id.into(),
            redirect_uri: REDIRECT_URI.into(),
            public_url: public_url.into(),
            replicas,
            http: http(),
        }
    }

    pub async fn register(public_url: &str, replicas: Vec<String>) -> Self {
        let client = Self::with_id("", public_url, replicas);
        let metadata = json!({"client_name": "Test assistant", "redirect_uris": [REDIRECT_URI]});
        let response = client.http.post(client.endpoint("/register")).json(&metadata).send().await.unwrap();
        assert_eq!(response.status(), StatusCode::CREATED);
        let registered: Value = response.json().await.unwrap();
        Self { id: registered["client_id"].as_str().unwrap().into(), ..client }
    }

    /// On the last replica, as browsers start at the first.
    pub fn endpoint(&self, path: &str) -> String {
        format!("{}{path}", self.replicas.last().unwrap())
    }

    pub fn browser(&self) -> Browser {
        let mut browser = Browser::new(&self.public_url, self.replicas.clone());
        browser.stop_at.clone_from(&self.redirect_uri);
        browser
    }

    /// A valid request, but for `changes`. An empty value leaves the parameter out.
    pub fn authorize_url(&self, changes: &[(&str, &str)]) -> String {
        let (challenge, resource) = (sha256_text(VERIFIER), format!("{}/mcp", self.public_url));
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", &self.redirect_uri),
            ("state", "client-state"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
        ];
        Url::parse_with_params(&format!("{}/authorize", self.public_url), merged(&usual, changes))
            .unwrap()
            .into()
    }

    /// Goes through consent and the broker's login. `choices` are fields of the consent form.
    pub async fn code(
        &self,
        browser: &mut Browser,
        broker_user_id: &str,
        choices: &[(&str, &str)],
    ) -> String {
        let back = browser.sign_in_from(&self.authorize_url(&[]), broker_user_id, choices).await;
        back.location()
            .and_then(|url| query_value(&url, "code"))
            .unwrap_or_else(|| panic!("no code in {back:?}"))
    }

    pub async fn redeem(&self, code: &str, changes: &[(&str, &str)]) -> (StatusCode, Value) {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", &self.redirect_uri),
        ];
        self.post_form("/token", &merged(&usual, changes)).await
    }

    pub async fn refresh(&self, refresh_token: &str) -> (StatusCode, Value) {
        self.post_form("/token", &[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await
    }

    pub async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> (StatusCode, Value) {
        let form = merged(&[("client_id", &self.id)], fields);
        let response = self.http.post(self.endpoint(path)).form(&form).send().await.unwrap();
        (response.status(), response.json().await.unwrap_or_default())
    }

    pub async fn sign_in(self, broker_user_id: &str, choices: &[(&str, &str)]) -> User {
        let mut browser = self.browser();
        let (status, tokens) =
            self.redeem(&self.code(&mut browser, broker_user_id, choices).await, &[]).await;
        assert_eq!(status, StatusCode::OK, "{tokens}");
        User::new(self, &tokens, browser)
    }
}

fn merged<'a>(usual: &[(&'a str, &'a str)], changes: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    kept.chain(changes).filter(|(_, value)| !value.is_empty()).copied().collect()
}
