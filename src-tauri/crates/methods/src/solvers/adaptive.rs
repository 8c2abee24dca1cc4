//! A sweep that runs the solver where a surrogate of its results so far is most unsure.

use engine::{Context, read_output};
use serde_json::json;
use study::{Contract, Kind, Result, SweepMethod};

use super::runner::{Point, stage};
use super::solver_of;
use super::sweep::{POINTS, Row, Sweeper, point_at};

const ROUNDS: usize = 4;
/// With fewer results for each parameter, a surrogate cannot tell where it is unsure.
const FEWEST_FOR_EACH_PARAMETER: usize = 8;
/// Choosing points takes time that grows with the cube of their number.
const MOST_POINTS: usize = 2048;

pub(super) fn method_for(contract: &Contract, count: usize) -> Result<SweepMethod> {
    let (solver, adapter) = solver_of(contract)?;
    let has_a_worst_case =
        contract.kind()? == Kind::Surrogate && contract.goals().iter().any(|it| study::is_a_worst_case(&it.metric));
    let is_in_range = (2 * FEWEST_FOR_EACH_PARAMETER * adapter.parameters.len()..=MOST_POINTS).contains(&count);
    Ok(match solver.sweep.method.or(has_a_worst_case.then_some(SweepMethod::Adaptive)) {
        Some(SweepMethod::Adaptive) if !is_in_range => SweepMethod::Sobol,
        method => method.unwrap_or(SweepMethod::Sobol),
    })
}

/// As many rows as `planned` has points. Its later half stands in only while the solver has too few results.
pub(super) async fn sweep(context: &Context, sweeper: &mut Sweeper<'_>, planned: Vec<Point>) -> Result<Vec<Row>> {
    let contract = &context.run()?.contract;
    let (adapter, half) = (solver_of(contract)?.1, planned.len() / 2);
    let is_relative = contract.goals().iter().any(|it| study::plain_metric(&it.metric).ends_with("_rel_error"));
    let shares =
        |(point, _): &Row| Vec::from_iter(adapter.parameters.iter().zip(point).map(|(it, value)| it.share_of(*value)));
    let mut points = planned[..half].to_vec();
    for round in 1..=ROUNDS {
        let (rows, end) =
            (sweeper.solve(POINTS, points.clone()).await?, half + (planned.len() - half) * round / ROUNDS);
        let solved: Vec<_> = rows.iter().filter_map(|row| Some((shares(row), row.1.as_ref().ok()?))).collect();
        if solved.len() < FEWEST_FOR_EACH_PARAMETER * adapter.parameters.len() {
            points.extend_from_slice(&planned[points.len()..end]);
            continue;
        }
        let (known, values): (Vec<_>, Vec<_>) = solved.into_iter().unzip();
        let (tried, count) = (Vec::from_iter(rows.iter().map(shares)), end - points.len());
        let arguments =
            json!({"tried": tried, "points": known, "values": values, "count": count, "is_relative": is_relative});
        let (title, work) = (format!("Choosing {count} more points"), stage("surrogate.sample", arguments, None));
        let found: Vec<Vec<f64>> = context
            .run_job(title, None, work, |_, outcome| {
                outcome.failure.clone().map_or_else(|| read_output(outcome, "points.json"), Err)
            })
            .await?;
        points.extend(found.iter().map(|it| point_at(adapter, it)));
    }
    sweeper.solve(POINTS, points).await
}
