//! Rotating each key under running replicas.

use serde_json::json;

use super::{Replica, app, run};
use crate::support::{App, Client, User, eventually};

fn key_id(user: &User) -> String {
    jsonwebtoken::decode_header(&user.access_token).unwrap().kid.unwrap()
}

#[tokio::test]
async fn a_new_token_key_is_known_everywhere_before_it_signs() {
    let app = app("").await;
    let (first, second) = tokio::join!(Replica::start(&app), Replica::start(&app));
    let earlier = first.sign_in(&app).await;
    run(&app, &["keys", "rotate", "token"]).await.unwrap();
    let mut user = earlier.clone();
    eventually("the new key signs", async || {
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        user.refresh().await;
        assert!(user.at(&second.url).is_admitted().await);
        (key_id(&user) != key_id(&earlier)).then_some(())
    })
    .await;
    assert!(earlier.at(&second.url).is_admitted().await);

    app.execute("UPDATE stored_keys SET created_at = created_at - interval '1 hour'").await.unwrap();
    let kept = "SELECT generation FROM stored_keys WHERE purpose = 'access_token'";
    eventually("the old key is erased", async || (app.column(kept).await == json!([2])).then_some(())).await;
    assert!(user.is_admitted().await);
}

#[tokio::test]
async fn checkpoints_verify_with_the_old_key_and_the_new() {
    let app = app("").await;
    let replica = Replica::start(&app).await;
    replica.sign_in(&app).await;
    let last_line = |printed: String| printed.lines().last().unwrap().parse().unwrap();
    let old = last_line(run(&app, &["audit", "key"]).await.unwrap());
    let new = last_line(run(&app, &["keys", "rotate", "checkpoint"]).await.unwrap());
    assert_ne!(old, new);
    let notes = eventually("the new key signs", async || {
        let notes = app.column("SELECT note FROM audit_checkpoints ORDER BY number DESC").await;
        broker_mcp::audit::Checkpoint::verified(notes[0].as_str()?, &[new]).is_ok().then_some(notes)
    });
    for note in notes.await.as_array().unwrap() {
        broker_mcp::audit::Checkpoint::verified(note.as_str().unwrap(), &[old]).unwrap();
    }
}

#[tokio::test]
async fn after_a_reseal_nothing_needs_the_old_master_key() {
    const VARIABLE: &str = "BROKER_MCP_MASTER_KEY";
    let mut app = app("").await;
    let old = app.environment.iter().find(|(name, _)| name == VARIABLE).unwrap().1.clone();
    let new =
        String::from_utf8(crate::support::command(&["keys", "generate"]).output().unwrap().stdout).unwrap();
    app.set_variable(VARIABLE, &format!("{old},{new}"));
    let replica = Replica::start(&app).await;
    let mut user = replica.sign_in(&app).await;
    let rotated = user.refresh_token.clone();
    user.refresh().await;
    let mut browser = user.client.browser();
    let page = browser.open("/reconnect?broker=test").await;
    browser.submit(&page, &[]).await;
    assert_eq!(app.rows("SELECT FROM sign_ins").await.len(), 1);

    app.set_variable(VARIABLE, &format!("{new},{old}"));
    let printed = run(&app, &["keys", "reseal"]).await.unwrap();
    assert!(printed.contains("Resealed 5 secrets") && printed.contains("the old key may go"), "{printed}");
    assert_eq!(user.data("get_profile", json!({})).await["user_id"], App::USER);

    app.set_variable(VARIABLE, &new);
    let renewed = Replica::start(&app).await;
    assert_eq!(user.at(&renewed.url).data("get_profile", json!({})).await["user_id"], App::USER);
    let client = Client::with_id(&user.client.id, &app.public_url, vec![renewed.url.clone()]);
    assert_eq!(client.refresh(&rotated).await.1["refresh_token"], user.refresh_token);

    // The first replica still seals with the old key.
    replica.sign_in(&app).await;
    assert!(run(&app, &["keys", "reseal"]).await.unwrap_err().contains("keep the old key"));
}
