//! What a conversation's tools have beyond any task: a kernel, a reader of documents, and the record of sightings.

use std::path::PathBuf;

use jobs::{Access, Document, DocumentRequest, Kernel, KernelSpec};
use study::{Fact, JobStart, Result};
use tokio_util::sync::CancellationToken;

use super::{Context, Message, abandoned};
use crate::services::ScriptedReading;
use crate::settings::{Execution, cores};

impl Context {
    /// Cancelled once its result is no longer wanted.
    pub fn abandon(&self) -> &CancellationToken {
        &self.abandon
    }

    pub fn folders(&self) -> &host::Folders {
        &self.services.folders
    }

    /// The keys and proxies that this log's requests go by.
    pub fn variables(&self) -> host::Variables {
        self.shared.variables_of(&self.history.id)
    }

    /// Outlasts each request, and goes with the conversation.
    pub fn kernel_folder(&self) -> PathBuf {
        self.services.kernel_folder(&self.history.id)
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        Kernel::new(&self.services.folders, self.kernel_folder().join(name))
    }

    fn progress(&self, message: &str) {
        let fact = Fact::TaskProgress { id: self.id.clone(), message: message.to_owned() };
        // There are only a few such lines, so nobody waits for their commit.
        let _ = self.inbox.send(Message::Record(vec![fact], tokio::sync::oneshot::channel().0));
    }

    /// The log's environment with these packages, which is built if need be.
    pub async fn environment(&self, packages: &[String]) -> Result<jobs::Environment> {
        let (id, variables) = (&self.history.id, self.shared.variables_of(&self.history.id));
        let building = self.services.environment_of(id, packages, &variables, |message| self.progress(message));
        self.abandon.run_until_cancelled(building).await.ok_or_else(abandoned)?
    }

    /// A kernel runs on this machine, whichever executor the runs have.
    pub async fn kernel_spec(&self, packages: &[String]) -> Result<KernelSpec> {
        let execution: Execution = self.services.settings.read()?;
        execution.check()?;
        let tables = self.history.conversation.attachments.iter().filter(|it| it.profile.table.is_some());
        let originals = tables.filter_map(|table| table.source.as_ref().map(PathBuf::from)).collect();
        let access = Access { originals, ..execution.access(&self.services.providers)? };
        Ok(KernelSpec { threads: cores(), access, ..KernelSpec::new(self.environment(packages).await?) })
    }

    pub async fn read_document(&self, request: DocumentRequest) -> Result<Document> {
        let (services, variables) = (&self.services, self.shared.variables_of(&self.history.id));
        let reading = async {
            let environment = services.environments.prepare(&[], &variables, |message| self.progress(message)).await?;
            jobs::read_document(&services.folders, self.work_folder().join("reader"), environment, request).await
        };
        self.abandon.run_until_cancelled(reading).await.ok_or_else(abandoned)?
    }

    pub async fn read_by_script(&self, reading: ScriptedReading<'_>) -> Result<study::Attachment> {
        let (folder, variables) = (self.work_folder().join("reading"), self.shared.variables_of(&self.history.id));
        let running = self.services.read_by_script(reading, folder, &variables);
        self.abandon.run_until_cancelled(running).await.ok_or_else(abandoned)?
    }

    pub fn privacy(&self) -> Result<gate::Privacy> {
        self.services.providers.gate().privacy()
    }

    /// What conversations have seen of the table or column with this key.
    pub fn sightings(&self, key: &str) -> Result<Vec<String>> {
        self.services.store.sightings(key)
    }

    /// The job of the cell that this task runs, whether the log has it yet, and a token that a user's stop cancels.
    pub fn cell_job(&self, title: String, script: String) -> (JobStart, bool, CancellationToken) {
        let open = self.history.open_jobs().find(|job| job.start.is_a_cell());
        let (id, task) = (self.history.next_job_id(), Some(self.id.clone()));
        let start =
            open.map_or(JobStart { id, title, candidate: None, task, script: Some(script) }, |job| job.start.clone());
        let stop = self.heeding_stops(&start.id, self.abandon.child_token());
        (start, open.is_some(), stop)
    }

    /// Shows what a job has printed so far. With no text, the job is over.
    pub fn preview(&self, job: &str, text: Option<String>) {
        let key = (self.history.id.clone(), job.to_owned());
        match text {
            Some(text) => drop(self.shared.live_replies.lock().insert(key, text)),
            None => drop((self.shared.live_replies.lock().remove(&key), self.shared.job_stops.lock().remove(&key))),
        }
    }
}
