//! The futures sandbox against ProjectX's Swagger document.

use axum::body::{Body, to_bytes};
use axum::http::Request;
use broker_mcp::sandbox::{FUTURES_API_KEY, Sandbox, SandboxOptions};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::swagger::Swagger;

struct Client {
    sandbox: Sandbox,
    swagger: Swagger,
    token: String,
}

impl Client {
    /// The request and the reply must both fit, and no list may pass by being empty.
    async fn call(&self, operation: &str, body: Value, code: u8) -> Value {
        let path = format!("/api/{operation}");
        self.swagger.check_request(&path, &body).unwrap();
        let request = Request::post(&path)
            .header("content-type", "application/json")
            .header("authorization", format!("Bearer {}", self.token));
        let response = self.sandbox.api_router().oneshot(request.body(Body::from(body.to_string())).unwrap());
        let bytes = to_bytes(response.await.unwrap().into_body(), usize::MAX).await.unwrap();
        let reply: Value = serde_json::from_slice(&bytes).unwrap();
        self.swagger.check_reply(&path, &reply).unwrap();
        assert_eq!(reply["errorCode"], code, "{path}: {reply}");
        assert!(reply.as_object().unwrap().values().all(|field| *field != json!([])), "{path}: {reply}");
        reply
    }
}

#[tokio::test]
async fn every_reply_of_the_futures_sandbox_fits_the_swagger_document() {
    let sandbox = Sandbox::new(SandboxOptions::default()).unwrap();
    let mut client = Client { sandbox, swagger: Swagger::projectx(), token: String::new() };
    client.call("Auth/loginKey", json!({"userName": "ann", "apiKey": "wrong"}), 3).await;
    let login = client.call("Auth/loginKey", json!({"userName": "ann", "apiKey": FUTURES_API_KEY}), 0).await;
    client.token = login["token"].as_str().unwrap().into();

    let found = client.call("Contract/search", json!({"searchText": "MNQ", "live": false}), 0).await;
    let (account, contract) = (client.sandbox.futures_account_id("ann"), &found["contracts"][0]["id"]);
    client.sandbox.set_futures_price(contract.as_str().unwrap(), Some(20_000.0));
    let entry = |ticks: i32| {
        json!({
            "accountId": account, "contractId": contract, "type": 2, "side": 0, "size": 2,
            "customTag": ticks.to_string(), "stopLossBracket": {"ticks": ticks, "type": 5},
            "takeProfitBracket": {"ticks": 40, "type": 1},
        })
    };
    client.call("Order/place", entry(40), 2).await;
    client.call("Order/place", entry(-40), 0).await;
    let stop = &client.call("Order/searchOpen", json!({"accountId": account}), 0).await["orders"][0]["id"];

    let (now, start) = (Utc::now(), Utc::now() - TimeDelta::days(7));
    let bars = json!({
        "contractId": contract, "live": false, "startTime": start, "endTime": now,
        "unit": 2, "unitNumber": 5, "limit": 3, "includePartialBar": true,
    });
    for (operation, body, code) in [
        ("Auth/validate", json!({}), 0),
        ("Account/search", json!({"onlyActiveAccounts": false}), 0),
        ("Contract/available", json!({"live": false}), 0),
        ("Contract/searchById", json!({"contractId": contract}), 0),
        ("Contract/searchById", json!({"contractId": "MNQ"}), 1),
        ("History/retrieveBars", bars, 0),
        ("Position/searchOpen", json!({"accountId": account}), 0),
        ("Order/modify", json!({"accountId": account, "orderId": stop, "trailPrice": 19_995}), 0),
        ("Order/searchById", json!({"accountId": account, "orderId": stop}), 0),
        ("Order/cancel", json!({"accountId": account, "orderId": stop}), 0),
        (
            "Position/partialCloseContract",
            json!({"accountId": account, "contractId": contract, "size": 1}),
            0,
        ),
        ("Position/closeContract", json!({"accountId": account, "contractId": contract}), 0),
        ("Position/closeContract", json!({"accountId": account, "contractId": contract}), 2),
        ("Order/search", json!({"accountId": account, "startTimestamp": start}), 0),
        ("Order/v2/query", json!({"filter": {"accountId": account}, "includeTotalCount": true}), 0),
        ("Trade/search", json!({"accountId": account, "startTimestamp": start}), 0),
        ("Auth/logout", json!({}), 0),
        ("Auth/logout", json!({}), 1),
    ] {
        client.call(operation, body, code).await;
    }
}
