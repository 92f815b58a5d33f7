//! Trading a code for tokens.

use chrono::TimeDelta;
use futures_util::future::join_all;
use reqwest::StatusCode;
use serde_json::json;

use super::{assert_refused, client_of, revocation_reasons};
use crate::support::{App, Client, Setup, User, eventually, query_value};

#[tokio::test]
async fn a_code_is_bound_to_its_verifier_redirect_resource_and_client() {
    let app = App::start().await;
    let (client, other) = (client_of(&app).await, client_of(&app).await);
    let cases = [
        ("code_verifier", "another-verifier-that-is-at-least-forty-three-long", "invalid_grant"),
        ("code_verifier", "", "invalid_request"),
        ("redirect_uri", "http://127.0.0.1:2/callback", "invalid_grant"),
        ("resource", "https://other.example/mcp", "invalid_target"),
        ("client_id", &other.id, "invalid_grant"),
        ("client_id", "unknown", "invalid_client"),
        ("code", "unknown", "invalid_grant"),
        ("grant_type", "password", "unsupported_grant_type"),
    ];
    for (name, value, error) in cases {
        let code = client.code(&mut client.browser(), App::USER, &[]).await;
        assert_refused(client.redeem(&code, &[(name, value)]).await, error);
    }
    let code = client.code(&mut client.browser(), App::USER, &[]).await;
    app.clock.advance(TimeDelta::seconds(121));
    assert_refused(client.redeem(&code, &[]).await, "invalid_grant");
    assert_eq!(app.rows("SELECT FROM refresh_tokens").await.len(), 0);
}

#[tokio::test]
async fn every_usual_spelling_of_the_resource_means_the_connector() {
    let app = Setup { public_url: Some("https://mcp.example.in"), ..Setup::default() }.start().await;
    let client = client_of(&app).await;
    let spellings = [
        "",
        "https://mcp.example.in/mcp/",
        "https://mcp.example.in",
        "https://mcp.example.in:443/",
        "HTTPS://MCP.EXAMPLE.IN/mcp",
    ];
    for resource in spellings {
        let (changes, mut browser) = ([("resource", resource)], client.browser());
        let back = browser.sign_in_from(&client.authorize_url(&changes), App::USER, &[]).await;
        let (_, tokens) =
            client.redeem(&query_value(&back.location().unwrap(), "code").unwrap(), &changes).await;
        assert!(User::new(client.clone(), &tokens, browser).is_admitted().await, "{resource}");
    }
}

#[tokio::test]
async fn a_native_client_may_pick_another_loopback_port() {
    let app = App::start().await;
    let client = Client { redirect_uri: "http://127.0.0.1:2/callback".into(), ..client_of(&app).await };
    assert!(client.sign_in(App::USER, &[]).await.is_admitted().await);
}

#[tokio::test]
async fn a_code_works_once_and_its_replay_revokes_what_it_gave() {
    let app = Setup::replicas(2).start().await;
    let client = client_of(&app).await;
    let code = client.code(&mut client.browser(), App::USER, &[]).await;
    let at = |url: &String| Client { replicas: vec![url.clone()], ..client.clone() };
    let racers: Vec<_> = app.urls().iter().cycle().take(4).map(at).collect();
    let answers = join_all(racers.iter().map(|racer| racer.redeem(&code, &[]))).await;

    let (won, lost): (Vec<_>, Vec<_>) =
        answers.into_iter().partition(|(status, _)| *status == StatusCode::OK);
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|answer| assert_refused(answer, "invalid_grant"));
    assert!(!User::new(client.clone(), &won[0].1, client.browser()).is_admitted().await);
    assert_eq!(revocation_reasons(&app).await, json!(["code_reused"]));
}

#[tokio::test]
async fn codes_and_refresh_tokens_are_stored_as_hashes() {
    let app = App::start().await;
    let client = client_of(&app).await;
    let code = client.code(&mut client.browser(), App::USER, &[]).await;
    let (_, tokens) = client.redeem(&code, &[]).await;
    let token = tokens["refresh_token"].as_str().unwrap();
    let hashed = format!(
        "SELECT FROM authorization_codes JOIN refresh_tokens USING (grant_id)
         WHERE code_hash = sha256('{code}') AND token_hash = sha256('{token}')"
    );
    assert_eq!(app.rows(&hashed).await.len(), 1);
}

#[tokio::test]
async fn a_commit_that_an_outage_hides_does_not_cost_the_sign_in() {
    for (event, first_answer) in [("INSERT ON refresh_tokens", 503), ("UPDATE ON authorization_codes", 200)] {
        let app = App::start().await;
        let client = client_of(&app).await;
        let code = client.code(&mut client.browser(), App::USER, &[]).await;
        let hold_the_commit = format!(
            "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
             CREATE CONSTRAINT TRIGGER hold AFTER {event} INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()"
        );
        app.execute(&hold_the_commit).await.unwrap();
        let mut blocker = app.database.owner.begin().await.unwrap();
        sqlx::query("SELECT pg_advisory_xact_lock(7)").execute(&mut *blocker).await.unwrap();
        let strike = async {
            let waiting = "SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
                           WHERE NOT granted AND objid = 7 AND datname = current_database()";
            eventually("it is committing", async || app.rows(waiting).await.pop()).await;
            app.database_link.cut();
        };
        let (mut answer, ()) = tokio::join!(client.redeem(&code, &[]), strike);
        blocker.rollback().await.unwrap();
        assert_eq!(answer.0, first_answer, "{event}");
        eventually("it has committed", async || app.rows("SELECT FROM refresh_tokens").await.pop()).await;

        app.database_link.restore();
        let settled =
            |answer: (StatusCode, _)| (answer.0 != StatusCode::SERVICE_UNAVAILABLE).then_some(answer);
        if answer.0 != StatusCode::OK {
            answer = eventually("it answers", async || settled(client.redeem(&code, &[]).await)).await;
        }
        let token = answer.1["refresh_token"].as_str().unwrap_or_else(|| panic!("{event}: {answer:?}"));
        assert_eq!(eventually("it refreshes", async || settled(client.refresh(token).await)).await.0, 200);
        let replayed = eventually("it answers", async || settled(client.redeem(&code, &[]).await)).await;
        assert_refused(replayed, "invalid_grant");
    }
}
