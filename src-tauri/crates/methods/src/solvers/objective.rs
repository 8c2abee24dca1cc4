//! `evaluate.objective`: the solver is run again at the design that a candidate claims.

use std::time::Instant;

use indexmap::IndexMap;
use serde_json::json;
use study::{
    Adapter, Candidate, Code, Contract, DESIGN_BEST, Evaluation, Failure, Preparation, Result, Score, Solver, Stage,
    Step, SweepMethod, excerpt,
};
use tokio::task::block_in_place;

use super::runner::Point;
use super::sweep::{self, Row, Sweeper};
use super::{Detail, conclude, frozen_runner, solver_of};
use crate::method::Finding;
use engine::Context;

const DESIGN_FILE: &str = "design.json";
const LARGEST_DESIGN: u64 = 1 << 16;
const MOST_ROUNDS: u32 = 24;
const POINTS_FOR_EACH_PARAMETER: usize = 16;
/// The search ends when its box is this share of each range, or has taken this share of the time budget.
const SMALLEST_BOX: f64 = 1e-5;
const SHARE_OF_THE_BUDGET: f64 = 0.35;

/// In the order of `Solver::design_metrics`.
fn metrics_at(solver: &Solver, adapter: &Adapter, point: &[f64], values: &[f64]) -> Vec<f64> {
    let outputs: IndexMap<_, _> = adapter.output_names().into_iter().zip(values).collect();
    let distances = solver.targets.iter().map(|(name, target)| (outputs[name.as_str()] - target).abs());
    distances.chain(point.iter().chain(values).copied()).collect()
}

/// The point that comes nearest to meeting the other criteria and, among those, does best on the first.
fn best_of<'a>(contract: &Contract, rows: &'a [Row]) -> Result<&'a Point> {
    let ranking = contract.first_goal()?;
    let (solver, adapter) = solver_of(contract)?;
    let names = solver.design_metrics();
    let cost = |point: &Point, values: &[f64]| {
        let metrics: IndexMap<_, _> = names.iter().zip(metrics_at(solver, adapter, point, values)).collect();
        let missed = contract.criteria()[1..].iter().filter(|it| !it.holds_for(metrics[&it.metric]));
        let miss: f64 = missed.map(|it| 1.0 + (metrics[&it.metric] - it.value).abs() / it.value.abs().max(1.0)).sum();
        let first = metrics[&ranking.metric];
        (miss, if ranking.op.wants_more() { -first } else { first })
    };
    let costs = rows.iter().filter_map(|(point, values)| Some((cost(point, values.as_ref().ok()?), point)));
    let best = costs.min_by(|(left, _), (right, _)| left.partial_cmp(right).unwrap_or(std::cmp::Ordering::Equal));
    best.map(|(_, point)| point).ok_or_else(|| Failure::internal("A sweep has no result."))
}

/// Samples ever smaller boxes around the best point so far. Candidates have no solver, so this is done for them.
pub(super) async fn prepare(
    context: &Context,
    sweeper: &mut Sweeper<'_>,
    rows: &mut Vec<Row>,
    detail: &mut Detail,
    notes: &mut Vec<String>,
) -> Result<Preparation> {
    let (contract, started, swept) = (&context.run()?.contract, Instant::now(), rows.len());
    let (solver, adapter) = solver_of(contract)?;
    let dimensions = adapter.parameters.len();
    let shares_of =
        |point: &Point| -> Vec<f64> { adapter.parameters.iter().zip(point).map(|(it, &at)| it.share_of(at)).collect() };
    let spacing = |points: usize| 2.0 / (points as f64).powf(1.0 / dimensions as f64);
    let (count, middle) =
        ((POINTS_FOR_EACH_PARAMETER * dimensions).min(swept), sweep::point_at(adapter, &vec![0.5; dimensions]));
    let mut reach = spacing(swept).min(0.5);
    for round in 1..=MOST_ROUNDS {
        let centre = shares_of(best_of(contract, rows)?);
        let near = |offsets: Vec<f64>| {
            let shares = centre.iter().zip(offsets).map(|(at, offset)| at + reach * (2.0 * offset - 1.0));
            sweep::point_at(adapter, &shares.collect::<Vec<_>>())
        };
        let points = sweep::sample(SweepMethod::Sobol, count, dimensions, round).into_iter().map(near);
        let points =
            points.chain([middle.clone()]).filter(|point| rows.iter().all(|(known, _)| known != point)).collect();
        rows.extend(sweeper.solve("points near the best design", points).await?);
        // A best point at the box's edge may have better ones beyond it, so the box moves on at its size.
        let moved =
            shares_of(best_of(contract, rows)?).into_iter().zip(&centre).map(|(now, before)| (now - before).abs());
        if moved.fold(0.0, f64::max) < 0.8 * reach {
            reach *= spacing(count).min(0.6);
        }
        if reach < SMALLEST_BOX || started.elapsed().as_secs_f64() > contract.budget.wall_seconds * SHARE_OF_THE_BUDGET
        {
            break;
        }
    }
    notes.push(format!("The search added {} points, in shrinking boxes around the best.", rows.len() - swept));
    let at_middle = rows.iter().find(|(point, _)| *point == middle).and_then(|(_, values)| values.as_ref().ok());
    detail.middle = at_middle.map(|values| metrics_at(solver, adapter, &middle, values));
    let best: IndexMap<_, _> = adapter.parameter_names().into_iter().zip(best_of(contract, rows)?).collect();
    detail.best = json!(best);
    Ok(Preparation {
        standard: Some(Step { capability: Some(DESIGN_BEST.to_owned()), ..Step::default() }),
        product: Some(DESIGN_FILE.to_owned()),
        ..Preparation::default()
    })
}

