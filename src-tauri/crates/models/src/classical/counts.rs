//! `groups.counts`: tables of counts.

use indexmap::IndexMap;
use serde::Serialize;
use study::{CountsInputs, CountsTest, Label, ModelFamily, ModelInputs, Result, Role};
use verdict::Table;

use super::exact;
use super::independence::independence_doubts;
use super::strata::{association, common_odds_ratio, corners, homogeneity, margins, ratio_interval};
use crate::checks::{ChiSquared, lost_rows};
use crate::formula::{Expression, ModelFormula};
use crate::frame::{Frame, Kind, Source};
use crate::inference::Interval;
use crate::numerics::chance::{Hypergeometric, chi_squared, share_interval};
use crate::numerics::{Matrix, distinct};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::words::{ALPHA, MayGoOn, Remarks, refusal};

const MOST_LEVELS: usize = 30;
const MOST_STRATA: usize = 5000;
const MOST_CASES: f64 = 1e7;
/// Below this expected count, the chi-squared distribution is a poor guide.
const FEWEST_EXPECTED: f64 = 5.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct CountsResult {
    /// In words.
    pub test: &'static str,
    /// Chi-squared. An exact test has none.
    pub statistic: Option<f64>,
    pub df: Option<usize>,
    pub p: f64,
    pub cases: u64,
    pub rows_set_aside: usize,
    /// By group, or `all`, and then by outcome.
    pub counts: IndexMap<String, IndexMap<String, Share>>,
    /// For two groups and two outcomes: the second group's against the first's. With strata it is the common one, and for
    /// McNemar's test that of the changes to the second outcome against those from it.
    pub odds_ratio: Option<Interval>,
    /// For two groups and two outcomes, with no regard to any strata.
    pub pooled: Option<TwoGroups>,
    pub strata: IndexMap<String, TwoGroups>,
    /// The test that the strata share one odds ratio.
    pub homogeneity: Option<ChiSquared>,
    /// From 0 for no association to 1.
    pub cramers_v: Option<f64>,
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Share {
    pub count: u64,
    /// Of its group, with Wilson's interval.
    pub share: Interval,
}

/// The second outcome in the second group, against the first group.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TwoGroups {
    pub cases: u64,
    /// Of the second outcome, in the first group and in the second.
    pub shares: [Option<f64>; 2],
    pub odds_ratio: Interval,
    pub risk_ratio: Interval,
    pub risk_difference: Interval,
    /// By Fisher's exact test.
    pub p: f64,
}

/// A column and its levels, with the reference first.
struct Axis {
    source: Source,
    levels: Vec<f64>,
}

struct Counted {
    outcome: Axis,
    group: Option<Axis>,
    strata: Option<Axis>,
    /// For each stratum: a row for each outcome, and a column for each group.
    tables: Vec<Matrix>,
    pooled: Matrix,
    set_aside: usize,
}

impl Axis {
    fn names(&self) -> Vec<String> {
        self.levels.iter().map(|&level| self.source.text(level)).collect()
    }

    fn shown(&self, at: usize) -> String {
        self.source.shown(self.levels[at])
    }
}

impl TwoGroups {
    fn of(table: &Matrix) -> Self {
        let cells @ [[a, b], [c, d]] = corners(table);
        let (shares, [own, other]) = ([a / (a + b), c / (c + d)], [share_interval(a, a + b), share_interval(c, c + d)]);
        let (difference, exact) = (shares[0] - shares[1], Hypergeometric::new(cells));
        let mut odds_ratio =
            ratio_interval(a * d / (b * c), cells.as_flattened().iter().map(|count| count.recip()).sum());
        if a * b * c * d == 0.0 {
            odds_ratio[1..].copy_from_slice(&exact.odds_ratio(ALPHA)[1..]);
        }
        Self {
            shares: [shares[1], shares[0]].map(crate::words::finite),
            cases: (a + b + c + d) as u64,
            odds_ratio: Interval::of(odds_ratio),
            risk_ratio: Interval::of(ratio_interval(shares[0] / shares[1], b / (a * (a + b)) + d / (c * (c + d)))),
            // Newcombe's interval.
            risk_difference: Interval::of([
                difference,
                difference - (shares[0] - own[0]).hypot(other[1] - shares[1]),
                difference + (own[1] - shares[0]).hypot(shares[1] - other[0]),
            ]),
            p: exact.chance(),
        }
    }
}

