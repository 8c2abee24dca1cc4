//! What each kind of study asks of its contract.

use super::{Capability, Contract, Holdout, Join, Kind, Split, invalid_field, plain_metric, suggestion};
use crate::{Failure, Result};
use crate::{Meaning, Role};

const MOST_FOLDS: usize = 20;

impl Contract {
    pub fn kind(&self) -> Result<Kind> {
        let kind = self.evaluator().and_then(|evaluator| evaluator.kind);
        kind.ok_or_else(|| Failure::internal("A checked contract lacks its evaluator."))
    }

    /// Whether any of its own work runs as Python. A figure for print prepares what it needs itself.
    pub fn needs_python(&self) -> bool {
        self.steps.is_empty() || self.analyses().is_ok_and(|analyses| analyses.len() < self.steps.len())
    }

    pub(super) fn check_kind(&self) -> Result<()> {
        let kind = self.kind()?;
        let evaluator = kind.evaluator();
        for (index, step) in self.steps.iter().enumerate() {
            if let Some(step) =
                step.capability.as_deref().and_then(Capability::named).filter(|it| !it.serves.contains(&kind))
            {
                let hint = format!(
                    "It goes with {}.",
                    step.serves.iter().map(|kind| kind.evaluator().id).collect::<Vec<_>>().join(" or ")
                );
                return Err(invalid_field(
                    &format!("steps[{index}].capability"),
                    format!("{} cannot judge {}", evaluator.id, step.id),
                    hint,
                ));
            }
        }
        self.check_analyses()?;
        self.check_solver(kind)?;
        self.check_plugin_evaluator()?;
        // Those two have held their own criteria against their own metrics.
        let is_settled = matches!(kind, Kind::Surrogate | Kind::Objective | Kind::Plugin);
        for (index, criterion) in self.goals().iter().enumerate().filter(|_| !is_settled) {
            let field = if self.optimise.is_some() {
                "optimise".to_owned()
            } else if index == 0 {
                "acceptance.metric".to_owned()
            } else {
                format!("acceptance_criteria[{index}].metric")
            };
            let metric = plain_metric(&criterion.metric);
            if kind.only_estimates() {
                self.check_estimated(&field, &criterion.metric)?;
                continue;
            }
            if !evaluator.metrics.contains(&metric) {
                return Err(invalid_field(
                    &field,
                    format!("{} does not give {metric}", evaluator.id),
                    "Take all criteria from one evaluator.",
                ));
            }
            let targets = self.holdout.as_ref().map_or(&[][..], |holdout| holdout.target.names());
            let each: Vec<String> =
                targets.iter().filter(|_| targets.len() > 1).map(|target| super::metric_of(metric, target)).collect();
            if metric != criterion.metric && !each.contains(&criterion.metric) {
                let hint = suggestion(&criterion.metric, each.iter().map(String::as_str).chain([metric]));
                return Err(invalid_field(&field, "the brackets must name one of several targets", hint));
            }
        }
        self.check_deliverables(kind)?;
        self.check_refit(kind)?;
        self.check_changes()?;
        if self.tolerance.is_some_and(|it| {
            kind != Kind::Rerun || ![it.relative, it.absolute].iter().all(|it| (0.0..f64::INFINITY).contains(it))
        }) {
            return Err(invalid_field(
                "tolerance",
                "it is negative, or the study is not an open analysis",
                "Only evaluate.rerun uses it.",
            ));
        }
        match &self.holdout {
            Some(_) if !evaluator.needs_holdout => {
                Err(invalid_field("holdout", format!("{} uses every row", evaluator.id), "Remove the holdout."))
            }
            Some(holdout) => holdout.check(kind),
            None => Ok(()),
        }
    }

    fn check_deliverables(&self, kind: Kind) -> Result<()> {
        self.deliverables.iter().find(|&&deliverable| !kind.can_deliver(deliverable)).map_or(Ok(()), |deliverable| {
            let cause = format!("a study under {} has no {}", kind.evaluator().id, deliverable.in_words());
            Err(invalid_field(
                "deliverables",
                cause,
                "Remove it. Every file that the study leaves is an artifact anyway.",
            ))
        })
    }

