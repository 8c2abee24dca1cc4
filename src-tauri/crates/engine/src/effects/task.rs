//! The runtime's own tasks.

use std::time::Instant;

use study::{Code, Ending, Fact, Result, Task};
use tokio::task::block_in_place;

use super::{Context, abandoned};

pub(super) async fn perform(context: &Context, task: &Task) -> Vec<Fact> {
    let started = Instant::now();
    let failure = work(context, task).await.err();
    let mut mishap = failure.as_ref().and_then(|failure| context.blame_the_disk(failure));
    if mishap.is_some() && context.history.closing.is_some() {
        // No pause holds up a study that is closing, so it waits here. If the disk is in order, the failure stands.
        mishap.take_if(|_| block_in_place(|| context.blobs().check_room()).is_ok());
        context.wait_for_room().await;
    }
    if failure.is_some() {
        // A task that failed leaves no artifact.
        context.results.lock().clear();
    }
    let has_wound_down =
        context.wind_down.is_cancelled() && failure.as_ref().is_some_and(|it| it.code == Code::JobStopped);
    let was_evicted = failure.as_ref().is_some_and(|it| it.code == Code::JobEvicted);
    let ending = Ending {
        duration_ms: started.elapsed().as_millis() as u64,
        abandoned: mishap.is_some()
            || has_wound_down
            || was_evicted
            || (failure.is_some() && context.abandon.is_cancelled()),
        failure: mishap.or(failure),
    };
    vec![Fact::TaskFinished { id: context.id.clone(), title: task.title(), ending }]
}

async fn work(context: &Context, task: &Task) -> Result<()> {
    context.end_inherited_jobs().await?;
    // A cell that is open has to be seen to its end.
    if context.abandon.is_cancelled() && !context.history.open_jobs().any(|job| job.start.is_a_cell()) {
        return Err(abandoned());
    }
    match task {
        Task::Environment { packages } => prepare_environment(context, packages).await,
        Task::Review {} => Ok(()),
        other => context.shared.worker.perform(context, other).await,
    }
}

async fn prepare_environment(context: &Context, packages: &[String]) -> Result<()> {
    let environment = context.environment(packages).await?;
    let record = format!("# Python {}\n{}", environment.python_version, environment.lock);
    block_in_place(|| context.keep_bytes("environment.lock", "environment", record.as_bytes(), Vec::new())).map(drop)
}
