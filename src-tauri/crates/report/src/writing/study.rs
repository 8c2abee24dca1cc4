//! What one run gives to a report, be that its own or a conversation's.

use indexmap::{IndexMap, IndexSet};
use models::Purpose;
use study::{Candidate, Failure, History, Kind, Metric, Origin, Result, RunSetup, RunState, rounded};

use super::accounts::{described, models_of};
use super::finding::metric_in_words;
use super::{Read, lock_of, picture_of, software_of, text_of};
use crate::document::{Block, Line, Style};
use crate::numbers::{counted, listed};
use crate::picture::Picture;
use crate::record::{Account, Record};

const MOST_OWN_FIGURES: usize = 8;
static NO_ACCOUNT: Account =
    Account { findings: Vec::new(), methods: Vec::new(), remarks: Vec::new(), limits: Vec::new() };

pub(super) struct Study<'a> {
    pub history: &'a History,
    pub setup: &'a RunSetup,
    pub state: RunState,
    pub kind: Kind,
    record: Option<Record>,
    /// None where only the log may be used.
    read: Option<Read<'a>>,
    /// What comes before the names of its files.
    pub folder: String,
}

impl<'a> Study<'a> {
    pub fn of(history: &'a History, read: Option<Read<'a>>) -> Result<Self> {
        let setup = history.run().ok_or_else(|| Failure::internal("A study is no run."))?;
        let state = history.run_state(setup, 0);
        let stored = read.zip(state.evaluation.as_ref().and_then(|id| history.artifacts.get(id)));
        let record = stored.map(|(read, it)| serde_json::from_slice(&read(&it.blob())?).map_err(Failure::internal));
        Ok(Self {
            history,
            setup,
            state,
            kind: setup.contract.kind()?,
            record: record.transpose()?,
            read,
            folder: String::new(),
        })
    }

    pub fn account(&self) -> &Account {
        self.record.as_ref().map_or(&NO_ACCOUNT, |record| &record.account)
    }

