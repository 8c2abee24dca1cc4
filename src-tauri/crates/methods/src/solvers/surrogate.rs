//! `evaluate.surrogate`: a predictor is held against the solver itself, at points that no candidate saw.

use serde_json::json;
use study::{
    Adapter, Candidate, ColumnType, Evaluation, FAILED_POINTS, Kind, Preparation, Result, RowCounts, SURROGATE_TRAIN,
    Score, Stage, Step, metric_of, plain_metric, rounded,
};
use tokio::task::block_in_place;
use verdict::{Table, Units};

use super::sweep::{Row, Sweeper, fresh_points};
use super::{Detail, conclude, frozen_runner, keep_rows, require_results, solver_of};
use crate::holdout::asking::{Features, Questions};
use crate::holdout::predictor;
use crate::method::Finding;
use crate::regression::Quantities;
use engine::Context;

const FEWEST_POINTS: usize = 20;
const MOST_VALIDATION_POINTS: usize = 200;
const MOST_TEST_POINTS: usize = 400;
/// Past this share of failed test points, the scores no longer speak for the whole domain.
const TOLERATED_FAILURES: f64 = 0.05;

pub(super) async fn prepare(
    context: &Context,
    sweeper: &mut Sweeper<'_>,
    rows: &[Row],
    detail: &mut Detail,
    notes: &mut Vec<String>,
) -> Result<Preparation> {
    let (solver, adapter) = solver_of(&context.run()?.contract)?;
    let count = (rows.len() / 4).clamp(FEWEST_POINTS, MOST_VALIDATION_POINTS);
    let points = fresh_points(adapter, count, &format!("validation {} {}", adapter.sha256(), solver.sweep.seed));
    let held_out = sweeper.solve("validation points", points).await?;
    require_results(&held_out, "the validation")?;
    let artifact =
        block_in_place(|| keep_rows(context, "validation-points", &held_out, vec![detail.validation.clone()]))?;
    detail.held_out = Some((artifact.id, block_in_place(|| context.blobs().put_json(&held_out))?));
    detail.test_points = rows.len().clamp(2 * FEWEST_POINTS, MOST_TEST_POINTS);
    for values in columns(adapter, rows) {
        let (low, high) = verdict::extent(values.iter().copied());
        detail.means.push(verdict::mean(&values));
        detail.ranges.push(high - low);
    }
    let feature = |it: &study::SolverParameter| json!({"name": it.name, "kind": "number", "values": it.range_in_words(), "example": it.at(0.5)});
    detail.guide.insert("features".to_owned(), adapter.parameters.iter().map(feature).collect());
    detail.guide.insert("targets".to_owned(), json!(adapter.output_names()));
    detail.guide.insert("knows_its_domain".to_owned(), true.into());
    notes.push(format!("Candidates are compared at {count} other points."));
    let training = rows.iter().filter(|(_, values)| values.is_ok()).count();
    Ok(Preparation {
        rows: Some(RowCounts {
            training,
            validation: count,
            test: detail.test_points,
            set_aside: rows.len() - training,
        }),
        standard: Some(Step { capability: Some(SURROGATE_TRAIN.to_owned()), ..Step::default() }),
        product: Some(jobs::PREDICTOR_FILE.to_owned()),
        ..Preparation::default()
    })
}

/// Each output's values, at the points that did not fail.
fn columns(adapter: &Adapter, rows: &[Row]) -> Vec<Vec<f64>> {
    let column = |at: usize| rows.iter().filter_map(|(_, values)| Some(values.as_ref().ok()?[at])).collect();
    (0..adapter.outputs.len()).map(column).collect()
}

/// The points of a stage, and the artifact that holds them.
async fn points_for(
    context: &Context,
    detail: &Detail,
    candidate: &Candidate,
    stage: Stage,
) -> Result<(Vec<Row>, String)> {
    if let (Stage::Validation, Some((artifact, rows))) = (stage, &detail.held_out) {
        return Ok((block_in_place(|| context.blobs().read_json(rows))?, artifact.clone()));
    }
    // They follow from the chosen files' hashes: nobody can know them beforehand, and anyone can check them after.
    let hashes: Vec<_> = context.history.outputs_of(candidate).map(|file| file.sha256.as_str()).collect();
    let runner = frozen_runner(context, detail)?;
    let points = fresh_points(runner.adapter, detail.test_points, &format!("test {}", hashes.join(" ")));
    let what = format!("{} fresh test points", points.len());
    let cases = runner.run(&what, &points, Sweeper::manner(detail.seconds_per_point)).await?;
    let rows: Vec<_> = points.into_iter().zip(cases.into_iter().map(|case| case.values)).collect();
    require_results(&rows, "the test")?;
    let artifact = block_in_place(|| keep_rows(context, "test-points", &rows, vec![detail.validation.clone()]))?;
    Ok((rows, artifact.id))
}

