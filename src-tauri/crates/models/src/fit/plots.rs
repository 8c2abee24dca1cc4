//! A model's effect plots and diagnostic plots.

use study::{ModelFamily, Result};
use verdict::numbers::{binned, order};
use verdict::{extent, mean};

use crate::design::Grid;
use crate::inference::{Model, response_scale};
use crate::numerics::chance::exceeded_by;
use crate::numerics::{add_scaled, picked, sorted};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::words::MayGoOn;

const MOST_EFFECTS: usize = 6;
const MOST_CATEGORIES: usize = 40;
const MOST_LINES: usize = 6;
const CURVE_POINTS: usize = 25;

pub fn plots(model: &Model, may_go_on: MayGoOn) -> Result<Vec<Plot>> {
    let frame = &model.setup.frame;
    let grid = Grid::new(frame, &model.setup.coding).weighted_as_observed();
    let is_nuisance = |source: &usize| {
        (0..frame.variables.len()).any(|it| frame.variables[it].is_source(*source) && frame.is_nuisance(it))
    };
    let sources: Vec<usize> = frame
        .predictor_sources()
        .into_iter()
        .filter(|it| !is_nuisance(it) && grid.values[*it].len() <= MOST_CATEGORIES)
        .collect();
    let mut plots = Vec::new();
    for &source in sources.iter().take(MOST_EFFECTS) {
        may_go_on()?;
        let interacts = |other: &&usize| {
            let holds = |term: &Vec<usize>, source: usize| {
                term.iter().any(|&it| frame.variables[it].node.sources().contains(&source))
            };
            frame.fixed.terms.iter().any(|term| holds(term, source) && holds(term, **other))
        };
        let splits = |other: &&usize| **other != source && (2..=MOST_LINES).contains(&grid.values[**other].len());
        plots.extend(effect(model, &grid, source, sources.iter().filter(splits).find(interacts).copied()));
    }
    plots.extend(diagnostics(model));
    Ok(plots)
}

/// The marginal means along one source, with a line for each level of a factor that it interacts with.
fn effect(model: &Model, grid: &Grid, along: usize, split: Option<usize>) -> Option<Plot> {
    let (frame, family) = (&model.setup.frame, model.setup.frame.family);
    let (source, observed) = (&frame.sources[along], frame.values_of(along));
    let (is_factor, (least, greatest)) = (grid.values[along].len() > 1, extent(observed.iter().copied()));
    let evenly = (0..CURVE_POINTS).map(|at| least + (greatest - least) * at as f64 / (CURVE_POINTS - 1) as f64);
    let values = if is_factor { grid.values[along].clone() } else { evenly.collect() };
    let place = |value: f64| {
        if is_factor { values.iter().position(|&it| it == value).map_or(f64::NAN, |at| at as f64) } else { value }
    };
    let has_offset = frame.offset.iter().any(|&offset| offset != 0.0);
    let has_points = !has_offset && !matches!(family, ModelFamily::Cox | ModelFamily::Ordinal);
    let origin = match family {
        ModelFamily::Cox if is_factor => grid.holding(along, values[0]).function().ok()?,
        ModelFamily::Cox => grid.function().ok()?,
        _ => Vec::new(),
    };

    let mut layers = Vec::new();
    for level in
        split.map_or(vec![None], |split| grid.values[split].iter().map(|&value| Some((split, value))).collect())
    {
        let name = level.map(|(split, value)| frame.sources[split].shown(value)).unwrap_or_default();
        let grid = level.map_or_else(|| grid.clone(), |(split, value)| grid.holding(split, value));
        if has_points {
            let is_own =
                |&at: &usize| level.is_none_or(|(split, value)| frame.sources[split].values[frame.rows[at]] == value);
            let own = (0..observed.len()).filter(is_own);
            let (x, y): (Vec<f64>, Vec<f64>) =
                own.map(|at| (place(observed[at]), frame.response.values[at].high)).unzip();
            layers.push(Layer::scatter(&name, &x, &y));
        }
        let mut layer = Layer::new(&name, if is_factor { Mark::Intervals } else { Mark::Line }, []);
        for &value in &values {
            let Ok(mut function) = grid.holding(along, value).function() else { continue };
            add_scaled(&mut function, -1.0, &origin);
            if model.setup.basis.can_estimate(&function) {
                let shown = model.estimate(&function).mapped(response_scale(family).unwrap_or(|value| value));
                layer.push(place(value), shown.value.unwrap_or(f64::NAN), shown.low, shown.high);
            }
        }
        layers.push(layer);
    }
    let (outcome, x) = (&frame.response.title, source.title());
    let y = match family {
        ModelFamily::Cox => "Hazard ratio".to_owned(),
        ModelFamily::Ordinal => format!("Log odds of a higher {outcome}"),
        ModelFamily::Binomial => format!("Probability of {outcome}"),
        _ if has_offset => format!("{outcome} at an offset of 0"),
        _ => outcome.clone(),
    };
    let by = split.map(|split| format!(" and {}", frame.sources[split].title())).unwrap_or_default();
    let caption = format!(
        "The model's {} with 95% intervals.{}{}",
        if family == ModelFamily::Cox { "ratios to the first level, or to the mean," } else { "means" },
        if frame.predictor_sources().len() > 1 + usize::from(split.is_some()) {
            " Other factors are averaged over in their observed proportions, and other quantities held at their means."
        } else {
            ""
        },
        if has_points { " The points are the rows as they were observed." } else { "" }
    );
    let categories = values.iter().filter(|_| is_factor).map(|&value| source.shown(value)).collect();
    let plot = Plot::new(Purpose::Effect, &format!("{y} by {x}{by}"), &caption, [&x, &y], layers);
    let legend = split.map(|split| frame.sources[split].title()).unwrap_or_default();
    Some(Plot { legend, categories, logarithmic_y: family == ModelFamily::Cox, ..plot })
}

