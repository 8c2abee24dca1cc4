//! The first form: the kind of study, what it is about, and all that a prediction needs.

use serde::Deserialize;
use serde_json::{Value, json};
use study::{
    Attachment, ColumnProfile, ColumnType, Comparison, Contract, Criterion, Deliverable, Holdout, Kind, PlanSetup,
    Planning, Result, Split, Targets, excerpt,
};

use super::{Drafting, MAIN_INPUT, choice, kinds, list, nothing_attached, object, shown_columns};
use crate::templates;

/// The target of a study on class folders.
pub(super) const FOLDER_CLASS: &str = "class";

/// A numeric column with more values than this is a quantity, whatever metric a model names.
const MOST_NUMBERED_CLASSES: u64 = 50;

#[derive(Deserialize)]
pub(super) struct First {
    pub kind: Option<String>,
    table: Option<String>,
    #[serde(default)]
    pub target: String,
    #[serde(flatten)]
    pub goal: Goal,
    pub threshold_is_stated: bool,
    #[serde(default)]
    other_criteria: Vec<Goal>,
    #[serde(default)]
    other_targets: Vec<String>,
    split: String,
    split_column: Option<String>,
    #[serde(default)]
    pub extra_files: Vec<Deliverable>,
    pub max_minutes: Option<f64>,
    pub max_cost_usd: Option<f64>,
    confidence: String,
    question: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Goal {
    pub metric: String,
    pub threshold: f64,
}

/// Whether it is a folder whose files lie in subfolders, which may be classes.
pub(super) fn has_class_folders(attachment: &Attachment) -> bool {
    attachment.profile.bundle.iter().flat_map(|bundle| &bundle.listing).any(|file| file.path.contains('/'))
}

/// Whether it is numbers, perhaps with some below a detection limit.
pub(super) fn is_quantity(column: &ColumnProfile) -> bool {
    column.kind == ColumnType::Number || !column.not_numbers.is_empty()
}

/// The system text and the schema.
pub(super) fn form(setup: &PlanSetup) -> Result<(String, Value)> {
    setup.attachments.first().ok_or_else(nothing_attached)?;
    let tables: Vec<_> = setup.attachments.iter().filter(|it| it.profile.table.is_some()).collect();
    let columns = || tables.iter().flat_map(|table| shown_columns(table, &setup.request));
    let has_folder = setup.attachments.iter().any(|it| it.profile.bundle.is_some());
    let rows = tables.iter().flat_map(|it| &it.profile.table).map(|table| table.rows).max().unwrap_or(0);
    let is_label = |it: &&ColumnProfile| {
        !is_quantity(it)
            && it.kind != ColumnType::Datetime
            && (has_folder || it.distinct.is_some_and(|count| count * 2 <= rows))
    };
    let quantities = || columns().filter(|it| is_quantity(it)).map(|it| it.name.as_str());
    let folder_class = setup.attachments.iter().any(has_class_folders).then_some(FOLDER_CLASS);
    let metric = choice([Kind::Regression, Kind::Classification].iter().flat_map(|kind| kind.evaluator().metrics));
    let offers = kinds::offered(setup);
    let fields = json!({
        "kind": choice(offers.iter().map(|offer| offer.name)),
        "table": choice(tables.iter().filter(|_| tables.len() > 1).map(|table| &table.name)),
        "target": choice(quantities().chain(columns().filter(is_label).map(|it| it.name.as_str())).chain(folder_class)),
        "metric": metric,
        "threshold": {"type": "number"},
        "threshold_is_stated": {"type": "boolean"},
        "other_criteria": list(object(json!({"metric": metric, "threshold": {"type": "number"}}), &[]), 3),
        "other_targets": list(choice(quantities()), 12),
        "split": choice(["automatic", "group", "time"]),
        "split_column": choice(columns().map(|column| &column.name)),
        "extra_files": list(choice(["PREDICTOR", "MINIMAL_EXAMPLE", "USAGE_GUIDE", "FIGURE", "TABLE"]), 5),
        "max_minutes": {"type": "number"},
        "max_cost_usd": {"type": "number"},
        "confidence": choice(["high", "low"]),
        "question": {"type": "string"},
    });
    let kinds: Vec<_> = offers.iter().map(|offer| (offer.name, offer.purpose)).collect();
    let facts = json!({"several_tables": tables.len() > 1, "kinds": kinds, "folder_class": folder_class});
    let optional = [
        "kind",
        "table",
        "other_criteria",
        "other_targets",
        "split_column",
        "extra_files",
        "max_minutes",
        "max_cost_usd",
        "question",
    ];
    Ok((templates::render("prompts/plan_system.txt", &facts)?, object(fields, &optional)))
}

impl Goal {
    pub fn criterion(&self) -> Criterion {
        let is_loss =
            ["rmse", "mae", "max_abs_error", "log_loss", "fit.rss", "fit.reduced_chi2"].contains(&self.metric.as_str());
        let is_percentage = !is_loss && self.threshold > 1.0 && self.threshold <= 100.0;
        Criterion {
            metric: self.metric.clone(),
            op: if is_loss { Comparison::AtMost } else { Comparison::AtLeast },
            value: if is_percentage { self.threshold / 100.0 } else { self.threshold },
        }
    }

