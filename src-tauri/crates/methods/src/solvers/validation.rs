//! Really running an adapter, to see that its numbers come from the solver.

use plugins::{Exchange, Validation};
use study::{Adapter, Failure, ReferenceCase, Result, rounded};

use super::invalid_adapter;
use super::runner::{Case, Manner, Point, Runner};

/// Where in each range a base point lies, and where one parameter at a time is moved to. The second pair is tried only
/// if the first leaves a doubt. They are off the middle, where symmetry could hide an effect.
const PROBES: [(f64, f64); 2] = [(0.41, 0.73), (0.62, 0.17)];

/// Why an adapter did not pass, with the case that shows it where there is one.
pub(super) struct Refusal {
    pub failure: Failure,
    pub sample: Option<Box<Exchange>>,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, sample: None }
    }
}

fn exchange(adapter: &Adapter, point: &Point, case: &Case) -> Exchange {
    let named = |names: Vec<&str>, values: &[f64]| names.into_iter().map(str::to_owned).zip(values.to_vec()).collect();
    let probe = case.probe.as_ref();
    Exchange {
        parameters: named(adapter.parameter_names(), point),
        input_files: probe.map(|probe| probe.input_files.clone()).unwrap_or_default(),
        output_files: probe.map(|probe| probe.output_files.clone()).unwrap_or_default(),
        values: named(adapter.output_names(), case.values.as_deref().unwrap_or_default()),
    }
}

pub(super) async fn validate(runner: &Runner<'_>, reference: Option<&ReferenceCase>) -> Result<Validation, Refusal> {
    let (adapter, manner) = (runner.adapter, Manner { probing: true, ..Manner::default() });
    let mut idle = adapter.parameter_names();
    let mut tried: Vec<(Point, Case)> = Vec::new();
    let mut known = reference.map(|it| adapter.parameters.iter().map(|at| it.parameters[&at.name]).collect::<Point>());
    for (base, moved) in PROBES {
        let at = |changed: Option<&str>| -> Point {
            adapter.parameters.iter().map(|it| it.at(if changed == Some(&it.name) { moved } else { base })).collect()
        };
        let probes = std::iter::once(at(None)).chain(adapter.parameter_names().into_iter().map(|name| at(Some(name))));
        let points: Vec<_> = known.take().into_iter().chain(probes).collect();
        let cases = runner.run("the adapter's validation", &points, manner).await?;
        let probed = &cases[cases.len() - adapter.parameters.len() - 1..];
        for (name, case) in adapter.parameter_names().into_iter().zip(&probed[1..]) {
            if matches!((&probed[0].values, &case.values), (Ok(before), Ok(after)) if before != after) {
                idle.retain(|other| *other != name);
            }
        }
        tried.extend(points.into_iter().zip(cases));
        if idle.is_empty() && constant_output(adapter, &tried).is_none() {
            break;
        }
    }

    let refuse = |cause: String, (point, case): &(Point, Case)| {
        Err(Refusal { failure: invalid_adapter(&cause), sample: Some(Box::new(exchange(adapter, point, case))) })
    };
    let first_error = tried.iter().find_map(|it| Some((it.1.values.as_ref().err()?, it)));
    let Some(sample) = tried.iter().find(|(_, case)| case.values.is_ok()) else {
        let (error, case) = first_error.ok_or_else(|| Failure::internal("No point was tried."))?;
        return refuse(format!("no point gave a result. {error}"), case);
    };
    for case in tried.iter().filter(|(_, case)| case.values.is_ok()) {
        let Some(probe) = &case.1.probe else { continue };
        if probe.blanked.is_ok() {
            return refuse("parse returns numbers even when the solver's output files are empty.".to_owned(), case);
        } else if probe.again != case.1.values {
            return refuse("parse returns other numbers from a second copy of the same files.".to_owned(), case);
        }
    }
    let dependence = (idle.first().map(|name| format!("no output changes with {name}.")))
        .or_else(|| constant_output(adapter, &tried).map(|name| format!("{name} is the same at every point.")));
    match (dependence, first_error) {
        (Some(cause), Some((error, case))) => return refuse(format!("{cause} Some points failed: {error}"), case),
        (Some(cause), None) => return refuse(cause, sample),
        (None, _) => {}
    }
    if let Some(cause) = reference.and_then(|reference| mismatch(adapter, reference, &tried[0].1)) {
        return refuse(cause, &tried[0]);
    }

    let seconds: Vec<_> = tried.iter().filter(|(_, case)| case.values.is_ok()).map(|(_, case)| case.seconds).collect();
    let mut checks = vec![format!(
        "The adapter was run at {} points. Its results are finite, change with every parameter, and fail when the \
         solver's outputs are blanked.",
        seconds.len()
    )];
    checks.push(match reference {
        Some(it) => format!("It matches the reference case within {}%.", it.tolerance * 100.0),
        None => "No reference case was given, so the adapter is unchecked: nothing shows that it sets and reads the \
                 quantities that it names."
            .to_owned(),
    });
    Ok(Validation {
        passed: true,
        interface: adapter.interface.clone(),
        adapter_sha256: adapter.sha256(),
        solver_sha256: runner.files.sha256.clone(),
        program_sha256: runner.files.program_sha256.clone(),
        checks,
        reference: reference.cloned(),
        seconds_per_point: seconds.iter().sum::<f64>() / seconds.len() as f64,
        sample: exchange(adapter, &sample.0, &sample.1),
    })
}

fn constant_output<'a>(adapter: &'a Adapter, tried: &[(Point, Case)]) -> Option<&'a str> {
    let rows: Vec<_> = tried.iter().filter_map(|(_, case)| case.values.as_ref().ok()).collect();
    let mut names = adapter.output_names().into_iter().enumerate();
    names.find(|&(at, _)| rows.iter().all(|row| row[at] == rows[0][at])).map(|(_, name)| name)
}

fn mismatch(adapter: &Adapter, reference: &ReferenceCase, case: &Case) -> Option<String> {
    let values = match &case.values {
        Ok(values) => values,
        Err(error) => return Some(format!("the reference case gave no result. {error}")),
    };
    adapter.output_names().into_iter().zip(values).find_map(|(name, &found)| {
        let expected = *reference.outputs.get(name)?;
        let allowed = reference.tolerance * if expected == 0.0 { 1.0 } else { expected.abs() };
        ((found - expected).abs() > allowed)
            .then(|| format!("in the reference case {name} is {expected}, and the adapter gives {}.", rounded(found)))
    })
}
