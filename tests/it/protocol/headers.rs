//! We check a request's headers ourselves. rmcp's own HTTP service says what the answers should be.

use std::borrow::Cow;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use futures_util::{StreamExt, stream};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::{MODERN, message, modern, send};
use crate::support::{App, Setup};

const LEGACY: &str = "2025-06-18";

struct Plain;

impl ServerHandler for Plain {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(&ProtocolVersion::KNOWN_VERSIONS[1..])
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Err(ErrorData::invalid_params("no such tool", None))
    }
}

fn hello(version: &str) -> Value {
    let capabilities = json!({"elicitation": {"url": {}}});
    json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}})
}

fn bodies() -> Vec<Value> {
    let messages = [
        message("initialize", hello(LEGACY)),
        message("initialize", hello(MODERN)),
        message("server/discover", json!({})),
        message("ping", json!({})),
        message("resources/templates/list", json!({})),
        message("tools/call", json!({"name": "nothing"})),
        message("tools/unknown", json!({})),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized", "params": {}}),
    ];
    let meta = |version, capabilities: Value| json!({"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": capabilities});
    let metas = [
        json!({}),
        meta(LEGACY, json!({})),
        meta(MODERN, json!({})),
        meta(MODERN, json!(5)),
        meta("2099-01-01", json!({})),
    ];
    let with_meta = |mut body: Value, meta: &Value| {
        body["params"]["_meta"] = meta.clone();
        body
    };
    messages.iter().flat_map(|body| metas.iter().map(|meta| with_meta(body.clone(), meta))).collect()
}

fn header_sets(method: &str) -> Vec<Vec<(&'static str, &str)>> {
    let (named, name) = (("mcp-method", method), ("mcp-name", "nothing"));
    let others = [
        vec![],
        vec![named],
        vec![named, name],
        vec![named, ("mcp-name", "=?base64?bm90aGluZw==?=")],
        vec![named, ("mcp-name", "=?base64?!?=")],
        vec![named, ("mcp-name", "logout")],
        vec![named, name, name],
        vec![named, named, name],
        vec![("mcp-method", "tools/list"), name],
    ];
    let versions: [&[_]; 6] =
        [&[], &[LEGACY], &[MODERN], &["2020-01-01"], &["2099-01-01"], &[MODERN, MODERN]];
    let set = |versions: &[&'static str], others: &Vec<_>| {
        versions.iter().map(|version| ("mcp-protocol-version", *version)).chain(others.clone()).collect()
    };
    versions.iter().flat_map(|versions| others.iter().map(move |others| set(versions, others))).collect()
}

#[tokio::test]
async fn every_mix_of_headers_and_versions_gets_the_status_and_code_that_rmcp_gives() {
    let (_app, user) = Setup::config("[limits]\ncalls_per_minute = 100000").with_user().await;
    let settings =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let rmcp = StreamableHttpService::<_, NeverSessionManager>::new(|| Ok(Plain), Arc::default(), settings);
    let code = |body: &[u8]| Some(serde_json::from_slice::<Value>(body).ok()?["error"]["code"].clone());
    let bodies = bodies();
    let cases = bodies.iter().flat_map(|body| {
        header_sets(body["method"].as_str().unwrap()).into_iter().map(move |headers| (body, headers))
    });
    let difference = async |(body, headers): (&Value, Vec<(&'static str, &str)>)| {
        let theirs = Request::post("/mcp")
            .header("host", "localhost")
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        let theirs = headers.iter().fold(theirs, |request, (name, value)| request.header(*name, *value));
        let theirs = rmcp.handle(theirs.body(Body::from(body.to_string())).unwrap()).await;
        let expected =
            (theirs.status(), code(&to_bytes(Body::new(theirs.into_body()), 1 << 20).await.unwrap()));
        let ours = headers.iter().fold(user.post(), |request, (name, value)| request.header(*name, *value));
        let ours = ours.json(body).send().await.unwrap();
        // rmcp refuses an unknown version in plain text, with no code.
        let seen = (ours.status(), code(&ours.bytes().await.unwrap()).filter(|_| expected.1.is_some()));
        (seen != expected).then(|| format!("{headers:?} {body}: {seen:?}, not {expected:?}"))
    };
    let differences: Vec<_> = stream::iter(cases).map(difference).buffered(4).collect().await;
    assert_eq!(differences.len(), 2160);
    let differences: Vec<_> = differences.into_iter().flatten().collect();
    assert!(differences.is_empty(), "{} differ:\n{:.6000}", differences.len(), differences.join("\n"));
}

#[tokio::test]
async fn a_handshake_changes_nothing_for_later_requests() {
    let (_app, user) = App::with_user().await;
    send(user.post().json(&message("initialize", hello(MODERN)))).await;
    assert_eq!(send(user.post().json(&message("ping", json!({})))).await.1["result"], json!({}));
    let (_, listed) = send(modern(&user, [MODERN; 2], "tools/list", json!({}))).await;
    assert_eq!(listed["result"]["resultType"], "complete");
}

#[tokio::test]
async fn a_body_must_be_labelled_json_and_null_arguments_are_none() {
    let (_app, user) = App::with_user().await;
    let call = message("tools/call", json!({"name": "get_profile", "arguments": null})).to_string();
    for (label, status) in [("text/plain", 415), ("Application/JSON; charset=utf-8", 200)] {
        let (seen, reply) = send(user.post().header("content-type", label).body(call.clone())).await;
        assert_eq!((seen.as_u16(), reply["result"]["isError"] == false), (status, status == 200), "{reply}");
    }
}
