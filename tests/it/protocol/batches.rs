//! JSON-RPC batches over HTTP.

use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{MODERN, profile_call, send};
use crate::support::{App, Setup};

fn request(id: usize, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn notification() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
}

#[tokio::test]
async fn each_call_of_a_batch_is_limited_and_recorded_by_itself() {
    let (app, user) = Setup::config("[limits]\ncalls_per_minute = 2").with_user().await;
    let call = |id| request(id, "tools/call", profile_call());
    let batch = json!([call(1), notification(), call(2), call(3), request(4, "ping", json!({}))]);
    let (status, replies) = send(user.post().json(&batch)).await;
    let replies = replies.as_array().unwrap();
    assert_eq!(status, StatusCode::OK);
    assert_eq!(replies.iter().map(|reply| &reply["id"]).collect::<Vec<_>>(), [1, 2, 3, 4]);
    let served = |reply: &&Value| reply["result"]["structuredContent"]["data"]["user_id"] == App::USER;
    assert_eq!((replies.iter().filter(served).count(), &replies[3]["result"]), (2, &json!({})));
    let outcomes = app.column("SELECT outcome FROM audit_log WHERE kind = 'call' ORDER BY 1").await;
    assert_eq!(outcomes, json!(["ok", "ok", "rate_limited"]));
}

#[tokio::test]
async fn a_faulty_member_of_a_batch_is_refused_alone() {
    let (_app, user) = App::with_user().await;
    let hello = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let modern = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": MODERN}});
    let ping = request(1, "ping", json!({}));
    let batch =
        json!([ping, ping, 5, [ping], request(2, "initialize", hello), request(3, "tools/list", modern)]);
    let (_, replies) = send(user.post().header("mcp-protocol-version", "2025-03-26").json(&batch)).await;
    let seen: Vec<_> = replies
        .as_array()
        .unwrap()
        .iter()
        .map(|reply| json!([reply["id"], reply["error"]["code"]]))
        .collect();
    assert_eq!(
        json!(seen),
        json!([[1, null], [1, -32600], [null, -32600], [null, -32600], [2, -32600], [3, -32600]])
    );
}

#[tokio::test]
async fn a_batch_is_bounded_and_only_for_its_revision() {
    let (_app, user) = App::with_user().await;
    let pings = |count| (0..count).map(|id| request(id, "ping", json!({}))).collect::<Vec<_>>();
    assert_eq!(send(user.post().json(&pings(32))).await.1.as_array().unwrap().len(), 32);
    let quiet = user.post().json(&[notification(), notification()]).send().await.unwrap();
    assert_eq!((quiet.status(), quiet.text().await.unwrap()), (StatusCode::ACCEPTED, String::new()));
    for (version, count, cause) in [
        ("2025-03-26", 0, "1 to 32"),
        ("2025-03-26", 33, "1 to 32"),
        ("2025-06-18", 1, "only on revision 2025-03-26"),
        ("2025-11-25", 1, "only on revision 2025-03-26"),
        (MODERN, 1, "only on revision 2025-03-26"),
    ] {
        let (status, reply) =
            send(user.post().header("mcp-protocol-version", version).json(&pings(count))).await;
        assert_eq!((status, &reply["error"]["code"]), (StatusCode::BAD_REQUEST, &json!(-32600)));
        assert!(reply.to_string().contains(cause), "{reply}");
    }
}
