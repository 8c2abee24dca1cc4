//! Studies of a solver: its adapter is validated and frozen, its domain is swept, and the solver itself is the judge.

mod adaptive;
mod files;
mod objective;
mod points;
mod publishing;
pub(crate) mod review;
mod runner;
mod surrogate;
mod sweep;
mod validation;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{
    Adapter, Artifact, Code, Contract, DESIGN_BEST, Failure, JobInput, Kind, Preparation, Result, SURROGATE_TRAIN,
    Solver, SweepMethod, rounded,
};
use tokio::task::block_in_place;

use self::files::{Origin, SolverFiles};
pub use self::points::release_points;
use self::runner::Runner;
use self::sweep::{Row, Sweeper};
use crate::method::{Finding, Method, Preview};
use crate::tables::{self, Sources};
use crate::{sealing, templates};
use engine::Context;

use async_trait::async_trait;
use jobs::Program;
use study::{Blob, Candidate, Stage};

const SWEEP_FILE: &str = "sweep.csv";
const POINTS_FOR_EACH_PARAMETER: usize = 128;
const FEWEST_FOR_EACH_PARAMETER: usize = 8;
/// Of the time budget. Validation, the search and the test need the rest.
const SHARE_FOR_THE_SWEEP: f64 = 0.25;

pub(crate) struct Surrogate;

#[async_trait]
impl Method for Surrogate {
    fn preview(&self, sources: &Sources) -> Result<Preview> {
        Ok(Preview { words: preview(sources.contract)?, ..Preview::default() })
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        prepare(context).await
    }

    fn standard_program(&self, context: &Context) -> Result<Program> {
        let (_, adapter) = solver_of(&context.run()?.contract)?;
        let arguments = json!({"parameters": adapter.parameters, "outputs": adapter.output_names()});
        Ok(Program::Builtin { name: SURROGATE_TRAIN.to_owned(), arguments })
    }

    /// It gets its domain as soon as it is written, so that what is tested is what is delivered.
    fn amend_predictor(&self, context: &Context, predictor: Blob) -> Result<Blob> {
        let guard =
            templates::render("delivery/domain_guard.py.jinja", &json!(solver_of(&context.run()?.contract)?.1))?;
        context.blobs().put([context.blobs().read(&predictor)?, guard.into_bytes()].concat().as_slice())
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        surrogate::evaluate(context, candidate, stage).await
    }
}

pub(crate) struct Objective;

#[async_trait]
impl Method for Objective {
    fn preview(&self, sources: &Sources) -> Result<Preview> {
        Ok(Preview { words: preview(sources.contract)?, ..Preview::default() })
    }

    async fn prepare(&self, context: &Context) -> Result<Preparation> {
        prepare(context).await
    }

    fn standard_program(&self, context: &Context) -> Result<Program> {
        Ok(Program::Builtin { name: DESIGN_BEST.to_owned(), arguments: json!({"design": Detail::of(context)?.best}) })
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding> {
        objective::evaluate(context, candidate, stage).await
    }
}

/// What the evaluators keep of the preparation.
#[derive(Default, Serialize, Deserialize)]
struct Detail {
    /// The artifacts that hold the adapter and its validation.
    adapter: String,
    validation: String,
    program_sha256: Option<String>,
    checked: bool,
    seconds_per_point: f64,
    /// For a surrogate: the validation points, each output's mean and range over the sweep, and how many test points to draw.
    held_out: Option<(String, study::Blob)>,
    means: Vec<f64>,
    ranges: Vec<f64>,
    test_points: usize,
    /// For a design: the best point of the runtime's search, and the metrics in the middle of the domain.
    best: Value,
    middle: Option<Vec<f64>>,
    /// For the templates of a surrogate's example and guide.
    #[serde(flatten)]
    guide: serde_json::Map<String, Value>,
}

impl Detail {
    fn of(context: &Context) -> Result<Self> {
        Self::deserialize(&context.preparation()?.detail).map_err(Failure::internal)
    }
}

fn invalid_adapter(cause: &str) -> Failure {
    let hint = "Correct the adapter. Its numbers must be read from the files that the solver itself writes.";
    Failure::new(Code::AdapterInvalid, format!("The adapter is not valid: {cause}"), hint)
}

pub(crate) fn solver_of(contract: &Contract) -> Result<(&Solver, &Adapter)> {
    let found = contract.solver.as_ref().and_then(|solver| Some((solver, solver.adapter.as_ref()?)));
    found.ok_or_else(|| Failure::internal("A checked contract lacks its adapter."))
}

/// The run's solver, and the artifact that holds its files.
fn runner(context: &Context) -> Result<(Runner<'_>, Option<String>)> {
    let run = context.run()?;
    let (solver, adapter) = solver_of(&run.contract)?;
    let published = solver.plugin.as_ref().map(|name| crate::plugin::pinned_package(context, name)).transpose()?;
    let (origin, artifact) = match (&published, solver.input.as_ref().map(|name| &run.inputs[name])) {
        (Some((package, artifact)), _) => (Origin::Published(package), Some(artifact.id.clone())),
        (_, Some(input)) => {
            (Origin::Attached(&input.attachment, tables::original(context, input)?), input.artifact.clone())
        }
        _ => (Origin::Installed, None),
    };
    Ok((Runner { context, adapter, files: SolverFiles::lay_out(context, origin, adapter)? }, artifact))
}

/// The solver for an evaluator, which must be the one that was validated.
fn frozen_runner<'a>(context: &'a Context, detail: &Detail) -> Result<Runner<'a>> {
    let (runner, _) = block_in_place(|| runner(context))?;
    if runner.files.program_sha256 != detail.program_sha256 {
        let message = format!("{} has changed since this run validated its adapter.", runner.adapter.command[0]);
        return Err(Failure::new(Code::ArtifactCorrupt, message, "Run the study again."));
    }
    Ok(runner)
}

