//! A client's own web host on loopback, and its signing key.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use axum::Router;
use axum::http::{StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use broker_mcp::app::server::{Server, listen};
use broker_mcp::oauth::Oauth;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{App, Client, REDIRECT_URI};

#[derive(Default)]
struct Site {
    pages: HashMap<String, (StatusCode, String)>,
    asked: Vec<String>,
}

pub struct Host {
    pub url: String,
    site: Arc<Mutex<Site>>,
    _server: Server,
}

impl Host {
    /// A path that was not published never answers.
    pub fn start() -> Self {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
        let site = Arc::<Mutex<Site>>::default();
        let served = Arc::clone(&site);
        let answer = async move |uri: Uri| {
            served.lock().asked.push(uri.path().into());
            let page = served.lock().pages.get(uri.path()).cloned();
            if page.is_none() {
                tokio::time::sleep(Duration::from_secs(60)).await;
            }
            let (status, body) = page.unwrap_or_default();
            (status, [("cache-control", "public, max-age=600"), ("location", "/moved")], body)
        };
        Self { url, site, _server: Server::start(listener, Router::new().fallback(answer)) }
    }

    pub fn publish(&self, path: &str, status: u16, body: &Value) {
        self.site.lock().pages.insert(path.into(), (status.try_into().unwrap(), body.to_string()));
    }

    /// Publishes a valid document, but for `changes`.
    pub fn client(&self, app: &App, path: &str, status: u16, changes: Value) -> Client {
        let id = format!("{}{path}", self.url);
        let usual = json!({"client_id": id, "client_name": "Helper", "redirect_uris": [REDIRECT_URI]});
        self.publish(path, status, &changed(usual, changes));
        Client::with_id(&id, &app.public_url, app.urls())
    }

    /// The paths asked for since the last call.
    pub fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.site.lock().asked)
    }
}

pub struct Key {
    id: &'static str,
    pair: KeyPair,
}

impl Key {
    pub fn new(id: &'static str) -> Self {
        Self { id, pair: KeyPair::generate(KeySize::Rsa2048).unwrap() }
    }

    pub fn jwks(&self) -> Value {
        let PublicKeyComponents::<Vec<u8>> { n, e } = self.pair.public_key().into();
        let key = json!({"kty": "RSA", "alg": "RS256", "kid": self.id, "n": BASE64.encode(n), "e": BASE64.encode(e)});
        json!({"keys": [{"kty": "a kind from the future"}, key]})
    }

    /// A valid assertion, but for `changes`.
    pub fn sign(&self, app: &App, client: &Client, changes: Value) -> String {
        let usual = json!({
            "iss": client.id,
            "sub": client.id,
            "aud": format!("{}/token", app.public_url),
            "exp": app.clock.now().timestamp() + 60,
            "jti": uuid::Uuid::new_v4(),
        });
        let parts = [json!({"alg": "RS256", "kid": self.id}), changed(usual, changes)];
        let message = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.pair.public_modulus_len()];
        let random = aws_lc_rs::rand::SystemRandom::new();
        self.pair.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).unwrap();
        format!("{message}.{}", BASE64.encode(signature))
    }
}

/// The fields of a token request that carry an assertion. They leave `client_id` out, as RFC 7521 allows.
pub fn asserted(assertion: &str) -> [(&str, &str); 3] {
    [("client_assertion_type", Oauth::ASSERTION_TYPE), ("client_assertion", assertion), ("client_id", "")]
}

pub async fn refresh_asserted(client: &Client, tokens: &Value, assertion: &str) -> (StatusCode, Value) {
    let refresh =
        [("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())];
    client.post_form("/token", &[&refresh[..], &asserted(assertion)].concat()).await
}

fn changed(mut usual: Value, changes: Value) -> Value {
    usual.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    usual
}
