//! Lets concurrent calls share one round trip to a store.

use tokio::sync::mpsc::Receiver;

/// Waits for work, and fills the empty `batch` with up to `most` of it. False once the queue has closed.
pub async fn gather<T>(queue: &mut Receiver<T>, batch: &mut Vec<T>, most: usize) -> bool {
    if queue.recv_many(batch, most).await == 0 {
        return false;
    }
    // Calls that are ready to run get to join this round trip. A lone call loses no time by it.
    tokio::task::yield_now().await;
    let room = most - batch.len();
    batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
    true
}
