//! `evaluate.fit`: a frozen formula, fitted to all the rows.

use study::{Evaluation, FitInputs, Result, Score, metric_of, rounded, with_digits};
use verdict::{Fit, Fitting, Table, extent};

use models::{Layer, Mark, Plot, Purpose};
use report::numbers::{counted, estimate, listed};
use report::{Account, Figure, Grid, cited};

use crate::method::{Finding, lacking, pretty};

const CURVE_POINTS: u32 = 300;
const MOST_BARS: usize = 500;

pub(crate) fn describe(fitting: &Fitting, inputs: &FitInputs) -> Vec<String> {
    let parameters: Vec<String> = inputs.start.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let mut words = vec![format!(
        "Fit {} = {} to {} rows, starting from {}.",
        inputs.y,
        inputs.formula,
        fitting.rows.len(),
        parameters.join(", ")
    )];
    words.extend(settings(inputs));
    words.extend(fitting.unit.iter().map(|unit| format!("The independent unit is \"{unit}\".")));
    words.extend((fitting.set_aside > 0).then(|| format!("Rows excluded for missing values: {}.", fitting.set_aside)));
    words
}

fn settings(inputs: &FitInputs) -> impl Iterator<Item = String> {
    let side = |end: Option<f64>| end.map_or("no limit".to_owned(), |end| end.to_string());
    let bounds = inputs
        .bounds
        .iter()
        .map(move |(name, [low, high])| format!("The bounds of {name} are {} and {}.", side(*low), side(*high)));
    bounds.chain(inputs.sigma.iter().map(|sigma| format!("Points are weighted by their uncertainty, \"{sigma}\".")))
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
        account: account(&table.column(&inputs.y)?.title(), inputs, &fit),
        data: Vec::new(),
    };
    Ok((pretty(&fit)?, finding))
}

fn account(y: &str, inputs: &FitInputs, fit: &Fit) -> Account {
    let parameters = fit.parameters.iter().map(|(name, found)| {
        let [value, interval] = estimate(found.value, found.low, found.high);
        format!("{name} = {value} (95% interval {interval})")
    });
    let units = fit.unit.as_ref().map(|unit| format!(" from {} of {unit}", counted(fit.independent_units, "level")));
    let fitted = format!(
        "The formula {y} = {} was fitted by {} to n = {}{}, starting from {}.",
        inputs.formula,
        cited("nonlinear least squares"),
        counted(fit.points, "point"),
        units.unwrap_or_default(),
        listed(inputs.start.iter().map(|(name, value)| format!("{name} = {value}")))
    );
    let methods = [fitted].into_iter().chain(settings(inputs)).chain(lacking(fit.rows_set_aside, "a value"));
    Account {
        findings: vec![format!("Fitting {y} = {} gave {}.", inputs.formula, listed(parameters))],
        methods: vec![methods.collect::<Vec<_>>().join(" ")],
        remarks: fit.notes.clone(),
        limits: vec![format!(
            "The intervals take the formula as given. It was judged on the {} that it was fitted to, and others may fit as well.",
            counted(fit.points, "point")
        )],
    }
}

fn figures(table: &Table, inputs: &FitInputs, fitting: &Fitting, fit: &Fit) -> Result<Vec<Figure>> {
    let (y, observed) = (table.column(&inputs.y)?.title(), table.column(&inputs.y)?.numbers(&fitting.rows));
    let (places, mut curve) = if let [x] = fitting.formula.columns.as_slice() {
        let places = table.column(x)?.numbers(&fitting.rows);
        let (low, high) = extent(places.iter().copied());
        // Doses in a dilution series crowd at one end of an even axis.
        let logarithmic_x = low > 0.0
            && high > 100.0 * low
            && places.iter().filter(|&&place| place < 0.1 * high).count() * 2 > places.len();
        let values: Vec<f64> = fit.parameters.values().map(|found| found.value).collect();
        let mut scratch = Default::default();
        let point = |step: u32| {
            let share = f64::from(step) / f64::from(CURVE_POINTS);
            let at = if logarithmic_x { low * (high / low).powf(share) } else { low + (high - low) * share };
            (at, fitting.formula.value(&values, &[at], &mut scratch))
        };
        let (line, x) = (Layer::new("", Mark::Line, (0..=CURVE_POINTS).map(point)), table.column(x)?.title());
        let caption = "The points are the data, and the line is the fitted formula.";
        (
            places,
            Plot {
                logarithmic_x,
                ..Plot::new(Purpose::Effect, &format!("{y} against {x}"), caption, [&x, &y], vec![line])
            },
        )
    } else {
        let line =
            Layer::new("", Mark::Reference, <[f64; 2]>::from(extent(fit.fitted.iter().copied())).map(|end| (end, end)));
        let (title, caption) = (format!("Observed against fitted {y}"), "The dashed line marks a perfect fit.");
        (fit.fitted.clone(), Plot::new(Purpose::Effect, &title, caption, [&format!("Fitted {y}"), &y], vec![line]))
    };
    let mut points = Layer::scatter("", &places, &observed);
    if let Some(name) = inputs.sigma.as_ref().filter(|_| places.len() <= MOST_BARS) {
        points = Layer::new("", Mark::Intervals, []);
        for ((&x, &y), sigma) in places.iter().zip(&observed).zip(table.column(name)?.numbers(&fitting.rows)) {
            points.push(x, y, Some(y - sigma), Some(y + sigma));
        }
        curve.caption += &format!(" The bars span ± {}.", table.column(name)?.title());
    }
    curve.layers.push(points);
    let residuals: Vec<_> = observed.iter().zip(&fit.fitted).map(|(observed, fitted)| observed - fitted).collect();
    let residuals = Plot::new(
        Purpose::Diagnostic,
        "Residuals",
        "Observed minus fitted values. A pattern here means that the formula misses something.",
        [&curve.x, &format!("Residual of {y}")],
        vec![Layer::scatter("", &places, &residuals), Layer::level(0.0, &places)],
    );
    let residuals = Plot { logarithmic_x: curve.logarithmic_x, ..residuals };
    Ok(vec![Figure::new("fit", curve), Figure::new("residuals", residuals)])
}
