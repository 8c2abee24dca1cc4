//! Finds an order of the rows along which neighbours resemble one another as those of a series do.

use study::{ColumnType, Role};

use super::law::Trend;
use super::sample::{Sample, Variable};
use crate::numbers::{
    Components, autocorrelation, binned, correlation, explained_by, mean, median, picked, ranks, scatter,
};
use crate::{Levels, Random};

/// A column with fewer values is a setting, such as a dose or a visit.
const FEWEST_TIMES: usize = 20;
/// Standard errors by which neighbours must resemble one another. Several orders and outcomes are tried.
const EVIDENT: f64 = 3.3;
/// A column that keeps its value for this many rows, on average, is one that the rows were sorted by.
const SHORTEST_RUN: usize = 5;

pub struct Order<'a> {
    sample: &'a Sample<'a>,
    /// The variables that give it, the slowest first. None, if it is the file's.
    pub variables: Vec<usize>,
    /// The sample's positions in this order.
    pub positions: Vec<usize>,
    /// Where each lies along it.
    places: Vec<f64>,
    /// The stretches within which no slow column changes.
    runs: Levels,
    /// It follows a measured quantity, which any outcome may follow too. Otherwise it only counts the rows.
    follows_quantity: bool,
}

pub struct Series {
    pub variables: Vec<usize>,
    pub positions: Vec<usize>,
    /// Only the target wanders, along a number. It may as well be an intricate function of that number.
    pub is_open: bool,
    /// Each class is one stretch of it, so no split can test on later rows.
    pub is_by_class: bool,
    /// The file lists one category after another, and one law holds throughout. Its end is then no future, only another
    /// category, and it is enough to keep stretches of it whole.
    pub is_listing: bool,
    /// The share of the skill that may rest on it.
    pub weight: f64,
}

/// Whether nearly all changes go one way.
pub fn is_monotone(values: &[f64]) -> bool {
    let [rises, falls] = [f64::lt, f64::gt].map(|goes| values.windows(2).filter(|it| goes(&it[0], &it[1])).count());
    10 * rises.min(falls) <= rises + falls && rises + falls >= FEWEST_TIMES.min(values.len() / 2)
}

/// What is left in each of some pieces about a parabola, which takes up any smooth law and leaves a step to one piece.
fn pieces(values: &[f64], places: &[f64]) -> Vec<Vec<f64>> {
    let (values, places) = (binned(values, 600), binned(places, 600));
    let count = (values.len() / 20).clamp(1, 24);
    let piece = |index: usize| {
        let range = index * values.len() / count..(index + 1) * values.len() / count;
        Trend::polynomial(&places[range.clone()], 2).removed_from(&values[range])
    };
    (0..count).map(piece).collect()
}

/// Whether standardised values are a smooth function, and nothing else.
fn is_smooth(pieces: &[Vec<f64>]) -> bool {
    let typical = |of: &dyn Fn(&Vec<f64>) -> f64| median(&pieces.iter().map(of).collect::<Vec<_>>());
    let size = typical(&|piece| scatter(piece) / piece.len() as f64);
    let steps = |piece: &Vec<f64>| piece.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>();
    size < 1e-9
        || (size < 1e-3 && (scatter(&pieces.concat()) < 1e-6 || typical(&|it| autocorrelation(&steps(it))) > 0.2))
}

impl<'a> Order<'a> {
    fn new(sample: &'a Sample<'a>, variables: Vec<usize>) -> Self {
        let positions = positions_by(sample, &variables);
        let along = |index: usize| sample.variables[index].values.as_ref().map(|values| picked(values, &positions));
        let is_quantity = |index: usize| {
            let variable = &sample.variables[index];
            let is_count = variable.is_even && 2 * variable.levels.count > positions.len();
            variable.column.role() != Some(Role::Time)
                && variable.quantity().is_some()
                && !is_count
                && (variables == [index] || SHORTEST_RUN * variable.levels.count > positions.len())
                && (variables == [index] || along(index).is_some_and(|values| is_monotone(&values)))
        };
        let quantity = (0..sample.variables.len()).find(|&index| is_quantity(index));
        let own = if let [only] = variables[..] { Some(only) } else { quantity };
        let places = own.and_then(along);
        let mut runs = Levels::of(positions.iter().map(|_| ()));
        for variable in sample.variables.iter().filter(|it| it.levels.count < FEWEST_TIMES || it.values.is_none()) {
            let changes =
                positions.windows(2).filter(|it| variable.levels.codes[it[0]] != variable.levels.codes[it[1]]);
            if SHORTEST_RUN * (runs.count + changes.count()) <= 2 * positions.len() {
                let finer = runs.crossed(&variable.levels.at(&positions).runs());
                runs = if SHORTEST_RUN * finer.count <= positions.len() { finer } else { runs };
            }
        }
        let sorted_target = sample.outcomes.iter().map(|it| picked(it, &positions)).find(|it| is_monotone(it));
        let places =
            places.or(sorted_target).unwrap_or_else(|| (0..positions.len()).map(|place| place as f64).collect());
        Self { sample, variables, positions, places, runs, follows_quantity: quantity.is_some() }
    }

