//! The kinds of study that the planner offers, and the form of each.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use study::{
    Analysis, ColumnProfile, ColumnType, CompareInputs, Comparison, Criterion, Exclusion, Failure, FitInputs, Kind,
    Label, PlanSetup, Reshape, Result, Split, TableProfile,
};
use verdict::Formula;

use super::first::{Goal, has_class_folders, is_quantity};
use super::restrictions::exclusions_schema;
use super::{Drafting, Form, MAIN_INPUT, choice, list, object};

pub(super) struct Offer {
    pub name: &'static str,
    /// When the model should choose it.
    pub purpose: &'static str,
    /// Whether the attachments allow it.
    is_possible: fn(&PlanSetup) -> bool,
    /// What the first form alone settles.
    pub begin: fn(&mut Drafting),
    pub forms: &'static [Form],
}

const FIT: Form = Form { name: "plan_fit", schema: fit_schema, fill: fill_fit };
const COMPARE: Form = Form { name: "plan_compare", schema: compare_schema, fill: fill_comparison };

const OFFERS: &[Offer] = &[
    Offer {
        name: "predict",
        purpose: "predict or classify a column from the others",
        is_possible: |setup| {
            any_table(setup, |table| table.columns.len() > 1) || setup.attachments.iter().any(has_class_folders)
        },
        begin: |drafting| drafting.predict(),
        forms: &[],
    },
    Offer {
        name: "forecast",
        purpose: "forecast future values of a time series",
        is_possible: |setup| {
            any_table(setup, |table| quantities(table) > 0 && table.columns.iter().any(|it| may_be_time(it, table)))
        },
        begin: |_| {},
        forms: &[Form { name: "plan_forecast", schema: forecast_schema, fill: fill_forecast }],
    },
    Offer {
        name: "fit",
        purpose: "fit a named curve or a given equation, and estimate its parameters",
        is_possible: |setup| any_table(setup, |table| quantities(table) > 1),
        begin: |_| {},
        forms: &[FIT],
    },
    Offer {
        name: "find_formula",
        purpose: "discover an unknown equation",
        is_possible: |setup| any_table(setup, |table| quantities(table) > 1),
        begin: |drafting| {
            drafting.hold_out(Kind::Formula);
            drafting.require_goals(Kind::Formula, criterion("r2", Comparison::AtLeast, 0.9), true);
        },
        forms: &[],
    },
    Offer {
        name: "compare",
        purpose: "test whether groups or treatments differ",
        is_possible: |setup| any_table(setup, |table| quantities(table) > 0 && table.columns.len() > 1),
        begin: |_| {},
        forms: &[COMPARE],
    },
    Offer {
        name: "fit_and_compare",
        purpose: "both fit and compare",
        is_possible: |setup| any_table(setup, |table| quantities(table) > 1),
        begin: |_| {},
        forms: &[FIT, COMPARE],
    },
    Offer {
        name: "analyse",
        purpose: "any other analysis, summary or plot",
        is_possible: |_| true,
        begin: |drafting| {
            drafting.judge_by(Kind::Rerun);
            drafting.require(criterion("rerun.match", Comparison::AtLeast, 1.0));
        },
        forms: &[],
    },
];

/// Never empty: an open analysis is always possible.
pub(super) fn offered(setup: &PlanSetup) -> Vec<&'static Offer> {
    OFFERS.iter().filter(|offer| (offer.is_possible)(setup)).collect()
}

/// With no name, the first that is possible.
pub(super) fn chosen(name: Option<&str>, setup: &PlanSetup) -> &'static Offer {
    let offered = offered(setup);
    offered.iter().find(|offer| Some(offer.name) == name).unwrap_or(&offered[0])
}

fn any_table(setup: &PlanSetup, test: impl Fn(&TableProfile) -> bool) -> bool {
    setup.attachments.iter().flat_map(|attachment| &attachment.profile.table).any(test)
}

fn quantities(table: &TableProfile) -> usize {
    table.columns.iter().filter(|column| is_quantity(column)).count()
}

fn may_be_time(column: &ColumnProfile, table: &TableProfile) -> bool {
    column.kind == ColumnType::Datetime
        || (column.kind == ColumnType::Number
            && column.distinct.is_none_or(|count| count + column.missing == table.rows))
}

fn criterion(metric: &str, op: Comparison, value: f64) -> Criterion {
    Criterion { metric: metric.to_owned(), op, value }
}

fn read<'a, T: Deserialize<'a>>(reply: &'a Value) -> Result<T> {
    T::deserialize(reply)
        .map_err(|cause| study::invalid_field("plan", cause, "Plan again, and name the columns in the request."))
}