    fn suits(&self, kind: Kind) -> bool {
        kind.evaluator().metrics.contains(&self.metric.as_str())
    }
}

impl First {
    pub fn open_question(&self) -> Option<String> {
        let asked = self.question.as_deref().map(|text| excerpt(text, 600)).filter(|text| !text.is_empty());
        let doubt = || match self.kind.as_deref() {
            None | Some("predict") => {
                format!("Should the study predict \"{}\", with {}?", self.target, self.goal.criterion())
            }
            Some(kind) => {
                format!("Is this a study of the kind \"{}\", about \"{}\"?", kind.replace('_', " "), self.target)
            }
        };
        asked.or_else(|| (self.confidence == "low").then(doubt))
    }

    /// A contract with its inputs, and as yet no evaluator and no criterion.
    pub fn draft<'a>(&'a self, setup: &'a PlanSetup, planning: &Planning) -> Drafting<'a> {
        let answers = planning.answers.iter().filter_map(|(_, answer)| answer.as_deref());
        let said = [setup.request.as_str()].into_iter().chain(answers).collect::<Vec<_>>().join(" ").to_lowercase();
        let mut contract = Contract::new(&setup.request, "", self.goal.criterion());
        contract.capabilities.clear();
        let has_target =
            |it: &Attachment| it.profile.table.iter().flat_map(|it| &it.columns).any(|it| it.name == self.target);
        let position = |is_it: &dyn Fn(&Attachment) -> bool| setup.attachments.iter().position(is_it);
        let main = position(&|it| self.table.as_ref() == Some(&it.name) && has_target(it))
            .or(position(&has_target))
            .or(position(&has_class_folders));
        name_inputs(&mut contract, &setup.attachments, main);
        Drafting {
            setup,
            first: self,
            said,
            main: main.map(|index| &setup.attachments[index]),
            contract,
            assumptions: Vec::new(),
        }
    }

