//! The first form: the kind of study, what it is about, and all that a prediction needs.

use serde::Deserialize;
use serde_json::{Value, json};
use study::{
    Attachment, ColumnProfile, ColumnType, Contract, Criterion, Deliverable, Exclusion, Holdout, Kind, PlanSetup,
    Planning, Result, Split, Targets, excerpt, metric_of,
};

use super::limits::Limits;
use super::restrictions::{exclusions_schema, may_narrow, restricted_columns, restriction_in};
use super::wording::said;
use super::{
    Drafting, MAIN_INPUT, choice, kinds, list, nothing_attached, object, overruled, shown_columns, thresholds,
};
use crate::templates;

/// The target of a study on class folders.
pub(super) const FOLDER_CLASS: &str = "class";

/// A numeric column with more values than this is a quantity, whatever metric a model names.
const MOST_NUMBERED_CLASSES: u64 = 50;

/// What a request calls a metric. Each is a part of that metric's name.
const METRIC_WORDS: [&str; 6] = ["r2", "rmse", "mae", "accuracy", "f1", "auc"];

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
    pub leave_out: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<Exclusion>,
    #[serde(default)]
    pub use_only: Vec<String>,
    #[serde(default)]
    pub only_rows: Vec<Exclusion>,
    #[serde(default)]
    pub restore: Vec<String>,
    #[serde(default)]
    pub codebook: Vec<super::codebook::Entry>,
    #[serde(default)]
    pub extra_files: Vec<Deliverable>,
    #[serde(flatten)]
    pub limits: Limits,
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
pub(super) fn form(setup: &PlanSetup, planning: &Planning) -> Result<(String, Value)> {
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
    let said = said(setup, planning);
    let (restricts, narrows) = (restriction_in(&said).is_some(), may_narrow(&said));
    let restored = choice(setup.follows.iter().flat_map(|earlier| restricted_columns(&earlier.contract)));
    let column_if = |is_offered: bool| choice(columns().filter(|_| is_offered).map(|column| &column.name));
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
        "leave_out": list(column_if(restricts), 12),
        "exclude": exclusions_schema(column_if(restricts)),
        "use_only": list(column_if(narrows), 24),
        "only_rows": exclusions_schema(column_if(narrows)),
        "restore": list(restored.clone(), 12),
        "codebook": super::codebook::schema(column_if(true)),
        "extra_files": list(choice(["PREDICTOR", "MINIMAL_EXAMPLE", "USAGE_GUIDE", "FIGURE", "TABLE"]), 5),
        "confidence": choice(["high", "low"]),
        "question": {"type": "string"},
    });
    let kinds: Vec<_> = offers.iter().map(|offer| (offer.name, offer.purpose)).collect();
    let facts = json!({"several_tables": tables.len() > 1, "kinds": kinds, "folder_class": folder_class, "restricts": restricts, "narrows": narrows, "restores": !restored.is_null()});
    let mut optional = vec![
        "kind",
        "other_criteria",
        "other_targets",
        "split_column",
        "leave_out",
        "exclude",
        "use_only",
        "only_rows",
        "codebook",
        "extra_files",
        "restore",
        "question",
    ];
    // A table that comes with a follow-up may replace the earlier one, or only go beside it.
    optional.extend(setup.follows.is_none().then_some("table"));
    Ok((templates::render("prompts/plan_system.txt", &facts)?, Limits::offered_in(object(fields, &optional))))
}

impl Goal {
    pub fn criterion(&self, said: &str) -> Criterion {
        thresholds::criterion(&self.metric, self.threshold, said)
    }

    fn suits(&self, kind: Kind) -> bool {
        kind.evaluator().metrics.contains(&self.metric.as_str())
    }
}