fn preview(contract: &Contract) -> Result<Vec<String>> {
    let (solver, adapter) = solver_of(contract)?;
    let ranges = adapter.parameters.iter().map(|it| format!("{} from {}", it.name, it.range_in_words()));
    let (ranges, outputs) = (ranges.collect::<Vec<_>>().join(", "), adapter.output_names().join(" and "));
    let program = &adapter.command[0];
    let mut words = match contract.kind()? {
        Kind::Surrogate => vec![
            format!("Build a fast surrogate model of {program}, which predicts {outputs} for {ranges}."),
            "The test runs the solver at fresh points, drawn once the surrogate is chosen.".to_owned(),
        ],
        _ => vec![
            format!("Find the best design with {program}, over {ranges}."),
            "The test runs the solver again at the design that is claimed.".to_owned(),
        ],
    };
    let targets = solver.targets.iter();
    words.extend(targets.map(|(name, value)| format!("distance[{name}] is how far {name} is from {value}.")));
    words.extend(solver.publish.iter().map(|name| {
        format!("The solver and its adapter are installed as the plugin {name}. Nobody checks the binary's safety.")
    }));
    Ok(words)
}

/// As many points as the pilot says there is time for. Sobol points are most even in powers of two.
fn sweep_size(contract: &Contract, dimensions: usize, seconds_per_point: f64, cores: usize) -> usize {
    let affordable = contract.budget.wall_seconds * SHARE_FOR_THE_SWEEP * cores as f64 / seconds_per_point;
    let wanted = (POINTS_FOR_EACH_PARAMETER * dimensions).next_power_of_two();
    (1 << (affordable as usize).clamp(1, wanted).ilog2()).max(FEWEST_FOR_EACH_PARAMETER * dimensions)
}

