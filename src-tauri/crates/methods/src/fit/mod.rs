//! `evaluate.fit`: a frozen formula, fitted to all the rows.

use study::{Evaluation, FitInputs, Result, Score, metric_of, rounded, with_digits};
use verdict::{Fit, Fitting, Table, extent};

use report::{Bar, Figure};

use crate::method::{Finding, pretty};
use report::Grid;

const CURVE_POINTS: u32 = 300;
const MOST_POINTS: usize = 2000;

pub(crate) fn describe(fitting: &Fitting, inputs: &FitInputs) -> Vec<String> {
    let parameters: Vec<String> = inputs.start.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let mut words = vec![format!(
        "Fit {} = {} to {} rows, starting from {}.",
        inputs.y,
        inputs.formula,
        fitting.rows.len(),
        parameters.join(", ")
    )];
    let side = |end: Option<f64>| end.map_or("no limit".to_owned(), |end| end.to_string());
    words.extend(
        inputs
            .bounds
            .iter()
            .map(|(name, [low, high])| format!("The bounds of {name} are {} and {}.", side(*low), side(*high))),
    );
    words.extend(inputs.sigma.iter().map(|sigma| format!("Points are weighted by their uncertainty, \"{sigma}\".")));
    words.extend(fitting.unit.iter().map(|unit| format!("The independent unit is \"{unit}\".")));
    words
        .extend((fitting.set_aside > 0).then(|| format!("Rows set aside for lacking a value: {}.", fitting.set_aside)));
    words
}

pub(crate) fn parameter_table(fit: &Fit) -> Grid {
    let show = |value: Option<f64>| value.map_or("no limit".to_owned(), rounded);
    let row = |(name, found): (&String, &verdict::Parameter)| {
        vec![
            name.clone(),
            with_digits(found.value, 7),
            show(found.stderr),
            format!("{} to {}", show(found.low), show(found.high)),
        ]
    };
    let caption = format!("The parameters of {} = {}, from {} points.", fit.y, fit.formula, fit.points);
    Grid::new(caption, &["Parameter", "Value", "Standard error", "95% interval"], fit.parameters.iter().map(row))
}

pub(crate) fn solve(table: &Table, inputs: &FitInputs) -> Result<(String, Finding)> {
    let fitting = Fitting::new(table, inputs)?;
    let fit = fitting.fit()?;
    let estimate = |(name, found): (&String, &verdict::Parameter)| Score {
        name: metric_of("fit.parameter", name),
        value: found.value,
        low: found.low,
        high: found.high,
        baseline: None,
    };
    let scores = fit.scores.iter().cloned().chain(fit.parameters.iter().map(estimate)).collect();
    let in_sample = "The fit's scores are in-sample: they describe the rows that it was fitted to, and no row was held out. The baseline is a constant.";
    let notes =
        describe(&fitting, inputs).into_iter().chain([in_sample.to_owned()]).chain(fit.notes.iter().cloned()).collect();
    let finding = Finding {
        evaluation: Evaluation { scores, notes, doubts: fit.doubts.clone(), ..Evaluation::default() },
        figures: figures(table, inputs, &fitting, &fit)?,
        tables: vec![parameter_table(&fit)],
        data: Vec::new(),
    };
    Ok((pretty(&fit)?, finding))
}

fn figures(table: &Table, inputs: &FitInputs, fitting: &Fitting, fit: &Fit) -> Result<Vec<Figure>> {
    let (y, observed) = (table.column(&inputs.y)?.title(), table.column(&inputs.y)?.numbers(&fitting.rows));
    let shown = || (0..observed.len()).step_by(observed.len().div_ceil(MOST_POINTS));
    let mut curve = Figure { name: "fit".to_owned(), y_label: y.clone(), ..Figure::default() };
    let places = if let [x] = fitting.formula.columns.as_slice() {
        let places = table.column(x)?.numbers(&fitting.rows);
        let (low, high) = extent(places.iter().copied());
        // Doses in a dilution series crowd at one end of an even axis.
        let is_logarithmic = low > 0.0
            && high > 100.0 * low
            && places.iter().filter(|&&place| place < 0.1 * high).count() * 2 > places.len();
        let scaled = |place: f64| if is_logarithmic { place.log10() } else { place };
        let values: Vec<f64> = fit.parameters.values().map(|found| found.value).collect();
        let mut scratch = Default::default();
        let point = |step: u32| {
            let at = scaled(low) + (scaled(high) - scaled(low)) * f64::from(step) / f64::from(CURVE_POINTS);
            (at, fitting.formula.value(&values, &[if is_logarithmic { 10f64.powf(at) } else { at }], &mut scratch))
        };
        curve.line = (0..=CURVE_POINTS).map(point).filter(|(_, height)| height.is_finite()).collect();
        let x = table.column(x)?.title();
        curve.x_label = if is_logarithmic { format!("log10 of {x}") } else { x };
        curve.caption = "Points are the data, and the line is the fitted formula.".to_owned();
        places.into_iter().map(scaled).collect()
    } else {
        let (low, high) = extent(fit.fitted.iter().copied());
        (curve.line, curve.x_label) = (vec![(low, low), (high, high)], format!("Fitted {y}"));
        curve.caption = "Observed against fitted values. The line marks a perfect fit.".to_owned();
        fit.fitted.clone()
    };
    curve.points = shown().map(|row| (places[row], observed[row])).collect();
    if let Some(name) = &inputs.sigma {
        let sigma = table.column(name)?.numbers(&fitting.rows);
        curve.bars = shown()
            .map(|row| Bar { x: places[row], low: observed[row] - sigma[row], high: observed[row] + sigma[row] })
            .collect();
        curve.caption += &format!(" Bars span ± {name}.");
    }
    let (low, high) = extent(places.iter().copied());
    let residuals = Figure {
        name: "residuals".to_owned(),
        x_label: curve.x_label.clone(),
        y_label: format!("Residual of {y}"),
        points: shown().map(|row| (places[row], observed[row] - fit.fitted[row])).collect(),
        line: vec![(low, 0.0), (high, 0.0)],
        caption: "Observed minus fitted values. A pattern here means that the formula misses something.".to_owned(),
        ..Figure::default()
    };
    Ok(vec![curve, residuals])
}
