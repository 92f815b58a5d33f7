//! Reads standard input as one checked message to a line.

use std::io::{self, BufRead, Read};

use axum::http::HeaderMap;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::mcp::preflight::{self, MAX_BODY_BYTES};

pub type Line = Result<ClientJsonRpcMessage, Refusal>;

pub struct Refusal {
    pub error: Box<ErrorData>,
    pub id: Option<RequestId>,
}

#[derive(Deserialize)]
struct Addressed {
    id: RequestId,
}

/// Has a thread of its own, since a blocked read in the runtime's pool would keep the process from exiting.
pub fn read_in_background() -> mpsc::Receiver<Line> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Ok(Some(line)) =
            next(&mut input).inspect_err(|error| tracing::error!("cannot read: {error}"))
            && sender.blocking_send(line).is_ok()
        {}
    });
    receiver
}

fn next(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    loop {
        let mut line = Vec::new();
        if input.take(MAX_BODY_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if line.len() > MAX_BODY_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            let error = ErrorData::invalid_request("the line is longer than 1 MiB", None);
            return Ok(Some(Err(Refusal { error: error.into(), id: None })));
        }
        if !line.trim_ascii().is_empty() {
            let id = || serde_json::from_slice(&line).ok().map(|Addressed { id }| id);
            let is_object = line.trim_ascii_start().starts_with(b"{");
            return Ok(Some(
                parse(&line).map_err(|error| Refusal { error: error.into(), id: id().filter(|_| is_object) }),
            ));
        }
    }
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
    preflight::check(line, &mut HeaderMap::new())?;
    serde_json::from_slice(line)
        .map_err(|error| ErrorData::invalid_request(format!("the line is not an MCP message: {error}"), None))
}
