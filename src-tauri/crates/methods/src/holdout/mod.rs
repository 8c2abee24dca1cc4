//! Sealing the rows that candidates are scored on.

pub(crate) mod asking;
mod division;
mod judging;
pub(crate) mod prediction;
pub(crate) mod predictor;
pub(crate) mod samples;
mod sketches;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{
    Attachment, Blob, Contract, Failure, Holdout, Kind, Preparation, Result, RowCounts, Stage, Step, invalid_field,
};
use verdict::{Classes, Method, Table, Tie, Units};

use engine::Context;

use self::division::{Division, divide};
use crate::sealing::{self, Sealed};
use crate::tables::{Desk, Feature, Names, Stored, brief_and_sample, describe_all, looks, names_of};

pub(crate) use self::division::{expected_intervals, preview, spares_explored_rows};
pub(crate) use self::judging::Judged;

/// What a search is to make of the training rows.
pub(crate) struct Goal {
    /// The template of the brief for a model.
    pub brief: &'static str,
    /// The capability that is tried first.
    pub standard: &'static str,
    /// The file that a candidate leaves.
    pub product: &'static str,
    pub most_parameters: Option<usize>,
}

/// More positions than this are kept out of the log.
const MOST_LISTED_POSITIONS: usize = 2000;

/// What the evaluator keeps of a split. The parts are stored, so a later version judges by the same rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Detail {
    pub file: String,
    pub targets: Vec<String>,
    pub classes: Option<Classes>,
    pub features: Vec<Feature>,
    /// The columns, targets among them, whose cells are the paths of files.
    pub file_columns: Vec<String>,
    pub group: Option<String>,
    /// The columns whose combined values keep rows together, where no single one does.
    #[serde(default)]
    pub together: Vec<String>,
    pub time: Option<String>,
    /// The split follows an order, in time or in space, and the training rows come in it.
    #[serde(default)]
    pub in_order: bool,
    pub training: Stored,
    /// Under cross-validation, these are the training rows again.
    pub validation: Part,
    /// Empty without cross-validation.
    pub folds: Vec<Fold>,
    pub test: Part,
    #[serde(default)]
    pub known: Option<Known>,
    /// What keeps the verdict from being conclusive, whatever the score.
    #[serde(default)]
    pub doubts: Vec<String>,
}

/// The positions among the training rows that a fold holds out.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Fold {
    Listed(Vec<usize>),
    Stored(Blob),
}

impl Fold {
    fn keep(desk: &Desk, positions: Vec<usize>) -> Result<Self> {
        Ok(if positions.len() > MOST_LISTED_POSITIONS {
            Self::Stored(desk.put_json(&positions)?)
        } else {
            Self::Listed(positions)
        })
    }

    pub fn positions(&self, desk: &Desk) -> Result<Vec<usize>> {
        match self {
            Self::Listed(positions) => Ok(positions.clone()),
            Self::Stored(blob) => desk.read_json(blob),
        }
    }
}

/// Sealed rows that share something with the training rows, which the test rows do not.
#[derive(Serialize, Deserialize)]
pub(crate) struct Known {
    pub part: Part,
    /// What they share, in the plural.
    pub things: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub table: Stored,
    /// JSON: each row's independent unit.
    units: Blob,
    /// The units are successive times.
    #[serde(default)]
    in_time: bool,
}

impl Part {
    pub fn units(&self, desk: &Desk) -> Result<Units> {
        let labels: Vec<u32> = desk.read_json(&self.units)?;
        Ok(if self.in_time { Units::times(labels) } else { Units::groups(labels) })
    }
}

impl Detail {
    pub fn of(context: &Context) -> Result<Self> {
        Self::read(&context.preparation()?.detail)
    }

    pub fn at(desk: &Desk) -> Result<Self> {
        Self::read(&desk.run()?.detail)
    }

    fn read(detail: &serde_json::Value) -> Result<Self> {
        let mut detail = Self::deserialize(detail).map_err(Failure::internal)?;
        // A column of times says all three.
        for flag in [&mut detail.in_order, &mut detail.validation.in_time, &mut detail.test.in_time] {
            *flag |= detail.time.is_some();
        }
        Ok(detail)
    }

