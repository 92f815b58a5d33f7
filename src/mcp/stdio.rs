//! MCP on standard input and output, in either era.

mod lines;

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetMeta, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use tokio::io::{Empty, Stdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::lines::Line;
use super::handler::{FindCaller, Handler};
use super::message::Refusal;
use crate::config::Surface;
use crate::domain::text::clip;

const MAX_UNANSWERED: usize = 1000;
/// Longer than any call's deadline.
const DRAIN_PATIENCE: Duration = Duration::from_secs(60);

/// What the one client of this process first called itself. It is only a claim.
type ClientName = Arc<OnceLock<String>>;

/// Serves until the input ends or `stop` is cancelled, and answers what was asked by then.
pub async fn serve(find_caller: FindCaller, surface: Surface, stop: CancellationToken) -> Result<()> {
    let client_name = ClientName::default();
    let find_caller = with_name(find_caller, Arc::clone(&client_name));
    let transport = Checked {
        client_name,
        input: lines::read_in_background(),
        output: AsyncRwTransport::new(tokio::io::empty(), tokio::io::stdout()),
        unanswered: HashSet::new(),
        refusing: None,
        stop,
    };
    match Handler::Local(find_caller, surface).serve(transport).await {
        Ok(session) => Ok(session.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Adds the name to the caller's client id, as in `stdio:claude-code`.
fn with_name(find_caller: FindCaller, name: ClientName) -> FindCaller {
    Arc::new(move || {
        let (finding, name) = (find_caller(), Arc::clone(&name));
        Box::pin(async move {
            let (services, mut caller) = finding.await?;
            if let Some(name) = name.get() {
                caller.client_id = format!("{}:{name}", caller.client_id).into();
            }
            Ok((services, caller))
        })
    })
}

fn name_in(request: &ClientRequest) -> Option<String> {
    let name = match request {
        ClientRequest::InitializeRequest(hello) => clip(&hello.params.client_info.name, 80),
        request => clip(&request.get_meta().client_info()?.name, 80),
    };
    Some(name).filter(|name| !name.is_empty())
}

/// rmcp's transport, but a bad line is refused by its cause and the end of input cuts no call short.
struct Checked {
    client_name: ClientName,
    input: mpsc::Receiver<Line>,
    output: AsyncRwTransport<RoleServer, Empty, Stdout>,
    unanswered: HashSet<RequestId>,
    /// Kept here because rmcp may drop `receive` at any await.
    refusing: Option<JoinHandle<io::Result<()>>>,
    stop: CancellationToken,
}

impl Checked {
    fn admit(&mut self, message: ClientJsonRpcMessage) -> Line {
        match &message {
            JsonRpcMessage::Request(request) if self.unanswered.len() >= MAX_UNANSWERED => {
                let cause = format!("{MAX_UNANSWERED} requests are under way: wait for their answers");
                let error = ErrorData::invalid_request(cause, None);
                return Err(Refusal { error: error.into(), id: Some(request.id.clone()) });
            }
            JsonRpcMessage::Request(request) => {
                self.unanswered.insert(request.id.clone());
                if let Some(name) = name_in(&request.request) {
                    _ = self.client_name.set(name);
                }
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.unanswered.remove(id);
                }
            }
            _ => {}
        }
        Ok(message)
    }
}

impl Transport<RoleServer> for Checked {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        if let Some(id) = answered {
            self.unanswered.remove(id);
        }
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                _ = refusing.await;
                self.refusing = None;
            }
            let Some(Some(line)) = self.stop.run_until_cancelled(self.input.recv()).await else { break };
            match line.and_then(|message| self.admit(message)) {
                Ok(message) => return Some(message),
                Err(Refusal { error, id }) => {
                    self.refusing = Some(tokio::spawn(self.output.send(JsonRpcMessage::error(*error, id))));
                }
            }
        }
        // rmcp would wait only five seconds. It calls `receive` anew after each answer that it sends.
        if !self.unanswered.is_empty() {
            tokio::time::sleep(DRAIN_PATIENCE).await;
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}
