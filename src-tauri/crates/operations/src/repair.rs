//! Rebuilding views from the events, settling what a crash left unknown, and finding damaged files.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use study::{Code, Fact, Failure, History, Result};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use crate::Operations;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Repair {
    /// Nothing is left that is wrong.
    pub ok: bool,
    /// False in a preview.
    pub applied: bool,
    /// The plans and runs whose views differ from their events.
    pub views: Vec<String>,
    /// The evaluator's open jobs whose outcome is unknown. Each runs again when its study goes on.
    pub unknown: Vec<Finding>,
    /// Damaged or missing files, and events that cannot be read. Only a backup brings them back.
    pub damaged: Vec<Finding>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairFinding)]
pub struct Finding {
    /// The plan or the run.
    pub log: String,
    pub what: String,
}

impl Operations {
    /// Looks at one plan or run, or at all, and changes nothing unless `apply` is set.
    pub async fn repair(&self, only: Option<&str>, apply: bool) -> Result<Repair> {
        let (store, _turn) = (&self.services.store, self.turn.lock().await);
        let mut ids = store.log_ids()?;
        ids.retain(|id| only.is_none_or(|only| only == id));
        if let Some(id) = only.filter(|_| ids.is_empty()) {
            return Err(Failure::new(Code::RunNotFound, format!("There is no run {id}."), "Check its id."));
        }
        let (mut repair, mut verified) = (Repair { applied: apply, ..Repair::default() }, HashMap::new());
        for id in ids {
            if let Err(failure) = self.repair_log(&id, &mut repair, &mut verified).await {
                repair.damaged.push(Finding { log: id, what: failure.message });
            }
        }
        repair.ok = repair.damaged.is_empty() && (apply || (repair.views.is_empty() && repair.unknown.is_empty()));
        Ok(repair)
    }

    async fn repair_log(&self, id: &str, repair: &mut Repair, verified: &mut HashMap<String, bool>) -> Result<()> {
        let store = &self.services.store;
        if !block_in_place(|| store.has_true_views(id))? {
            repair.views.push(id.to_owned());
            if !repair.applied {
                // The rest cannot be looked at through views that are wrong.
                return Ok(());
            }
            store.rebuild_views(id).await?;
            tracing::info!("rebuilt the views of {id}");
        }
        // What a driver has open is under way, and not unknown.
        let held = store.busy_logs()?.iter().any(|busy| busy == id).then(|| self.runtime.engine.hold(id)).flatten();
        let mut log = block_in_place(|| store.open_log(id))?;
        for fact in held.iter().flat_map(|_| self.services.unknown_outcomes(log.history())).collect::<Vec<_>>() {
            if let Fact::JobFinished { id: job, .. } = &fact {
                repair.unknown.push(Finding { log: id.to_owned(), what: job.clone() });
            }
            if repair.applied {
                log.append(Timestamp::now(), &fact);
            }
        }
        log.commit().await?;
        drop(held);
        for (what, blob) in files_of(log.history()) {
            let check = || block_in_place(|| store.blobs.verified_path(&blob).is_ok());
            if !*verified.entry(blob.sha256.clone()).or_insert_with(check) {
                repair.damaged.push(Finding { log: id.to_owned(), what });
            }
        }
        Ok(())
    }
}

pub(crate) fn files_of(history: &History) -> Vec<(String, study::Blob)> {
    let artifacts = history.artifacts.values().map(|artifact| (artifact.name.clone(), artifact.blob()));
    let of_calls = history.calls.values().flat_map(|call| {
        let blobs = [Some(&call.prompt), call.transcript.as_ref(), call.answer.as_ref()];
        blobs.into_iter().flatten().map(|blob| (format!("the record of {}", call.id), blob.clone()))
    });
    let of_jobs = history.jobs.values().flat_map(|job| {
        let blobs = job.result.stdout.iter().chain(&job.result.stderr);
        blobs.map(|blob| (format!("the output of {}", job.start.id), blob.clone()))
    });
    let conversation = &history.conversation;
    let attached = conversation
        .attachments
        .iter()
        .filter_map(|it| Some((it.name.clone(), conversation.originals.get(&it.id)?.clone())));
    let told = conversation
        .entries
        .iter()
        .filter_map(|entry| Some((format!("the result of {}", entry.id), entry.tool()?.result.as_ref()?.told.clone())));
    let of_studies = conversation.studies().flat_map(|(_, study)| {
        let files = study.files.iter().map(|file| (file.name.as_str(), file.blob()));
        files
            .chain([("record.json", study.record.clone())])
            .map(|(name, blob)| (format!("{}/{name}", study.name), blob))
    });
    artifacts.chain(of_calls).chain(of_jobs).chain(attached).chain(told).chain(of_studies).collect()
}
