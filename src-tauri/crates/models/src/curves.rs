//! `curve.compare`: one formula for several groups. They are written as one larger formula, so that `verdict` fits them,
//! and its intervals, with all that they allow for, serve the differences too.

use indexmap::IndexMap;
use serde::Serialize;
use study::{ColumnType, Correction, CurvesInputs, FitInputs, Result, Role, suggestion};
use verdict::{Column, Fit, Fitting, Parameter, Table};

use crate::frame::{Source, with_cases};
use crate::numerics::chance::{multiple, two_sided};
use crate::numerics::{distinct, picked, quantile};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::words::{ALPHA, MayGoOn, refusal};

const MOST_GROUPS: usize = 12;
const CURVE_POINTS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Curves {
    /// By group, and then by parameter. A shared parameter is the same in each.
    pub groups: IndexMap<String, IndexMap<String, Parameter>>,
    /// By parameter, and then by names such as `B - A`.
    pub contrasts: IndexMap<String, IndexMap<String, ParameterContrast>>,
    pub rss: f64,
    pub converged: bool,
    pub rows: usize,
    pub units: usize,
    pub unit: Option<String>,
    pub rows_set_aside: usize,
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ParameterContrast {
    /// Its interval is for this contrast alone.
    #[serde(flatten)]
    pub difference: Parameter,
    /// By the extra sum of squares, on the scale that gives the interval. Null if that has no end on the side of zero.
    pub p: Option<f64>,
    /// By Holm's correction, over the contrasts of this parameter.
    pub adjusted_p: Option<f64>,
}

/// The formula with other text for some of its names.
fn renamed(formula: &str, new: &dyn Fn(&str) -> Option<String>) -> String {
    let (mut text, mut rest) = (String::new(), formula);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '`' => rest[1..].find('`').map_or(rest.len(), |end| end + 2),
            _ => rest
                .find(|it: char| !it.is_alphanumeric() && it != '_' && it != '.')
                .unwrap_or(rest.len())
                .max(first.len_utf8()),
        };
        let (word, after) = rest.split_at(length);
        let is_function = after.trim_start().starts_with('(');
        text += &new(word.trim_matches('`')).filter(|_| !is_function).unwrap_or_else(|| word.to_owned());
        rest = after;
    }
    text
}

struct Groups<'a> {
    inputs: &'a CurvesInputs,
    /// The rows that have a group, with a column of 0 and 1 for each group in place of its own.
    table: Table,
    names: Vec<String>,
    may_go_on: MayGoOn<'a>,
}

impl Groups<'_> {
    fn switch(&self, group: usize) -> String {
        format!("{} is {}", self.inputs.group, self.names[group]).replace('`', "'")
    }

    fn own(&self, parameter: &str, group: usize) -> String {
        match self.inputs.shared.iter().any(|shared| shared == parameter) {
            true => parameter.to_owned(),
            false => format!("{parameter}[{}]", self.names[group].replace('`', "'")),
        }
    }

    /// With a `base`, each other group's own parameters are differences from that group's.
    fn joined(&self, start: &dyn Fn(&str, usize) -> f64, base: Option<usize>) -> FitInputs {
        let (inputs, mut parts) = (self.inputs, Vec::new());
        let mut joined = FitInputs {
            y: inputs.y.clone(),
            sigma: inputs.sigma.clone(),
            unit: inputs.unit.clone(),
            ..FitInputs::default()
        };
        for group in 0..self.names.len() {
            let origin = |parameter: &str| base.filter(|&base| self.own(parameter, base) != self.own(parameter, group));
            for parameter in inputs.start.keys() {
                let from = origin(parameter).map_or(0.0, |base| start(parameter, base));
                joined.start.insert(self.own(parameter, group), start(parameter, group) - from);
                let bounds = inputs.bounds.get(parameter).filter(|_| origin(parameter).is_none());
                joined.bounds.extend(bounds.map(|bounds| (self.own(parameter, group), *bounds)));
            }
            let text = |name: &str| match origin(name) {
                _ if !inputs.start.contains_key(name) => None,
                Some(base) => Some(format!("(`{}` + `{}`)", self.own(name, base), self.own(name, group))),
                None => Some(format!("`{}`", self.own(name, group))),
            };
            parts.push(format!("`{}` * ({})", self.switch(group), renamed(&inputs.formula, &text)));
        }
        FitInputs { formula: parts.join(" + "), ..joined }
    }

    /// The fit, and its weighted sum of squares.
    fn fit(&self, inputs: &FitInputs) -> Result<(Fit, f64)> {
        (self.may_go_on)()?;
        let fitting = Fitting::new(&self.table, inputs)?;
        let fit = fitting.fit()?;
        let Some(sigma) = &inputs.sigma else {
            let squares = fit.rss;
            return Ok((fit, squares));
        };
        let [y, sigma] = [self.table.column(&inputs.y)?, self.table.column(sigma)?].map(|it| it.numbers(&fitting.rows));
        let squares = (0..y.len()).map(|at| ((y[at] - fit.fitted[at]) / sigma[at]).powi(2)).sum();
        Ok((fit, squares))
    }

    /// An interval's end is where the sum of squares has risen by a known t squared. Its rise at zero then gives the test.
    fn chance(&self, inputs: &FitInputs, (fit, least): &(Fit, f64), name: &str) -> Result<Option<f64>> {
        let found = &fit.parameters[name];
        let Some(end) = (if found.value > 0.0 { found.low } else { found.high }) else { return Ok(None) };
        let rise = |value: f64| {
            let mut held = inputs.clone();
            held.start.insert(name.to_owned(), value);
            held.bounds.insert(name.to_owned(), [Some(value); 2]);
            self.fit(&held).map(|(_, squares)| (squares - least).max(0.0))
        };
        let spare =
            fit.independent_units.saturating_sub(if fit.unit.is_some() { 1 } else { fit.parameters.len() }).max(1)
                as f64;
        let p = two_sided(multiple(ALPHA, spare) * (rise(0.0)? / rise(end)?).sqrt(), spare);
        Ok(Some(p).filter(|p| p.is_finite()))
    }
}