pub(crate) async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let (detail, (_, adapter)) = (Detail::of(context)?, solver_of(&context.run()?.contract)?);
    let (rows, artifact) = points_for(context, &detail, candidate, stage).await?;
    let names = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect::<Vec<_>>();
    let (parameters, outputs) = (names(adapter.parameter_names()), names(adapter.output_names()));
    let mut table = Table::new(parameters.iter().chain(&outputs).map(|name| (name.clone(), ColumnType::Number)));
    for (point, values) in rows.iter().filter(|(_, values)| values.is_ok()) {
        let cells: Vec<_> = point.iter().chain(values.iter().flatten()).map(|number| format!("{number:?}")).collect();
        table.push_row(cells.iter().map(String::as_str))?;
    }
    let (count, failed) = (table.rows(), rows.len() - table.rows());
    let predictor = block_in_place(|| predictor::files_of(context, candidate))?;
    let (occasion, scratch) =
        (predictor::occasion(context, candidate, stage, format!("{count} points"))?, context.blobs().scratch()?);
    // There are a few hundred points at most, which need no worker.
    let features = Features::new(&table, &parameters).typed_by(&table, 0..count)?;
    let questions = block_in_place(|| {
        Questions::write(&features, &Vec::from_iter(0..count), outputs.len(), &occasion, scratch.path())
    })?;
    predictor::ask(context, candidate, &predictor, &questions.batches, false).await?;
    let reader = Quantities::known(&outputs, detail.means.clone(), detail.ranges.clone());
    let answers = block_in_place(|| questions.answers(&reader))?;
    let mut finding = block_in_place(|| reader.judge(&table, &answers, &Units::rows(count)))?;

    let (mut each, mut weak_spots) = (Vec::new(), Vec::new());
    for (at, (output, observed)) in outputs.iter().zip(columns(adapter, &rows)).enumerate() {
        let is_own = |score: &&Score| outputs.len() == 1 || score.name == metric_of(plain_metric(&score.name), output);
        let usual =
            finding.evaluation.scores.iter().filter(is_own).filter(|it| !study::is_a_worst_case(&it.name)).cloned();
        let scores = usual.chain(error_quantiles(&observed, &answers[at], detail.means[at], detail.test_points));
        weak_spots
            .extend(weak_spot(adapter, &rows, output, &observed, &answers[at]).filter(|_| stage == Stage::Validation));
        each.extend(scores.map(|score| Score { name: metric_of(plain_metric(&score.name), output), ..score }));
    }
    let mut evaluation = Evaluation { scores: worst_of(&each), weak_spots, ..finding.evaluation };
    evaluation.scores.push(Score {
        name: FAILED_POINTS.to_owned(),
        value: failed as f64,
        low: None,
        high: None,
        baseline: None,
    });
    // With one output the two lists are the same, and the second is only for a criterion that names it.
    let is_wanted =
        |score: &Score| outputs.len() > 1 || context.history.goals().iter().any(|it| it.metric == score.name);
    evaluation.scores.extend(each.into_iter().filter(is_wanted));
    evaluation.notes = vec![
        format!("The solver was run at {} fresh random points of the domain, and failed at {failed}.", rows.len()),
        "A metric with no output in brackets is the worst output's. A relative error is a fraction of the solver's value, \
         so it is large where that passes through zero. Where it is exactly zero, its mean size stands in. \
         The baseline predicts the sweep's mean."
            .to_owned(),
    ];
    let share = failed as f64 / rows.len() as f64;
    if share > TOLERATED_FAILURES {
        let share = rounded(share * 100.0);
        evaluation
            .doubts
            .push(format!("The solver failed at {share}% of the points, where the surrogate is untested."));
    }
    if stage == Stage::Test {
        conclude(context, &detail, &mut evaluation)?;
    }
    (finding.evaluation, finding.data) = (evaluation, vec![artifact]);
    Ok(finding)
}