fn against_normal(title: &str, name: &str, values: &[f64]) -> Plot {
    const MOST_POINTS: usize = 1000;
    let (values, count) = (sorted(values.iter().copied()), values.len());
    let shown = count.min(MOST_POINTS);
    let point = |at: usize| at * (count - 1) / (shown - 1).max(1);
    let points = Layer::new(
        "",
        Mark::Points,
        (0..shown).map(point).map(|at| (-exceeded_by((at as f64 + 0.5) / count as f64), values[at])),
    );
    let (centre, spread) = (mean(&values), crate::numerics::deviation(&values));
    let line = Layer::new(
        "",
        Mark::Reference,
        <[f64; 2]>::from(extent(points.x.iter().copied())).map(|x| (x, centre + spread * x)),
    );
    Plot::new(
        Purpose::Diagnostic,
        title,
        "Normal values lie along the line.",
        ["Normal quantile", name],
        vec![points, line],
    )
}

fn diagnostics(model: &Model) -> Vec<Plot> {
    let (frame, solution) = (&model.setup.frame, &model.solution);
    let leverages = model.working.leverages(solution);
    let deviation = |row: usize| (solution.scale * solution.weights[row] * (1.0 - leverages[row]).max(1e-9)).sqrt();
    let residuals: Vec<f64> = (0..leverages.len()).map(|row| solution.scores[row] / deviation(row)).collect();
    let (linear, name) = (&solution.linear, "Standardised residual");
    let fitted = if frame.family == ModelFamily::Gaussian { "Fitted value" } else { "Linear predictor" };
    let about_zero = |title, caption, axes, x: &[f64], y: &[f64]| {
        Plot::new(Purpose::Diagnostic, title, caption, axes, vec![Layer::scatter("", x, y), Layer::level(0.0, x)])
    };
    let mut plots = Vec::new();
    let is_measured =
        matches!(frame.family, ModelFamily::Gaussian | ModelFamily::Poisson | ModelFamily::NegativeBinomial);
    if is_measured || !frame.response.trials.is_empty() {
        let caption = "A sound model leaves an even band about zero.";
        plots.push(about_zero("Residuals against the fit", caption, [fitted, name], linear, &residuals));
    } else {
        let (ascending, bins) = (order(linear), (linear.len() as f64).sqrt().min(100.0) as usize);
        let [x, y] = [linear, &solution.scores].map(|values| binned(&picked(values, &ascending), bins));
        let caption = "Each point is the mean of rows with a similar fit. A sound model leaves no trend about zero.";
        plots.push(about_zero("Binned residuals", caption, [fitted, "Observed less expected"], &x, &y));
    }
    let caption = "A row that lies far to the right, and far from zero, moves the estimates most.";
    plots.push(about_zero("Residuals against leverage", caption, ["Leverage", name], &leverages, &residuals));
    if frame.family == ModelFamily::Gaussian && solution.scale > 0.0 {
        plots.push(against_normal("Normal quantiles of the residuals", name, &residuals));
    }
    for component in solution.components.iter().filter(|component| !component.is_singular) {
        for (name, effects) in component.names.iter().zip(component.effects.each_column()) {
            plots.push(against_normal(
                &format!("Normal quantiles of the effects of {}", component.grouping),
                name,
                effects,
            ));
        }
    }
    plots
}