    pub fn chosen(&self) -> Option<&'a Candidate> {
        self.history.candidates.get(self.history.chosen.as_ref()?)
    }

    /// Each of its scripts by name.
    pub fn code(&self) -> Result<Vec<(String, String)>> {
        let scripts =
            self.history.winning_path().filter_map(|it| self.history.artifacts.get(it.proposal.script.as_ref()?));
        let readable = scripts.filter_map(|script| Some((script, self.read?)));
        let blended = self.blended_scripts().map(|script| Ok(("A script in the blend".to_owned(), script)));
        readable.map(|(script, read)| Ok((script.name.clone(), text_of(Some(script), read)?))).chain(blended).collect()
    }

    pub fn figures(&self, purpose: Purpose) -> Result<Vec<Block>> {
        let (Some(read), mut blocks) = (self.read, Vec::new()) else { return Ok(Vec::new()) };
        for figure in self.record.iter().flat_map(|record| &record.figures).filter(|it| it.plot.purpose == purpose) {
            let name = format!("{}{}", self.folder, figure.file());
            let stored =
                self.history.artifacts.values().rev().find(|it| it.kind == "figure" && it.name == figure.file());
            let picture = match stored {
                Some(stored) => picture_of(name, stored, read)?,
                None => figure.can_be_drawn().then(|| Picture { name, ..figure.drawn() }),
            };
            blocks.extend(picture.map(|picture| Block::Figure(picture, figure.caption().into())));
        }
        // The result of an open analysis is what its script left. Of one figure in several formats, one is shown.
        let is_open = self.kind == Kind::Rerun && purpose == Purpose::Effect && self.record.is_some();
        let outputs = self.history.winning_path().filter(|_| is_open).flat_map(|it| self.history.outputs_of(it));
        let pictures = outputs.filter(|it| Picture::is_the_name_of_one(&it.name));
        let by_stem: IndexMap<_, _> = pictures.map(|it| (it.name.rsplit_once('.').map(|(stem, _)| stem), it)).collect();
        for file in by_stem.into_values().take(MOST_OWN_FIGURES) {
            let picture = picture_of(format!("{}{}", self.folder, file.name), file, read)?;
            blocks.extend(picture.map(|it| Block::Figure(it, format!("{}, as the script drew it.", file.name).into())));
        }
        Ok(blocks)
    }

    pub fn tables(&self) -> impl Iterator<Item = Block> {
        self.record.iter().flat_map(|record| &record.tables).map(|it| Block::table(&it.caption, &it.header, &it.rows))
    }

    /// Whether its scores are its result, and not only a means to check that.
    pub fn is_scored(&self) -> bool {
        !self.kind.only_estimates() && self.kind != Kind::Rerun
    }

    pub fn scores(&self) -> Option<Block> {
        let row = |Metric { score, met, .. }: &Metric| {
            let criterion = self.state.criteria.iter().find(|it| it.metric == score.name);
            let interval =
                score.low.zip(score.high).map(|(low, high)| format!("{} to {}", rounded(low), rounded(high)));
            let words =
                Some(metric_in_words(&score.name)).filter(|words| !words.starts_with(study::plain_metric(&score.name)));
            let others = [
                interval,
                score.baseline.map(rounded),
                criterion.map(|it| format!("{} {}", it.op.in_words(), it.value)),
                met.map(|met| if met { "yes" } else { "no" }.to_owned()),
            ];
            let style = if self.folder.is_empty() { Style::TRACED } else { Style::PLAIN };
            let first =
                [Line::from(&score.name), words.unwrap_or_default().into(), Line::of(rounded(score.value), style)];
            first.into_iter().chain(others.map(|cell| cell.unwrap_or_default().into()))
        };
        let caption =
            if self.state.rows.is_some() { "The scores of the final test." } else { "The evaluator's scores." };
        let header = ["Metric", "Meaning", "Value", "95% interval", "Baseline", "Criterion", "Met"];
        (!self.state.metrics.is_empty()).then(|| Block::table(caption, header, self.state.metrics.iter().map(row)))
    }

    /// The data and their preparation, then each analysis.
    pub fn methods(&self) -> Vec<Block> {
        let inputs = listed(self.setup.inputs.values().map(|input| described(&input.attachment)));
        let prepared = self.history.preparation.iter().flat_map(|preparation| preparation.notes.iter().cloned());
        let data =
            (!inputs.is_empty()).then(|| format!("The data were read from {inputs}.")).into_iter().chain(prepared);
        let mut paragraphs = vec![data.collect::<Vec<_>>().join(" "), self.choice_in_words()];
        let notes = self.history.verdict.iter().map(|verdict| verdict.notes.join(" "));
        match &self.account().methods[..] {
            [] => paragraphs.extend(notes),
            methods => paragraphs.extend_from_slice(methods),
        }
        let mut blocks: Vec<_> = paragraphs.iter().filter(|text| !text.is_empty()).map(Block::paragraph).collect();
        let remarks: IndexSet<_> = self.account().remarks.iter().collect();
        blocks.extend(
            Block::bullets(remarks).into_iter().flat_map(|list| [Block::paragraph("The evaluator also noted:"), list]),
        );
        if let Some(chosen) = self.chosen().filter(|it| it.proposal.origin != Origin::Step) {
            let whose =
                if chosen.proposal.origin.is_model() { "The approach, in the model's words:" } else { "The approach:" };
            blocks.extend([Block::paragraph(whose), Block::Quote(vec![Block::paragraph(&chosen.proposal.approach)])]);
        }
        blocks
    }

    fn is_standard(&self) -> bool {
        let steps = self.history.winning_path().filter_map(|it| it.proposal.step.as_ref());
        steps.filter_map(|step| step.capability.as_deref()).any(|id| id == study::TABLE_TRAIN)
    }

    /// Whether the standard models, alone or in a blend, were chosen with it among them.
    fn has_lightgbm(&self) -> Result<bool> {
        let built_in = self.history.winning_path().filter(|it| it.proposal.step.is_some());
        let records =
            built_in.flat_map(|it| self.history.outputs_of(it)).filter(|it| it.name.ends_with("training.json"));
        let texts = records.filter_map(|file| Some(text_of(Some(file), self.read?))).collect::<Result<Vec<_>>>()?;
        let plans =
            |text: &String| Some(serde_json::from_str::<serde_json::Value>(text).ok()?.get("plans")?.to_string());
        Ok(texts.iter().filter_map(plans).any(|plans| plans.contains("LightGBM")))
    }

    /// The candidates' own scripts, where a blend holds some.
    fn blended_scripts(&self) -> impl Iterator<Item = String> {
        let steps = self.history.winning_path().filter_map(|it| it.proposal.step.as_ref());
        let members = steps.filter_map(|step| step.inputs.get("members")?.as_array()).flatten();
        members.filter_map(|member| member["script"].as_str().map(str::to_owned))
    }

    fn choice_in_words(&self) -> String {
        if self.is_standard() && !self.setup.contract.steps.is_empty() {
            return "The predictor is the best of the built-in standard models, which were compared without the test rows.".to_owned();
        }
        let Some(chosen) = self.chosen().filter(|it| it.proposal.origin != Origin::Step) else { return String::new() };
        let models = listed(models_of(self.history));
        let author = match chosen.proposal.origin {
            Origin::Standard => "It is one of the built-in standard methods.".to_owned(),
            Origin::Blend => format!("It is a blend of others, among them code by a language model ({models})."),
            _ => format!("A language model ({models}) wrote its code."),
        };
        let tried = counted(self.state.candidates, "candidate");
        format!(
            "The criteria were fixed before any work. Of {tried}, one was chosen, and only then was it put to the final test. {author}"
        )
    }

    /// A sentence on what computed it.
    pub fn software(&self) -> Result<String> {
        let version = self.record.as_ref().and_then(|it| it.version.as_ref()).map(|it| format!(" {it}"));
        let evaluator = self
            .record
            .as_ref()
            .filter(|_| self.kind == Kind::Plugin)
            .map(|it| format!(", through the plugin evaluator {}", it.evaluator));
        let mut words = format!(
            "The statistics were computed by Scientific Agent{}{}.",
            version.unwrap_or_default(),
            evaluator.unwrap_or_default()
        );
        if let Some(read) = self.read
            && !lock_of(self.history, read)?.is_empty()
        {
            let mut scripts = self.code()?;
            scripts.extend(self.is_standard().then(|| (String::new(), "import numpy, pandas, sklearn".to_owned())));
            scripts.extend(self.has_lightgbm()?.then(|| (String::new(), "import lightgbm, sklearn".to_owned())));
            words += &format!(" The study's code ran in {}.", software_of(self.history, read, &scripts)?);
        }
        Ok(words)
    }

    /// Beyond its doubts.
    pub fn limits(&self) -> Vec<String> {
        let mut limits = self.account().limits.clone();
        if self.history.verdict.is_none() {
            return limits;
        }
        if let Some(looks) = self.state.looks.filter(|&looks| looks > 1) {
            limits.push(format!(
                "This table has been scored in {looks} studies. The best of several scores is optimistic."
            ));
        }
        if let Some(rows) = self.state.rows.filter(|_| self.setup.contract.holdout.is_some()) {
            limits.push(format!(
                "The scores hold for data like the {} of the test. They say nothing of other populations, instruments or ranges, nor of causes.",
                counted(rows.test, "row")
            ));
        }
        if self.chosen().is_some_and(|it| it.proposal.origin.is_model()) {
            limits.push(
                "The model's account of its approach is not checked, and neither is any citation in it.".to_owned(),
            );
        }
        limits.extend(self.setup.assumptions.iter().map(|text| format!("Assumed: {text}")));
        limits
    }

    /// The files that its numbers rest on, beyond the inputs.
    pub fn hashes(&self) -> impl Iterator<Item = (String, String)> {
        let record = self.state.evaluation.as_ref().and_then(|id| self.history.artifacts.get(id));
        let files = [("contract", &self.setup.contract_sha256)]
            .into_iter()
            .chain(record.map(|it| (it.name.as_str(), &it.sha256)));
        files.map(|(name, hash)| (format!("{}{name}", self.folder), hash.clone()))
    }
}