/// The third of a parameter's range in which an output's errors are largest, and the point with the largest of all.
fn weak_spot(adapter: &Adapter, rows: &[Row], output: &str, observed: &[f64], predicted: &[f64]) -> Option<String> {
    let points: Vec<_> = rows.iter().filter(|(_, values)| values.is_ok()).map(|(point, _)| point).collect();
    let errors: Vec<f64> = observed.iter().zip(predicted).map(|(truth, guess)| (guess - truth).abs()).collect();
    let thirds =
        adapter.parameters.iter().enumerate().flat_map(|(at, it)| [0.0, 1.0, 2.0].map(|third| (at, it, third)));
    let means = thirds.filter_map(|(at, parameter, third)| {
        let is_within = |(point, _): &(&&Vec<f64>, &f64)| (3.0 * parameter.share_of(point[at])).floor() == third;
        let own: Vec<f64> = points.iter().zip(&errors).filter(is_within).map(|(_, error)| *error).collect();
        (!own.is_empty()).then(|| (verdict::mean(&own), parameter, third))
    });
    let (mean, parameter, third) = means.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let (worst, point) = errors.iter().zip(&points).max_by(|a, b| a.0.total_cmp(b.0))?;
    let place: Vec<_> =
        adapter.parameters.iter().zip(*point).map(|(it, value)| format!("{} = {}", it.name, rounded(*value))).collect();
    let [low, high] = [third, third + 1.0].map(|end| rounded(parameter.at(end / 3.0)));
    Some(format!(
        "{output} is off by {} on average, by {} where {} is {low} to {high}, and at worst by {}, at {}.",
        rounded(verdict::mean(&errors)),
        rounded(mean),
        parameter.name,
        rounded(*worst),
        place.join(", ")
    ))
}

fn worst_of(each: &[Score]) -> Vec<Score> {
    let worst = |metric: &&str| {
        let order =
            |left: &f64, right: &f64| if *metric == "r2" { right.total_cmp(left) } else { left.total_cmp(right) };
        let scores = each.iter().filter(|score| plain_metric(&score.name) == *metric);
        // The baseline's worst output need not be the surrogate's.
        let baseline = scores.clone().filter_map(|score| score.baseline).max_by(order);
        let worst = scores.max_by(|left, right| order(&left.value, &right.value))?;
        Some(Score { name: (*metric).to_owned(), baseline, ..worst.clone() })
    };
    Kind::Surrogate.evaluator().metrics.iter().filter_map(worst).collect()
}

/// The median, the 95th percentile and the worst of the errors. The interval of the worst is for the test's number of
/// points, which may be more than these.
fn error_quantiles(observed: &[f64], predicted: &[f64], mean: f64, test_points: usize) -> Vec<Score> {
    // Nothing is a share of zero, and yet a miss there must count.
    let typical = observed.iter().map(|truth| truth.abs()).sum::<f64>() / observed.len() as f64;
    let size = |truth: f64| if truth == 0.0 { typical.max(f64::MIN_POSITIVE) } else { truth.abs() };
    let sorted_errors = |predicted: &[f64], relative: bool| {
        let error = |(truth, guess): (&f64, &f64)| (guess - truth).abs() / if relative { size(*truth) } else { 1.0 };
        let mut errors: Vec<_> = observed.iter().zip(predicted).map(|pair| error(pair).min(f64::MAX)).collect();
        errors.sort_by(f64::total_cmp);
        errors
    };
    let score = |(name, share, relative): (&str, f64, bool)| {
        let (errors, trivial) =
            (sorted_errors(predicted, relative), sorted_errors(&vec![mean; observed.len()], relative));
        let ranked = |errors: &[f64], rank: f64| errors.get((rank.ceil() as usize).saturating_sub(1)).copied();
        // How many errors lie below the true quantile is binomial, whatever their distribution.
        let rank = share * errors.len() as f64;
        let margin = 1.96 * (rank * (1.0 - share)).sqrt();
        let interval = match share < 1.0 {
            true => ranked(&errors, rank - margin).zip(ranked(&errors, rank + margin + 1.0)),
            false => verdict::worst_case_interval(errors.clone(), test_points),
        };
        let (low, high) = interval.map(|(low, high)| (low, high.min(f64::MAX))).unzip();
        let baseline = ranked(&trivial, share * trivial.len() as f64);
        Some(Score { name: name.to_owned(), value: ranked(&errors, rank)?, low, high, baseline })
    };
    let wanted = [
        ("median_abs_error", 0.5, false),
        ("p95_abs_error", 0.95, false),
        ("max_abs_error", 1.0, false),
        ("median_rel_error", 0.5, true),
        ("p95_rel_error", 0.95, true),
        ("max_rel_error", 1.0, true),
    ];
    wanted.into_iter().filter_map(score).collect()
}
