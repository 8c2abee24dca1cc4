//! How a study will divide its table, and what the scientist is told of that before approving it.

use study::{Contract, Holdout, Kind, Result, Role, Split, invalid_field, rounded};
use verdict::{Classes, INSPECTED_ROWS, Method, SafeSplit, Table, Task, quoted};

use super::holdout_of;
use super::samples::{self, Samples};
use crate::method::Preview;
use crate::tables::{Desk, Explored, Sources};

/// With fewer units than this, a fifth of them ranks candidates poorly, so a search cross-validates.
const SMALL_UNITS: usize = 150;
const SMALL_ROWS: usize = 2000;
const FOLDS: usize = 5;

pub(crate) struct Division {
    /// The columns that candidates get.
    pub table: Table,
    /// The columns that they do not.
    pub left_out: Table,
    pub samples: Samples,
    pub classes: Option<Classes>,
    pub safe: SafeSplit,
    pub folds: Vec<Vec<usize>>,
    pub notes: Vec<String>,
    /// Names the table among looks.
    pub fingerprint: String,
}

/// The columns that no candidate gets, and among them those that give the target away, each with the reason.
fn unwanted(
    table: &Table,
    holdout: &Holdout,
    kind: Kind,
    notes: &mut Vec<String>,
) -> Result<(Vec<String>, Vec<verdict::GiveAway>)> {
    let (targets, mut unwanted) = (holdout.target.names(), holdout.leave_out.clone());
    notes.extend((!unwanted.is_empty()).then(|| format!("The contract leaves out {}.", quoted(&unwanted))));
    let is_free =
        |name: &String| ![targets, &holdout.leave_out, &holdout.keep].iter().any(|named| named.contains(name));
    // A file's path stands for the file.
    let names =
        table.with_role(Role::Identifier).filter(|it| !it.written(0).starts_with("inputs/")).map(|it| it.name.clone());
    let names: Vec<String> = names.filter(is_free).collect();
    notes.extend(
        (!names.is_empty()).then(|| format!("No candidate gets {}, which only names the rows.", quoted(&names))),
    );
    unwanted.extend(names);
    // A law explains its target almost exactly, and that is what a formula search is after.
    let mut found = match kind {
        Kind::Formula => Vec::new(),
        _ => verdict::give_aways(table, targets, kind == Kind::Classification)?,
    };
    let kept = found.iter().filter(|found| holdout.keep.contains(&found.column));
    notes.extend(kept.map(|found| format!("{} The contract keeps it.", found.reason)));
    found.retain(|found| is_free(&found.column) && !unwanted.contains(&found.column));
    unwanted.extend(found.iter().map(|found| found.column.clone()));
    Ok((unwanted, found))
}

/// A doubt for each target that is only arithmetic on the features.
fn identities(table: &Table, holdout: &Holdout) -> Result<Vec<String>> {
    let mut doubts = Vec::new();
    for target in holdout.target.names() {
        let sources = verdict::computed_from(table, target, holdout.target.names())?;
        if !sources.is_empty() && !sources.iter().all(|name| holdout.keep.contains(name)) {
            doubts.push(format!(
                "\"{target}\" can be computed from {} to within rounding, so the score shows arithmetic and no prediction. Leave \
                 one of them out, or name them under holdout.keep if that is what you mean.",
                quoted(&sources)
            ));
        }
    }
    Ok(doubts)
}

