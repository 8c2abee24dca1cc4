//! Removing a run for good, with its plan and the files that nothing else uses.

use serde::{Deserialize, Serialize};
use study::{Code, Failure, PlanState, Result};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use crate::{LOOK_AGAIN, Operations};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Purge {
    /// False in a preview.
    pub purged: bool,
    /// Or the id of a plan that never became a run.
    pub run_id: String,
    pub objective: String,
    /// The plan that the run came of goes with it.
    pub plan_id: Option<String>,
    pub events: u64,
    /// The stored files that no other study uses, and their size.
    pub files: usize,
    pub bytes: u64,
    /// The stored files that stay, because another study uses them.
    pub shared_files: usize,
    /// The staged copies of its attachments.
    pub attachments: usize,
}

struct Scope {
    logs: Vec<String>,
    /// Hashes and attachments.
    names: Vec<String>,
    attachments: Vec<String>,
}

impl Operations {
    pub fn preview_purge(&self, id: &str) -> Result<Purge> {
        self.scope(id).map(|(purge, _)| purge)
    }

    fn scope(&self, id: &str) -> Result<(Purge, Scope)> {
        let store = &self.services.store;
        let (status, objective, plan_id) = match store.plan_state(id) {
            Ok(PlanState { run_id: Some(run), .. }) if store.counts(&run).is_ok() => {
                return Err(Failure::invalid_request(
                    format!("{id} became a run."),
                    format!("Purge {run}, and it goes too."),
                ));
            }
            Ok(plan) => (plan.standing.status, plan.request, None),
            Err(_) => store.run_state(id).map(|run| (run.standing.status, run.objective, run.plan_id))?,
        };
        if !status.is_terminal() {
            let hint = format!("Wait for its end, or cancel it with `scientific-agent cancel {id}`.");
            return Err(Failure::new(Code::Busy, format!("{id} is {status}, and has not ended."), hint));
        }
        let plan_id = plan_id.filter(|plan| store.counts(plan).is_ok());
        let logs: Vec<_> = plan_id.iter().cloned().chain([id.to_owned()]).collect();
        let names = store.files_only_of(&logs)?;
        let sizes: Vec<_> = names.iter().filter_map(|name| store.blobs.find(name)).map(|blob| blob.size).collect();
        let is_shared = |name: &&String| !names.contains(name) && store.blobs.find(name).is_some();
        // One that is on the Create page again is the user's to remove.
        let is_staged = |name: &&String| self.services.staging.get(name).is_ok_and(|it| it.draft.is_none());
        let attachments: Vec<_> = names.iter().filter(is_staged).cloned().collect();
        let purge = Purge {
            purged: false,
            run_id: id.to_owned(),
            objective,
            plan_id,
            events: logs.iter().map(|id| store.counts(id).map(|counts| counts.all)).sum::<Result<_>>()?,
            files: sizes.len(),
            bytes: sizes.iter().sum(),
            shared_files: store.files_of(id)?.iter().filter(is_shared).count(),
            attachments: attachments.len(),
        };
        Ok((purge, Scope { logs, names, attachments }))
    }

    /// Waits for a backup that is under way, and for other runs' jobs that may be about to use one of its files.
    pub async fn purge(&self, id: &str) -> Result<Purge> {
        let (services, _turn) = (&self.services, self.turn.lock().await);
        let (purge, scope) = block_in_place(|| self.scope(id))?;
        let mut holds = Vec::new();
        for id in &scope.logs {
            holds.push(self.hold(id).await);
        }
        block_in_place(|| services.store.blobs.make_room());
        services.store.delete_logs(id, &scope.logs).await?;
        block_in_place(|| {
            services.clear_work_folder(id);
            methods::release_points(&services.folders, id)?;
            scope.attachments.iter().try_for_each(|attachment| services.staging.remove(attachment))
        })?;
        while !block_in_place(|| services.store.remove_unused_files(&scope.names))? {
            tokio::time::sleep(LOOK_AGAIN * 10).await;
        }
        block_in_place(|| services.store.scrub())?;
        block_in_place(|| services.store.blobs.keep_reserve());
        tracing::info!("purged {id}");
        Ok(Purge { purged: true, ..purge })
    }
}