fn count_column<'a>(table: &'a Table, inputs: &'a CountsInputs) -> Option<&'a str> {
    inputs.count.as_deref().or_else(|| table.with_role(Role::Count).next().map(|column| column.name.as_str()))
}

fn count(table: &Table, inputs: &CountsInputs) -> Result<Counted> {
    let names: Vec<&String> =
        [Some(&inputs.outcome), inputs.group.as_ref(), inputs.strata.as_ref()].into_iter().flatten().collect();
    if (1..names.len()).any(|at| names[..at].contains(&names[at]))
        || inputs.reference.keys().any(|it| !names.contains(&it))
    {
        return Err(refusal(
            "outcome, group and strata must be different columns, and reference may name only those.",
            "Correct the names.",
        ));
    }
    verdict::check_uncensored(table, &inputs.outcome)?;
    let sources =
        names.iter().map(|name| Ok(Source::read(table.column(name)?, table.rows()))).collect::<Result<Vec<_>>>()?;
    let counts = count_column(table, inputs).map(|name| table.number_column(name)).transpose()?;
    let counts = counts.map_or(vec![1.0; table.rows()], |column| Source::read(column, table.rows()).values);
    let complete: Vec<usize> = (0..table.rows())
        .filter(|&row| !counts[row].is_nan() && sources.iter().all(|it| !it.values[row].is_nan()))
        .collect();
    if complete.iter().any(|&row| counts[row] < 0.0 || counts[row].fract() != 0.0)
        || complete.iter().map(|&row| counts[row]).sum::<f64>() > MOST_CASES
    {
        return Err(refusal(
            "The counts are not whole numbers from 0 that add up to 10 million at most.",
            "Give counts, and not proportions or rates.",
        ));
    }
    let rows: Vec<usize> = complete.iter().copied().filter(|&row| counts[row] > 0.0).collect();
    let mut axes = Vec::new();
    for (at, source) in sources.into_iter().enumerate() {
        // An outcome that was expected and never seen counts too, if the table lists it.
        let listed = if names.len() == 1 { &complete } else { &rows };
        let mut levels = distinct(listed.iter().map(|&row| source.values[row]));
        let (is_strata, reference) = (Some(&source.name) == inputs.strata.as_ref(), inputs.reference.get(&source.name));
        let reference = reference.map(|label| source.value_of(label)).transpose()?;
        levels.sort_by_key(|&level| Some(level) != reference);
        let (fewest, most) = (
            if is_strata || (at == 0 && !inputs.expected.is_empty()) { 1 } else { 2 },
            if is_strata { MOST_STRATA } else { MOST_LEVELS },
        );
        if !(fewest..=most).contains(&levels.len()) || rows.is_empty() {
            let message = format!(
                "\"{}\" has {} values in the rows that count, and the test takes {fewest} to {most}.",
                source.name,
                levels.len()
            );
            return Err(refusal(message, "Name a column of categories. For a quantity, use model.fit."));
        }
        axes.push(Axis { source, levels });
    }
    let size = |at: usize| axes.get(at).map_or(1, |axis| axis.levels.len());
    let mut tables = vec![Matrix::zeros(size(0), size(1)); size(2)];
    for &row in &rows {
        let place = |at: usize| {
            axes.get(at).and_then(|it| it.levels.iter().position(|&level| level == it.source.values[row])).unwrap_or(0)
        };
        tables[place(2)][(place(0), place(1))] += counts[row];
    }
    let mut pooled = Matrix::zeros(size(0), size(1));
    tables.iter().for_each(|table| pooled.add_scaled(1.0, table));
    let outcome = axes.remove(0);
    let mut rest = axes.into_iter();
    Ok(Counted {
        outcome,
        group: rest.next(),
        strata: rest.next(),
        tables,
        pooled,
        set_aside: table.rows() - complete.len(),
    })
}

