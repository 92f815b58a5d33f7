//! What the server writes in the journal, and reading a long one.

use serde_json::{Value, json};

use super::brackets;
use crate::support::{Desk, futures_order as order};

#[tokio::test]
async fn an_order_is_journalled_in_the_words_of_place_order() {
    let (_app, desk, id) = Desk::open("").await;
    let mut asked = order("buy", brackets());
    (asked["type"], asked["limitPrice"]) = (json!("limit"), json!(19_900.25));
    let placed = desk.data("place_order", asked.clone()).await;
    let entry = desk.data("journal_read", json!({"kind": "order_placed"})).await[0].take();
    assert_eq!(asked.as_object_mut().unwrap().remove("rationale").unwrap(), entry["text"]);
    (asked["accountId"], asked["contractId"]) = (json!(desk.account), json!(id));
    asked["customTag"] = placed["customTag"].clone();
    assert_eq!(entry["data"], json!({"request": asked, "result": placed}));
}

#[tokio::test]
async fn a_long_journal_survives_its_migration_and_each_filter_finds_the_latest() {
    let (app, desk, _) = Desk::open("").await;
    let as_it_was = "
        DROP INDEX journal_user_id_at_id_idx, journal_user_id_kind_at_id_idx, journal_contract_idx, journal_expr_idx,
            order_writes_user_id_expr_created_at_idx;
        CREATE INDEX ON journal (user_id, id);
        INSERT INTO journal (user_id, at, kind, contract, entry)
        SELECT id, at, kind, ARRAY[CASE WHEN n % 4000 = 1 THEN 'MES' ELSE 'MNQ' END],
            jsonb_build_object('ts', at, 'kind', kind, 'text', n::text, 'tags', ARRAY['t' || n % 3000])
        FROM users, generate_series(1, 10000) AS n, LATERAL (
            SELECT timestamptz '2026-01-01Z' + n * interval '1 second' AS at,
                CASE WHEN n % 2500 = 0 THEN 'lesson' ELSE 'note' END AS kind) AS made";
    app.execute(as_it_was).await.unwrap();
    app.execute(include_str!("../../../migrations/0010_journal_indexes.sql")).await.unwrap();
    for (filter, expected) in [
        (json!({"limit": 2}), json!(["9999", "10000"])),
        (json!({"kind": "lesson", "limit": 3}), json!(["5000", "7500", "10000"])),
        (json!({"tag": "t7"}), json!(["7", "3007", "6007", "9007"])),
        (json!({"contractId": "mes"}), json!(["1", "4001", "8001"])),
        (json!({"since": "2026-01-01T02:46:39Z"}), json!(["9999", "10000"])),
        (json!({"kind": "note", "tag": "t1", "contractId": "MES"}), json!(["1"])),
    ] {
        let found = desk.data("journal_read", filter.clone()).await;
        let texts: Value = found.as_array().unwrap().iter().map(|entry| entry["text"].clone()).collect();
        assert_eq!(texts, expected, "{filter}");
    }
}
