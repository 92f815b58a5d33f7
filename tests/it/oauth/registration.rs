//! Dynamic registration, and clients with secrets.

use chrono::TimeDelta;
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{assert_refused, client_of};
use crate::support::{App, Client, REDIRECT_URI, http};

async fn register(app: &App, metadata: Value) -> (StatusCode, Value) {
    let response = http().post(format!("{}/register", app.public_url)).json(&metadata).send().await.unwrap();
    (response.status(), response.json().await.unwrap())
}

#[tokio::test]
async fn a_public_client_gets_no_secret_and_unknown_fields_are_ignored() {
    let app = App::start().await;
    let metadata =
        json!({"redirect_uris": [REDIRECT_URI], "application_type": "web", "grant_types": ["other"]});
    let (status, registered) = register(&app, metadata).await;
    assert_eq!(status, StatusCode::CREATED);
    assert_eq!(registered["token_endpoint_auth_method"], "none");
    assert_eq!(registered["redirect_uris"], json!([REDIRECT_URI]));
    assert_eq!(registered.get("client_secret"), None);
}

#[tokio::test]
async fn a_client_with_a_secret_must_show_it_in_the_form_or_the_header() {
    let app = App::start().await;
    let metadata =
        json!({"redirect_uris": [REDIRECT_URI], "token_endpoint_auth_method": "client_secret_post"});
    let (_, registered) = register(&app, metadata).await;
    let secret = registered["client_secret"].as_str().unwrap();
    let client = Client::with_id(registered["client_id"].as_str().unwrap(), &app.public_url, app.urls());
    let code = client.code(&mut client.browser(), App::USER, &[]).await;

    assert_refused(client.redeem(&code, &[]).await, "invalid_client");
    assert_refused(client.redeem(&code, &[("client_secret", "wrong")]).await, "invalid_client");
    let (status, tokens) = client.redeem(&code, &[("client_secret", secret)]).await;
    assert_eq!(status, StatusCode::OK);

    let form =
        [("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())];
    for (given, expected) in [("wrong", StatusCode::UNAUTHORIZED), (secret, StatusCode::OK)] {
        let request = http().post(client.endpoint("/token")).basic_auth(&client.id, Some(given));
        let response = request.form(&form).send().await.unwrap();
        assert_eq!(response.status(), expected);
        assert_eq!(response.headers()["cache-control"], "no-store");
    }
    assert!(!app.rows("SELECT * FROM clients").await[0].to_string().contains(secret));
}

#[tokio::test]
async fn bad_metadata_is_refused_with_its_cause_and_stores_nothing() {
    let app = App::start().await;
    let too_long = format!("https://a.example/{}", "x".repeat(2000));
    let cases = [
        (json!({}), "invalid_redirect_uri", "1 to 10"),
        (json!({"redirect_uris": vec![REDIRECT_URI; 11]}), "invalid_redirect_uri", "1 to 10"),
        (json!({"redirect_uris": ["http://a.example/cb"]}), "invalid_redirect_uri", "https"),
        (json!({"redirect_uris": [too_long]}), "invalid_redirect_uri", "2000"),
        (json!({"redirect_uris": vec![&too_long[..700]; 3]}), "invalid_redirect_uri", "2048 bytes in all"),
        (json!({"redirect_uris": REDIRECT_URI}), "invalid_client_metadata", "JSON"),
        (
            json!({"redirect_uris": [REDIRECT_URI], "token_endpoint_auth_method": "tls_client_auth"}),
            "invalid_client_metadata",
            "token_endpoint_auth_method",
        ),
        (json!({"client_name": "x".repeat(40_000)}), "invalid_request", "32 KiB"),
    ];
    for (metadata, error, cause) in cases {
        let refusal = register(&app, metadata).await;
        assert!(refusal.1.to_string().contains(cause), "{refusal:?}");
        assert_refused(refusal, error);
    }
    assert_eq!(app.rows("SELECT FROM clients").await.len(), 0);
}

#[tokio::test]
async fn a_registration_expires_unless_a_user_consents_to_it() {
    let (app, mut user) = App::with_user().await;
    let unused = client_of(&app).await;
    app.clock.advance(TimeDelta::days(8));
    assert_refused(unused.refresh("any").await, "invalid_client");
    user.refresh().await;
}

#[tokio::test]
async fn a_registration_that_expires_during_a_sign_in_still_gets_its_code() {
    let app = App::start().await;
    let client = client_of(&app).await;
    app.clock.advance(TimeDelta::days(7) - TimeDelta::minutes(1));
    let mut browser = client.browser();
    let callback = browser.callback_from(&client.authorize_url(&[]), App::USER).await;
    app.clock.advance(TimeDelta::seconds(70));
    app.replicas[0].gateway.services.oauth.sweep().await.unwrap();
    let back = browser.open(callback.as_str()).await;
    assert!(back.location().is_some_and(|url| url.as_str().contains("code=")), "{}", back.text());
}
