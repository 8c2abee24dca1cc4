//! Explaining a tested predictor, whoever wrote it: what it relies on, how it responds, and where it errs.

mod effects;
mod importance;
mod subgroups;

use std::path::PathBuf;

use engine::Context;
use serde::{Deserialize, Serialize};
use study::{Candidate, Code, Result, StorageContext};
use tokio::task::block_in_place;
use verdict::numbers::thinned;
use verdict::{Random, Table};

use self::importance::SHUFFLES;
pub use self::importance::importance;
use crate::classification::Labels;
use crate::holdout::Detail;
use crate::holdout::asking::{Batch, Features};
use crate::holdout::predictor::{Reader, ask, files_of};
use crate::regression::Quantities;
use crate::tables::{Desk, all_rows, apart};

const WRITING: &str = "write what explains a predictor";
const MOST_COLUMNS: usize = 100;
const MOST_ROWS: usize = 1000;
const MOST_VARIED_ROWS: usize = 100;
/// In the shuffled rows that the predictor is shown. The varied ones have at most half as many.
const MOST_CELLS: usize = 2_000_000;
/// With more classes than this, there are no effect curves.
const MOST_CLASSES: usize = 12;

#[derive(Serialize, Deserialize)]
pub(crate) struct Posed {
    /// The rows as they are, then `SHUFFLES` times for each column, and then the varied rows at each setting.
    batch: Batch,
    /// Which of the test rows they are.
    rows: Vec<usize>,
    varied_rows: usize,
    /// A column, and the test row whose value it is set to.
    settings: Vec<(usize, usize)>,
}

/// Keeps the three files. The verdict stands whatever a predictor makes of changed rows, so one that fails gets none.
pub(crate) async fn explain(context: &Context, chosen: &Candidate) -> Result<()> {
    let (detail, scratch) = (Detail::of(context)?, context.blobs().scratch()?);
    if !detail.file_columns.is_empty() || detail.features.len() > MOST_COLUMNS {
        return Ok(());
    }
    let posed: Posed = apart(context, pose, scratch.path().to_owned())?;
    let predictor = block_in_place(|| files_of(context, chosen))?;
    let probabilities = detail.classes.is_some() && !posed.settings.is_empty();
    let asked = ask(context, chosen, &predictor, std::slice::from_ref(&posed.batch), probabilities).await;
    match asked.and_then(|()| apart(context, measure, (posed, chosen.outputs.clone()))) {
        Err(failure) if matches!(failure.code, Code::PredictorInvalid | Code::MemoryError) => Ok(()),
        other => other,
    }
}

pub(crate) fn pose(desk: &Desk, folder: PathBuf) -> Result<Posed> {
    let detail = Detail::at(desk)?;
    let [test, training] =
        [&detail.test.table, &detail.training].map(|it| it.read_where(desk, &|name| !detail.is_target(name)));
    let (test, training, count) = (test?, training?, detail.features.len());
    let rows = thinned(&all_rows(&test), MOST_ROWS.min(MOST_CELLS / (count * (1 + SHUFFLES * count))));
    let (names, mut random) = (Vec::from_iter(detail.features.iter().map(|it| it.name.clone())), Random::new(0));
    let mut settings = Vec::new();
    if detail.classes.as_ref().is_none_or(|classes| classes.names.len() <= MOST_CLASSES) {
        for (index, name) in names.iter().enumerate() {
            settings.extend(effects::grid(test.column(name)?, &rows).into_iter().map(|row| (index, row)));
        }
    }
    let varied = thinned(&rows, MOST_VARIED_ROWS.min(MOST_CELLS / 2 / (count * settings.len().max(1))));
    let column = |(index, name): (usize, &String)| {
        let mut order = rows.repeat(1 + SHUFFLES * count);
        order.chunks_mut(rows.len()).skip(1 + SHUFFLES * index).take(SHUFFLES).for_each(|block| random.shuffle(block));
        for &(set, to) in &settings {
            order.extend(varied.iter().map(|&own| if set == index { to } else { own }));
        }
        test.column(name)?.select(&order)
    };
    let table = Table::of(names.iter().enumerate().map(column).collect::<Result<_>>()?);
    let features =
        Features::new(&table, &names).typed_by(&test, 0..test.rows())?.typed_by(&training, 0..training.rows())?;
    let calls = std::iter::once(0..table.rows()).collect();
    let batch = features.batch("shuffled test rows".to_owned(), &all_rows(&table), calls, &folder)?;
    Ok(Posed { batch, rows, varied_rows: varied.len(), settings })
}

/// `parents` are the predictor's artifacts.
pub(crate) fn measure(desk: &Desk, (posed, parents): (Posed, Vec<String>)) -> Result<()> {
    let (detail, Posed { batch, rows, .. }) = (Detail::at(desk)?, &posed);
    let (targets, units) = (&detail.targets, detail.test.units(desk)?.at(rows));
    let whole = detail.test.table.read(desk)?;
    let test = whole.select(rows)?;
    let (answer, shown, zeros) = (batch.answers()?.remove(0), batch.calls[0].len(), vec![0.0; targets.len()]);
    let answers = match &detail.classes {
        Some(classes) => Labels::new(classes, &targets[0], &[]).read(&answer, shown)?,
        None => Quantities::known(targets, zeros.clone(), zeros).read(&answer, shown)?,
    };
    let (mut rises, mut errors) = (Vec::new(), Vec::new());
    for (target, predicted) in targets.iter().zip(&answers) {
        let (observed, largest) = match &detail.classes {
            Some(classes) => (classes.codes_in(test.column(target)?)?.into_iter().map(|it| it as f64).collect(), 1.0),
            None => (test.column(target)?.numbers(&all_rows(&test)), f64::MAX),
        };
        let loss = |block: usize, row: usize| (predicted[block * rows.len() + row] - observed[row]).abs().min(largest);
        rises.extend(importance::lines(target, &detail.features, rows.len(), &units, loss));
        let losses = Vec::from_iter((0..rows.len()).map(|row| loss(0, row)));
        for feature in &detail.features {
            errors.extend(subgroups::lines(target, test.column(&feature.name)?, &losses, &units));
        }
    }
    keep(desk, importance::FILE, &parents, &["target", "column", "value", "low", "high"], &rises)?;
    keep(desk, "subgroups.csv", &parents, &["target", "column", "group", "rows", "error", "low", "high"], &errors)?;
    let curves = effects::lines(&detail, &whole, &posed.settings, posed.varied_rows, &answers)?;
    if curves.is_empty() {
        return Ok(());
    }
    keep(desk, "effects.csv", &parents, &["target", "column", "value", "prediction"], &curves)
}

fn keep(desk: &Desk, name: &str, parents: &[String], header: &[&str], lines: &[impl Serialize]) -> Result<()> {
    let write = |file: &std::fs::File| {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(header).storage(WRITING)?;
        lines.iter().try_for_each(|line| writer.serialize(line)).storage(WRITING)?;
        writer.flush().storage(WRITING)
    };
    desk.keep(name, "deliverable", parents.to_vec(), write).map(drop)
}