pub fn compare_curves(table: &Table, inputs: &CurvesInputs, may_go_on: MayGoOn) -> Result<Curves> {
    let single = inputs.single();
    let columns = verdict::checked_formula(&single, |name| table.column(name).is_ok())?.columns;
    if let Some(name) = inputs.shared.iter().find(|name| !inputs.start.contains_key(*name)) {
        return Err(refusal(
            format!("shared names \"{name}\", which is not a parameter."),
            suggestion(name, inputs.start.keys().map(String::as_str)),
        ));
    }
    let mut notes = vec![
        "The groups are fitted together, with one variance. Intervals and tests are by the extra sum of squares."
            .to_owned(),
    ];
    let table =
        &*with_cases(table, &columns.iter().chain([&inputs.y]).map(String::as_str).collect::<Vec<_>>(), &mut notes)?;
    let source = Source::read(table.column(&inputs.group)?, table.rows());
    let rows = table.complete_rows(&columns.iter().chain([&inputs.y, &inputs.group]).collect::<Vec<_>>())?;
    let (members, mut levels) = (picked(&source.values, &rows), distinct(picked(&source.values, &rows)));
    let control = inputs.control.as_ref().map(|label| source.value_of(label)).transpose()?;
    levels.sort_by_key(|&level| Some(level) != control);
    if !(2..=MOST_GROUPS).contains(&levels.len())
        || columns.contains(&inputs.group)
        || control.is_some_and(|it| it != levels[0])
    {
        let message = format!("\"{}\" has {} groups with complete rows.", inputs.group, levels.len());
        return Err(refusal(
            message,
            format!("Name a column outside the formula with 2 to {MOST_GROUPS} groups, among them any control."),
        ));
    }
    let (kept, _) = table.select(&rows)?.take_out(std::slice::from_ref(&inputs.group));
    let mut groups =
        Groups { inputs, table: kept, names: levels.iter().map(|&level| source.text(level)).collect(), may_go_on };

    // Each group alone gives the first guesses, since its parameters may lie far from the others'.
    let (mut guesses, mut switches) = (Vec::new(), Vec::new());
    for (group, &level) in levels.iter().enumerate() {
        let own = groups.table.select(&(0..rows.len()).filter(|&at| members[at] == level).collect::<Vec<_>>())?;
        guesses.push(Fitting::new(&own, &single).and_then(|it| it.fit()).ok().filter(|fit| fit.doubts.is_empty()));
        let mut switch = Column::new(
            &groups.switch(group),
            Some(ColumnType::Number),
            members.iter().map(|&it| if it == level { "1" } else { "0" }),
        )?;
        switch.meaning.role = Some(Role::Measure);
        switches.push(switch);
    }
    groups.table = groups.table.beside(Table::of(switches));
    let guess = |parameter: &str, group: usize| {
        guesses[group].as_ref().map_or(inputs.start[parameter], |fit| fit.parameters[parameter].value)
    };
    let joined = groups.joined(&guess, None);
    let (fit, _) = groups.fit(&joined)?;

    let mut contrasts = IndexMap::<String, IndexMap<_, _>>::new();
    let separate: Vec<&String> = inputs.start.keys().filter(|name| !inputs.shared.contains(name)).collect();
    for base in
        (0..levels.len() - 1).take(if control.is_some() { 1 } else { MOST_GROUPS }).filter(|_| !separate.is_empty())
    {
        let differences =
            groups.joined(&|parameter, group| fit.parameters[&groups.own(parameter, group)].value, Some(base));
        let found = groups.fit(&differences)?;
        for (&parameter, other) in separate.iter().flat_map(|it| (base + 1..levels.len()).map(move |other| (it, other)))
        {
            let name = groups.own(parameter, other);
            let (difference, p) = (found.0.parameters[&name].clone(), groups.chance(&differences, &found, &name)?);
            let pair = format!("{} - {}", groups.names[other], groups.names[base]);
            contrasts
                .entry(parameter.clone())
                .or_default()
                .insert(pair, ParameterContrast { difference, p, adjusted_p: p });
        }
    }
    for own in contrasts.values_mut() {
        let adjusted =
            verdict::adjusted(&own.values().map(|it| it.p.unwrap_or(1.0)).collect::<Vec<_>>(), Correction::Holm);
        own.values_mut()
            .zip(adjusted)
            .for_each(|(contrast, adjusted)| contrast.adjusted_p = contrast.p.map(|_| adjusted));
    }
    let parameters = |group: usize| {
        inputs.start.keys().map(|it| (it.clone(), fit.parameters[&groups.own(it, group)].clone())).collect()
    };
    let labels: Vec<String> = levels.iter().map(|&level| source.shown(level)).collect();
    Ok(Curves {
        groups: groups.names.iter().cloned().zip((0..levels.len()).map(parameters)).collect(),
        contrasts,
        plots: plots(&groups, &Fitting::new(&groups.table, &joined)?, &fit, &columns, &labels)?,
        rss: fit.rss,
        converged: fit.converged,
        rows: fit.points,
        units: fit.independent_units,
        unit: fit.unit,
        rows_set_aside: table.rows() - fit.points,
        notes: [notes, fit.notes].concat(),
        doubts: fit.doubts,
    })
}

