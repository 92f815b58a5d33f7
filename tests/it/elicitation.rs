//! The approval link, offered through the client's own prompt.

use serde_json::{Value, json};

use crate::support::{Setup, User, buy_infy};

/// The result of `place_order` in revision 2026-07-28, with these parameters added.
async fn place(user: &User, capabilities: &Value, mut params: Value) -> Value {
    params["name"] = json!("place_order");
    params["arguments"] = buy_infy(1);
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    });
    let request = user.post().header("mcp-protocol-version", "2026-07-28");
    let request = request.header("mcp-method", "tools/call").header("mcp-name", "place_order");
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    request.json(&message).send().await.unwrap().json::<Value>().await.unwrap()["result"].take()
}

#[tokio::test]
async fn a_client_that_has_not_declared_url_mode_gets_the_link_in_the_result() {
    let (_app, user) = Setup::trading("").with_trader().await;
    for capabilities in [json!({}), json!({"elicitation": {}}), json!({"elicitation": {"form": {}}})] {
        let result = place(&user, &capabilities, json!({})).await;
        assert_eq!(result["resultType"], "complete");
        assert!(result["structuredContent"]["data"]["approval_url"].is_string(), "{result}");
    }
    let meta = json!({"io.modelcontextprotocol/clientCapabilities": {"elicitation": {"url": {}}}});
    let (_, legacy) =
        user.rpc("tools/call", json!({"name": "place_order", "arguments": buy_infy(1), "_meta": meta})).await;
    assert!(legacy["result"]["structuredContent"]["data"]["approval_url"].is_string(), "{legacy}");
}

#[tokio::test]
async fn the_clients_answer_approves_nothing_and_its_retry_makes_no_second_request() {
    let (app, user) = Setup::trading("").with_trader().await;
    let opens_links = json!({"elicitation": {"url": {}}});
    let offer = place(&user, &opens_links, json!({})).await;
    let (prompt, state) = (&offer["inputRequests"]["approval"], &offer["requestState"]);
    assert_eq!(
        [&offer["resultType"], &prompt["method"], &prompt["params"]["mode"]],
        ["input_required", "elicitation/create", "url"]
    );
    assert_eq!(prompt["params"]["url"], format!("{}/approve/{}", app.public_url, state.as_str().unwrap()));
    assert!(prompt["params"]["message"].is_string());

    let answer = |action| json!({"requestState": state, "inputResponses": {"approval": {"action": action}}});
    for action in ["accept", "decline", "cancel"] {
        let result = place(&user, &opens_links, answer(action)).await;
        assert_eq!(result["structuredContent"]["data"]["status"], "pending", "{result}");
    }
    assert!(app.broker_writes().is_empty());

    user.press_approve(&json!({"approval_url": prompt["params"]["url"]})).await;
    let result = place(&user, &opens_links, answer("accept")).await;
    assert_eq!(result["structuredContent"]["data"]["legs"][0]["outcome"], "accepted");

    let other = app.sign_in_to_trade("CD5678").await;
    assert!(place(&other, &opens_links, answer("accept")).await.to_string().contains("no_such_request"));
    assert_eq!(app.column("SELECT id FROM order_requests").await, json!([state]));
    assert_eq!(app.broker_writes().len(), 1);
}