    /// The column that the request gives as the independent unit.
    pub fn group_column(&self) -> Option<&String> {
        self.split_column.as_ref().filter(|column| self.split == "group" && **column != self.target)
    }
}

/// Whether the request mentions the column, by the first word of its name.
fn is_mentioned(column: &str, request: &str) -> bool {
    let words =
        |text: &str| text.to_lowercase().split(|it: char| !it.is_alphanumeric()).map(str::to_owned).collect::<Vec<_>>();
    words(column).first().is_some_and(|first| words(request).contains(first))
}

impl Drafting<'_> {
    pub(super) fn hold_out(&mut self, kind: Kind) {
        let first = self.first;
        let split = match first.split.as_str() {
            "group" => Some(Split::Group),
            "time" => Some(Split::Time),
            _ => None,
        };
        let (split, by) = split.zip(first.split_column.clone().filter(|column| *column != first.target)).unzip();
        // A small model fills every list that it is offered, so a further target must be in the request.
        let others = first.other_targets.iter().filter(|it| kind == Kind::Regression && is_mentioned(it, &self.said));
        let targets: indexmap::IndexSet<&String> = [&first.target].into_iter().chain(others).collect();
        let target = if targets.len() == 1 {
            Targets::One(first.target.clone())
        } else {
            Targets::Several(targets.into_iter().cloned().collect())
        };
        // A follow-up keeps the seed, so that rows which an earlier model learned from do not become its test.
        let seed = self.setup.follows.iter().flat_map(|earlier| &earlier.contract.holdout).map(|it| it.seed).sum();
        self.contract.holdout =
            Some(Holdout { input: MAIN_INPUT.to_owned(), target, split, by, seed, ..Holdout::default() });
        self.judge_by(kind);
    }

    /// The request's own criteria where they suit the kind. Otherwise the model's, or else `fallback`.
    pub(super) fn require_goals(&mut self, kind: Kind, fallback: Criterion, trusts_guess: bool) {
        let first = self.first;
        if first.goal.suits(kind) && (first.threshold_is_stated || trusts_guess) {
            self.require(first.goal.criterion());
            let guessed = format!("The request gives no threshold, so the model chose {}.", first.goal.criterion());
            self.assumptions.extend((!first.threshold_is_stated).then_some(guessed));
        } else {
            self.assumptions
                .push(format!("The request gives no threshold that suits this study, so it is {fallback}."));
            self.require(fallback);
        }
        for goal in first.other_criteria.iter().filter(|goal| goal.suits(kind)) {
            if self.is_stated(goal.threshold) || self.is_stated(100.0 * goal.threshold) {
                self.require(goal.criterion());
            }
        }
    }

    /// Labels are classes, and so are numbers when the metric is one for classes. Names of files may be arrays.
    pub(super) fn predict(&mut self) {
        let column = self.columns().into_iter().find(|column| column.name == self.first.target);
        let names_files = self.setup.attachments.iter().any(|it| it.profile.bundle.is_some())
            && column
                .zip(self.main.and_then(|main| main.profile.table.as_ref()))
                .is_some_and(|(it, table)| it.distinct.is_none_or(|count| count * 2 > table.rows));
        let has_few_values = column.and_then(|it| it.distinct).is_some_and(|count| count <= MOST_NUMBERED_CLASSES);
        let is_class = !names_files
            && (self.first.goal.suits(Kind::Classification) && has_few_values || !column.is_some_and(is_quantity));
        let (kind, metric, threshold) =
            if is_class { (Kind::Classification, "balanced_accuracy", 0.7) } else { (Kind::Regression, "r2", 0.5) };
        self.hold_out(kind);
        self.require_goals(kind, Goal { metric: metric.to_owned(), threshold }.criterion(), true);
    }
}

/// Every attachment becomes an input, in order. The one at `main` is named `data`.
pub(crate) fn name_inputs(contract: &mut Contract, attachments: &[Attachment], main: Option<usize>) {
    for (index, attachment) in attachments.iter().enumerate() {
        let stem = attachment.name.split('.').next().unwrap_or_default().to_ascii_lowercase();
        let mut name: String =
            stem.chars().take(40).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        if Some(index) == main {
            name = MAIN_INPUT.to_owned();
        } else {
            while name.is_empty() || name == MAIN_INPUT || contract.inputs.contains_key(&name) {
                name += &format!("_{}", index + 1);
            }
        }
        if attachment.options != Default::default() {
            contract.tables.insert(name.clone(), attachment.options.clone());
        }
        contract.linked.extend(attachment.linked.then(|| name.clone()));
        contract.inputs.insert(name, attachment.name.clone());
    }
}