    /// Each column with enough values, each that a few others complete as a month and a day do a year, and the file.
    pub fn all(sample: &'a Sample<'a>) -> Vec<Self> {
        let ordered = || (0..sample.variables.len()).filter(|&index| sample.variables[index].values.is_some());
        let single = ordered().filter(|&index| {
            let Variable { levels, is_even, column, .. } = &sample.variables[index];
            let is_time = column.kind == ColumnType::Datetime || column.role() == Some(Role::Time);
            levels.count >= FEWEST_TIMES && (is_time || *is_even || 2 * levels.count > sample.rows.len())
        });
        let combined = ordered().filter_map(|index| completed(sample, index));
        let all = combined.chain(single.map(|index| vec![index])).chain([Vec::new()]);
        all.map(|variables| Self::new(sample, variables)).collect()
    }

    fn along(&self, values: &[f64]) -> Vec<f64> {
        picked(values, &self.positions)
    }

    /// The correlation of each value with the one before, or with the mean of a few before, whichever is plainer. It is
    /// taken within the runs, since sorting by a category makes neighbours alike too.
    pub fn resemblance(&self, values: &[f64]) -> f64 {
        let (values, count) = (self.runs.centred(&ranks(&self.along(values))), values.len());
        let with = |reach: usize| {
            let before: Vec<f64> = values.windows(reach).take(count - reach).map(mean).collect();
            correlation(&values[reach..], &before) + self.runs.count as f64 / count as f64
        };
        [1, 8].into_iter().filter(|&reach| count > 6 * reach).map(with).fold(0.0, f64::max)
    }

    fn is_evident(&self, resemblance: f64, least: f64) -> bool {
        resemblance > least.max(EVIDENT / (self.positions.len() as f64).sqrt())
    }

    /// Whether neighbours are alike nearly everywhere, beyond any smooth trend.
    fn wanders(&self, values: &[f64]) -> bool {
        let pieces = pieces(&self.along(values), &self.places);
        // Fitting a parabola costs about three points' worth of correlation.
        let likeness = pieces.iter().map(|piece| (autocorrelation(piece) + 3.0 / piece.len() as f64).max(-1.0));
        let mut likeness: Vec<f64> = likeness.collect();
        likeness.sort_by(f64::total_cmp);
        let points: usize = pieces.iter().map(Vec::len).sum();
        // Any of a table's quantities may be tried, whereas few orders count the rows.
        let (evident, typical) = if self.follows_quantity { (EVIDENT + 1.5, 0.3) } else { (EVIDENT + 0.5, 0.2) };
        mean(&likeness) * (points as f64).sqrt() > evident
            && likeness[(likeness.len() - 1) / 2] > typical
            && !is_smooth(&pieces)
    }

    /// Whether the rows were put in order of the target itself.
    fn is_by_target(&self) -> bool {
        match &self.sample.classes {
            Some(classes) => {
                let classes = classes.at(&self.positions);
                classes.runs().count <= (2 * classes.count).max(self.runs.crossed(&classes).count)
            }
            None => self.sample.outcomes.iter().map(|outcome| self.along(outcome)).any(|values| {
                let levels = Levels::of(values.iter().map(|value| value.to_bits()));
                is_monotone(&values) || (2 * levels.count <= values.len() && levels.runs().count == levels.count)
            }),
        }
    }

    /// Whether neighbours share their errors, for an analysis that has no law to explain them by.
    pub fn carries(&self, values: &[f64]) -> bool {
        // The file's order is one test, and the columns' are several.
        let needed = if self.variables.is_empty() { 2.33 } else { EVIDENT };
        match self.follows_quantity {
            _ if self.is_by_target() => false,
            true => self.wanders(values),
            // An outcome may follow any number that a few rows share, such as an age.
            false if !self.variables.is_empty() && !self.is_dated() => self.wanders(values),
            false => self.resemblance(values) * (values.len() as f64).sqrt() > needed,
        }
    }

    /// The correlation of the outcomes' neighbours, by which the likeliest order is told.
    pub fn closeness(&self) -> f64 {
        closeness(self.sample, &self.positions)
    }

