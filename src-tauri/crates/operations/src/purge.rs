//! Removing a run for good, with its conversation and the files that nothing else uses.

use engine::Control;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use crate::{LOOK_AGAIN, Operations};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Purge {
    /// False in a preview.
    pub purged: bool,
    /// Or the id of a conversation.
    pub run_id: String,
    pub objective: String,
    /// The conversation that the run came of goes with it. Its other runs stay.
    pub plan_id: Option<String>,
    /// A conversation's runs go with it.
    #[serde(default)]
    pub runs: Vec<String>,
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
        let (status, objective, plan_id, mut runs) = match store.plan_state(id) {
            Ok(plan) => (plan.standing.status, plan.request, None, plan.runs),
            Err(_) => store.run_state(id).map(|run| (run.standing.status, run.objective, run.plan_id, Vec::new()))?,
        };
        runs.retain(|run| store.counts(run).is_ok());
        let of_runs = runs.iter().filter_map(|run| Some((run.as_str(), store.run_state(run).ok()?.standing.status)));
        if let Some((id, status)) = [(id, status)].into_iter().chain(of_runs).find(|(_, status)| !status.is_terminal())
        {
            let hint = format!("Wait for its end, or cancel it. In a terminal: `scientific-agent cancel {id}`.");
            return Err(Failure::new(Code::Busy, format!("{id} is {status}, and has not ended."), hint));
        }
        let plan_id = plan_id.filter(|plan| store.counts(plan).is_ok());
        let logs: Vec<_> = plan_id.iter().chain(&runs).cloned().chain([id.to_owned()]).collect();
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
            runs,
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
        if let Some(plan) = block_in_place(|| self.scope(id))?.0.plan_id {
            // It may still be writing its answer. One that has ended refuses this.
            drop(self.runtime.engine.control(&plan, Control::Cancel, None).await);
        }
        let (purge, scope) = block_in_place(|| self.scope(id))?;
        let mut holds = Vec::new();
        for id in &scope.logs {
            holds.push(self.hold(id).await);
            services.remove_kernels(id).await?;
        }
        block_in_place(|| services.store.blobs.make_room());
        services.store.delete_logs(id, &scope.logs).await?;
        let is_purged = |id: &str| services.store.counts(id).is_err();
        papers::meaning::Meaning::new(&services.folders).forget(crate::meaning::STUDIES, is_purged).await?;
        block_in_place(|| {
            for id in &scope.logs {
                services.clear_work_folder(id);
                methods::release_points(&services.folders, id)?;
            }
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
