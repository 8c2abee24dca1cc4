//! A server that says that it is busy slows down every call to that model, and not only the one that it told.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::settings::Provider;

type Lane = watch::Sender<Traffic>;

/// By provider, address and model.
#[derive(Clone, Default)]
pub(crate) struct Pace(Arc<Mutex<HashMap<[String; 3], Lane>>>);

struct Traffic {
    under_way: usize,
    /// How many requests may be under way: one after a refusal, and one more for each answer since.
    width: usize,
    not_before: Instant,
}

/// Held for as long as a request is under way.
pub(crate) struct Slot(Lane);

impl Pace {
    pub async fn slot(&self, provider: &Provider) -> Slot {
        let open = || Lane::new(Traffic { under_way: 0, width: usize::MAX, not_before: Instant::now() });
        let lane = self.0.lock().entry(provider.lane()).or_insert_with(open).clone();
        let mut traffic = lane.subscribe();
        loop {
            let not_before = traffic.borrow_and_update().not_before;
            if not_before > Instant::now() {
                tokio::time::sleep_until(not_before).await;
            }
            let is_admitted = lane.send_if_modified(|traffic| {
                let has_room = traffic.under_way < traffic.width && traffic.not_before <= Instant::now();
                traffic.under_way += usize::from(has_room);
                has_room
            });
            if is_admitted {
                return Slot(lane);
            }
            // The sender is here, so this cannot fail.
            let _ = traffic.changed().await;
        }
    }
}

impl Slot {
    pub fn answered(self) {
        self.0.send_modify(|traffic| traffic.width = traffic.width.saturating_add(1));
    }

    pub fn turned_away(self, wait: Duration) {
        self.0.send_modify(|traffic| {
            (traffic.width, traffic.not_before) = (1, traffic.not_before.max(Instant::now() + wait))
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.send_modify(|traffic| traffic.under_way -= 1);
    }
}
