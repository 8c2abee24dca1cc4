//! What a tested predictor relies on: how much its error on the test rows grows when one column is shuffled.

use std::path::PathBuf;

use engine::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::Blobs;
use study::{Artifact, Candidate, Code, Failure, History, Result, StorageContext};
use tokio::task::block_in_place;
use verdict::numbers::thinned;
use verdict::{Random, Table};

use crate::classification::Labels;
use crate::holdout::Detail;
use crate::holdout::asking::{Batch, Features};
use crate::holdout::predictor::{Reader, ask, files_of};
use crate::regression::Quantities;
use crate::tables::{Desk, Feature, all_rows, apart, as_text};

/// A target, a column, and its importance with the ends of its interval.
type Line = (String, String, f64, Option<f64>, Option<f64>);

const IMPORTANCE_FILE: &str = "importance.csv";
const WRITING: &str = "write the importance of columns";
const SHUFFLES: usize = 4;
const MOST_COLUMNS: usize = 100;
const MOST_ROWS: usize = 1000;
/// In all that the predictor is shown.
const MOST_CELLS: usize = 2_000_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Shuffled {
    /// The rows as they are, and then `SHUFFLES` times for each column.
    batch: Batch,
    /// Which of the test rows they are.
    rows: Vec<usize>,
}

/// Keeps `importance.csv`. The verdict stands whatever a predictor makes of shuffled rows, so one that fails gets none.
pub(crate) async fn explain(context: &Context, chosen: &Candidate) -> Result<()> {
    let (detail, scratch) = (Detail::of(context)?, context.blobs().scratch()?);
    if !detail.file_columns.is_empty() || detail.features.len() > MOST_COLUMNS {
        return Ok(());
    }
    let shuffled: Shuffled = apart(context, pose, scratch.path().to_owned())?;
    let predictor = block_in_place(|| files_of(context, chosen))?;
    let asked = ask(context, chosen, &predictor, std::slice::from_ref(&shuffled.batch), false).await;
    match asked.and_then(|()| apart(context, measure, (shuffled, chosen.outputs.clone()))) {
        Err(failure) if matches!(failure.code, Code::PredictorInvalid | Code::MemoryError) => Ok(()),
        other => other,
    }
}

pub(crate) fn pose(desk: &Desk, folder: PathBuf) -> Result<Shuffled> {
    let detail = Detail::at(desk)?;
    let [test, training] =
        [&detail.test.table, &detail.training].map(|it| it.read_where(desk, &|name| !detail.is_target(name)));
    let (test, training, count) = (test?, training?, detail.features.len());
    let rows = thinned(&all_rows(&test), MOST_ROWS.min(MOST_CELLS / (count * (1 + SHUFFLES * count))));
    let (names, mut random) = (Vec::from_iter(detail.features.iter().map(|it| it.name.clone())), Random::new(0));
    let column = |(index, name): (usize, &String)| {
        let mut order = rows.repeat(1 + SHUFFLES * count);
        order.chunks_mut(rows.len()).skip(1 + SHUFFLES * index).take(SHUFFLES).for_each(|block| random.shuffle(block));
        test.column(name)?.select(&order)
    };
    let table = Table::of(names.iter().enumerate().map(column).collect::<Result<_>>()?);
    let features =
        Features::new(&table, &names).typed_by(&test, 0..test.rows())?.typed_by(&training, 0..training.rows())?;
    let calls = std::iter::once(0..table.rows()).collect();
    Ok(Shuffled { batch: features.batch("shuffled test rows".to_owned(), &all_rows(&table), calls, &folder)?, rows })
}

/// `parents` are the predictor's artifacts.
pub(crate) fn measure(desk: &Desk, (Shuffled { batch, rows }, parents): (Shuffled, Vec<String>)) -> Result<()> {
    let detail = Detail::at(desk)?;
    let (targets, units) = (&detail.targets, detail.test.units(desk)?.at(&rows));
    let test = detail.test.table.read_where(desk, &|name| detail.is_target(name))?.select(&rows)?;
    let (answer, shown, zeros) = (batch.answers()?.remove(0), batch.calls[0].len(), vec![0.0; targets.len()]);
    let answers = match &detail.classes {
        Some(classes) => Labels::new(classes, &targets[0], &[]).read(&answer, shown)?,
        None => Quantities::known(targets, zeros.clone(), zeros).read(&answer, shown)?,
    };
    let mut lines = Vec::new();
    for (target, predicted) in targets.iter().zip(answers) {
        let (observed, largest) = match &detail.classes {
            Some(classes) => (classes.codes_in(test.column(target)?)?.into_iter().map(|it| it as f64).collect(), 1.0),
            None => (test.column(target)?.numbers(&all_rows(&test)), f64::MAX),
        };
        let loss = |block: usize, row: usize| (predicted[block * rows.len() + row] - observed[row]).abs().min(largest);
        let rise = |(index, feature): (usize, &Feature)| {
            let blocks = 1 + SHUFFLES * index..1 + SHUFFLES * (index + 1);
            let of_row =
                |row| blocks.clone().map(|block| loss(block, row) - loss(0, row)).sum::<f64>() / SHUFFLES as f64;
            verdict::mean_score(&feature.name, &Vec::from_iter((0..rows.len()).map(of_row)), &units)
        };
        let mut rises: Vec<_> = detail.features.iter().enumerate().map(rise).collect();
        rises.sort_by(|a, b| b.value.total_cmp(&a.value));
        lines.extend(rises.into_iter().map(|it| (as_text(target), as_text(&it.name), it.value, it.low, it.high)));
    }
    let write = |file: &std::fs::File| {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(["target", "column", "value", "low", "high"]).storage(WRITING)?;
        lines.iter().try_for_each(|line| writer.serialize(line)).storage(WRITING)?;
        writer.flush().storage(WRITING)
    };
    desk.keep(IMPORTANCE_FILE, "deliverable", parents, write).map(drop)
}

/// What a run kept of it, by column, and for several targets by target first.
pub fn importance(blobs: &Blobs, history: &History) -> Result<Value> {
    let mut found = Value::Null;
    let is_it = |file: &&Artifact| file.kind == "deliverable" && file.name == IMPORTANCE_FILE;
    let Some(file) = history.artifacts.values().rfind(is_it) else { return Ok(found) };
    let content = blobs.read(&file.blob())?;
    let lines = csv::Reader::from_reader(&content[..]).into_deserialize().collect::<Result<_, _>>();
    let lines: Vec<Line> = lines.map_err(Failure::internal)?;
    let has_several = lines.iter().any(|line| line.0 != lines[0].0);
    for (target, column, value, low, high) in lines {
        let own = if has_several { &mut found[target] } else { &mut found };
        own[column] = json!({"value": value, "low": low, "high": high});
    }
    Ok(found)
}