impl CountsResult {
    fn of(test: &'static str, ChiSquared { statistic, df, p }: ChiSquared) -> Self {
        Self { test, statistic: Some(statistic), df: Some(df), p, ..Self::default() }
    }

    fn exact(test: &'static str, exact::Exact { p, drawn }: exact::Exact) -> Self {
        let notes = Vec::from_iter(drawn.map(|tables| {
            format!("There are too many tables to enumerate, so p is a Monte Carlo estimate from {tables} of them.")
        }));
        Self { test, p, notes, ..Self::default() }
    }
}

/// Pearson's statistic, with each difference made smaller by up to `correction`.
fn pearson(observed: &[f64], expected: &[f64], correction: f64) -> f64 {
    observed.iter().zip(expected).map(|(seen, due)| ((seen - due).abs() - correction).max(0.0).powi(2) / due).sum()
}

fn by_chi_squared(test: &'static str, statistic: f64, df: usize, expected: &[f64]) -> CountsResult {
    let mut result = CountsResult::of(test, ChiSquared { statistic, df, p: chi_squared(statistic, df as f64) });
    let small = expected.iter().filter(|&&count| count < FEWEST_EXPECTED).count();
    // Cochran's rule.
    if 5 * small > expected.len() || expected.iter().any(|&count| count < 1.0) {
        result.doubts.push("The expected counts are too small for the chi-squared test. Use the test fisher.".into());
    }
    result
}

fn of_shares(counted: &Counted, inputs: &CountsInputs, may_go_on: MayGoOn) -> Result<CountsResult> {
    let (outcome, mut observed) = (&counted.outcome, counted.pooled.cells.clone());
    let mut ratios = vec![if inputs.expected.is_empty() { 1.0 } else { f64::NAN }; observed.len()];
    for (name, &ratio) in &inputs.expected {
        match outcome
            .source
            .find(&Label::Text(name.clone()))
            .and_then(|value| outcome.levels.iter().position(|&it| it == value))
        {
            Some(at) => ratios[at] = ratio,
            None => ratios.push(ratio),
        }
    }
    observed.resize(ratios.len(), 0.0);
    if ratios.len() < 2 || !ratios.iter().all(|ratio| ratio.is_normal() && *ratio > 0.0) {
        let hint = format!("Give a positive proportion for each of: {}.", outcome.names().join(", "));
        return Err(refusal(format!("expected does not fit the values of \"{}\".", inputs.outcome), hint));
    }
    let (total, whole): (f64, f64) = (observed.iter().sum(), ratios.iter().sum());
    let shares: Vec<f64> = ratios.iter().map(|ratio| ratio / whole).collect();
    let expected: Vec<f64> = shares.iter().map(|share| share * total).collect();
    let is_sparse = shares.len() == 2 || expected.iter().any(|&count| count < FEWEST_EXPECTED);
    Ok(match inputs.test.map_or(is_sparse, |test| test == CountsTest::Fisher) {
        false => by_chi_squared(
            "the chi-squared test of fit",
            pearson(&observed, &expected, 0.0),
            shares.len() - 1,
            &expected,
        ),
        true if shares.len() == 2 => CountsResult::exact(
            "the exact binomial test",
            exact::Exact { p: exact::binomial(observed[0], total, shares[0]), drawn: None },
        ),
        true => CountsResult::exact(
            "the exact multinomial test",
            exact::of_table(&Matrix::of_columns(shares.len(), &[observed]), Some(&shares), may_go_on)?,
        ),
    })
}