fn invalid(cause: String) -> Failure {
    let hint = "Write outputs/design.json as an object with a number for each parameter, within its bounds.";
    Failure::new(Code::DesignInvalid, format!("The design {cause}"), hint)
}

fn claimed_point(context: &Context, candidate: &Candidate, adapter: &Adapter) -> Result<Point> {
    let file =
        context.history.outputs_of(candidate).find(|file| file.name == DESIGN_FILE && file.size <= LARGEST_DESIGN);
    let content = context.blobs().read(&file.ok_or_else(|| invalid("is missing or too large.".to_owned()))?.blob())?;
    let design: IndexMap<String, serde_json::Value> =
        serde_json::from_slice(&content).map_err(|cause| invalid(format!("is not a JSON object: {cause}")))?;
    let value = |it: &study::SolverParameter| match design.get(&it.name).and_then(serde_json::Value::as_f64) {
        Some(value) if (it.low..=it.high).contains(&value) => Ok(value),
        Some(value) => Err(invalid(format!("has {} {value}, outside {}.", it.name, it.range_in_words()))),
        None => Err(invalid(format!("has no number for {}.", it.name))),
    };
    adapter.parameters.iter().map(value).collect()
}

pub(crate) async fn evaluate(context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
    let (detail, (solver, adapter)) = (Detail::of(context)?, solver_of(&context.run()?.contract)?);
    let point = block_in_place(|| claimed_point(context, candidate, adapter))?;
    let runner = frozen_runner(context, &detail)?;
    let values = if stage == Stage::Test {
        let (what, manner) =
            (format!("the design of {}", candidate.proposal.id), Sweeper::manner(detail.seconds_per_point));
        runner.run(&what, std::slice::from_ref(&point), manner).await?.remove(0).values
    } else {
        let mut sweeper = block_in_place(|| Sweeper::open(&runner, detail.seconds_per_point))?;
        sweeper.solve("design", vec![point.clone()]).await?.remove(0).1
    };
    let values = values.map_err(|error| invalid(format!("makes the solver fail: {}", excerpt(&error, 300))))?;
    let metrics = solver.design_metrics().into_iter().zip(metrics_at(solver, adapter, &point, &values));
    let score = |(at, (name, value))| Score {
        name,
        value,
        low: None,
        high: None,
        baseline: detail.middle.as_ref().map(|middle| middle[at]),
    };
    let design = adapter.parameters.iter().zip(&point).map(|(it, value)| format!("{} {value} {}", it.name, it.unit));
    let design: Vec<_> = design.map(|words| words.trim_end().to_owned()).collect();
    let mut evaluation = Evaluation { scores: metrics.enumerate().map(score).collect(), ..Evaluation::default() };
    evaluation.notes = vec![
        format!("The solver was run again at the claimed design: {}.", design.join(", ")),
        "That verifies what this design gives, not that none is better. The baseline is the middle of the domain."
            .into(),
    ];
    if stage == Stage::Test {
        conclude(context, &detail, &mut evaluation)?;
    }
    Ok(Finding { evaluation, data: vec![detail.validation], ..Finding::default() })
}