    fn is_dated(&self) -> bool {
        let columns = self.variables.iter().map(|&index| self.sample.variables[index].column);
        columns.take(1).any(|column| column.kind == ColumnType::Datetime || column.role() == Some(Role::Time))
    }

    fn series(&self, has_mix: bool) -> Option<Series> {
        let sample = self.sample;
        let is_alike = |values: &Vec<f64>| self.is_evident(self.resemblance(values), 0.2);
        let (target_follows, errors_follow) =
            (sample.outcomes.iter().any(is_alike), sample.residuals.iter().any(is_alike));
        let errors_wander = sample.residuals.iter().any(|residuals| self.wanders(residuals));
        let is_by_target = self.is_by_target();
        if !(target_follows || errors_follow || errors_wander || is_by_target) {
            return None;
        }
        // A feature that is only computed from the order, or counts along it, says nothing of how the rows came about.
        let others = (0..sample.variables.len()).filter(|index| !self.variables.contains(index));
        let mut features: Vec<&Vec<f64>> = others.filter_map(|index| sample.variables[index].quantity()).collect();
        let has_counter = !self.variables.is_empty() || features.iter().any(|it| is_monotone(&self.along(it)));
        features.retain(|values| {
            let along = self.along(values);
            let steps = Levels::of(along.windows(2).map(|pair| (1e6 * (pair[1] - pair[0])).round() as i64));
            2 * steps.sizes().into_iter().max().unwrap_or(0) < along.len() && !is_smooth(&pieces(&along, &self.places))
        });
        let wandering = features.iter().filter(|values| self.wanders(values)).count();
        let features_wander = wandering > 0 && 3 * wandering > features.len();
        let features_follow = features.iter().any(|values| self.is_evident(self.resemblance(values), 0.5));

        let is_certain = match (is_by_target, self.follows_quantity) {
            (true, follows_quantity) => features_wander && !(follows_quantity && sample.classes.is_some()),
            (false, true) => features_wander && (target_follows || errors_wander),
            (false, false) => {
                (features_follow && (target_follows || errors_wander))
                    || ((errors_follow || errors_wander) && (!has_counter || self.is_dated()))
            }
        };
        let is_open = !is_certain && !is_by_target && errors_wander && !self.is_settled();
        if !is_certain && !is_open {
            return None;
        }
        let (law_holds, rests) = if self.is_dated() { (false, 1.0) } else { self.law_in_new_stretches() };
        let is_category = |it: &Variable| {
            it.values.is_none() && it.levels.runs().count == it.levels.count && it.levels.count <= self.runs.count
        };
        // Sorted by a category that is no column, a file has a few steps, and nothing in it wanders.
        let has_steps = rests < 1.0 / 3.0 && !errors_wander && !features_wander;
        let is_listing =
            self.variables.is_empty() && (has_steps || (law_holds && sample.variables.iter().any(is_category)));
        let shared = |errors: &Vec<f64>| scatter(errors) / errors.len() as f64 * self.resemblance(errors);
        let is_harmless = (law_holds && (has_mix || is_grid(sample))) || (has_steps && !errors_follow);
        (!is_harmless).then(|| Series {
            variables: self.variables.clone(),
            positions: self.positions.clone(),
            is_open,
            is_by_class: is_by_target && sample.classes.is_some(),
            is_listing,
            weight: if law_holds || has_steps { sample.residuals.iter().map(shared).fold(1e-3, f64::max) } else { 1.0 },
        })
    }

    /// Whether the codebook calls what it follows a quantity.
    fn is_settled(&self) -> bool {
        let follows = |&index: &usize| {
            let values = self.sample.variables[index].quantity().filter(|_| self.variables.is_empty());
            self.variables.contains(&index) || values.is_some_and(|values| is_monotone(&self.along(values)))
        };
        self.sample.are_settled(&(0..self.sample.variables.len()).filter(follows).collect::<Vec<_>>())
    }

