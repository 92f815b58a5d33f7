//! From the connector URL alone to a token that anyone can verify.

use chrono::TimeDelta;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::document;
use crate::support::{App, Setup, User, http};

#[tokio::test]
async fn the_challenge_leads_to_both_metadata_documents() {
    let app = App::start().await;
    let base = &app.public_url;
    let probe = http().post(format!("{base}/mcp")).send().await.unwrap();
    let metadata = format!("{base}/.well-known/oauth-protected-resource/mcp");
    assert_eq!(probe.status(), StatusCode::UNAUTHORIZED);
    assert_eq!(
        probe.headers()["www-authenticate"],
        format!(r#"Bearer resource_metadata="{metadata}", scope="read""#)
    );

    let resource = document(&metadata).await;
    assert_eq!(resource, document(&format!("{base}/.well-known/oauth-protected-resource")).await);
    assert_eq!(resource["resource"], format!("{base}/mcp"));
    assert_eq!(resource["authorization_servers"], json!([base]));
    assert_eq!(resource["scopes_supported"], json!(["read"]));

    let server = document(&format!("{base}/.well-known/oauth-authorization-server")).await;
    let expected = json!({
        "issuer": base,
        "authorization_endpoint": format!("{base}/authorize"),
        "token_endpoint": format!("{base}/token"),
        "registration_endpoint": format!("{base}/register"),
        "revocation_endpoint": format!("{base}/revoke"),
        "scopes_supported": ["read", "offline_access"],
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(server[key], *value, "{key}");
    }
    assert!(server["token_endpoint_auth_methods_supported"].as_array().unwrap().contains(&json!("none")));
}

#[tokio::test]
async fn the_published_keys_of_any_replica_verify_an_access_token() {
    let (app, user) = Setup { start_at: None, ..Setup::replicas(2) }.with_user().await;
    let server = document(&format!("{}/.well-known/oauth-authorization-server", app.public_url)).await;
    let published = document(server["jwks_uri"].as_str().unwrap()).await;
    assert_eq!(published["keys"][0].get("d"), None);
    let keys: JwkSet = serde_json::from_value(published).unwrap();
    let id = jsonwebtoken::decode_header(&user.access_token).unwrap().kid.unwrap();
    let key = DecodingKey::from_jwk(keys.find(&id).unwrap()).unwrap();
    let mut validation = Validation::new(Algorithm::EdDSA);
    validation.set_issuer(&[&app.public_url]);
    validation.set_audience(&[format!("{}/mcp", app.public_url)]);

    let claims = jsonwebtoken::decode::<Value>(&user.access_token, &key, &validation).unwrap().claims;
    assert_eq!(json!([claims["sub"]]), app.column("SELECT id FROM users").await);
    assert_eq!((&claims["client_id"], &claims["scope"]), (&json!(user.client.id), &json!("read")));
    assert!(!claims.to_string().contains(App::USER));
}

#[tokio::test]
async fn only_our_own_unexpired_access_token_is_admitted() {
    let ((app, mut user), (_elsewhere, stranger)) = tokio::join!(App::with_user(), App::with_user());
    let neighbour = app.sign_in("CD5678").await;
    let signed_part = neighbour.access_token.rsplit_once('.').unwrap().0;
    let mismatched = format!("{signed_part}.{}", user.access_token.rsplit_once('.').unwrap().1);
    for token in [&stranger.access_token, &user.refresh_token, &mismatched, &format!("{signed_part}.")] {
        let mut other: User = user.clone();
        other.access_token.clone_from(token);
        assert!(!other.is_admitted().await, "{token}");
    }

    assert!(user.is_admitted().await);
    app.clock.advance(TimeDelta::minutes(31));
    let expired = user.post().send().await.unwrap();
    assert_eq!(expired.status(), StatusCode::UNAUTHORIZED);
    assert!(expired.headers()["www-authenticate"].to_str().unwrap().contains(r#"error="invalid_token""#));
    user.refresh().await;
    assert!(user.is_admitted().await);
}
