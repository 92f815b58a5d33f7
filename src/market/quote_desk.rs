//! Serves all of an app's users from a budget of about one quote request a second.
//!
//! Callers queue at the desk. Whenever the budget allows a request, it is filled from everyone then waiting,
//! and sent with the token of one of them. Nobody waits for a batch to fill.
//!
//! Tokens die together, and a request sent with a dead one is a second lost to all. So once one has been refused,
//! the token that was last known to work is lent. If that is dead too, others are tried on the budget for reads.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::quote_cache::{QuoteCache, Sighting};
use crate::broker::kite::QuoteBatch;
use crate::broker::{BrokerApp, BrokerError, Budget, Session};
use crate::domain::clock::Clock;
use crate::domain::ids::UserId;
use crate::domain::instrument::InstrumentKey;
use crate::domain::quote::Detail;
use crate::telemetry::metrics;

const MAX_WAITING: usize = 10_000;
const MAX_FLIGHTS: usize = 64;
/// Every user's first this many instruments go before anyone's next this many.
const FAIR_SHARE: usize = 100;
/// Up to this many instruments fit in one request at any level of detail.
const FITS_ANY_DETAIL: usize = 500;
/// After this many lenders were refused, the fault is not theirs alone.
const MAX_SETBACKS: u8 = 2;
/// Tokens tried at a time: about a second of the budget for reads.
const MAX_TRIALS: usize = 8;

pub struct QuoteDesk {
    cache: Arc<QuoteCache>,
    queue: mpsc::Sender<Want>,
    _clerk: AbortOnDropHandle<()>,
}

struct Want {
    session: Session,
    /// When the token was last known to work.
    worked_at: Option<DateTime<Utc>>,
    detail: Detail,
    keys: Vec<InstrumentKey>,
    slots: Vec<Option<Sighting>>,
    setbacks: u8,
    answer: oneshot::Sender<Result<Vec<Sighting>, BrokerError>>,
}

/// A request that has come back. The first of its wants lent the token.
struct Landing {
    wants: Vec<Want>,
    fetched: Result<HashMap<InstrumentKey, Sighting>, BrokerError>,
}

struct Clerk {
    cache: Arc<QuoteCache>,
    clock: Clock,
    waiting: Vec<Want>,
    flights: JoinSet<Landing>,
    /// Whether the last request to fail had a dead token.
    is_wary: bool,
    trials: JoinSet<(Session, Result<(), BrokerError>)>,
}

impl QuoteDesk {
    pub fn start(app: Arc<BrokerApp>, share_for: Duration, clock: Clock) -> Self {
        let cache = Arc::new(QuoteCache::new(share_for));
        let (queue, arrivals) = mpsc::channel(MAX_WAITING);
        let clerk = Clerk {
            cache: Arc::clone(&cache),
            clock,
            waiting: Vec::new(),
            flights: JoinSet::new(),
            is_wary: false,
            trials: JoinSet::new(),
        };
        Self { cache, queue, _clerk: AbortOnDropHandle::new(tokio::spawn(clerk.run(app, arrivals))) }
    }

    /// `signed_in_at` is awaited only if the broker has to be asked.
    pub async fn quotes(
        &self,
        session: Session,
        signed_in_at: impl Future<Output = Option<DateTime<Utc>>>,
        keys: &[InstrumentKey],
        detail: Detail,
    ) -> Result<Vec<Sighting>, BrokerError> {
        let mut slots = vec![None; keys.len()];
        self.cache.fill(keys, &mut slots, detail);
        let shared = slots.iter().flatten().count();
        metrics::get().note_quotes(shared, keys.len() - shared);
        if shared == keys.len() {
            return Ok(slots.into_iter().flatten().collect());
        }
        let worked_at = signed_in_at.await;
        let overloaded = || BrokerError::BudgetSpent { retry_after: Duration::from_secs(1) };
        let ask = || async {
            let (answer, answered) = oneshot::channel();
            let want = Want {
                session: session.clone(),
                worked_at,
                detail,
                keys: keys.to_vec(),
                slots: slots.clone(),
                setbacks: 0,
                answer,
            };
            self.queue.try_send(want).map_err(|_| overloaded())?;
            answered.await.map_err(|_| overloaded())?
        };
        session.with_retries(ask).await
    }
}

impl Want {
    fn unfilled(&self) -> impl Iterator<Item = &InstrumentKey> {
        self.keys.iter().zip(&self.slots).filter(|(_, slot)| slot.is_none()).map(|(key, _)| key)
    }

    fn has_token_of(&self, session: &Session) -> bool {
        Arc::ptr_eq(&self.session.token, &session.token)
    }

    fn fail(self, error: &BrokerError) {
        _ = self.answer.send(Err(error.clone()));
    }
}

impl Clerk {
    async fn run(mut self, app: Arc<BrokerApp>, mut arrivals: mpsc::Receiver<Want>) {
        let mut turn = std::pin::pin!(Fuse::terminated());
        loop {
            if turn.is_terminated() && !self.waiting.is_empty() && self.flights.len() < MAX_FLIGHTS {
                let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
                let is_urgent = self.waiting.iter().any(|want| want.session.is_urgent);
                turn.set(app.wait_for_budget(Budget::Quotes, UserId::nil(), deadline, is_urgent).fuse());
            }
            let room = MAX_WAITING.saturating_sub(self.waiting.len());
            tokio::select! {
                biased;
                Some(landing) = self.flights.join_next() => landing.into_iter().for_each(|landing| self.land(landing)),
                Some(trial) = self.trials.join_next() => if let Ok((session, tried)) = trial { self.judge(&session, tried) },
                granted = &mut turn, if !turn.is_terminated() => match granted {
                    Ok(()) => {
                        self.waiting.extend(std::iter::from_fn(|| arrivals.try_recv().ok()).take(room));
                        self.dispatch();
                    }
                    Err(error) => self.waiting.drain(..).for_each(|want| want.fail(&error)),
                },
                count = arrivals.recv_many(&mut self.waiting, room), if room > 0 => if count == 0 { return },
            }
        }
    }

