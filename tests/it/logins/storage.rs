//! Tokens at rest, and settings that no longer fit them.

use broker_mcp::app::server::listen;
use broker_mcp::vault::Vault;
use secrecy::ExposeSecret;

use super::{OTHER_USER, account_of, reconnect, reconnect_link, wait_one_second};
use crate::support::App;

const MASTER_KEY: &str = "BROKER_MCP_MASTER_KEY";

#[tokio::test]
async fn a_swapped_or_damaged_token_forces_a_clean_reconnect() {
    let (app, me) = App::with_user().await;
    let they = app.sign_in(OTHER_USER).await;
    let swapped = "(SELECT sealed_token FROM logins AS other WHERE other.user_id <> logins.user_id)";
    for damage in [swapped, "substring(sealed_token FOR 30)"] {
        app.execute(&format!("UPDATE logins SET sealed_token = {damage}")).await.unwrap();
        wait_one_second().await;
        for (user, id) in [(&me, App::USER), (&they, OTHER_USER)] {
            reconnect(&app, &reconnect_link(user).await, id).await;
            assert_eq!(account_of(user).await, id);
        }
    }
    assert_eq!(app.broker_requests("/user/margins").len(), 0);
}

#[tokio::test]
async fn a_wrong_master_key_refuses_to_start_and_erases_nothing() {
    let (mut app, user) = App::with_user().await;
    let address = app.stop().await[0];
    let sealed = "SELECT sealed FROM stored_keys UNION SELECT sealed_token FROM logins ORDER BY 1";
    let before = app.column(sealed).await;
    let right = app.environment.iter().find(|(name, _)| name == MASTER_KEY).unwrap().1.clone();
    let other = Vault::generate_master_key().expose_secret().to_owned();
    let same_id = format!("{}:{}", right.split_once(':').unwrap().0, other.split_once(':').unwrap().1);
    for wrong in [&other, &same_id] {
        app.set_variable(MASTER_KEY, wrong);
        let refusal = format!("{:#}", app.start_replica(listen(address).unwrap()).await.unwrap_err());
        assert!(refusal.contains("master key is not the one"), "{refusal}");
        assert_eq!(app.column(sealed).await, before);
    }

    app.set_variable(MASTER_KEY, &format!("{other},{right}"));
    app.start_replica(listen(address).unwrap()).await.unwrap();
    assert_eq!(account_of(&user).await, App::USER);
}

#[tokio::test]
async fn an_app_pointed_at_another_broker_refuses_to_start() {
    let (mut app, user) = App::with_user().await;
    let (address, original) = (app.stop().await[0], app.config.clone());
    let api_url = format!("api_url = '{}", app.sandbox_url);
    for (from, to) in
        [("'kite'", "'blinkx'"), ("'kite'", "'sandbox'"), (&api_url, &format!("{api_url}/other"))]
    {
        app.config = original.replace(from, to);
        let refusal = format!("{:#}", app.start_replica(listen(address).unwrap()).await.unwrap_err());
        assert!(refusal.contains("give the new broker another `id`"), "{refusal}");
    }
    app.config = original;
    app.start_replica(listen(address).unwrap()).await.unwrap();
    assert_eq!(account_of(&user).await, App::USER);
}

#[tokio::test]
async fn a_user_is_found_by_each_of_their_names() {
    let (app, _user) = App::with_user().await;
    let user = app.rows("SELECT id, broker FROM users").await.remove(0);
    let (id, broker) = (user["id"].as_str().unwrap(), user["broker"].as_str().unwrap());
    let find = async |name: &str| broker_mcp::logins::find_user(&app.database.owner, name).await;
    for name in [" ab1234 ", &format!("{broker}:AB1234"), &id.to_uppercase()] {
        assert_eq!(find(name).await.unwrap().to_string(), id, "{name}");
    }
    assert!(find("other:AB1234").await.is_err());
}
