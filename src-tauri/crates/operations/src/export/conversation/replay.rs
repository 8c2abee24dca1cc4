//! Checking the numbers of a conversation's answers with no model: a study's by its run, and a kept value by its cells.

use std::fs::File;

use engine::Execution;
use host::{Folders, Variables};
use indexmap::IndexMap;
use jobs::{Cell, CellRun, Input, Kept, Kernel, KernelSpec};
use study::{Failure, Finding, Grade, Result, StorageContext, Tolerance};
use tokio::task::block_in_place;

use super::cells::RecordedCell;
use super::{ConversationRecord, RecordedStudy};
use crate::export::read::{Unpacked, invalid};
use crate::export::reproduce::{
    CheckedRun, ComparedFile, ComparedMetric, ReproduceOptions, Reproduction, changed_versions,
};
use crate::{LOOK_AGAIN, Operations};

const LONGEST_CELL_SECONDS: u64 = 7200;

pub(in crate::export) struct CheckedConversation {
    unpacked: Unpacked,
    record: ConversationRecord,
    /// By their places among the record's studies.
    runs: Vec<(usize, CheckedRun)>,
    packages: Vec<String>,
    software: Option<Execution>,
    tolerance: Tolerance,
}

pub(super) fn is_computed(finding: &Finding) -> bool {
    matches!(finding.grade, Grade::Verified | Grade::Exploratory | Grade::Reproduced)
}

impl Operations {
    fn unpack_run(&self, outer: &Unpacked, study: &RecordedStudy) -> Result<Unpacked> {
        self.unpack_sound(File::open(outer.place_of(&study.path)?).storage("read a crate")?)
    }

    /// A run's crate that is not sound is refused when it is to be run.
    pub(in crate::export) fn inputs_lacked_by_runs(
        &self,
        unpacked: &Unpacked,
        record: &ConversationRecord,
    ) -> IndexMap<String, String> {
        let judged = record.studies.iter().filter(|study| study.has_a_verdict);
        judged.filter_map(|study| self.unpack_run(unpacked, study).ok()).flat_map(|run| run.lacking_inputs()).collect()
    }

    pub(in crate::export) fn check_conversation(
        &self,
        unpacked: Unpacked,
        options: &ReproduceOptions,
    ) -> Result<CheckedConversation> {
        let record = unpacked.conversation()?;
        if !record.can_be_reproduced() {
            return Err(invalid("The crate holds no study's verdict and no computed number to reproduce."));
        }
        let mut runs = Vec::new();
        for (place, study) in record.studies.iter().enumerate().filter(|(_, study)| study.has_a_verdict) {
            let inner = self.unpack_run(&unpacked, study)?;
            let (mut own, known) = (options.clone(), inner.record()?.inputs);
            own.inputs.retain(|name, _| known.contains_key(name));
            runs.push((place, self.check_run(inner, &own)?));
        }
        if let Some(unknown) = options.inputs.keys().find(|name| !runs.iter().any(|(_, run)| run.has_input(name))) {
            return Err(Failure::invalid_request(
                format!("No study of the conversation has an input {unknown}."),
                "Leave it out.",
            ));
        }
        let software = options.own_software.then(|| self.own_software()).transpose()?;
        let packages = options.allowed(&software, record.packages.clone(), Vec::new())?;
        Ok(CheckedConversation { unpacked, record, runs, packages, software, tolerance: options.tolerance()? })
    }

    pub(in crate::export) async fn reproduce_conversation(
        &self,
        checked: &CheckedConversation,
        variables: &Variables,
        is_wanted: &(impl Fn() -> bool + Sync),
    ) -> Result<Reproduction> {
        let (record, tolerance) = (&checked.record, checked.tolerance);
        let (mut metrics, mut files, mut notes, mut failure, mut records) =
            (Vec::new(), Vec::new(), Vec::new(), None, IndexMap::new());
        for (place, run) in checked.runs.iter().take_while(|_| is_wanted()) {
            let study = &record.studies[*place];
            let (found, its_record) = self.reproduce_run(run, &study.family, variables.clone(), is_wanted).await?;
            metrics.extend(
                found
                    .metrics
                    .into_iter()
                    .map(|it| ComparedMetric { name: format!("{}: {}", study.name, it.name), ..it }),
            );
            files.extend(
                found.files.into_iter().map(|it| ComparedFile { name: format!("{}/{}", study.name, it.name), ..it }),
            );
            notes.extend(found.notes);
            failure = failure.or(found.failure);
            records.insert(&study.run_id, (&study.name, its_record));
        }
        let findings =
            || record.answers.iter().flat_map(|(entry, all)| all.iter().map(move |finding| (entry, finding)));
        let is_needed =
            |cell: &&RecordedCell| findings().any(|(_, it)| is_computed(it) && it.entries.contains(&cell.entry));
        let cells: Vec<_> = record.cells.cells.iter().filter(is_needed).collect();
        let kept = if cells.is_empty() {
            IndexMap::new()
        } else {
            self.replay(checked, &cells, variables, is_wanted, &mut notes).await?
        };
        let mut seen = std::collections::HashSet::new();
        for (entry, finding) in
            findings().filter(|(entry, it)| is_computed(it) && seen.insert((*entry, &it.name, it.value.to_bits())))
        {
            let reproduced = match &finding.run_id {
                Some(run) => {
                    records.get(run).and_then(|(name, record)| agent::number_in_study(&finding.name, name, record))
                }
                None => finding.entries.last().and_then(|cell| agent::number_kept(&finding.name, kept.get(cell)?)),
            };
            metrics.push(ComparedMetric::of(
                format!("{entry}: {}", finding.name),
                Some(finding.value),
                reproduced,
                tolerance,
            ));
        }
        let others = findings().filter(|(_, finding)| !is_computed(finding)).count();
        notes.extend(
            (others > 0).then(|| format!("Numbers that were cited or unchecked, and so not computed again: {others}.")),
        );
        notes.extend(record.without_data.then(|| {
            "The crate leaves out the answers with the data, so only the studies' scores are checked.".to_owned()
        }));
        notes.dedup();
        let ok = is_wanted() && metrics.iter().all(|it| it.matches) && files.iter().all(|it| it.difference.is_none());
        Ok(Reproduction { ok, run_id: record.plan_id.clone(), tolerance, metrics, files, failure, notes })
    }