fn of_groups(table: &Matrix, test: Option<CountsTest>, may_go_on: MayGoOn) -> Result<CountsResult> {
    let ((outcomes, groups, total), is_square) = (margins(table), table.cells.len() == 4);
    let expected = Matrix::of(table.rows, table.columns, &|row, column| outcomes[row] * groups[column] / total).cells;
    let is_sparse = expected.iter().any(|&count| count < FEWEST_EXPECTED) && (is_square || total <= 1e5);
    let (df, pooled) = ((table.rows - 1) * (table.columns - 1), is_square.then(|| TwoGroups::of(table)));
    let result = match (test.map_or(is_sparse, |test| test == CountsTest::Fisher), &pooled) {
        (true, Some(two)) => CountsResult {
            odds_ratio: Some(Interval::of(Hypergeometric::new(corners(table)).odds_ratio(ALPHA))),
            ..CountsResult::exact("Fisher's exact test", exact::Exact { p: two.p, drawn: None })
        },
        (true, None) => CountsResult::exact("Fisher's exact test", exact::of_table(table, None, may_go_on)?),
        (false, Some(two)) => CountsResult {
            odds_ratio: Some(two.odds_ratio),
            ..by_chi_squared(
                "the chi-squared test with Yates's correction",
                pearson(&table.cells, &expected, 0.5),
                df,
                &expected,
            )
        },
        (false, None) => by_chi_squared("the chi-squared test", pearson(&table.cells, &expected, 0.0), df, &expected),
    };
    let cramers_v =
        (pearson(&table.cells, &expected, 0.0) / (total * (table.rows.min(table.columns) - 1) as f64)).sqrt();
    Ok(CountsResult { pooled, cramers_v: Some(cramers_v), ..result })
}

fn of_pairs(counted: &Counted, earlier: &Axis) -> Result<CountsResult> {
    let (table, names) = (&counted.pooled, counted.outcome.names());
    let columns =
        names.iter().map(|name| earlier.names().iter().position(|other| other == name)).collect::<Option<Vec<_>>>();
    let columns = columns.filter(|_| table.rows == table.columns).ok_or_else(|| {
        refusal(
            "McNemar's test needs the same values in both columns.",
            "Give one row for each subject, with its two outcomes in two columns.",
        )
    })?;
    let pairs = (0..table.rows).flat_map(|later| (0..later).map(move |before| (later, before)));
    let changes: Vec<[f64; 2]> =
        pairs.map(|(later, before)| [table[(later, columns[before])], table[(before, columns[later])]]).collect();
    if let [[rises, falls]] = changes[..] {
        let statistic = if rises == falls { 0.0 } else { ((rises - falls).abs() - 1.0).powi(2) / (rises + falls) };
        let [low, high] = share_interval(rises, rises + falls).map(|share| share / (1.0 - share));
        let p = exact::binomial(rises, rises + falls, 0.5).max(chi_squared(statistic, 1.0));
        let odds_ratio = Some(Interval::of([rises / falls, low, high]));
        return Ok(CountsResult {
            odds_ratio,
            ..CountsResult::of("McNemar's test", ChiSquared { statistic, df: 1, p })
        });
    }
    let parts: Vec<f64> = changes
        .iter()
        .filter(|[rises, falls]| rises + falls > 0.0)
        .map(|[rises, falls]| (rises - falls).powi(2) / (rises + falls))
        .collect();
    let (statistic, df) = (parts.iter().sum(), parts.len());
    Ok(CountsResult::of(
        "the McNemar-Bowker test of symmetry",
        ChiSquared { statistic, df, p: chi_squared(statistic, df as f64) },
    ))
}

