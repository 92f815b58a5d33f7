//! Stands at the broker's door, and notes what Postgres has committed at the moment that each order arrives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn};
use broker_mcp::app::server::{Server, listen};
use parking_lot::Mutex;
use sqlx::PgPool;

use crate::support::App;

/// The tag of a request that writes, which is empty if it has none. For an account that makes only one write, its
/// name will do.
pub type TagReader = fn(&Parts, &[u8]) -> Option<String>;

pub struct Witness {
    arrivals: Arc<Mutex<Vec<Arrival>>>,
    is_failing_over: Arc<AtomicBool>,
    _server: Server,
}

#[derive(Clone)]
pub struct Arrival {
    pub tag: String,
    /// Its request and leg, if the claim, the approval and both their audit rows were committed.
    pub on_record_as: Option<(String, i32)>,
    /// It came during a failover, which may have lost what was on record.
    pub may_be_lost: bool,
}

impl Witness {
    /// Points the app's config at itself.
    pub fn stand_before(app: &mut App, tag_of: TagReader) -> Self {
        let (arrivals, is_failing_over) = (Arc::new(Mutex::new(Vec::new())), Arc::<AtomicBool>::default());
        let shared = (Arc::clone(&arrivals), Arc::clone(&is_failing_over), app.database.owner.clone());
        let watch = move |request: Request, next: Next| {
            let (noted, is_failing_over, database) = shared.clone();
            // A broker goes on with a request whose sender has died.
            let passing = tokio::spawn(async move {
                let (parts, body) = request.into_parts();
                let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
                if let Some(tag) = tag_of(&parts, &body) {
                    let may_be_lost = is_failing_over.load(Ordering::SeqCst);
                    let on_record_as = if may_be_lost { None } else { record_of(&database, &tag).await };
                    let may_be_lost = may_be_lost || is_failing_over.load(Ordering::SeqCst);
                    noted.lock().push(Arrival { tag, on_record_as, may_be_lost });
                }
                next.run(Request::from_parts(parts, Body::from(body))).await
            });
            async { passing.await.unwrap() }
        };
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let own_url = format!("api_url = 'http://{}'", listener.local_addr().unwrap());
        app.config = app.config.replace(&format!("api_url = '{}'", app.sandbox_url), &own_url);
        Self {
            arrivals,
            is_failing_over,
            _server: Server::start(listener, app.sandbox.api_router().layer(from_fn(watch))),
        }
    }

    pub fn expect_lost_commits(&self, is_expected: bool) {
        self.is_failing_over.store(is_expected, Ordering::SeqCst);
    }

    pub fn arrivals(&self) -> Vec<Arrival> {
        self.arrivals.lock().clone()
    }

    pub fn has_seen(&self, request_id: &str, leg: usize) -> bool {
        let arrivals = self.arrivals.lock();
        let mut legs = arrivals.iter().filter_map(|arrival| arrival.on_record_as.as_ref());
        legs.any(|(id, number)| id == request_id && *number as usize == leg)
    }
}

async fn record_of(database: &PgPool, tag: &str) -> Option<(String, i32)> {
    let query = sqlx::query_as(
        "SELECT r.id, w.leg FROM order_writes w JOIN order_requests r ON r.id = w.request_id
         WHERE (w.tag = $1 OR w.user_id = (SELECT id FROM users WHERE broker_user_id = $1))
             AND w.state IN ('sending', 'unknown') AND r.state = 'approved'
             AND EXISTS (SELECT FROM audit_log a WHERE a.request_id = r.id AND a.tool = 'approve')
             AND EXISTS (SELECT FROM audit_log a WHERE a.request_id = r.id AND a.tool = 'send'
                 AND a.arguments LIKE '%' || w.tag || '%')",
    );
    query.bind(tag).fetch_optional(database).await.ok()?
}
