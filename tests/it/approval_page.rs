//! What the approval page tells a person.

use broker_mcp::sandbox::{Effect, Fault};
use serde_json::json;

use crate::support::{Setup, buy_infy};

#[tokio::test]
async fn an_order_that_the_broker_took_and_then_rejected_is_not_shown_as_sent() {
    let app = Setup::trading("max_order_value = 900000000\nmax_day_value = 900000000").start().await;
    let user = app.sign_in_to_trade("NEW1").await;
    let page = user.press_approve(&user.data("place_order", buy_infy(50_000)).await).await.text();
    assert!(page.contains("Not placed") && page.contains("Rejected") && !page.contains("Sent to"), "{page}");
}

#[tokio::test]
async fn a_basket_that_stopped_halfway_says_so() {
    let (app, user) = Setup::trading("").with_trader().await;
    for effect in [Effect::Delay { millis: 0 }, Effect::error(400, "InputException", "Not today")] {
        app.sandbox.inject(Fault::on("/orders", effect).method("POST").times(1));
    }
    let basket = user.data("place_basket", json!({"orders": [buy_infy(1), buy_infy(2), buy_infy(3)]})).await;
    let page = user.press_approve(&basket).await.text();
    for words in ["Only partly sent", "1. Filled", "2. Refused by your broker", "Not today", "3. Not sent"] {
        assert!(page.contains(words), "{words}: {page}");
    }
}

#[tokio::test]
async fn an_unknown_outcome_is_checked_again_only_when_the_reader_asks() {
    let (app, user) = Setup::trading("").with_trader().await;
    app.sandbox.inject(Fault::on("/orders", Effect::html(504, "Timeout")).method("POST"));
    let page = user.press_approve(&user.data("place_order", buy_infy(1)).await).await;
    assert!(
        page.text().contains("Outcome unknown") && page.text().contains("Check again"),
        "{}",
        page.text()
    );
    assert!(!page.html.contains("http-equiv") && !page.headers.contains_key("refresh"));
}

#[tokio::test]
async fn an_assistant_that_borrows_a_known_name_is_marked() {
    let (app, user) = Setup::trading("").with_trader().await;
    let proposal = user.data("place_order", buy_infy(1)).await;
    let page = async || user.browser().open(proposal["approval_url"].as_str().unwrap()).await.text();
    let honest = page().await;
    assert!(honest.contains("chose that name itself") && !honest.contains("that we know"), "{honest}");
    app.execute("UPDATE clients SET name = 'ChatGPT'").await.unwrap();
    assert!(page().await.contains("This is not the ChatGPT that we know"));
}