fn of_strata(counted: &Counted, strata: &Axis) -> Result<CountsResult> {
    let found = association(&counted.tables).ok_or_else(|| {
        refusal(
            "Within the strata, the groups or the outcomes do not vary enough to compare.",
            "Use wider strata, or merge rare levels.",
        )
    })?;
    let mut result = CountsResult::of("the Cochran-Mantel-Haenszel test", found);
    if counted.pooled.cells.len() > 4 {
        return Ok(result);
    }
    let (common, pooled) = (common_odds_ratio(&counted.tables), TwoGroups::of(&counted.pooled));
    let has_both = |(_, table): &(String, &Matrix)| margins(table).1.iter().all(|&total| total > 0.0);
    result.strata = strata
        .names()
        .into_iter()
        .zip(&counted.tables)
        .filter(has_both)
        .map(|(name, it)| (name, TwoGroups::of(it)))
        .collect();
    // The test of homogeneity needs each stratum to be large, as the common ratio does not.
    let is_sparse = counted.pooled.cells.iter().sum::<f64>() < 2.0 * FEWEST_EXPECTED * counted.tables.len() as f64;
    result.homogeneity = homogeneity(&counted.tables, common[0]).filter(|_| !is_sparse);
    if result.homogeneity.as_ref().is_some_and(|test| test.p < ALPHA) {
        let name = &strata.source.name;
        result.notes.push(format!("The odds ratio differs between the values of \"{name}\", so the common one is only an average. Report each."));
    }
    if pooled.odds_ratio.value.is_some_and(|crude| (crude - 1.0) * (common[0] - 1.0) < 0.0) && pooled.p < ALPHA {
        result.notes.push(if common[1] > 1.0 || common[2] < 1.0 {
            "The association is reversed within the strata (Simpson's paradox).".into()
        } else {
            "The association is gone within the strata, where it leans the other way (Simpson's paradox).".into()
        });
    }
    Ok(CountsResult { odds_ratio: Some(Interval::of(common)), pooled: Some(pooled), ..result })
}

pub fn test_counts(table: &Table, inputs: &CountsInputs, may_go_on: MayGoOn) -> Result<CountsResult> {
    let fits = match inputs.test {
        _ if inputs.group.is_none() => {
            inputs.strata.is_none() && !matches!(inputs.test, Some(CountsTest::Mcnemar | CountsTest::MantelHaenszel))
        }
        test => {
            inputs.expected.is_empty()
                && test.is_none_or(|test| (test == CountsTest::MantelHaenszel) == inputs.strata.is_some())
        }
    };
    if !fits {
        let hint = "expected goes with no group. mcnemar needs a group, and mantel_haenszel, which alone takes strata, needs both.";
        return Err(refusal("The test does not fit the columns that are named.", hint));
    }
    let (counted, is_paired) = (count(table, inputs)?, inputs.test == Some(CountsTest::Mcnemar));
    let mut result = match (&counted.group, &counted.strata) {
        (None, _) => of_shares(&counted, inputs, may_go_on)?,
        (_, Some(strata)) => of_strata(&counted, strata)?,
        (Some(earlier), None) if is_paired => of_pairs(&counted, earlier)?,
        (Some(_), None) => of_groups(&counted.pooled, inputs.test, may_go_on)?,
    };
    let (outcome, groups) = (&counted.outcome, counted.group.as_ref().map_or(vec!["all".to_owned()], Axis::names));
    for (name, counts) in groups.into_iter().zip(counted.pooled.each_column()) {
        let total: f64 = counts.iter().sum();
        let share = |&count: &f64| {
            let [low, high] = share_interval(count, total);
            Share { count: count as u64, share: Interval::of([count / total, low, high]) }
        };
        result.counts.insert(name, outcome.names().into_iter().zip(counts.iter().map(share)).collect());
    }
    if let Some(group) = counted.group.as_ref().filter(|_| result.pooled.is_some()) {
        let (yes, own, other) = (outcome.shown(1), group.shown(1), group.shown(0));
        result.notes.push(format!(
            "The ratios are of \"{}\" being {yes}, where \"{}\" is {own} against {other}.",
            inputs.outcome, group.source.name
        ));
    }
    let Remarks { notes, doubts } = dependence(table, inputs, &counted, may_go_on)?;
    result.notes.extend(notes);
    result.doubts.extend(doubts);
    let (cases, plots) = (counted.pooled.cells.iter().sum::<f64>() as u64, plots(&counted, &result));
    Ok(CountsResult { cases, rows_set_aside: counted.set_aside, plots, ..result })
}

