//! Putting a tested predictor to use: the files that go with it, and the job that applies it to a user's table.

pub(crate) mod card;
pub(crate) mod job;
pub(crate) mod rows;

use report::Record;
use serde_json::json;
use store::Blobs;
use study::{Candidate, Evaluation, Failure, History, Kind, Result, metric_of};

use self::card::Card;
use crate::method::{MayGoOn, pretty};
use crate::tables::apart_after;
use crate::templates;

const CARD_FILE: &str = "predict_table.json";

/// The predictor that a run has tested.
pub(crate) struct Tested<'a> {
    history: &'a History,
    blobs: &'a Blobs,
    chosen: &'a Candidate,
    kind: Kind,
    /// None for a forecaster, which is given a history and not rows.
    card: Option<Card>,
}

impl<'a> Tested<'a> {
    pub fn of(history: &'a History, blobs: &'a Blobs, may_go_on: MayGoOn) -> Result<Self> {
        let lacking = || {
            let hint = "Name a run that has tested a predictor of a quantity or a class, or a surrogate.";
            Failure::invalid_request(format!("{} has no tested predictor.", history.id), hint)
        };
        let contract = &history.run().ok_or_else(lacking)?.contract;
        let chosen = history.chosen.as_ref().filter(|_| history.verdict.is_some());
        let (chosen, kind) = (chosen.and_then(|id| history.candidates.get(id)).ok_or_else(lacking)?, contract.kind()?);
        let card = match kind {
            Kind::Regression | Kind::Classification => {
                let capability = chosen.proposal.step.as_ref().and_then(|step| step.capability.as_deref());
                Some(apart_after(history, blobs, card::describe, capability == Some(study::TABLE_TRAIN), may_go_on)?)
            }
            Kind::Surrogate => {
                let rows = history.preparation.as_ref().and_then(|it| it.rows.as_ref()).ok_or_else(lacking)?;
                Some(Card::of_surrogate(crate::solvers::solver_of(contract)?.1, rows.validation))
            }
            Kind::Forecast => None,
            _ => return Err(lacking()),
        };
        let mut tested = Self { history, blobs, chosen, kind, card };
        tested.take_recorded()?;
        Ok(tested)
    }

    /// Written steps are not validated, so their errors on the validation rows are still to be measured, unless they
    /// were fitted to those too.
    pub fn needs_validating(&self) -> bool {
        let is_lacking = |card: &Card| card.margins.is_empty() && card.calibration.is_empty() && !card.has_folds;
        self.chosen.scores.is_empty() && self.history.refit.is_none() && self.card.as_ref().is_some_and(is_lacking)
    }

    pub fn take(&mut self, validation: Evaluation) {
        if let Some(card) = &mut self.card {
            (card.margins, card.calibration) = (validation.margins, validation.calibration);
        }
    }

    /// The margins and the calibration, as far as the run has them. A validation that has no margins still has its root
    /// mean square error.
    fn take_recorded(&mut self) -> Result<()> {
        let (Some(card), artifacts) = (&mut self.card, &self.history.artifacts) else { return Ok(()) };
        if let Some(file) = artifacts.values().rfind(|file| file.kind == "deliverable" && file.name == CARD_FILE) {
            let delivered: Card = self.blobs.read_json(&file.blob())?;
            (card.margins, card.calibration) = (delivered.margins, delivered.calibration);
            return Ok(());
        }
        let name = format!("{}.validation.json", self.chosen.proposal.id);
        let file = artifacts.values().rfind(|file| file.kind == "evaluation" && file.name == name);
        let record = file.map(|file| self.blobs.read_json::<Record>(&file.blob())).transpose()?;
        let mut validation = record.map(|record| record.evaluation).unwrap_or_default();
        let margin = |target: &String| {
            let name = if card.targets.len() == 1 { "rmse".to_owned() } else { metric_of("rmse", target) };
            let score = self.chosen.scores.iter().find(|score| score.name == name)?;
            Some(verdict::normal_margin(score.value, card.units as f64))
        };
        if validation.margins.is_empty() {
            validation.margins = card.targets.iter().map(margin).collect::<Option<_>>().unwrap_or_default();
        }
        self.take(validation);
        Ok(())
    }

    /// The files that apply it with checks, by name. They belong beside `predictor.py`.
    pub fn checks(&self) -> Result<Vec<(&'static str, Vec<u8>)>> {
        let Some(card) = &self.card else { return Ok(Vec::new()) };
        Ok(vec![("predict_table.py", jobs::predict_table_source()), (CARD_FILE, pretty(card)?.into_bytes())])
    }

    /// The files that say how to run it elsewhere, by name. `all_rows` counts those of an untested fit to all of them.
    pub fn instructions(&self, all_rows: Option<usize>) -> Result<[(&'static str, Vec<u8>); 2]> {
        let lock = self.history.artifacts.values().rfind(|file| file.kind == "environment");
        let lock = lock.map(|lock| self.blobs.read_text(&lock.blob())).transpose()?.unwrap_or_default();
        let version = lock.lines().next().and_then(|line| line.strip_prefix("# Python "));
        let facts = json!({
            "python": version.map(|version| version.split('.').take(2).collect::<Vec<_>>().join(".")),
            "card": self.card,
            "all_rows": all_rows,
            "is_prepared": self.history.run().is_some_and(|run| !run.contract.prepare.is_empty()),
            "data": self.history.preparation.as_ref().map(|preparation| &preparation.detail),
            "scores": self.history.verdict.as_ref().map(|verdict| &verdict.scores),
            "doubts": self.history.doubts().into_iter().collect::<Vec<_>>(),
        });
        let readme = templates::render("delivery/README.md.jinja", &facts)?;
        Ok([("README.md", readme.into_bytes()), ("requirements.txt", lock.into_bytes())])
    }
}
