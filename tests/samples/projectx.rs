//! ProjectX's sample replies through the live adapter, and its requests against the Swagger document.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use broker_mcp::app::server::{Server, listen};
use serde_json::json;

use crate::it::support::{Desk, futures_order, json_reply};
use crate::sample;
use crate::swagger::Swagger;

#[tokio::test]
async fn the_adapter_reads_the_samples() {
    let (app, desk, _) = Desk::open("").await;
    let read = async |file: &str, path: &str, tool, arguments| {
        app.sandbox.clear_faults();
        let body = String::from_utf8(sample(&format!("projectx/{file}.response.json"))).unwrap();
        app.sandbox.inject(json_reply(&format!("/api/{path}"), body));
        desk.call(tool, arguments).await
    };
    let (none, since) = (json!({}), json!({"startTimestamp": "2025-01-01T00:00:00Z"}));
    for (file, path, tool, arguments, pointer, expected) in [
        ("documented/account_search", "Account/search", "list_accounts", &none, "/0/balance", json!(50_000)),
        (
            "documented/contract_available",
            "Contract/available",
            "list_available_contracts",
            &none,
            "/0/activeContract",
            json!(true),
        ),
        (
            "documented/history_retrieveBars",
            "History/retrieveBars",
            "get_bars",
            &json!({"contractId": "MNQ"}),
            "/bars/0/o",
            json!(2208.1),
        ),
        (
            "documented/order_search",
            "Order/search",
            "search_orders",
            &since,
            "/0/statusName",
            json!("filled"),
        ),
        (
            "documented/order_searchOpen",
            "Order/v2/query",
            "list_open_orders",
            &none,
            "/0/sideName",
            json!("sell"),
        ),
        (
            "documented/position_searchOpen",
            "Position/searchOpen",
            "list_open_positions",
            &none,
            "/0/averagePrice",
            json!(1575.75),
        ),
        ("documented/trade_search", "Trade/search", "get_performance", &none, "/overall/netPnL", json!(47.2)),
        (
            "synthetic/trade_search_commissions",
            "Trade/search",
            "get_performance",
            &none,
            "/overall/netPnL",
            json!(3.15),
        ),
        (
            "synthetic/order_v2_query",
            "Order/v2/query",
            "list_open_orders",
            &none,
            "/1/statusName",
            json!("suspended"),
        ),
    ] {
        assert_eq!(
            read(file, path, tool, arguments.clone()).await.unwrap().pointer(pointer),
            Some(&expected),
            "{file}"
        );
    }
    for (form, is_known) in [("empty", true), ("null", false), ("absent", false)] {
        let file = format!("synthetic/position_searchOpen_list_{form}");
        assert_eq!(
            read(&file, "Position/searchOpen", "list_open_positions", json!({})).await.is_ok(),
            is_known
        );
    }
}

#[tokio::test]
async fn the_adapters_requests_fit_the_swagger_document() {
    let (mut app, desk, id) = Desk::open("max_order_size = 2").await;
    // The sandbox's own log keeps only the bodies of writes.
    let (note, seen) = std::sync::mpsc::channel();
    let tap = from_fn(move |request: Request, next: Next| {
        let note = note.clone();
        async move {
            let (parts, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap();
            _ = note.send((parts.uri.path().to_owned(), body.clone()));
            next.run(Request::from_parts(parts, Body::from(body))).await
        }
    });
    let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
    app.config = app.config.replace(&app.sandbox_url, &format!("http://{}", listener.local_addr().unwrap()));
    let _tap = Server::start(listener, app.sandbox.api_router().layer(tap));
    app.restart().await.unwrap();
    let desk = Desk::sign_in(&app, desk.client.replicas, Desk::USER).await;
    let brackets = json!({"size": 2, "stopLossBracket": {"ticks": 8}, "takeProfitBracket": {"ticks": 8}});
    desk.data("place_order", futures_order("buy", brackets)).await;
    let leg = desk.data("get_account_snapshot", json!({})).await["openOrders"][0]["id"].take();
    for (tool, arguments) in [
        ("list_available_contracts", json!({})),
        ("get_bars", json!({"contractId": id})),
        ("modify_order", json!({"orderId": leg, "size": 1})),
        ("partial_close_position", json!({"contractId": id, "size": 1})),
        ("close_position", json!({"contractId": id})),
        ("cancel_order", json!({"orderId": leg})),
    ] {
        desk.data(tool, arguments).await;
    }
    let (swagger, mut paths) = (Swagger::projectx(), std::collections::BTreeSet::new());
    for (path, body) in seen.try_iter().filter(|(path, _)| path.starts_with("/api")) {
        swagger.check_request(&path, &serde_json::from_slice(&body).unwrap()).unwrap();
        paths.insert(path);
    }
    assert!(paths.len() >= 14, "{paths:?}");
}
