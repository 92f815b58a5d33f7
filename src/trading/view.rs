//! A request as the assistant and the user see it.

use chrono::{DateTime, FixedOffset, SubsecRound, TimeDelta};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::Trading;
use super::ledger::{Leg, Request};
use super::plan::Preview;
use crate::domain::clock::to_ist;
use crate::domain::money::Price;
use crate::domain::order_book::Order;
use crate::domain::quote::Detail;
use crate::domain::write::evidence::BookKind;
use crate::domain::write::{Write, WriteState};
use crate::logins::Visit;

const REPEAT_WITHIN: TimeDelta = TimeDelta::minutes(30);

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct RequestView {
    pub request_id: Option<String>,
    pub status: RequestStatus,
    /// What has happened so far, and what to do next.
    pub message: String,
    /// Only the user can approve, on this page.
    pub approval_url: Option<String>,
    pub expires_at: Option<DateTime<FixedOffset>>,
    /// An earlier request with these same terms, sent in the last half hour.
    pub repeat_of: Option<String>,
    pub preview: Preview,
    /// One for each request to the broker, once approved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub legs: Vec<LegView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestStatus {
    DryRun,
    Pending,
    Expired,
    Declined,
    Denied,
    Sending,
    Approved,
    Lost,
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct LegView {
    pub leg: i32,
    pub terms: String,
    /// `accepted` means that the broker took it, not that it filled.
    pub outcome: WriteState,
    pub order_id: Option<String>,
    pub gtt_id: Option<String>,
    pub sip_id: Option<String>,
    /// From the broker's order book, just now.
    pub order_status: Option<String>,
    pub filled_quantity: Option<i64>,
    pub average_price: Option<Price>,
    pub message: Option<String>,
    /// Where the user allows a sale at the depository.
    pub authorisation_url: Option<String>,
}

impl RequestView {
    pub(super) fn dry_run(preview: Preview) -> Self {
        let message = "This is only a preview. Nothing was stored or sent.".to_owned();
        let (request_id, approval_url, expires_at, repeat_of, legs) = Default::default();
        Self {
            request_id,
            status: RequestStatus::DryRun,
            message,
            approval_url,
            expires_at,
            repeat_of,
            preview,
            legs,
        }
    }
}

impl Trading {
    /// The ledger's word stands even if the broker cannot be read; only the fills are then missing.
    pub async fn views(&self, visit: &Visit, requests: &[Request]) -> sqlx::Result<Vec<RequestView>> {
        let legs =
            self.legs_of(&requests.iter().map(|request| request.id.as_str()).collect::<Vec<_>>()).await?;
        let book = match legs.iter().any(|leg| leg.state == WriteState::Accepted && leg.terms.is_order()) {
            true => self.portfolio.orders(&visit.briefly()).await.unwrap_or_default(),
            false => Vec::new(),
        };
        let mut views = Vec::new();
        for request in requests {
            let own = legs.iter().filter(|leg| leg.request_id == request.id).map(|leg| leg_view(leg, &book));
            views.push(self.view(request, own.collect()).await?);
        }
        Ok(views)
    }

    /// The market now, for each of a request's items.
    pub async fn live_prices(&self, visit: &Visit, request: &Request) -> Vec<Option<Price>> {
        let keys: Vec<_> =
            request.plan.items.iter().filter_map(|item| item.write.instrument().cloned()).collect();
        let sightings = self.market.quotes(visit, &keys, Detail::LastPrice).await.unwrap_or_default();
        let mut prices = sightings.into_iter().map(|seen| seen.quote?.last_price);
        request.plan.items.iter().map(|item| item.write.instrument().and_then(|_| prices.next()?)).collect()
    }

    async fn view(&self, request: &Request, legs: Vec<LegView>) -> sqlx::Result<RequestView> {
        let status = match request.state.as_str() {
            _ if request.is_pending(self.base.clock.now()) => RequestStatus::Pending,
            "approved" if request.lease_until.is_some() => RequestStatus::Sending,
            "approved" => RequestStatus::Approved,
            "declined" => RequestStatus::Declined,
            "denied" => RequestStatus::Denied,
            "lost" => RequestStatus::Lost,
            _ => RequestStatus::Expired,
        };
        let is_pending = status == RequestStatus::Pending;
        Ok(RequestView {
            request_id: Some(request.id.clone()),
            message: message(status, request, &legs),
            approval_url: is_pending.then(|| self.public_url.join(&format!("/approve/{}", request.id))),
            expires_at: is_pending.then(|| to_ist(request.expires_at).trunc_subsecs(0)),
            repeat_of: if is_pending { self.repeated_by(request).await? } else { None },
            preview: request.plan.preview.clone(),
            status,
            legs,
        })
    }

    async fn repeated_by(&self, request: &Request) -> sqlx::Result<Option<String>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM order_requests WHERE user_id = $1 AND created_at > $3 AND fingerprint = $2 AND EXISTS (
                 SELECT FROM order_writes WHERE request_id = id AND state IN ('queued', 'sending', 'accepted', 'unknown'))
             ORDER BY created_at DESC LIMIT 1",
        );
        let since = self.base.clock.now() - REPEAT_WITHIN;
        query
            .bind(request.user_id)
            .bind(&request.fingerprint)
            .bind(since)
            .fetch_optional(&self.base.pool)
            .await
    }
}

