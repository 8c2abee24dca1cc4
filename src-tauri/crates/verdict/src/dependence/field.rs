//! Finds a pair of coordinates over which neighbours resemble one another as they do in a smooth random field.

use study::Role;

use super::law::Trend;
use super::sample::{Sample, tamed};
use crate::numbers::{Components, correlation, picked, ranks, scatter, standardised, thinned};
use crate::{Levels, Random};

/// About how many rows are neighbours.
const NEIGHBOURHOOD: usize = 8;
pub const FEWEST_ROWS: usize = 6 * NEIGHBOURHOOD;
/// Every pair is tried among this many columns. Among more, those that stand close together in the file are.
const ALL_PAIRS: usize = 12;
const SCANNED_ROWS: usize = 2000;

pub struct Field {
    pub variables: [usize; 2],
    pub cells: Levels,
    /// Only the target is uneven over them. It may as well be an intricate function of two quantities.
    pub is_open: bool,
}

/// Divides points into `count` compact cells of nearly equal size, by halving along the wider axis.
pub fn cells(axes: [&[f64]; 2], count: usize) -> Levels {
    fn halve(axes: [&[f64]; 2], points: &mut [usize], count: usize, cell_of: &mut [usize]) {
        if count < 2 || points.len() < 2 {
            return points.iter().for_each(|&point| cell_of[point] = points[0]);
        }
        let [first, second] = axes.map(|axis| scatter(&picked(axis, points)));
        let (axis, middle) = (axes[usize::from(second > first)], points.len() * (count / 2) / count);
        points.select_nth_unstable_by(middle, |&a, &b| axis[a].total_cmp(&axis[b]));
        let (lower, upper) = points.split_at_mut(middle);
        halve(axes, lower, count / 2, cell_of);
        halve(axes, upper, count - count / 2, cell_of);
    }
    let (mut points, mut cell_of) = (Vec::from_iter(0..axes[0].len()), vec![0; axes[0].len()]);
    // Or else ties would be parted by the order of the file.
    Random::new(0).shuffle(&mut points);
    halve(axes, &mut points, count, &mut cell_of);
    Levels::of(cell_of)
}

fn axes_of<'a>(sample: &'a Sample, variables: [usize; 2]) -> [&'a [f64]; 2] {
    variables.map(|index| sample.variables[index].values.as_deref().unwrap_or_default())
}

/// The pairs of quantities, those first whose cells of `size` rows hold the most alike errors.
pub fn pairs(sample: &Sample, size: usize) -> Vec<[usize; 2]> {
    let is_spread_out = |&index: &usize| {
        let variable = &sample.variables[index];
        variable.quantity().is_some() && variable.levels.sizes().into_iter().all(|size| 5 * size < sample.rows.len())
    };
    let quantities: Vec<usize> = (0..sample.variables.len()).filter(is_spread_out).collect();
    let reach = if quantities.len() <= ALL_PAIRS { ALL_PAIRS } else { 2 };
    let scanned = thinned(&Vec::from_iter(0..sample.rows.len()), SCANNED_ROWS);
    let residuals: Vec<Vec<f64>> = sample.residuals.iter().map(|it| tamed(&picked(it, &scanned))).collect();
    let mut pairs = Vec::new();
    for (at, &first) in quantities.iter().enumerate() {
        for &second in quantities[at + 1..].iter().take(reach) {
            let [one, other] = axes_of(sample, [first, second]).map(|axis| picked(axis, &scanned));
            // Two that nearly repeat one another span no area.
            if correlation(&one, &other).abs() > 0.95 {
                continue;
            }
            let cells = cells([&one, &other], scanned.len() / size);
            let likeness = residuals.iter().map(|it| Components::of(&cells, it).likeness()).fold(0.0, f64::max);
            pairs.push((likeness, [first, second]));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

pub fn find(sample: &Sample) -> Option<Field> {
    if sample.rows.len() < FEWEST_ROWS {
        return None;
    }
    let is_place = |&index: &usize| {
        sample.variables[index].is_number() && sample.variables[index].column.role() == Some(Role::Place)
    };
    if let [first, second, ..] = (0..sample.variables.len()).filter(is_place).collect::<Vec<_>>()[..] {
        return over(sample, [first, second], true);
    }
    pairs(sample, NEIGHBOURHOOD).into_iter().take(2).find_map(|pair| over(sample, pair, false))
}

fn over(sample: &Sample, variables: [usize; 2], is_declared: bool) -> Option<Field> {
    let axes = axes_of(sample, variables);
    let cells = cells(axes, sample.rows.len() / NEIGHBOURHOOD);
    let is_alike = |values: &Vec<f64>, least: f64| {
        let parts = Components::of(&cells, &tamed(values));
        parts.chance < 1e-4 && parts.likeness() >= least
    };
    let least = if is_declared { 0.05 } else { 0.15 };
    let bowl = Trend::surface(axes, 2);
    let is_shown = |(outcome, residuals): (&Vec<f64>, &Vec<f64>)| {
        is_alike(outcome, least) && is_alike(&bowl.removed_from(residuals), least)
    };
    if !sample.outcomes.iter().zip(&sample.residuals).any(is_shown) {
        return None;
    }
    // A feature that is computed from the two, or merely goes with them, lies near a low surface in values or in ranks.
    let ranked = axes.map(|axis| standardised(&ranks(axis)));
    let surfaces = [bowl, Trend::surface([&ranked[0], &ranked[1]], 2)];
    let is_field = |values: &&Vec<f64>| {
        let left = [surfaces[0].removed_from(values), surfaces[1].removed_from(&standardised(&ranks(values)))];
        left.iter().all(|left| scatter(left) > 0.03 * left.len() as f64 && is_alike(left, 0.35))
    };
    let others =
        (0..sample.variables.len()).filter(|index| !variables.contains(index) && sample.variables[*index].is_feature);
    let features: Vec<&Vec<f64>> = others.filter_map(|index| sample.variables[index].quantity()).collect();
    let fields = features.iter().copied().filter(is_field).count();
    let is_certain = is_declared || (fields > 0 && 3 * fields > features.len());
    let is_uneven = || {
        let surface = Trend::surface(axes, 5);
        sample.residuals.iter().any(|it| Components::of(&cells, &surface.removed_from(it)).between > 0.25)
    };
    let is_open = !is_certain && !sample.are_settled(&variables) && is_uneven();
    (is_certain || is_open).then_some(Field { variables, cells, is_open })
}
