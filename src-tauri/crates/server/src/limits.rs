//! How much the runtime takes on at once. A request past a cap is refused with 429, and one too large with 413.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use study::{Code, Failure, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Together well below the 1,024 open files that a process is commonly allowed.
const MOST_STREAMS: usize = 256;
const MOST_REQUESTS: usize = 384;
/// Of plans and runs that are started or set going again.
const BURST_OF_STARTS: f64 = 200.0;
const STARTS_A_SECOND: f64 = 5.0;
/// Uploads have limits of their own.
pub(crate) const LARGEST_BODY: usize = 2 << 20;

pub(crate) struct RequestLimits {
    streams: Arc<Semaphore>,
    requests: Arc<Semaphore>,
    /// How many starts are left, and since when.
    starts: Mutex<(f64, Instant)>,
}

impl Default for RequestLimits {
    fn default() -> Self {
        Self {
            streams: Arc::new(Semaphore::new(MOST_STREAMS)),
            requests: Arc::new(Semaphore::new(MOST_REQUESTS)),
            starts: Mutex::new((BURST_OF_STARTS, Instant::now())),
        }
    }
}

fn too_many(message: String) -> Failure {
    Failure::new(Code::TooManyRequests, message, "Try again in a second.")
}

impl RequestLimits {
    pub fn admit_stream(&self) -> Result<OwnedSemaphorePermit> {
        self.streams.clone().try_acquire_owned().map_err(|_| too_many(format!("{MOST_STREAMS} streams are open.")))
    }

    pub fn admit_request(&self) -> Result<OwnedSemaphorePermit> {
        let permit = self.requests.clone().try_acquire_owned();
        permit.map_err(|_| too_many(format!("{MOST_REQUESTS} requests are being served.")))
    }

    pub fn admit_start(&self) -> Result<()> {
        let mut starts = self.starts.lock();
        let left = (starts.0 + starts.1.elapsed().as_secs_f64() * STARTS_A_SECOND).min(BURST_OF_STARTS);
        if left < 1.0 {
            return Err(too_many(format!("More than {STARTS_A_SECOND} studies a second are being started.")));
        }
        *starts = (left - 1.0, Instant::now());
        Ok(())
    }
}