pub(crate) fn divide(sources: &Sources) -> Result<Division> {
    let (holdout, kind) = (holdout_of(sources.contract)?, sources.contract.kind()?);
    let targets = holdout.target.names();
    let (mut table, mut notes, fingerprint) = samples::table_of(sources, holdout)?;
    targets.iter().try_for_each(|target| verdict::check_uncensored(&table, target))?;
    let samples = Samples::find(sources, &mut table, &mut notes)?;
    let classes = match kind {
        Kind::Classification => Some(Classes::of(table.column(&targets[0])?, &table.complete_rows(targets)?)?),
        _ => samples.check_targets(&table, targets).map(|()| None)?,
    };

    let by = holdout.by.clone().unwrap_or_default();
    let named = holdout.split.map(|split| match split {
        Split::Random => Method::Random,
        Split::Replicates => Method::Replicates,
        Split::Group => Method::Group(by),
        Split::Time => Method::Time(vec![by]),
    });
    let (mut unwanted, give_aways) = unwanted(&table, holdout, kind, &mut notes)?;
    let files = samples.likenesses(&table)?;
    let task = Task { table: &table, targets, classes: classes.is_some(), ignored: &unwanted, files: &files };
    let mut safe = verdict::safe_split(task, named, holdout.seed)?;
    let explored = sources.explored(&holdout.input)?.filter(|it| !it.spares(&table, &safe.split));
    if let Some(explored) = explored.filter(|_| !safe.method.is_ordered()) {
        explored.keep_apart(&table, &mut safe.split, holdout.seed);
        safe.known.take_if(|_| safe.split.known.is_empty());
    }
    for found in give_aways {
        // A target that grows with time is no copy of it.
        if matches!(&safe.method, Method::Time(columns) if columns.contains(&found.column)) {
            unwanted.retain(|name| *name != found.column);
        } else {
            let outcome = "That is target leakage, so it is left out unless holdout.keep names it.";
            notes.push(format!("{} {outcome}", found.reason));
        }
    }
    let (table, left_out) = table.take_out(&unwanted);
    if table.columns().len() <= targets.len() {
        let hint = "Leave out fewer, or name one under holdout.keep.";
        return Err(invalid_field("holdout", "no column is left to predict from", hint));
    }
    for target in targets {
        safe.doubts.extend(verdict::too_many_substituted(target, table.column(target)?.substituted));
    }
    if kind == Kind::Regression {
        safe.doubts.extend(identities(&table, holdout)?);
    }

    let split = &mut safe.split;
    let parts = [split.train.as_slice(), &split.validation, &split.test];
    let (rows, test) = (parts.iter().map(|part| part.len()).sum::<usize>(), split.test.len());
    let is_small = rows <= SMALL_ROWS && split.units(&parts.concat()).count() < SMALL_UNITS;
    // Written steps keep a single split, unless they repeat a search and so need its training rows.
    let can_fold = (sources.contract.steps.is_empty() || holdout.folds.is_some())
        && kind != Kind::Formula
        && !safe.method.is_ordered();
    let count = holdout.folds.unwrap_or(if is_small { FOLDS } else { 1 });
    let folds = if can_fold && count > 1 { split.fold(table.column(&targets[0])?, count) } else { Vec::new() };
    let (training, validation) = (split.train.len(), split.validation.len());
    let sizes = match folds.len() {
        0 => format!(
            "{training} rows are for training, {validation} for validation, and {test} are sealed for the test."
        ),
        folds => {
            format!(
                "{training} rows are for training and {folds}-fold cross-validation, and {test} are sealed for the test."
            )
        }
    };
    notes.splice(..0, [sizes, safe.reason.clone()]);
    let lacking = [(split.without_target, quoted(targets)), (split.without_unit, quoted(safe.method.columns()))];
    let lacking = lacking.iter().filter(|(count, _)| *count > 0);
    notes.extend(lacking.map(|(count, name)| format!("Rows excluded for having no {name}: {count}.")));
    if rows > INSPECTED_ROWS {
        notes.push(format!(
            "The checks for dependence by label, order and place looked at {INSPECTED_ROWS} rows, in blocks from all \
             over the table. The search for replicates and the split cover every row."
        ));
    }
    Ok(Division { table, left_out, samples, classes, safe, folds, notes, fingerprint })
}

pub(crate) fn spares_explored_rows(sources: &Sources, explored: &Explored) -> Result<bool> {
    divide(sources).map(|division| explored.spares(&division.table, &division.safe.split))
}

/// How wide each criterion's interval will be, should the score land on its threshold.
pub(crate) fn expected_intervals(contract: &Contract, units: impl Fn(&str) -> usize) -> Vec<String> {
    let sentence = |criterion: &study::Criterion| {
        let (metric, units) = (&criterion.metric, units(&criterion.metric));
        let (low, high) = verdict::expected_interval(metric, criterion.value, units)?;
        Some(format!(
            "With an effective test size of {units} independent units, expect a 95% interval of about {} to {} if {metric} is {}. A score \
             within that range will not be conclusive.",
            rounded(low),
            rounded(high),
            criterion.value
        ))
    };
    contract.criteria().iter().filter_map(sentence).collect()
}

pub(crate) fn preview(desk: &Desk, (): ()) -> Result<Preview> {
    let sources = &desk.sources();
    let (holdout, Division { table, safe, classes, notes, .. }) = (holdout_of(sources.contract)?, divide(sources)?);
    let (split, mut preview) = (safe.split, Preview { words: notes, open_units: safe.open_units });
    let (targets, file) = (quoted(holdout.target.names()), &sources.attachments[holdout.input.as_str()].name);
    let task = match &classes {
        Some(classes) => format!("Predict which of {} classes {targets} is, from {file}.", classes.names.len()),
        None if sources.contract.kind()? == Kind::Formula => {
            format!("Find a formula for {targets} in the other columns of {file}.")
        }
        None => format!("Predict {targets} from the other columns of {file}."),
    };
    preview.words.insert(0, task);
    let units = split.units(&split.test).count();
    // A mean over classes is as weak as the rare ones.
    let sizes = table.column(&holdout.target.names()[0])?.levels(&split.test).sizes();
    let evenness =
        sizes.len().pow(2) as f64 / sizes.iter().map(|&size| split.test.len() as f64 / size as f64).sum::<f64>();
    let worth = |metric: &str| {
        if classes.is_some() && metric != "accuracy" { (units as f64 * evenness).round() as usize } else { units }
    };
    preview.words.extend(expected_intervals(sources.contract, worth));
    let doubts = safe.doubts.into_iter().chain(verdict::too_few_units(&mut [], units));
    preview.words.extend(doubts.map(|doubt| format!("The verdict will not be conclusive. {doubt}")));
    Ok(preview)
}