    pub fn part(&self, stage: Stage) -> &Part {
        if stage == Stage::Test { &self.test } else { &self.validation }
    }

    /// A part's rows and, in a final test that has them, the known rows below those. With them comes how many are its own.
    pub fn scored_rows(&self, desk: &Desk, stage: Stage, is_wanted: &dyn Fn(&str) -> bool) -> Result<(Table, usize)> {
        let mut table = self.part(stage).table.read_where(desk, is_wanted)?;
        let own = table.rows();
        if let Some(known) = self.known.as_ref().filter(|_| stage == Stage::Test) {
            table.append(&known.part.table.read_where(desk, is_wanted)?)?;
        }
        Ok((table, own))
    }

    /// The rows that a predictor is built on at last: all that are not sealed for the test, or else all.
    pub fn rows_to_refit(&self, desk: &Desk, with_test: bool) -> Result<Table> {
        let mut table = self.training.read(desk)?;
        if self.folds.is_empty() {
            table.append(&self.validation.table.read(desk)?)?;
        }
        if with_test {
            table.append(&self.scored_rows(desk, Stage::Test, &|_| true)?.0)?;
        }
        Ok(table)
    }

    pub fn is_target(&self, name: &str) -> bool {
        self.targets.iter().any(|target| target == name)
    }

    pub fn has_array_target(&self) -> bool {
        self.targets.iter().any(|target| self.file_columns.contains(target))
    }
}

pub(crate) fn holdout_of(contract: &Contract) -> Result<&Holdout> {
    contract.holdout.as_ref().ok_or_else(|| Failure::internal("A checked contract lacks its holdout."))
}

/// `table.train` gets a share of the time. The rest is for the model's candidates, and for a slow machine.
pub(crate) fn standard_step(capability: &str, contract: &Contract) -> Step {
    let seconds = (contract.budget.wall_seconds / 3.0).min(contract.job.timeout_seconds as f64 / 10.0);
    let inputs =
        (capability == study::TABLE_TRAIN).then(|| ("seconds".to_owned(), json!(seconds))).into_iter().collect();
    Step { capability: Some(capability.to_owned()), inputs, ..Step::default() }
}

pub(crate) fn settle(contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
    let (mut holdout, kind) = (holdout_of(contract)?.clone(), contract.kind()?);
    let attachment = &inputs[&holdout.input];
    if attachment.profile.bundle.is_some() && kind == Kind::Classification {
        return Ok(());
    }
    let names = Names::of("holdout.input", contract, &holdout.input, inputs)?;
    // The joined table is given to jobs, and the looks at a table are counted by its own rows.
    let joins = contract.prepare.get(&holdout.input).into_iter().flat_map(|changes| &changes.join);
    for join in joins {
        let other = Names::of("holdout.input", contract, &join.table, inputs)?;
        if let Some(target) = holdout.target.names().iter().find(|&name| other.respell("", &mut name.clone()).is_ok()) {
            let hint = "Make the table that holds the target the holdout's input, and join the other to it.";
            return Err(invalid_field("holdout.target", format!("{target} comes from the joined table"), hint));
        }
    }
    let may_name_arrays = kind == Kind::Regression && inputs.values().any(|input| input.profile.bundle.is_some());
    for target in holdout.target.names_mut() {
        if kind == Kind::Classification || may_name_arrays {
            names.respell("holdout.target", target)?;
        } else {
            names.respell_numeric("holdout.target", target)?;
        }
    }
    if names.count() <= holdout.target.names().len() {
        let cause = format!("{} has no other column to predict it from", attachment.name);
        return Err(invalid_field("holdout.target", cause, "Attach a table with the features too."));
    }
    for (field, columns) in [
        ("by", holdout.by.as_mut_slice()),
        ("series", holdout.series.as_mut_slice()),
        ("keep", &mut holdout.keep),
        ("leave_out", &mut holdout.leave_out),
    ] {
        columns.iter_mut().try_for_each(|column| names.respell(&format!("holdout.{field}"), column).map(drop))?;
    }
    contract.holdout = Some(holdout);
    contract.clone().checked().map(drop)
}

