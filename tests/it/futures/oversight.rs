//! What a futures user sees on `/account`, and staff in the broker's book.

use serde_json::{Value, json};

use super::{brackets, refusal};
use crate::support::{Desk, futures_order as order};

#[tokio::test]
async fn the_account_page_shows_the_futures_limits_and_no_rupees() {
    let (_app, desk, _) = Desk::open("max_daily_loss = 1500").await;
    desk.data("place_order", order("buy", json!({}))).await;
    let page = desk.browser().open("/account").await;
    let text = page.text();
    for words in ["Contracts in one position", "$1,500.00", "Halt my trading", "BUY 1 CON.F.US.MNQ"] {
        assert!(text.contains(words), "{words}: {text}");
    }
    assert!(
        !text.contains('₹') && !text.contains("with your approval") && !page.html.contains("/account/limits")
    );
}

#[tokio::test]
async fn the_book_is_compared_with_legs_closes_changes_and_reused_tags_accounted_for() {
    let (app, desk, id) = Desk::open("max_position_size = 9").await;
    let resting = |tag| order("buy", json!({"type": "limit", "limitPrice": 19_900, "customTag": tag}));
    desk.data("place_order", order("buy", brackets())).await;
    desk.data("close_position", json!({"contractId": id})).await;
    let moved = desk.data("place_order", resting("a")).await["orderId"].take();
    desk.data("modify_order", json!({"orderId": moved, "limitPrice": 19_901})).await;
    refusal(&desk, resting("a")).await;
    desk.data("place_order", resting("b")).await;

    let officer = app.staff_key("compliance").await;
    let findings = async || {
        let book = officer.ask("book", json!({"user": Desk::USER})).await;
        book["orders"].as_array().unwrap().iter().map(|line| line["finding"].clone()).collect::<Value>()
    };
    assert_eq!(findings().await, json!(vec!["agrees"; 5]));
    app.execute(
        "DELETE FROM order_writes WHERE terms -> 'change' ? 'modify';
         UPDATE order_writes SET broker_id = '1', terms = jsonb_set(terms, '{change,place,custom_tag}', '\"c\"')
         WHERE terms #>> '{change,place,custom_tag}' = 'b'",
    )
    .await
    .unwrap();
    let expected = ["agrees", "agrees", "terms_differ", "agrees", "missing_at_broker", "placed_elsewhere"];
    assert_eq!(findings().await, json!(expected));
}
