//! Sampling a solver's domain. Each point's result is kept on disk, so none is computed twice, even after a crash.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use study::{Adapter, Failure, Result, StorageContext, SweepMethod};
use tokio::task::block_in_place;
use verdict::Random;

use super::runner::{Manner, Point, Runner, SHARE_TO_START_IN, Values};

pub(super) const POINTS: &str = "points of the sweep";

/// A crash or a cancellation loses about this much work at most.
const BATCH_SECONDS: f64 = 60.0;
const LARGEST_BATCH: usize = 8192;
/// A case that takes this many times the pilot's mean, and at least this long, is taken to hang.
const HANGING_FACTOR: f64 = 100.0;
const HANGING_SECONDS: f64 = 30.0;

/// A point and what the solver gave there.
pub(super) type Row = (Point, Values);

/// Points of the unit cube. An adaptive sweep begins with Sobol's.
pub(super) fn sample(method: SweepMethod, count: usize, dimensions: usize, seed: u32) -> Vec<Vec<f64>> {
    let mut random = Random::new(seed.into());
    let column = |dimension: usize| -> Vec<f64> {
        if method != SweepMethod::LatinHypercube {
            return (0..count as u32).map(|index| sobol_burley::sample(index, dimension as u32, seed).into()).collect();
        }
        let mut strata: Vec<_> = (0..count).collect();
        random.shuffle(&mut strata);
        strata.into_iter().map(|stratum| (stratum as f64 + random.uniform()) / count as f64).collect()
    };
    let columns: Vec<_> = (0..dimensions).map(column).collect();
    (0..count).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
}

pub(super) fn point_at(adapter: &Adapter, shares: &[f64]) -> Point {
    adapter.parameters.iter().zip(shares).map(|(parameter, &share)| parameter.at(share)).collect()
}

/// Independent points, as an interval assumes. They follow from `secret`, which no candidate can know.
pub(super) fn fresh_points(adapter: &Adapter, count: usize, secret: &str) -> Vec<Point> {
    let seed = Sha256::digest(secret).iter().take(8).fold(0, |seed, &byte| seed << 8 | u64::from(byte));
    let mut random = Random::new(seed);
    (0..count).map(|_| adapter.parameters.iter().map(|parameter| parameter.at(random.uniform())).collect()).collect()
}

fn key(point: &Point) -> Vec<u64> {
    point.iter().map(|value| value.to_bits()).collect()
}

pub(super) struct Sweeper<'a> {
    runner: &'a Runner<'a>,
    seconds_per_point: f64,
    file: PathBuf,
    known: HashMap<Vec<u64>, Values>,
    /// How many points it has had the solver run at.
    pub computed: usize,
}

impl<'a> Sweeper<'a> {
    pub fn open(runner: &'a Runner<'a>, seconds_per_point: f64) -> Result<Self> {
        let folder = runner.context.lasting_folder(super::points::FOLDER);
        host::create_private_folder(&folder)?;
        let identity = serde_json::json!([runner.adapter.sha256(), runner.files.sha256, runner.files.program_sha256]);
        let file = folder.join(format!("{}.jsonl", hex::encode(Sha256::digest(identity.to_string()))));
        super::points::claim(&file, &runner.context.history.id)?;
        // A line that a crash cut short is computed again.
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        let rows = text.lines().filter_map(|line| serde_json::from_str::<Row>(line).ok());
        let known = rows.map(|(point, values)| (key(&point), values)).collect();
        Ok(Self { runner, seconds_per_point, file, known, computed: 0 })
    }

    pub fn manner(seconds_per_point: f64) -> Manner {
        let case_seconds = Some((seconds_per_point * HANGING_FACTOR).max(HANGING_SECONDS));
        Manner { probing: false, case_seconds, usual_seconds: Some(seconds_per_point) }
    }

    /// A row for each distinct point, in order.
    pub async fn solve(&mut self, what: &str, points: Vec<Point>) -> Result<Vec<Row>> {
        let points: IndexMap<_, _> = points.into_iter().map(|point| (key(&point), point)).collect();
        let all: Vec<_> = points.values().cloned().collect();
        let context = self.runner.context;
        // On a cluster each batch waits in the queue, and a crash loses none.
        let seconds =
            if context.is_on_a_cluster() { context.job_seconds().await? * SHARE_TO_START_IN } else { BATCH_SECONDS };
        let rounds = ((seconds / self.seconds_per_point) as usize).clamp(1, LARGEST_BATCH);
        let ((jobs, cores), earlier_jobs) = (context.room_for_a_sweep()?, context.remembered_jobs());
        // Cut before the known points are left out, so that a crash shifts no later batch.
        for chunk in all.chunks((rounds * jobs * cores).min(LARGEST_BATCH)) {
            let batch: Vec<_> = chunk.iter().filter(|point| !self.known.contains_key(&key(point))).cloned().collect();
            if batch.is_empty() {
                continue;
            }
            context.may_begin_more()?;
            let what = format!("{} {what}", batch.len());
            let cases = self.runner.run(&what, &batch, Self::manner(self.seconds_per_point)).await?;
            let mut lines = String::new();
            for (point, case) in batch.iter().zip(cases) {
                // With more time, or on a machine that is less busy, it may yet succeed.
                if !case.timed_out {
                    lines += &format!("\n{}", serde_json::json!((point, &case.values)));
                }
                self.known.insert(key(point), case.values);
            }
            self.computed += batch.len();
            block_in_place(|| {
                let file = std::fs::File::options().create(true).append(true).open(&self.file);
                file.and_then(|mut file| file.write_all(lines.as_bytes())).storage("keep a sweep's results")
            })?;
            context.forget_jobs_after(earlier_jobs);
        }
        Ok(points.into_iter().map(|(key, point)| (point, self.known[&key].clone())).collect())
    }
}

/// The rows that the solver answered, or else those at which it failed, as CSV.
pub(super) fn table(adapter: &Adapter, rows: &[Row], failed: bool) -> Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let results = if failed { vec!["failure"] } else { adapter.output_names() };
    table.write_record(adapter.parameter_names().into_iter().chain(results)).map_err(Failure::internal)?;
    for (point, values) in rows.iter().filter(|(_, values)| values.is_err() == failed) {
        let numbers = point.iter().chain(values.iter().flatten()).map(|number| format!("{number:?}"));
        // The words in front keep a spreadsheet from taking the solver's text for a formula.
        let failure = values.as_ref().err().map(|error| format!("Failed: {error}"));
        table.write_record(numbers.chain(failure)).map_err(Failure::internal)?;
    }
    table.into_inner().map_err(Failure::internal)
}