fn forecast_schema(drafting: &Drafting) -> Value {
    let table = drafting.main.and_then(|main| main.profile.table.as_ref());
    let time = drafting
        .column_choice(|it| it.name != drafting.first.target && table.is_some_and(|table| may_be_time(it, table)));
    object(json!({"time": time, "horizon": {"type": "integer"}, "season": {"type": "integer"}}), &["season"])
}

fn fill_forecast(drafting: &mut Drafting, reply: &Value) -> Result<()> {
    #[derive(Deserialize)]
    struct Reply {
        time: String,
        horizon: usize,
        season: Option<usize>,
    }
    let Reply { time, horizon, season } = read(reply)?;
    drafting.hold_out(Kind::Forecast);
    if let Some(holdout) = &mut drafting.contract.holdout {
        (holdout.split, holdout.by) = (Some(Split::Time), Some(time));
        (holdout.horizon, holdout.season) =
            (Some(horizon.max(1)), season.filter(|&season| season > 1).or(holdout.season));
    }
    drafting.require_goals(Kind::Forecast, criterion("skill", Comparison::Above, 0.0), false);
    Ok(())
}

fn fit_schema(drafting: &Drafting) -> Value {
    let (number, target) = (json!({"type": "number"}), &drafting.first.target);
    let parameter = object(
        json!({"name": {"type": "string"}, "start": number, "lowest": number, "highest": number}),
        &["lowest", "highest"],
    );
    let fields = json!({
        "formula": {"type": "string"},
        "parameters": list(parameter, 20),
        "sigma": drafting.column_choice(|it| it.kind == ColumnType::Number && it.name != *target),
        "most_reduced_chi2": number,
        "exclude": exclusions_schema(drafting.column_choice(|_| true)),
    });
    object(fields, &["sigma", "most_reduced_chi2", "exclude"])
}

fn fill_fit(drafting: &mut Drafting, reply: &Value) -> Result<()> {
    #[derive(Deserialize)]
    struct Parameter {
        name: String,
        start: f64,
        lowest: Option<f64>,
        highest: Option<f64>,
    }
    #[derive(Deserialize)]
    struct Reply {
        formula: String,
        parameters: Vec<Parameter>,
        sigma: Option<String>,
        most_reduced_chi2: Option<f64>,
        #[serde(default)]
        exclude: Vec<Exclusion>,
    }
    let (reply, first): (Reply, _) = (read(reply)?, drafting.first);
    let formula = reply.formula.rsplit('=').next().unwrap_or_default().trim().to_owned();
    let table = drafting.main.iter().flat_map(|main| &main.profile.table);
    let columns: Vec<&str> = table.flat_map(|table| &table.columns).map(|column| column.name.as_str()).collect();
    let mut inputs = FitInputs { y: first.target.clone(), unit: first.group_column().cloned(), ..FitInputs::default() };
    let names = Formula::names_in(&formula)?;
    for given in reply.parameters.iter().filter(|it| names.contains(&it.name) && !columns.contains(&it.name.as_str())) {
        inputs.start.insert(given.name.clone(), given.start);
        if given.lowest.or(given.highest).is_some() {
            inputs.bounds.insert(given.name.clone(), [given.lowest, given.highest]);
        }
    }
    inputs.formula = formula;
    let used = verdict::checked_formula(&inputs, |name| columns.contains(&name))?.columns;
    if used.is_empty() {
        let hint =
            format!("Write it in terms of the table's own columns: {}.", columns[..columns.len().min(20)].join(", "));
        return Err(Failure::new(study::Code::InvalidContract, "The formula uses no column.", hint));
    }
    inputs.sigma = reply.sigma.filter(|sigma| !used.contains(sigma));

    if let Some(most) = reply.most_reduced_chi2.filter(|_| inputs.sigma.is_some()) {
        drafting.require(criterion("fit.reduced_chi2", Comparison::AtMost, most));
    }
    drafting.exclude(reply.exclude);
    for goal in drafting.stated_goals() {
        if goal.metric == "r2" {
            drafting.require_goal(&Goal { metric: "fit.r2".to_owned(), threshold: goal.threshold }, true);
        } else if let Some(points) = fitted_points(drafting).filter(|_| goal.metric == "rmse") {
            let most = criterion("fit.rss", Comparison::AtMost, points as f64 * goal.threshold.powi(2));
            drafting.assumptions.push(format!("Over {points} points, {} is {most}.", goal.criterion(&drafting.said)));
            drafting.require(most);
        }
    }
    if drafting.contract.acceptance_criteria.is_empty() {
        drafting.fall_back_on(criterion("fit.r2", Comparison::AtLeast, 0.8));
    }
    drafting.judge_by(Kind::Fit);
    drafting.contract.steps.push(Analysis::Fit(inputs).step(MAIN_INPUT));
    Ok(())
}