/// By the logistic model of the commonest outcome.
fn dependence(table: &Table, inputs: &CountsInputs, counted: &Counted, may_go_on: MayGoOn) -> Result<Remarks> {
    let (source, totals) = (&counted.outcome.source, margins(&counted.pooled).0);
    let commonest = counted.outcome.levels[verdict::numbers::order(&totals)[totals.len() - 1]];
    let level = if source.kind == Kind::Text {
        Expression::Text(source.text(commonest))
    } else {
        Expression::Number(commonest)
    };
    let factor = |name: &String| Expression::call("factor", Expression::Name(name.clone()));
    let predictors = inputs
        .group
        .iter()
        .chain(&inputs.strata)
        .fold(Expression::Number(1.0), |sum, it| Expression::binary("+", sum, factor(it)));
    let formula =
        ModelFormula::of(Expression::binary("==", Expression::Name(source.name.clone()), level), &predictors)?;
    let model = ModelInputs {
        family: ModelFamily::Binomial,
        weights: count_column(table, inputs).map(str::to_owned),
        ..ModelInputs::default()
    };
    let remedy = "Name it as strata, or fit a binomial model with it as a random effect.";
    let mut remarks = Frame::read(table, &formula, &model).map(|frame| lost_rows(&frame)).unwrap_or_default();
    remarks.doubts.extend(independence_doubts(table, &formula, &model, remedy, may_go_on)?);
    Ok(remarks)
}

fn plots(counted: &Counted, result: &CountsResult) -> Vec<Plot> {
    let intervals = |name: &str, intervals: &mut dyn Iterator<Item = Interval>| {
        let mut layer = Layer::new(name, Mark::Intervals, []);
        intervals.enumerate().for_each(|(at, it)| layer.push(at as f64, it.value.unwrap_or(f64::NAN), it.low, it.high));
        layer
    };
    let (outcome, group) = (&counted.outcome, counted.group.as_ref());
    let shown = usize::from(outcome.levels.len() == 2 && group.is_some())..outcome.levels.len();
    let layers = shown
        .map(|at| intervals(&outcome.shown(at), &mut result.counts.values().map(|shares| shares[at].share)))
        .collect();
    let (x, title) = (
        group.map(|group| group.source.title()).unwrap_or_default(),
        format!("Proportions of {}", outcome.source.title()),
    );
    let categories =
        group.map_or(vec!["all".into()], |group| (0..group.levels.len()).map(|at| group.shown(at)).collect());
    let mut plots = vec![Plot {
        categories,
        legend: outcome.source.title(),
        ..Plot::new(Purpose::Effect, &title, "With Wilson's 95% intervals.", [&x, "Proportion"], layers)
    }];
    if let Some(strata) = counted.strata.as_ref().filter(|_| (1..=MOST_LEVELS).contains(&result.strata.len())) {
        let mut ratios = result.strata.values().map(|stratum| stratum.odds_ratio).chain(result.odds_ratio);
        let layers = vec![intervals("", &mut ratios), Layer::level(1.0, &[0.0, result.strata.len() as f64])];
        let categories =
            result.strata.keys().map(|name| strata.source.meaning.level(name)).chain(["Common".to_owned()]).collect();
        let plot = Plot::new(
            Purpose::Effect,
            "Odds ratios within the strata",
            "With 95% intervals.",
            [&strata.source.title(), "Odds ratio"],
            layers,
        );
        // The shares of the whole groups are what the strata are there to correct.
        plots = vec![Plot { categories, logarithmic_y: true, ..plot }];
    }
    plots
}