async fn prepare(context: &Context) -> Result<Preparation> {
    let contract = &context.run()?.contract;
    let ((solver, adapter), (runner, source)) = (solver_of(contract)?, block_in_place(|| runner(context))?);
    let validation = validation::validate(&runner, solver.reference.as_ref()).await.map_err(|it| it.failure)?;
    let (frozen, record) = block_in_place(|| -> Result<_> {
        let frozen = context.keep_bytes("adapter.json", "adapter", adapter.source().as_bytes(), Vec::new())?;
        let (record, parents) = (context.blobs().put_json(&validation)?, source.into_iter().chain([frozen.id.clone()]));
        Ok((frozen, context.keep("adapter-validation.json", "validation", record, parents.collect())))
    })?;
    let seconds_per_point = validation.seconds_per_point.max(1e-4);
    let mut notes = vec![format!("The adapter is frozen with SHA-256 {}.", frozen.sha256)];
    notes.extend(validation.checks);
    let mut detail = Detail {
        adapter: frozen.id,
        validation: record.id.clone(),
        program_sha256: validation.program_sha256,
        checked: validation.reference.is_some(),
        seconds_per_point,
        ..Detail::default()
    };

    let dimensions = adapter.parameters.len();
    let (jobs, cores) = context.room_for_a_sweep()?;
    let count =
        solver.sweep.points.unwrap_or_else(|| sweep_size(contract, dimensions, seconds_per_point, jobs * cores));
    let method = adaptive::method_for(contract, count)?;
    let shares = sweep::sample(method, count, dimensions, solver.sweep.seed);
    let points = shares.iter().map(|it| sweep::point_at(adapter, it)).collect();
    let mut sweeper = block_in_place(|| Sweeper::open(&runner, seconds_per_point))?;
    let (mut rows, method) = match method {
        SweepMethod::Sobol => (sweeper.solve(sweep::POINTS, points).await?, "Sobol"),
        SweepMethod::LatinHypercube => (sweeper.solve(sweep::POINTS, points).await?, "Latin hypercube"),
        SweepMethod::Adaptive => (adaptive::sweep(context, &mut sweeper, points).await?, "Sobol and adaptive"),
    };
    let failed = rows.iter().filter(|(_, values)| values.is_err()).count();
    notes.push(format!(
        "The sweep has {} {method} points, of which {failed} failed and {} were known from earlier work. In the pilot \
         a point took {} s.",
        rows.len(),
        rows.len() - sweeper.computed,
        rounded(seconds_per_point)
    ));
    require_results(&rows, "the sweep")?;

    let preparation = match contract.kind()? {
        Kind::Surrogate => surrogate::prepare(context, &mut sweeper, &rows, &mut detail, &mut notes).await?,
        _ => objective::prepare(context, &mut sweeper, &mut rows, &mut detail, &mut notes).await?,
    };
    block_in_place(|| {
        let table = keep_rows(context, "sweep", &rows, vec![record.id])?;
        // Candidates get the sweep, and never the solver.
        let mut job_inputs = sealing::prepare_inputs(context, &mut notes)?;
        job_inputs.retain(|it| solver.input.as_ref().is_none_or(|name| !sealing::is_laid_out_from(it, name)));
        job_inputs.push(JobInput { name: SWEEP_FILE.to_owned(), artifact: Some(table.id), laid_out_from: None });
        let facts = json!({
            "adapter": adapter,
            "targets": solver.targets,
            "rows": rows.iter().filter(|(_, values)| values.is_ok()).count(),
            "product": preparation.product,
        });
        let brief = templates::render("prompts/solver_brief.txt", &facts)?;
        Ok(Preparation { notes, job_inputs, brief, detail: json!(detail), ..preparation })
    })
}

fn require_results(rows: &[Row], what: &str) -> Result<()> {
    let errors: Vec<_> = rows.iter().filter_map(|(_, values)| values.as_ref().err()).collect();
    let Some(error) = errors.first().filter(|_| rows.len() - errors.len() < 2) else { return Ok(()) };
    let message = format!("The solver failed at {} of the {} points of {what}. {error}", errors.len(), rows.len());
    Err(Failure::new(Code::SolverFailed, message, "Narrow the parameters' bounds to where the solver works."))
}

/// Stores `STEM.csv`, and `STEM.failed.csv` if any point failed.
fn keep_rows(context: &Context, stem: &str, rows: &[Row], parents: Vec<String>) -> Result<Artifact> {
    let (_, adapter) = solver_of(&context.run()?.contract)?;
    if rows.iter().any(|(_, values)| values.is_err()) {
        context.keep_bytes(
            &format!("{stem}.failed.csv"),
            "table",
            &sweep::table(adapter, rows, true)?,
            parents.clone(),
        )?;
    }
    context.keep_bytes(&format!("{stem}.csv"), "table", &sweep::table(adapter, rows, false)?, parents)
}

/// What every final verdict on a solver ends with.
fn conclude(context: &Context, detail: &Detail, evaluation: &mut study::Evaluation) -> Result<()> {
    if !detail.checked {
        evaluation.doubts.push("The adapter is unchecked: no reference case was given to hold it against.".to_owned());
    }
    evaluation.notes.extend(block_in_place(|| publishing::publish(context, detail))?);
    Ok(())
}