    /// A predictor is built again by running one program on more rows.
    fn check_refit(&self, kind: Kind) -> Result<()> {
        let is_asked = self.holdout.as_ref().is_some_and(|holdout| holdout.refit == Some(true));
        let field = if is_asked { "holdout.refit" } else { "deliverables" };
        let is_wanted = is_asked || self.deliverables.contains(&super::Deliverable::PredictorOnAllRows);
        let of_plugin = self
            .steps
            .iter()
            .filter_map(|step| step.capability.as_ref())
            .any(|id| self.plugin_capability(id).is_some());
        if is_wanted && (!kind.predicts_rows() || self.steps.len() > 1 || of_plugin) {
            let cause = "only a predictor of a quantity or a class is fitted again, from a search or one script or built-in step";
            return Err(invalid_field(field, cause, "Remove it, or make one script of the steps."));
        }
        Ok(())
    }

    fn check_changes(&self) -> Result<()> {
        for (name, changes) in &self.prepare {
            let field = format!("prepare.{name}");
            changes.inputs().chain([name]).try_for_each(|input| self.check_input_name(&field, input))?;
            let joins_too = |join: &Join| self.prepare.get(&join.table).is_some_and(|other| !other.join.is_empty());
            if changes.join.iter().any(|join| join.on.is_empty() || joins_too(join)) {
                let cause = "it names no key, or a table that is joined to another itself";
                let hint = "List each join under the table of measurements, with its keys under on.";
                return Err(invalid_field(&format!("{field}.join"), cause, hint));
            }
            // A computed column could carry the target to a candidate.
            if self.holdout.is_some() && changes.made().next().is_some() {
                let hint = "Remove derive, aggregate and widen. A candidate can compute a feature itself.";
                return Err(invalid_field(&field, "a prediction takes no derived column", hint));
            }
            let is_weight =
                |(column, it): (&String, &Meaning)| it.role == Some(Role::Count) && !changes.rewrites(column);
            if changes.aggregate.is_some() && self.codebook.get(name).into_iter().flatten().any(is_weight) {
                let hint = "Sum that column under its own name, and name all the others under by.";
                return Err(invalid_field(&format!("{field}.aggregate"), "a row stands for several cases", hint));
            }
        }
        Ok(())
    }
}

impl Holdout {
    fn check(&self, kind: Kind) -> Result<()> {
        let refuse =
            |field: &str, cause: &str, hint: &str| Err(invalid_field(&format!("holdout.{field}"), cause, hint));
        let targets = self.target.names();
        let is_repeated = targets.iter().enumerate().any(|(index, target)| targets[..index].contains(target));
        if targets.is_empty() || is_repeated || (targets.len() > 1 && kind != Kind::Regression) {
            return refuse(
                "target",
                "it must name one column",
                "Only evaluate.regression takes a list, of different columns.",
            );
        }
        if self.leave_out.iter().any(|column| targets.contains(column) || self.keep.contains(column)) {
            return refuse("leave_out", "it names a target or a column to keep", "Name each column once.");
        }
        if self
            .folds
            .is_some_and(|folds| !(1..=MOST_FOLDS).contains(&folds) || (folds > 1 && self.split == Some(Split::Time)))
        {
            return refuse(
                "folds",
                "it is out of range, or the split is by time",
                "Give 2 to 20, or 1 for a single set of validation rows.",
            );
        }
        if kind == Kind::Forecast {
            let is_plain = self.split.is_none_or(|split| split == Split::Time)
                && self.folds.is_none()
                && self.leave_out.is_empty();
            return match (&self.by, self.horizon) {
                (None, _) => refuse("by", "a forecast needs the column of times", "Name it."),
                (Some(by), _) if targets.contains(by) => {
                    refuse("by", "it names the target", "Name the column of times.")
                }
                (_, None | Some(0)) => {
                    refuse("horizon", "a forecast needs one", "Give the number of steps to look ahead.")
                }
                (Some(by), _) if self.series.as_ref().is_some_and(|it| it == by || targets.contains(it)) => {
                    refuse("series", "it names the target or the times", "Name the column that tells the series apart.")
                }
                _ if !is_plain => refuse(
                    "split",
                    "a forecast is split by time, with no folds and all its columns",
                    "Set split to time.",
                ),
                _ => Ok(()),
            };
        }
        match (self.split, &self.by) {
            _ if self.series.is_some() => {
                refuse("series", "only a forecast has series", "List evaluate.forecast under capabilities.")
            }
            _ if self.horizon.or(self.season).is_some() => refuse(
                "horizon",
                "only a forecast has a horizon or a season",
                "List evaluate.forecast under capabilities.",
            ),
            (Some(Split::Group | Split::Time), None) => {
                refuse("by", "this split needs a column", "Name the column of groups or of times.")
            }
            (None | Some(Split::Random | Split::Replicates), Some(_)) => {
                refuse("by", "only a group or time split uses it", "Set split to group or time.")
            }
            _ => Ok(()),
        }
    }
}