/// How many rows a fit will use, where the profile alone settles that.
fn fitted_points(drafting: &Drafting) -> Option<u64> {
    let table = drafting.main?.profile.table.as_ref()?;
    let y = table.columns.iter().find(|column| column.name == drafting.first.target)?;
    let is_complete = table.columns.iter().all(|column| column.name == y.name || column.missing == 0);
    (is_complete && drafting.contract.prepare.is_empty()).then(|| table.rows - y.missing)
}

/// The other tables that have the main one's shape, by file name, each with its input.
fn layouts<'a>(drafting: &'a Drafting) -> IndexMap<&'a str, &'a String> {
    let shape = |it: &study::Attachment| it.profile.table.as_ref().map(|table| (table.rows, table.columns.len()));
    let inputs = drafting.setup.attachments.iter().zip(drafting.contract.inputs.keys());
    let alike = inputs.filter(|(it, input)| *input != MAIN_INPUT && shape(it) == drafting.main.and_then(shape));
    alike.map(|(attachment, input)| (attachment.name.as_str(), input)).collect()
}

fn compare_schema(drafting: &Drafting) -> Value {
    let other = drafting.column_choice(|it| it.name != drafting.first.target);
    let fields = json!({
        "group": other,
        "group_columns": list(drafting.column_choice(is_quantity), 48),
        "plate_map": choice(layouts(drafting).keys()),
        "unit": other,
        "paired": {"type": "boolean"},
        "control": {"type": "string"},
        "exclude": exclusions_schema(drafting.column_choice(|_| true)),
    });
    object(fields, &["group", "group_columns", "plate_map", "unit", "control", "exclude"])
}

fn fill_comparison(drafting: &mut Drafting, reply: &Value) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Reply {
        group: Option<String>,
        group_columns: indexmap::IndexSet<String>,
        plate_map: Option<String>,
        unit: Option<String>,
        paired: bool,
        control: Option<String>,
        exclude: Vec<Exclusion>,
    }
    let reply: Reply = read(reply)?;
    let columns: Vec<&ColumnProfile> =
        drafting.main.iter().flat_map(|main| &main.profile.table).flat_map(|table| &table.columns).collect();
    let reshape = |is_value: &dyn Fn(&ColumnProfile) -> bool, names_to: &str, layouts| {
        let keep: Vec<String> = columns.iter().filter(|it| !is_value(it)).map(|it| it.name.clone()).collect();
        let unused = |name: &str| {
            if keep.iter().any(|kept| kept == name) { format!("{name} (reshaped)") } else { name.to_owned() }
        };
        Reshape { names_to: unused(names_to), values_to: unused("value"), keep, layouts }
    };
    let map = reply.plate_map.and_then(|file| layouts(drafting).get(file.as_str()).map(|input| (*input).clone()));
    let is_label = |name: &String| columns.iter().any(|it| it.name == *name && !reply.group_columns.contains(name));
    let (group, reshape) = match (map, reply.group) {
        (Some(map), _) => {
            ("treatment".to_owned(), Some(reshape(&is_quantity, "column", [("treatment".to_owned(), map)].into())))
        }
        (None, Some(group)) if is_label(&group) => (group, None),
        _ if reply.group_columns.len() > 1 => {
            let reshape = reshape(&|it| reply.group_columns.contains(&it.name), "group", IndexMap::new());
            (reshape.names_to.clone(), Some(reshape))
        }
        _ => {
            return Err(study::invalid_field(
                "group",
                "the plan names no groups",
                "Name the column that holds them, or the columns that are one each.",
            ));
        }
    };
    let y = reshape.as_ref().map_or(&drafting.first.target, |reshape| &reshape.values_to).clone();
    let is_there = |unit: &String| *unit != group && reshape.as_ref().is_none_or(|reshape| reshape.keep.contains(unit));
    let unit = reply.unit.filter(is_there).or_else(|| drafting.first.group_column().cloned().filter(is_there));
    let is_plate = reshape.as_ref().is_some_and(|reshape| !reshape.layouts.is_empty());
    if is_plate && unit.is_none() {
        drafting
            .assumptions
            .push("Each well is taken as independent, so the result speaks of this plate only.".to_owned());
    }
    let unit = unit.or(is_plate.then(|| study::INDEPENDENT_ROWS.to_owned()));
    let control = reply.control.filter(|control| !control.is_empty()).map(Label::Text);
    if reshape.is_some() {
        drafting.contract.prepare.entry(MAIN_INPUT.to_owned()).or_default().reshape = reshape;
    }
    drafting.exclude(reply.exclude);
    drafting.judge_by(Kind::Compare);
    drafting.require(criterion("compare.units", Comparison::AtLeast, 3.0));
    let inputs =
        CompareInputs { y, group, unit, paired: reply.paired.then_some(true), control, ..CompareInputs::default() };
    drafting.contract.steps.push(Analysis::Compare(inputs).step(MAIN_INPUT));
    Ok(())
}
