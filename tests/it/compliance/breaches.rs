//! Orders that broke the rules on tags, rates or addresses.

use super::*;

/// Each breach as its leg, rule and detail.
async fn breaches(officer: &StaffKey) -> Vec<String> {
    let found = officer.ask("breaches", json!({})).await;
    let told = |row: &Value| format!("{} {}: {}", row["leg"], row["rule"], row["detail"]).replace('"', "");
    found.as_array().unwrap().iter().map(told).collect()
}

#[tokio::test]
async fn what_the_broker_refused_for_its_address_or_rate_is_listed() {
    let (app, user, officer) = desk().await;
    for refusal in [
        Effect::error(403, "PermissionException", "IP (127.0.0.1) is not allowed to place orders."),
        Effect::error(429, "NetworkException", "Too many requests"),
        Effect::error(400, "MarginException", "Insufficient funds."),
    ] {
        app.sandbox.inject(Fault::on("/orders", refusal).method("POST").times(1));
        user.trade("place_order", buy_infy(1)).await;
    }
    user.trade("place_order", buy_infy(1)).await;
    assert_eq!(
        each(&officer.ask("breaches", json!({"user": TRADER})).await, "rule"),
        json!(["address", "rate"])
    );
    assert_eq!(officer.ask("breaches", json!({"from": "2026-08-19", "to": "2026-08-19"})).await, json!([]));
    assert_eq!(app.admin("breaches --to 2026-08-18").await.unwrap().as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn an_order_that_the_book_lists_untagged_or_twice_is_listed() {
    let (app, user, officer) = desk().await;
    user.trade("place_basket", json!({"orders": ([1, 2, 3].map(resting))})).await;
    let mut book = app.sandbox.placed_orders(TRADER);
    (book[0]["tag"], book[0]["tags"]) = (Value::Null, Value::Null);
    book.push(book[1].clone());
    book[3]["order_id"] = json!("1");
    app.broker_answers("/orders", json!(book));
    officer.ask("reconcile", json!({})).await;
    let expected = [
        "1 tag: The broker lists it without our tag.",
        "2 tag: The broker lists several orders with its tag.",
    ];
    assert_eq!(breaches(&officer).await, expected);
}

#[tokio::test]
async fn what_a_replica_sent_under_other_settings_is_listed() {
    let (mut app, user, officer) = desk().await;
    user.trade("place_basket", json!({"orders": ([1, 2, 3].map(resting))})).await;
    let spread = "UPDATE order_writes SET sent_at = timestamptz '2026-08-18 10:01+05:30' + leg * interval '0.4 seconds'";
    app.execute(spread).await.unwrap();
    assert_eq!(breaches(&officer).await, [""; 0]);

    let usual = app.config.clone();
    let routes = "[[egress]]\nname = 'two'\ndirect = true";
    for (config, legs, expected) in [
        (
            usual.replace("limits = {", "limits = { orders_per_second = 2,"),
            &[3][..],
            "rate: It made 3 in one second",
        ),
        (usual.replace("limits = {", "limits = { orders_per_minute = 1,"), &[2, 3], "in one minute"),
        (usual.replace("limits = {", "limits = { orders_per_day = 2,"), &[3], "rate: It made 3 in one day"),
        (format!("{usual}algo_id = 'A1'"), &[1, 2, 3], "tag: It was sent without the algo id A1"),
        (
            format!("{usual}pinned = {{ new1 = 'two' }}\n{routes}"),
            &[1, 2, 3],
            "address: It left by the route out",
        ),
        (
            usual.replace("source = '127.0.0.1'", "source = '127.0.0.1'\naddress = '203.0.113.10'"),
            &[1, 2, 3],
            "address: It left from 127.0.0.1",
        ),
    ] {
        app.config = config;
        let found = app.admin("breaches --to 2026-08-18").await.unwrap();
        assert_eq!(each(&found, "leg"), json!(legs), "{expected}");
        let told = format!("{}: {}", found[0]["rule"], found[0]["detail"]).replace('"', "");
        assert!(told.contains(expected), "{told}");
    }
}
