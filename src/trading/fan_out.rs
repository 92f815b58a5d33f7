//! Runs a background job's work as one task for each account, so that a broker or an account that hangs holds up
//! no other. A round only starts tasks, and its query leaves out whatever is still busy.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::iter;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Request, TradeError};
use crate::domain::ids::UserId;

/// Few enough to leave most of a broker's places to users' own reads.
const ACCOUNTS_PER_APP: usize = 32;
const ITEMS_PER_ACCOUNT: usize = 8;

/// A user, and the id of their broker app.
pub(super) type AccountKey = (UserId, String);

pub struct FanOut {
    name: &'static str,
    timeout: Duration,
    /// Present if the work may send a write. It then outlives its time-out and this, and a shutdown waits for it.
    sending: Option<TaskTracker>,
    apps: Mutex<HashMap<String, AppTasks>>,
    dropped: CancellationToken,
}

struct AppTasks {
    places: Arc<Semaphore>,
    tasks: Vec<(UserId, JoinHandle<()>)>,
}

/// What a round must leave to a later one, or to another replica.
#[derive(Default)]
pub(super) struct Busy {
    pub users: Vec<UserId>,
    pub apps: Vec<String>,
}

impl FanOut {
    pub fn new(name: &'static str, timeout: Duration, sending: Option<TaskTracker>) -> Self {
        Self { name, timeout, sending, apps: Mutex::default(), dropped: CancellationToken::new() }
    }

    pub(super) fn busy(&self) -> Busy {
        let mut busy = Busy::default();
        for (app_id, app) in self.apps.lock().iter_mut() {
            app.tasks.retain(|(_, task)| !task.is_finished());
            busy.users.extend(app.tasks.iter().map(|(user, _)| user));
            busy.apps.extend((app.tasks.len() >= ACCOUNTS_PER_APP).then(|| app_id.clone()));
        }
        busy
    }

    /// Starts `work` once for each account, with all of its items.
    pub(super) fn start<Item, Work>(
        &self,
        due: impl IntoIterator<Item = (AccountKey, Item)>,
        work: impl Fn(AccountKey, Vec<Item>) -> Work,
    ) where
        Work: Future<Output = Result<(), TradeError>> + Send + 'static,
    {
        let mut accounts = HashMap::<_, Vec<_>>::new();
        due.into_iter().for_each(|(account, item)| accounts.entry(account).or_default().push(item));
        let mut apps = self.apps.lock();
        for (account, items) in accounts {
            let app = apps.entry(account.1.clone()).or_insert_with(|| AppTasks {
                places: Arc::new(Semaphore::new(ACCOUNTS_PER_APP)),
                tasks: Vec::new(),
            });
            app.tasks.push((account.0, self.spawn(Arc::clone(&app.places), work(account, items))));
        }
    }

    fn spawn(
        &self,
        places: Arc<Semaphore>,
        work: impl Future<Output = Result<(), TradeError>> + Send + 'static,
    ) -> JoinHandle<()> {
        let (name, limit, sending, dropped) =
            (self.name, self.timeout, self.sending.clone(), self.dropped.clone());
        let in_flight = sending.as_ref().map(TaskTracker::token);
        tokio::spawn(async move {
            let _in_flight = in_flight;
            let _place = places.acquire().await;
            let mut work = pin!(work);
            let ended = match sending {
                Some(sending) if sending.is_closed() => return,
                Some(_) => match timeout(limit, &mut work).await {
                    Err(_) => {
                        tracing::error!(
                            "the job to {name} has run over its time for an account, and goes on"
                        );
                        Some(Ok(work.await))
                    }
                    ended => Some(ended),
                },
                None => dropped.run_until_cancelled(timeout(limit, work)).await,
            };
            match ended {
                Some(Ok(Err(error))) => tracing::warn!("cannot {name} for an account: {error}"),
                Some(Err(_)) => tracing::warn!("cannot {name} for an account: it took too long"),
                Some(Ok(Ok(()))) | None => {}
            }
        })
    }
}

impl Request {
    pub(super) fn by_account(self) -> (AccountKey, Self) {
        ((self.user_id, self.app_id.clone()), self)
    }
}

impl Drop for FanOut {
    fn drop(&mut self) {
        self.dropped.cancel();
    }
}

/// Runs one account's items side by side. A failure stops none of the others.
pub(super) async fn each<Item, Work: Future<Output = Result<(), TradeError>>>(
    items: Vec<Item>,
    work: impl FnMut(Item) -> Work,
) -> Result<(), TradeError> {
    iter(items).map(work).buffer_unordered(ITEMS_PER_ACCOUNT).collect::<Vec<_>>().await.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn accounts(app: &str, count: usize) -> Vec<(AccountKey, ())> {
        (0..count).map(|_| ((UserId::new_v4(), app.to_owned()), ())).collect()
    }

    #[tokio::test]
    async fn an_app_whose_places_all_hang_holds_up_no_other() {
        let (fan_out, (done, mut ended)) = (FanOut::new("test", HOUR, None), mpsc::unbounded_channel());
        fan_out.start(accounts("hangs", ACCOUNTS_PER_APP + 1), |_, _| std::future::pending());
        fan_out.start(accounts("answers", 1), |(_, app), _| {
            let done = done.clone();
            async move {
                done.send(app).unwrap();
                Ok(())
            }
        });
        assert_eq!(ended.recv().await.unwrap(), "answers");
        let busy = fan_out.busy();
        assert_eq!((busy.apps, busy.users.len()), (vec!["hangs".to_owned()], ACCOUNTS_PER_APP + 1));
    }

    #[tokio::test]
    async fn a_read_is_dropped_at_its_time_out_and_a_write_goes_on() {
        for (sending, expected) in [(None, None), (Some(TaskTracker::new()), Some("sent"))] {
            let fan_out = FanOut::new("test", Duration::ZERO, sending);
            let (done, mut ended) = mpsc::unbounded_channel();
            fan_out.start(accounts("app", 1), move |_, _| {
                let done = done.clone();
                async move {
                    for _ in 0..5 {
                        tokio::time::sleep(Duration::from_millis(10)).await;
                    }
                    done.send("sent").unwrap();
                    Ok(())
                }
            });
            assert_eq!(ended.recv().await, expected);
        }
    }
}