fn message(status: RequestStatus, request: &Request, legs: &[LegView]) -> String {
    let has = |state| legs.iter().any(|leg| leg.outcome == state);
    let stands = |leg: &LegView| {
        leg.outcome == WriteState::Accepted && leg.order_status.as_deref() != Some("REJECTED")
    };
    match status {
        RequestStatus::Pending | RequestStatus::DryRun => {
            "Nothing has been sent. Show the user the preview and approval_url. Once they say that they have decided, \
             call get_order_requests."
        }
        RequestStatus::Expired => "It was not approved within five minutes. Nothing was sent.",
        RequestStatus::Declined => "It was declined. Nothing was sent.",
        RequestStatus::Denied => return format!("{} Nothing was sent.", request.reason.as_deref().unwrap_or_default()),
        RequestStatus::Lost => {
            "The gateway was restored from a backup. It is not known whether this was approved and sent before that. \
             Do not ask for it again before checking the order book."
        }
        RequestStatus::Sending => "It is approved and being sent. Do not ask for it again.",
        RequestStatus::Approved if has(WriteState::Unknown) => {
            "It is not known whether the broker has this. The gateway keeps looking, and never resends. Do not ask for \
             it again before checking the order book."
        }
        RequestStatus::Approved if legs.iter().all(stands) => "The broker accepted it. An order has traded only as far as it shows as filled.",
        RequestStatus::Approved if legs.iter().any(stands) => "Only part of this went through. Each leg says what became of it.",
        RequestStatus::Approved => "This did not go through, and will not be sent again.",
    }
    .to_owned()
}

fn leg_view(leg: &Leg, book: &[Order]) -> LegView {
    let id_if = |kinds: &[BookKind]| leg.broker_id.clone().filter(|_| kinds.contains(&leg.terms.shows_in()));
    let order_id = id_if(&[BookKind::Orders, BookKind::FundOrders]);
    let order = book.iter().find(|order| Some(&order.order_id) == order_id.as_ref());
    let placed = order.filter(|_| !matches!(*leg.terms, Write::CancelOrder { .. }));
    LegView {
        leg: leg.leg,
        terms: leg.terms.to_string(),
        outcome: leg.state,
        gtt_id: id_if(&[BookKind::Gtts]),
        sip_id: id_if(&[BookKind::Sips]),
        order_status: order.map(|order| order.status.clone()),
        filled_quantity: order.map(|order| order.filled_quantity),
        average_price: order.and_then(|order| order.average_price),
        message: leg.message.clone().or_else(|| placed?.status_message.clone()),
        authorisation_url: leg.action_url.clone(),
        order_id,
    }
}