/// `columns` are those of the formula. Curves are drawn where there is one.
fn plots(groups: &Groups, fitting: &Fitting, fit: &Fit, columns: &[String], labels: &[String]) -> Result<Vec<Plot>> {
    let (table, outcome) = (&groups.table, groups.table.column(&groups.inputs.y)?);
    let along = if let [only] = columns { Some(table.column(only)?) } else { None };
    let (y, x) = (
        outcome.numbers(&fitting.rows),
        along.map_or_else(|| fit.fitted.clone(), |column| column.numbers(&fitting.rows)),
    );
    let (mut curves, mut residuals) = (Vec::new(), vec![Layer::level(0.0, &fit.fitted)]);
    for (group, label) in labels.iter().enumerate() {
        let switch = table.column(&groups.switch(group))?.numbers(&fitting.rows);
        let own: Vec<usize> = (0..y.len()).filter(|&at| switch[at] == 1.0).collect();
        curves.push(Layer::scatter(label, &picked(&x, &own), &picked(&y, &own)));
        residuals.push(Layer::scatter(
            label,
            &picked(&fit.fitted, &own),
            &own.iter().map(|&at| y[at] - fit.fitted[at]).collect::<Vec<_>>(),
        ));
        let (Some(along), Some(&first)) = (along, own.first()) else { continue };
        // Doses span decades, so the points are spread evenly between the observed values, and not over their range.
        let observed = distinct(picked(&x, &own));
        let places = (0..CURVE_POINTS).map(|at| quantile(&observed, at as f64 / (CURVE_POINTS - 1) as f64));
        let (places, mut grid) = (places.collect::<Vec<_>>(), table.select(&[fitting.rows[first]; CURVE_POINTS])?);
        let mut spread = along.select(&[])?;
        places.iter().try_for_each(|place| spread.push(&place.to_string()))?;
        grid.replace(spread);
        let heights = fitting.predict(fit, &grid, &(0..CURVE_POINTS).collect::<Vec<_>>())?;
        curves.push(Layer::new(label, Mark::Line, places.into_iter().zip(heights)));
    }
    let (x, y) = (along.map_or("Fitted value".to_owned(), Column::title), outcome.title());
    Ok(vec![
        Plot::new(
            Purpose::Effect,
            &format!("{y} by {x}"),
            "The rows as they were observed, and each group's fit.",
            [&x, &y],
            curves,
        ),
        Plot::new(
            Purpose::Diagnostic,
            "Residuals against the fit",
            "A sound fit leaves an even band about zero.",
            ["Fitted value", "Residual"],
            residuals,
        ),
    ])
}
