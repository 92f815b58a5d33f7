//! The compliance queries, search and export, and the read-only role.

mod breaches;
mod reconciliation;
mod search;

use std::io::Write;
use std::path::Path;

use broker_mcp::sandbox::{Effect, Fault};
use broker_mcp::vault::sha256;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::{App, Setup, StaffKey, User, buy_infy, http, output_of};

const TRADER: &str = "NEW1";
const EXPORTS: &str = "SELECT client_id || ' ' || outcome FROM audit_log WHERE tool = 'export' ORDER BY 1";

async fn desk() -> (App, User, StaffKey) {
    let mut setup = Setup::trading("");
    setup.config = setup.config.replace("direct = true", "source = '127.0.0.1'");
    let app = setup.start().await;
    app.sandbox.set_price("NSE:INFY", 1500.0);
    let (user, officer) = (app.sign_in_to_trade(TRADER).await, app.staff_key("compliance").await);
    (app, user, officer)
}

fn resting(quantity: i64) -> Value {
    let mut order = buy_infy(quantity);
    (order["order_type"], order["price"]) = (json!("LIMIT"), json!(1480));
    order
}

fn each(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[tokio::test]
async fn the_story_of_an_order_runs_from_the_request_to_the_brokers_reply() {
    let (app, user, officer) = desk().await;
    let request = user.trade("place_order", buy_infy(2)).await;
    user.trade("place_order", buy_infy(3)).await;
    let order = request["legs"][0]["order_id"].as_str().unwrap();
    let story = officer.ask("order", json!({"id": order})).await;
    let steps = story.as_array().unwrap();
    let own = steps.iter().filter(|step| step["step"] != "get_order_requests").cloned().collect();
    assert_eq!(each(&own, "step"), json!(["request", "place_order", "approve", "send", "outcome"]));
    assert!(own[2]["details"]["shown"].to_string().contains("INFY"), "{own}");
    assert_eq!(
        [&own[3]["egress_address"], &own[4]["outcome"], &own[4]["order_id"]],
        ["127.0.0.1", "accepted", order]
    );
    assert_eq!(
        app.admin(&format!("order --id {}", request["request_id"].as_str().unwrap())).await,
        Ok(story)
    );
    assert_eq!(officer.status("order", json!({"id": "1"})).await, 404);

    let access = officer.ask("access", json!({"user": "new1"})).await;
    assert_eq!([&access[0]["may_trade"], &access[0]["is_live"]], [true, true]);
    assert_eq!(each(&access, "disclosure"), app.column("SELECT text FROM disclosures").await);
}

#[tokio::test]
async fn activity_and_refusals_are_counted_by_the_day_in_india() {
    let (app, user, officer) = desk().await;
    user.trade("place_basket", json!({"orders": [resting(1), resting(2), resting(3)]})).await;
    let refusal = user.failure("place_order", buy_infy(90_000)).await;
    // The first two are within one second, but not the same second of the clock.
    let spread = "UPDATE order_writes SET sent_at = timestamptz '2026-08-18 10:01+05:30' + leg * interval '0.7 seconds'";
    app.execute(spread).await.unwrap();
    app.clock.set(crate::support::ist("2026-08-19 00:05"));
    app.sign_in(TRADER).await.data("get_holdings", json!({})).await;

    let days = officer.ask("activity", json!({"from": "2026-08-01"})).await;
    let fields = [
        "day",
        "calls",
        "failed_calls",
        "order_requests",
        "writes_sent",
        "peak_writes_per_second",
        "peak_writes_per_minute",
    ];
    let expected = json!([["2026-08-18", "2026-08-19"], [3, 1], [1, 0], [1, 0], [3, 0], [2, 0], [3, 0]]);
    assert_eq!(json!(fields.map(|field| each(&days, field))), expected);
    assert_eq!(officer.ask("refusals", json!({})).await, json!([]));
    let refused = app.admin("refusals --user new1 --to 2026-08-18").await.unwrap();
    assert_eq!(each(&refused, "rule"), json!([refusal["code"]]));
    assert_eq!(officer.status("activity", json!({"from": "2026-08-20"})).await, 400);
}

#[tokio::test]
async fn the_book_shows_each_difference_and_says_when_it_cannot_be_read() {
    let (app, user, officer) = desk().await;
    let basket = user.trade("place_basket", json!({"orders": ([1, 2, 3, 4].map(resting))})).await;
    user.trade("modify_order", json!({"order_id": basket["legs"][0]["order_id"], "quantity": 9})).await;
    let compare = async || officer.ask("book", json!({"user": TRADER})).await;
    assert_eq!(each(&compare().await["orders"], "finding"), json!(["agrees", "agrees", "agrees", "agrees"]));

    app.execute(
        "UPDATE order_writes SET terms = jsonb_set(terms, '{quantity}', '7') WHERE leg = 2;
         UPDATE order_writes SET state = 'not_sent', broker_id = NULL WHERE leg = 3;
         UPDATE order_writes SET tag = 'other', broker_id = '1' WHERE leg = 4",
    )
    .await
    .unwrap();
    let book = compare().await;
    let expected = json!([
        "agrees",
        "terms_differ",
        "unexpected_at_broker",
        "missing_at_broker",
        "unexpected_at_broker"
    ]);
    assert_eq!((each(&book["orders"], "finding"), &book["discrepancies"]), (expected, &json!(4)));

    app.sandbox.inject(Fault::on("/orders", Effect::data(json!("not a list"))));
    let unread = compare().await;
    app.sandbox.clear_faults();
    app.sandbox.expire_tokens(TRADER);
    for (book, why) in [(unread, "cannot be read"), (compare().await, "no live login")] {
        assert!(book["not_compared"].as_str().unwrap().contains(why), "{book}");
        assert_eq!(
            (&book["discrepancies"], each(&book["orders"], "finding")),
            (&Value::Null, json!(vec!["not_compared"; 4]))
        );
    }
}

#[tokio::test]
async fn a_search_pages_and_an_export_from_the_api_verifies() {
    let (app, user, officer) = desk().await;
    for caller in [&user, &user, &user, &app.sign_in("NEW2").await] {
        caller.data("get_holdings", json!({})).await;
    }
    let filter = json!({"user": "new1", "kind": "call"});
    let first = officer.ask("search", json!({"filter": filter, "limit": 2})).await;
    let rest = officer.ask("search", json!({"filter": filter, "cursor": first["next_cursor"]})).await;
    assert_eq!((each(&rest["rows"], "tool"), &rest["next_cursor"]), (json!(["get_holdings"]), &Value::Null));
    assert_eq!(rest["users"][rest["rows"][0]["user_id"].as_str().unwrap()], TRADER);

    let folder = tempfile::tempdir().unwrap();
    for line in officer.post("export", json!({"filter": filter})).await.text().await.unwrap().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let path = folder.path().join(line["file"].as_str().unwrap());
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(line["text"].as_str().unwrap().as_bytes()).unwrap();
    }
    let key = output_of(app.command(&["audit", "key"])).await.unwrap();
    let verified =
        output_of(app.command(&["audit", "verify", folder.path().to_str().unwrap(), "--key", key.trim()]));
    assert!(verified.await.unwrap().contains("these 3 records"));

    let out = folder.path().join("again");
    output_of(app.command(&["audit", "export", "--by", "asha", "--out", out.to_str().unwrap()]))
        .await
        .unwrap();
    let expected = ["command:asha ok", "command:asha started", "key:compliance ok", "key:compliance started"];
    assert_eq!(app.column(EXPORTS).await, json!(expected));
    let digests = "SELECT encode(result_digest, 'hex') FROM audit_log
        WHERE tool = 'export' AND outcome = 'ok' ORDER BY client_id";
    let manifest = |folder: &Path| hex::encode(sha256(std::fs::read(folder.join("manifest.txt")).unwrap()));
    assert_eq!(app.column(digests).await, json!([manifest(&out), manifest(folder.path())]));

    let as_pasted = json!({"filter": {"user": "new1", "kind": "Call ", "outcome": " OK"}});
    assert_eq!(officer.ask("search", as_pasted).await["rows"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn an_export_that_fails_on_the_way_is_not_on_record_as_ok() {
    let (app, _user, officer) = desk().await;
    output_of(app.command(&["audit", "checkpoint"])).await.unwrap();
    let alter = "BEGIN; SET LOCAL session_replication_role = replica; UPDATE audit_log SET count = 2; COMMIT";
    app.execute(alter).await.unwrap();
    let request = http().post(format!("{}/admin/export", officer.ops_url)).bearer_auth(&officer.key);
    let received = async { request.json(&json!({})).send().await?.text().await };
    received.await.unwrap_err();
    let out = format!("{}/out", app.folder.path().display());
    output_of(app.command(&["audit", "export", "--by", "asha", "--out", &out])).await.unwrap_err();
    let expected = [
        "command:asha incomplete",
        "command:asha started",
        "key:compliance incomplete",
        "key:compliance started",
    ];
    assert_eq!(app.column(EXPORTS).await, json!(expected));
}

#[tokio::test]
async fn an_export_gets_no_manifest_unless_its_outcome_is_on_record() {
    let (app, _user, officer) = desk().await;
    app.execute("ALTER TABLE audit_log ADD CHECK (tool <> 'export' OR outcome <> 'ok')").await.unwrap();
    let (mut response, mut received) = (officer.post("export", json!({})).await, Vec::new());
    while let Ok(chunk) = response.chunk().await {
        received.extend(chunk.expect("the connection is cut"));
    }
    assert!(!String::from_utf8_lossy(&received).contains("manifest.txt"));
}

#[tokio::test]
async fn a_reader_sees_the_views_and_no_table() {
    let (app, user, _) = desk().await;
    user.trade("place_order", buy_infy(1)).await;
    user.failure("place_order", buy_infy(90_000)).await;
    let reader = format!("reader_{}", app.database.name);
    let grant = async |role: &str| output_of(app.command(&["migrate", "--reader", role])).await;
    assert!(grant(&reader).await.unwrap_err().contains("CREATE ROLE"));
    assert!(grant(broker_mcp::db::private::SERVING_ROLE).await.unwrap_err().contains("has rights on"));
    app.execute(&format!("CREATE ROLE {reader} LOGIN")).await.unwrap();
    grant(&reader).await.unwrap();

    let mut connection = PgConnection::connect(&app.database.url(&reader)).await.unwrap();
    let mut readable = Vec::new();
    for row in app
        .rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1")
        .await
    {
        let name = row["table_name"].as_str().unwrap().to_owned();
        if let Ok(rows) = sqlx::query(AssertSqlSafe(format!("TABLE {name}"))).fetch_all(&mut connection).await
        {
            assert!(!rows.is_empty(), "{name}");
            readable.push(name);
        }
    }
    let views = ["access", "daily_activity", "order_story", "orders", "reconciliations", "refusals"];
    readable.sort();
    assert_eq!(readable, views.map(|view| format!("compliance_{view}")));
}