    /// A table of settings is listed in some order, and neighbours are alike because their settings are. Then one law
    /// explains the changes within every stretch, as it does not in a series. Returns whether it does, and the share of
    /// the explainable variance that lies in what it leaves between the stretches.
    fn law_in_new_stretches(&self) -> (bool, f64) {
        const STRETCHES: usize = 8;
        let mut stretches = vec![0; self.positions.len()];
        self.positions.iter().enumerate().for_each(|(at, &row)| stretches[row] = at * STRETCHES / self.positions.len());
        let stretches = Levels::of(stretches);
        let is_slowest = |&index: &usize| {
            let along = self.sample.variables[index].values.as_ref().map(|values| self.along(values));
            along.is_some_and(|values| values.is_sorted() || values.iter().rev().is_sorted())
        };
        let slowest: Vec<usize> = (0..self.sample.variables.len()).filter(is_slowest).collect();
        let left = self.sample.unexplained_within(&stretches, &slowest);
        let explains = |(outcome, left): (&Vec<f64>, &Vec<f64>)| {
            let [whole, left] = [outcome, left]
                .map(|values| stretches.means(&stretches.centred(values).iter().map(|it| it * it).collect::<Vec<_>>()));
            whole.iter().zip(&left).filter(|(whole, left)| **left < 0.75 * **whole).count() * 4 >= 3 * STRETCHES
        };
        let rests = |parts: Components| parts.between / (1.0 - parts.within).max(0.1);
        let rests = left.iter().map(|left| rests(Components::of(&stretches, left))).fold(0.0, f64::max);
        (self.sample.outcomes.iter().zip(&left).any(explains), rests)
    }
}

/// Whether the rows fill a grid of their numeric features' values.
fn is_grid(sample: &Sample) -> bool {
    let sizes = sample.variables.iter().filter(|it| it.is_number()).map(|it| it.levels.count as f64);
    sizes.clone().count() > 1 && sizes.product::<f64>() <= 3.0 * sample.rows.len() as f64
}

/// Ties are shuffled, so that they do not pass on the order of the file.
fn positions_by(sample: &Sample, variables: &[usize]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..sample.rows.len()).collect();
    if !variables.is_empty() {
        Random::new(0).shuffle(&mut positions);
    }
    for values in variables.iter().rev().filter_map(|&index| sample.variables[index].values.as_ref()) {
        positions.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    }
    positions
}

fn closeness(sample: &Sample, positions: &[usize]) -> f64 {
    sample.outcomes.iter().map(|outcome| autocorrelation(&picked(outcome, positions))).fold(0.0, f64::max)
}

/// The variable at `first` and those that order its ties, if together they number the rows with few gaps.
fn completed(sample: &Sample, first: usize) -> Option<Vec<usize>> {
    let (rows, size) = (sample.rows.len(), |index: usize| sample.variables[index].levels.count);
    let (mut chosen, mut levels, mut room) = (vec![first], sample.variables[first].levels.clone(), size(first));
    if 2 * levels.count > rows
        || !sample.variables[first].is_even
        || sample.outcomes.iter().all(|outcome| explained_by(&levels, outcome) < 0.02)
    {
        return None;
    }
    while 10 * levels.count < 9 * rows {
        let refined = |index: usize| {
            let finer = levels.crossed(&sample.variables[index].levels);
            let is_dense = 2 * finer.count >= 3 * levels.count && room * size(index) <= 4 * finer.count;
            let variables = [&chosen[..], &[index]].concat();
            (is_dense && sample.variables[index].is_even)
                .then(|| (closeness(sample, &positions_by(sample, &variables)), index, finer))
        };
        let fits = (0..sample.variables.len()).filter(|&index| room * size(index) <= 4 * rows && chosen.len() < 5);
        let (_, index, finer) =
            fits.filter(|&index| size(index) > 2).filter_map(refined).max_by(|a, b| a.0.total_cmp(&b.0))?;
        (levels, room) = (finer, room * size(index));
        chosen.push(index);
    }
    Some(chosen)
}

/// The likeliest of the orders that show a series which `holds`. Dates come first.
pub fn find(sample: &Sample, has_mix: bool, holds: impl Fn(&Series) -> bool) -> Option<Series> {
    let mut orders: Vec<(bool, f64, Order)> =
        Order::all(sample).into_iter().map(|order| (order.is_dated(), order.closeness(), order)).collect();
    orders.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    orders.iter().find_map(|(_, _, order)| order.series(has_mix).filter(&holds))
}

/// Whether neighbours are alike only where they share one of the levels. A series runs on across such borders.
pub fn stops_at(levels: &Levels, positions: &[usize], outcomes: &[Vec<f64>]) -> bool {
    let (within, across): (Vec<&[usize]>, Vec<&[usize]>) =
        positions.windows(2).partition(|pair| levels.codes[pair[0]] == levels.codes[pair[1]]);
    let stops = |values: &Vec<f64>| {
        let likeness = |pairs: &[&[usize]]| {
            let steps: Vec<f64> = pairs.iter().map(|pair| (values[pair[0]] - values[pair[1]]).powi(2)).collect();
            1.0 - mean(&steps) * values.len() as f64 / (2.0 * scatter(values))
        };
        likeness(&across) < 0.6 * likeness(&within)
    };
    4 * within.len() >= across.len() && outcomes.iter().any(stops)
}
