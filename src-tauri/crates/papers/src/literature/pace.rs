//! One request at a time to each service, and no faster than it allows, across all conversations.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::settings::Service;

const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 3600);

/// When the next request to each address may begin.
static NEXT: parking_lot::Mutex<BTreeMap<String, Arc<Mutex<Instant>>>> = parking_lot::Mutex::new(BTreeMap::new());

pub(super) async fn turn_at(address: &str) -> OwnedMutexGuard<Instant> {
    let next = NEXT.lock().entry(address.to_owned()).or_insert_with(|| Arc::new(Mutex::new(Instant::now()))).clone();
    next.lock_owned().await
}

/// The least time between two requests. `None` is a host of open copies.
pub(super) fn usual_gap(service: Option<Service>) -> Duration {
    Duration::from_millis(match service {
        Some(Service::Arxiv) => 3000,
        Some(Service::OpenAlex) => 10,
        Some(Service::Crossref | Service::EuropePmc | Service::Doi) => 200,
        None => 1000,
    })
}

/// The pause that a reply asks for, by `Retry-After` or by the rate that Crossref announces.
pub(super) fn asked_for(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.trim().trim_end_matches('s').parse::<f64>().ok();
    let until = || {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header("retry-after")?).ok()?;
        Some(time.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let by_rate = || Some(number("x-rate-limit-interval")? / number("x-rate-limit-limit")?);
    let seconds = number("retry-after").or_else(until).or_else(by_rate)?;
    Duration::try_from_secs_f64(seconds).ok().map(|pause| pause.min(LONGEST_PAUSE))
}