impl First {
    /// The kind of prediction that the target calls for, where the metric belongs to the other.
    pub fn misjudged_kind(&self, setup: &PlanSetup) -> Option<Kind> {
        let mut columns = setup.attachments.iter().flat_map(|it| &it.profile.table).flat_map(|table| &table.columns);
        let column = columns.find(|column| column.name == self.target)?;
        let has_few_values = column.distinct.is_some_and(|count| count <= MOST_NUMBERED_CLASSES);
        let kind = match (is_quantity(column), has_few_values) {
            (true, false) => Kind::Regression,
            (false, true) => Kind::Classification,
            _ => return None,
        };
        let may_name_files =
            kind == Kind::Classification && setup.attachments.iter().any(|it| it.profile.bundle.is_some());
        let is_prediction = matches!(self.kind.as_deref(), None | Some("predict"));
        (is_prediction && !may_name_files && !self.goal.suits(kind)).then_some(kind)
    }

    pub fn open_question(&self, said: &str) -> Option<String> {
        let asked = self.question.as_deref().map(|text| excerpt(text, 600)).filter(|text| !text.is_empty());
        let doubt = || match self.kind.as_deref() {
            None | Some("predict") => {
                format!("Should the study predict \"{}\", with {}?", self.target, self.goal.criterion(said))
            }
            Some(kind) => {
                format!("Is this a study of the kind \"{}\", about \"{}\"?", kind.replace('_', " "), self.target)
            }
        };
        asked.or_else(|| (self.confidence == "low").then(doubt))
    }

