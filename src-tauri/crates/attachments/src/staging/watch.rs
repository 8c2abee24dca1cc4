//! Notices that the source of a staged attachment has changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::files::stamp;
use crate::linked::Listing;

/// Changes with a file, or with anything in a folder. `None` if the source cannot be listed.
fn fingerprint(source: &Path) -> Option<String> {
    let metadata = source.metadata().ok()?;
    if metadata.is_dir() { Some(Listing::of(source).ok()?.fingerprint()) } else { Some(stamp(&metadata)) }
}

/// Looks at the source again only after the system has reported activity there.
pub struct Watch {
    source: PathBuf,
    /// `None` where the system has no watch to spare. Then each question looks at the source.
    watcher: Option<RecommendedWatcher>,
    stirred: Arc<AtomicBool>,
    fingerprint: Option<String>,
    asked: Instant,
}

impl Watch {
    pub fn start(source: &Path) -> Self {
        let stirred = Arc::new(AtomicBool::new(true));
        let watcher = watch(source, stirred.clone())
            .inspect_err(|cause| tracing::debug!("cannot watch {}: {cause}", source.display()))
            .ok();
        Self { source: source.to_owned(), watcher, stirred, fingerprint: None, asked: Instant::now() }
    }

    /// The system has few watches to give, so one that nobody asks is dropped.
    pub fn is_in_use(&self) -> bool {
        self.asked.elapsed() < Duration::from_secs(120)
    }

    pub fn fingerprint(&mut self) -> &Option<String> {
        self.asked = Instant::now();
        // A source that was removed took its watch with it.
        if self.stirred.swap(false, Ordering::Relaxed) || self.watcher.is_none() || self.fingerprint.is_none() {
            self.fingerprint = fingerprint(&self.source);
        }
        &self.fingerprint
    }
}

fn watch(source: &Path, stirred: Arc<AtomicBool>) -> notify::Result<RecommendedWatcher> {
    let watched = source.to_owned();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let is_change = |event: notify::Event| {
            event.need_rescan()
                || (!event.kind.is_access() && event.paths.iter().any(|path| path.starts_with(&watched)))
        };
        if event.map_or(true, is_change) {
            stirred.store(true, Ordering::Relaxed);
        }
    })?;
    // Editors save by replacing the file, which only its folder sees.
    watcher.watch(source.parent().unwrap_or(source), RecursiveMode::NonRecursive)?;
    if source.is_dir() {
        watcher.watch(source, RecursiveMode::Recursive)?;
    }
    Ok(watcher)
}