pub(crate) fn seal(desk: &Desk, goal: &Goal) -> Result<Preparation> {
    let sources = desk.sources();
    let holdout = holdout_of(sources.contract)?;
    let Division { table, left_out, samples, classes, safe, folds, mut notes, fingerprint } = divide(&sources)?;
    let (targets, method, split) = (holdout.target.names(), safe.method, safe.split);
    let clean = Stored::keep_clean(desk, &holdout.input, &table)?;
    let keep = |name: &str, rows: &[usize]| {
        Stored::keep(desk, &format!("{}.{name}.csv", holdout.input), &table, rows, vec![clean.artifact.clone()])
    };
    let with_units = |table: Stored, rows: &[usize], may_be_in_time: bool| -> Result<Part> {
        let labels: Vec<_> = rows.iter().map(|&row| split.unit_of(row)).collect();
        Ok(Part { table, units: desk.put_json(&labels)?, in_time: may_be_in_time && matches!(method, Method::Time(_)) })
    };
    let part = |name: &str, rows: &[usize]| with_units(keep(name, rows)?, rows, name != "known");
    let training = keep("training", &split.train)?;
    let mut job_inputs = Vec::from(training.give(desk, [&holdout.input, "training"], &table, &split.train)?);
    let is_given = |name: &&String| names_of(&table).contains(&name.as_str());
    let (group, together, time) = match &method {
        Method::Group(name) | Method::Sets(Tie::Label(name), _) => (Some(name), &[][..], None),
        Method::Sets(Tie::Mix(names), _) => (None, &names[..], None),
        Method::Time(names) if names.len() == 1 => (None, &[][..], names.first()),
        _ => (None, &[][..], None),
    };
    let known = safe.known.map(|tie| Ok(Known { part: part("known", &split.known)?, things: tie.things() }));
    let detail = Detail {
        file: format!("{}.csv", holdout.input),
        targets: targets.to_vec(),
        classes,
        features: describe_all(&table, targets, &split.train),
        file_columns: samples.columns.iter().map(|column| &column.name).filter(is_given).cloned().collect(),
        group: group.filter(is_given).cloned(),
        together: together.iter().filter(is_given).cloned().collect(),
        time: time.cloned(),
        in_order: method.is_ordered(),
        training: training.clone(),
        validation: if folds.is_empty() {
            part("validation", &split.validation)?
        } else {
            with_units(training, &split.train, true)?
        },
        folds: folds.into_iter().map(|fold| Fold::keep(desk, fold)).collect::<Result<_>>()?,
        test: part("test", &split.test)?,
        known: known.transpose()?,
        doubts: safe.doubts,
    };
    let facts = json!({
        "file": detail.file,
        "original": sources.attachments[holdout.input.as_str()].name,
        "group": detail.group,
        "together": detail.together,
        "time": detail.time.as_ref().filter(is_given),
        "in_order": detail.in_order,
        "classes": detail.classes.as_ref().map(|classes| classes.names.len()),
        "file_columns": detail.file_columns,
        "arrays": detail.has_array_target(),
        "folds": detail.folds.len(),
        "parameters": goal.most_parameters,
    });
    let (brief, sample) = brief_and_sample(goal.brief, facts, &table, &detail.features, targets, &split.train)?;

    let hidden = [&split.validation[..], &split.test, &split.known].concat();
    let files = samples.of_rows(&table, &detail.file_columns, [&split.train, &hidden])?;
    let original = samples.original(table, left_out);
    let sealed = Sealed { input: &holdout.input, folders: &samples.folders, table: &original, targets, rows: &hidden };
    job_inputs.extend(sealing::prepare_others(desk, Some(&sealed), &mut notes)?);
    job_inputs.extend(samples::lay_out(desk, files)?);
    Ok(Preparation {
        notes,
        rows: Some(RowCounts {
            training: split.train.len(),
            validation: split.validation.len(),
            test: split.test.len() + split.known.len(),
            set_aside: split.without_target + split.without_unit,
        }),
        fingerprint: Some(looks::of_rows(&original, &split.test)?),
        table: Some(fingerprint),
        job_inputs,
        standard: Some(standard_step(goal.standard, sources.contract)),
        product: Some(goal.product.to_owned()),
        brief,
        sample,
        refits: false,
        detail: json!(detail),
    })
}