    /// A contract with its inputs, and as yet no evaluator and no criterion.
    pub fn draft<'a>(&'a self, setup: &'a PlanSetup, planning: &Planning) -> Drafting<'a> {
        let said = said(setup, planning);
        let mut contract = Contract::new(&setup.request, "", self.goal.criterion(&said));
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

impl<'a> Drafting<'a> {
    pub(super) fn hold_out(&mut self, kind: Kind) {
        let (first, earlier) = (self.first, self.earlier_holdout(kind));
        let seed = self.setup.follows.iter().flat_map(|earlier| &earlier.contract.holdout).map(|it| it.seed).sum();
        let mut holdout = Holdout { input: MAIN_INPUT.to_owned(), seed, ..earlier.cloned().unwrap_or_default() };
        let split = match first.split.as_str() {
            "group" => Some(Split::Group),
            "time" => Some(Split::Time),
            _ => None,
        };
        // Another split gives other test rows, so a follow-up must ask for it.
        let is_wanted = |by: &&String| **by != first.target && (earlier.is_none() || self.is_meant(by, &self.said));
        if let Some((split, by)) = split.zip(first.split_column.as_ref().filter(is_wanted)) {
            (holdout.split, holdout.by) = (Some(split), Some(by.clone()));
            holdout.folds = holdout.folds.filter(|_| split != Split::Time);
        }
        // A small model fills every list that it is offered, so a further target must be in the request.
        let is_asked = |it: &&String| self.is_meant(it, &self.said) || holdout.target.names().contains(it);
        let others = first.other_targets.iter().filter(|_| kind == Kind::Regression).filter(is_asked);
        let targets: indexmap::IndexSet<String> = [&first.target].into_iter().chain(others).cloned().collect();
        let passed = first.other_targets.iter().filter(|it| kind == Kind::Regression && !targets.contains(*it));
        self.assumptions.extend(passed.map(|target| overruled(&format!("predicting \"{target}\" too"))));
        holdout.leave_out.retain(|column| !targets.contains(column));
        holdout.target = if targets.len() == 1 {
            Targets::One(first.target.clone())
        } else {
            Targets::Several(targets.into_iter().collect())
        };
        if kind != Kind::Forecast {
            self.restrict_columns(&mut holdout);
        }
        self.contract.holdout = Some(holdout);
        self.judge_by(kind);
    }

    fn has_number_of(&self, goal: &Goal) -> bool {
        thresholds::is_meant(self.setup, &self.said, &goal.criterion(&self.said))
    }

    /// The goals that the user set, as far as the model and the request's numbers tell.
    pub(super) fn stated_goals(&self) -> Vec<&'a Goal> {
        let others = self.first.other_criteria.iter().filter(|goal| self.has_number_of(goal));
        self.first.threshold_is_stated.then_some(&self.first.goal).into_iter().chain(others).collect()
    }

    pub(super) fn fall_back_on(&mut self, usual: Criterion) {
        let has_threshold = self.has_number_of(&self.first.goal) || !self.stated_goals().is_empty();
        self.assumptions.push(if has_threshold {
            format!("The study takes the usual criterion for its kind, {usual}.")
        } else {
            format!("The request gives no threshold, so it is {usual}.")
        });
        self.require(usual);
    }

    /// Says which thresholds of the request did not become criteria.
    pub(super) fn name_dropped_goals(&mut self) {
        for goal in self.first.other_criteria.iter().filter(|goal| !self.has_number_of(goal)).collect::<Vec<_>>() {
            self.assumptions.push(overruled(&goal.criterion(&self.said).to_string()));
        }
        for goal in self.stated_goals() {
            let wanted = goal.criterion(&self.said);
            let covers = |it: &Criterion| it.value == wanted.value || (it.metric == "fit.rss" && goal.metric == "rmse");
            if self.has_number_of(goal) && !self.contract.acceptance_criteria.iter().any(covers) {
                self.assumptions
                    .push(format!("The request seems to ask for {wanted}, but the study is not judged by that."));
            }
        }
    }

    /// Says which metrics the request gives a number for, although the model passed them over.
    pub(super) fn name_missed_metrics(&mut self) {
        let words = super::wording::words(&self.said.replace("r²", "r2"));
        let goals = self.stated_goals().into_iter().map(|goal| &goal.metric);
        let known: Vec<&String> = self.contract.acceptance_criteria.iter().map(|it| &it.metric).chain(goals).collect();
        for metric in METRIC_WORDS {
            let is_number = |word: &String| word.starts_with(|first: char| first.is_ascii_digit());
            let has_number = |at: usize| words[at] == metric && words[at + 1..].iter().take(5).any(is_number);
            if (0..words.len()).any(has_number) && !known.iter().any(|name| name.contains(metric)) {
                let words =
                    format!("The request seems to set a number for {metric}, but the study is not judged by that.");
                self.assumptions.push(words);
            }
        }
    }

    pub(super) fn require_goal(&mut self, goal: &Goal, is_called_stated: bool) {
        let criterion = goal.criterion(&self.said);
        if self.contract.acceptance_criteria.iter().all(|earlier| earlier.metric != criterion.metric) {
            self.assumptions.extend(thresholds::assumption(self.setup, &self.said, &criterion, is_called_stated));
            self.require(criterion);
        }
    }

    /// The request's own criteria where they suit the kind. Otherwise the model's, or else `fallback`.
    pub(super) fn require_goals(&mut self, kind: Kind, fallback: Criterion, trusts_guess: bool) {
        let (goal, is_stated) = (&self.first.goal, self.first.threshold_is_stated);
        if goal.suits(kind) && (is_stated || trusts_guess) {
            self.require_goal(goal, is_stated);
        } else {
            self.fall_back_on(fallback);
        }
        for goal in self.stated_goals().into_iter().filter(|goal| goal.suits(kind)) {
            self.require_goal(goal, true);
        }
        // The mean over the targets guides the search, but would let one of them fail outright.
        let targets =
            self.contract.holdout.iter().map(|it| it.target.names()).filter(|names| names.len() > 1).flatten();
        let criteria = &mut self.contract.acceptance_criteria;
        let each: Vec<_> = targets
            .flat_map(|target| {
                criteria.iter().map(|it| Criterion { metric: metric_of(&it.metric, target), ..it.clone() })
            })
            .collect();
        criteria.extend(each);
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
        self.require_goals(kind, thresholds::criterion(metric, threshold, ""), true);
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