    /// Answers the wants that are complete, and forgets those whose caller has gone.
    fn settle(&mut self) {
        for want in &mut self.waiting {
            self.cache.fill(&want.keys, &mut want.slots, want.detail);
        }
        for want in
            self.waiting.extract_if(.., |want| want.answer.is_closed() || want.unfilled().next().is_none())
        {
            _ = want.answer.send(Ok(want.slots.into_iter().flatten().collect()));
        }
    }

    fn dispatch(&mut self) {
        self.settle();
        self.order_fairly();
        let Some(detail) = self.next_detail() else { return };
        let (mut batch, mut aboard) = (QuoteBatch::new(detail), HashSet::new());
        let mut boards =
            |key: &InstrumentKey| aboard.contains(key) || batch.try_add(key) && aboard.insert(key.clone());
        let travels =
            |want: &mut Want| want.detail <= detail && want.unfilled().filter(|key| boards(key)).count() > 0;
        let mut wants: Vec<Want> = self.waiting.extract_if(.., travels).collect();
        if self.is_wary
            && let Some(likeliest) = (0..wants.len()).min_by_key(|index| Reverse(wants[*index].worked_at))
        {
            wants[..=likeliest].rotate_right(1);
        }
        let Some(lender) = wants.first().map(|want| want.session.clone()) else { return };
        let (at, asked) = (self.clock.now(), Instant::now());
        self.flights.spawn(async move {
            let sighting = |quote: Option<_>| Sighting {
                quote: quote.map(Arc::new),
                at,
                asked,
                detail,
                route: Arc::clone(&lender.route.name),
            };
            let quotes = lender.quotes(&batch).await;
            let fetched = quotes
                .map(|quotes| batch.keys().iter().cloned().zip(quotes.into_iter().map(sighting)).collect());
            Landing { wants, fetched }
        });
    }

    fn order_fairly(&mut self) {
        let mut asked_by: HashMap<UserId, usize> = HashMap::new();
        self.waiting.sort_by_cached_key(|want| {
            let asked = asked_by.entry(want.session.user).or_default();
            *asked += want.unfilled().count();
            (!want.session.is_urgent, *asked / FAIR_SHARE)
        });
    }

    /// The fullest detail that anyone wants, if one request can then serve all. Otherwise the first in line's.
    fn next_detail(&self) -> Option<Detail> {
        let first = self.waiting.first()?.detail;
        let fullest = self.waiting.iter().map(|want| want.detail).max()?;
        let distinct = || self.waiting.iter().flat_map(Want::unfilled).collect::<HashSet<_>>().len();
        Some(if fullest > first && distinct() <= FITS_ANY_DETAIL { fullest } else { first })
    }

    fn land(&mut self, Landing { mut wants, fetched }: Landing) {
        match fetched {
            Ok(fetched) => {
                self.cache.store(&fetched);
                for want in &mut wants {
                    for (key, slot) in
                        want.keys.iter().zip(&mut want.slots).filter(|(_, slot)| slot.is_none())
                    {
                        *slot = fetched.get(key).cloned();
                    }
                }
                self.waiting.append(&mut wants);
                self.settle();
            }
            Err(error) => self.set_back(wants, &error),
        }
    }

    /// The lender's dead token or broken route must fail nobody else, so the others go again without them.
    fn set_back(&mut self, wants: Vec<Want>, error: &BrokerError) {
        let lender = wants[0].session.clone();
        let is_everyones = matches!(error, BrokerError::RateLimited { .. } | BrokerError::Unavailable(_));
        let mut spared = Vec::new();
        for mut want in wants {
            let shares_fault = match error {
                BrokerError::TokenDead => want.has_token_of(&lender),
                BrokerError::Unreachable => want.session.route.name == lender.route.name,
                _ => {
                    want.setbacks += 1;
                    is_everyones || want.session.user == lender.user || want.setbacks > MAX_SETBACKS
                }
            };
            if shares_fault { want.fail(error) } else { spared.push(want) }
        }
        self.waiting.splice(0..0, spared);
        let is_dead = *error == BrokerError::TokenDead;
        if is_dead && self.is_wary && self.trials.is_empty() {
            self.try_tokens();
        }
        self.is_wary = is_dead;
    }

    fn try_tokens(&mut self) {
        let mut users = HashSet::new();
        for want in self.waiting.iter().filter(|want| users.insert(want.session.user)).take(MAX_TRIALS) {
            let session = want.session.clone();
            self.trials.spawn(async move {
                let tried = session.profile().await.map(drop);
                (session, tried)
            });
        }
    }

    fn judge(&mut self, session: &Session, tried: Result<(), BrokerError>) {
        match tried {
            Ok(()) => {
                let own = self.waiting.iter_mut().filter(|want| want.has_token_of(session));
                own.for_each(|want| want.worked_at = Some(self.clock.now()));
            }
            Err(error @ BrokerError::TokenDead) => {
                let own = self.waiting.extract_if(.., |want| want.has_token_of(session));
                own.for_each(|want| want.fail(&error));
            }
            // It says nothing of the token.
            Err(_) => {}
        }
    }
}