    /// What each cell keeps. The kernel's data directory is new, so it does not run outside the sandbox.
    async fn replay(
        &self,
        checked: &CheckedConversation,
        cells: &[&RecordedCell],
        variables: &Variables,
        is_wanted: &(impl Fn() -> bool + Sync),
        notes: &mut Vec<String>,
    ) -> Result<IndexMap<String, Vec<Kept>>> {
        let (services, software) = (&self.services, checked.software.clone().unwrap_or_default());
        let environment = match services.own_environment(&software).await? {
            Some(own) => own.with(&[])?,
            None => jobs::Environments::new(&services.folders).prepare(&checked.packages, variables, |_| {}).await?,
        };
        let lock = format!("# Python {}\n{}", environment.python_version, environment.lock);
        notes.extend(changed_versions(&checked.unpacked, &checked.record.version, &lock));
        let spec = KernelSpec { access: software.access(&services.providers)?, ..KernelSpec::new(environment) };
        let folders =
            Folders { data: checked.unpacked.scratch.path().join("data"), cache: services.folders.cache.clone() };
        host::create_private_folder(&folders.data)?;
        let kernel = Kernel::new(&folders, folders.data.join("kernel"));
        let unwanted = async {
            while is_wanted() {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        };
        let kept = tokio::select! {
            kept = checked.run_cells(&kernel, &spec, cells, notes) => kept,
            () = unwanted => Ok(IndexMap::new()),
        };
        kernel.stop().await;
        kept
    }
}

impl CheckedConversation {
    async fn run_cells(
        &self,
        kernel: &Kernel,
        spec: &KernelSpec,
        cells: &[&RecordedCell],
        notes: &mut Vec<String>,
    ) -> Result<IndexMap<String, Vec<Kept>>> {
        let mut kept = IndexMap::new();
        for session in cells.chunk_by(|one, next| one.session == next.session) {
            kernel.restart(spec).await?;
            let mut given = &IndexMap::<String, Option<String>>::new();
            for (number, cell) in session.iter().enumerate() {
                for name in given.keys().filter(|name| !cell.inputs.contains_key(*name)) {
                    kernel.remove_input(name).await?;
                }
                for (name, path) in cell.inputs.iter().filter(|(name, path)| given.get(*name) != Some(*path)) {
                    match path {
                        Some(path) => self.give(kernel, name, path).await?,
                        None => notes.push(format!("{name} was linked, so the crate does not hold it.")),
                    }
                }
                given = &cell.inputs;
                let again = Cell {
                    id: format!("cell-{number}"),
                    code: cell.code.clone(),
                    language: cell.language,
                    timeout_seconds: LONGEST_CELL_SECONDS,
                };
                let CellRun::Finished(result) = kernel.run(&again).await? else {
                    notes.push(format!("The kernel ended before the cell of {}.", cell.entry));
                    break;
                };
                notes.extend(
                    result.error.map(|error| format!("The cell of {} failed with {}.", cell.entry, error.kind)),
                );
                kept.insert(cell.entry.clone(), result.kept);
            }
        }
        Ok(kept)
    }

    async fn give(&self, kernel: &Kernel, name: &str, path: &str) -> Result<()> {
        let scratch = tempfile::tempdir_in(self.unpacked.scratch.path()).storage("lay out an input")?;
        let (stored, laid_out) = (self.unpacked.place_of(path)?, scratch.path().join("input"));
        let path = match self.record.cells.profiles.get(path) {
            Some(profile) => block_in_place(|| attachments::lay_out(&stored, profile, &laid_out)).map(|()| laid_out)?,
            None => stored,
        };
        kernel.put_input(Input { name: name.to_owned(), path }).await
    }
}
