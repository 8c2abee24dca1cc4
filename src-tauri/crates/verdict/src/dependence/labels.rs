//! Finds labels, and sets of values, whose rows resemble one another in ways that other labels' rows do not teach.

use study::{ColumnType, Result};

use super::law::Trend;
use super::sample::{Sample, tamed};
use crate::numbers::{Components, extent, mean, order, picked, ranks, ratio_chance, scatter};
use crate::units::{FEWEST_TO_JUDGE, FEWEST_UNITS};
use crate::{Column, Levels, Table, invalid_contract};

/// With this many levels, a fifth of them is enough for an interval, so holding some out costs little.
const PLENTY: usize = 5 * FEWEST_TO_JUDGE - 2;

/// The share of the explainable variance that is particular to the levels, if it matters. `own` are the variables that
/// define them.
///
/// The fewer the levels, the likelier they are a category, and the less a test on new ones can show. So the more must
/// rest on them.
pub fn weight_of(sample: &Sample, levels: &Levels, own: &[usize]) -> Option<f64> {
    // Where one value fills most rows, the others are exceptions and not subjects.
    let largest = levels.sizes().into_iter().max().unwrap_or(0);
    // Rows with no label are each a level of their own.
    let count = levels.sizes().into_iter().filter(|&size| size > 1).count();
    if count < 3 || levels.codes.len() < levels.count + 10 || 5 * largest > 3 * levels.codes.len() {
        return None;
    }
    let least = match count {
        PLENTY.. => 0.0,
        FEWEST_UNITS.. => 1.0 / 3.0,
        _ => 2.0 / 3.0,
    };
    let could_reach = |(outcome, residuals): (&Vec<f64>, &Vec<f64>)| {
        Components::of(levels, outcome).between >= 0.8 * least * (1.0 - scatter(residuals) / residuals.len() as f64)
    };
    let is_evident = |values: &Vec<f64>| Components::of(levels, &tamed(values)).chance < 1e-3;
    if !sample.outcomes.iter().zip(&sample.residuals).any(could_reach)
        || !sample.outcomes.iter().chain(&sample.residuals).any(is_evident)
        || is_explained(sample, levels, own)
    {
        return None;
    }
    // Of these very levels, and not of all that might have been drawn. A row that is alone in its level teaches nothing.
    let drawn = (1.0 - 1.0 / count as f64) * levels.repeated_share();
    // Where no candidate gets the label, what only the label could tell is no part of any score.
    let is_withheld = count < PLENTY && !own.is_empty() && own.iter().all(|&it| !sample.variables[it].is_feature);
    let weight = |((outcome, residuals), left): ((&Vec<f64>, &Vec<f64>), Vec<f64>)| {
        let (whole, parts) = (Components::of(levels, outcome), Components::of(levels, &left));
        let is_shown = is_evident(&left) && parts.likeness() >= 0.1 && !is_gradual(sample, levels, own, &left);
        let untold = if is_withheld { drawn * Components::of(levels, residuals).between } else { 0.0 };
        let particular = drawn * parts.between.min(whole.between.max(0.01)) - untold;
        if is_shown { (particular / (1.0 - parts.within - untold).max(0.1)).clamp(0.0, 1.0) } else { 0.0 }
    };
    let weights: Vec<f64> =
        sample.outcomes.iter().zip(&sample.residuals).zip(sample.unexplained_within(levels, own)).map(weight).collect();
    let weight = if sample.classes.is_some() { mean(&weights) } else { extent(weights).1 };
    (weight > least).then_some(weight)
}

/// Whether the levels are the many values of one number, and the plain law leaves little that is particular to them.
fn is_explained(sample: &Sample, levels: &Levels, own: &[usize]) -> bool {
    let [only] = own else { return false };
    // A number with fractions names nothing, unless it is all that tells the subjects apart.
    let least = if sample.variables[*only].column.has_fractions(&sample.rows) { 0.4 } else { 0.1 };
    let is_particular = |residuals: &Vec<f64>| {
        let parts = Components::of(levels, &ranks(residuals));
        parts.chance < 1e-4 && parts.likeness() >= least
    };
    sample.variables[*only].is_number()
        && levels.count >= PLENTY
        && (levels.repeated_share() < 0.5 || !sample.residuals.iter().any(is_particular))
}

/// Whether the levels' means change along their own values as they do along a quantity, and do not jump about.
fn is_gradual(sample: &Sample, levels: &Levels, own: &[usize], values: &[f64]) -> bool {
    let Some(variable) = own.first().map(|&index| &sample.variables[index]) else { return false };
    let Some(places) = &variable.values else { return false };
    // Labels such as M1 to M5 have an order, but it is only among many that a steady change is no accident.
    if !variable.is_number() && levels.count < 10 {
        return false;
    }
    let places = levels.means(places);
    let sorted = order(&places);
    let (means, sizes) = (picked(&levels.means(values), &sorted), levels.sizes());
    let (gaps, below) = (levels.count - 1, values.len() - levels.count);
    let worth = |at: usize| 1.0 / sizes[sorted[at]] as f64;
    let jump = |at: usize| (means[at + 1] - means[at]).powi(2) / (worth(at) + worth(at + 1));
    let (near, within) = ((0..gaps).map(jump).sum::<f64>() / gaps as f64, scatter(&levels.centred(values)));
    let ratio = near / (within / below as f64);
    // Successive differences overlap, which costs a third of their degrees of freedom.
    let neighbours_differ = ratio > 1.5 && ratio_chance(ratio, gaps * 2 / 3, below) < 1e-3;
    let as_any_two = 2.0 * near > (scatter(values) - within) / gaps as f64;
    if levels.count >= 10 {
        return !neighbours_differ || (own.len() == 1 && !as_any_two);
    }
    let is_monotone = means.is_sorted() || means.iter().rev().is_sorted();
    let off_a_parabola = scatter(&Trend::polynomial(&picked(&places, &sorted), 2).removed_from(&means));
    is_monotone || !neighbours_differ || off_a_parabola < 0.1 * scatter(&means)
}

/// Subjects grow in number with the table, whereas the levels of a category grow in size.
pub fn are_many_and_small(levels: &Levels) -> bool {
    levels.count >= PLENTY && levels.count * levels.count >= 2 * levels.codes.len() && levels.repeated_share() >= 0.5
}

/// A label without its last number, such as `P07_visit` of `P07_visit2`. Labels that differ only there may be one subject's.
pub fn stems(column: &Column, rows: &[usize]) -> Levels {
    let stem = |&row: &usize| {
        let before_last = column.cell(row).rsplit_once(|letter: char| letter.is_ascii_digit());
        before_last.map(|(start, _)| start.trim_end_matches(|letter: char| letter.is_ascii_digit())).ok_or(row)
    };
    Levels::of(rows.iter().map(stem))
}

/// Numeric variables whose values recur together far more often than chance has it, as the ingredients of a mix do in
/// its rows at several ages.
pub fn mix(sample: &Sample) -> Option<Vec<usize>> {
    let log_chance_of_a_match = |levels: &Levels| {
        let pairs = |size: usize| size as f64 * (size as f64 - 1.0);
        (levels.sizes().into_iter().map(pairs).sum::<f64>() / pairs(levels.codes.len())).ln()
    };
    let levels_of = |index: usize| &sample.variables[index].levels;
    let repeats = |&index: &usize| sample.variables[index].is_number() && levels_of(index).repeated_share() >= 0.5;
    let mut repeating: Vec<usize> = (0..sample.variables.len()).filter(repeats).collect();
    repeating.sort_by_key(|&index| std::cmp::Reverse(levels_of(index).count));
    repeating.iter().filter(|&&seed| levels_of(seed).count >= FEWEST_UNITS).take(3).find_map(|&seed| {
        let (mut chosen, mut levels) = (vec![seed], levels_of(seed).clone());
        let mut others: Vec<_> =
            repeating.iter().map(|&other| (levels.crossed(levels_of(other)).count, other)).collect();
        others.sort_unstable();
        for (_, other) in others.into_iter().filter(|&(_, other)| other != seed) {
            let finer = levels.crossed(levels_of(other));
            if 3 * finer.count <= 4 * levels.count && finer.repeated_share() >= 0.4 {
                levels = finer;
                chosen.push(other);
            }
        }
        let by_chance: f64 = chosen.iter().map(|&index| log_chance_of_a_match(levels_of(index))).sum();
        (log_chance_of_a_match(&levels) - by_chance > 5f64.ln()).then_some(chosen)
    })
}

/// In a spreadsheet, a subject's name often stands only in its first row. Its other rows would pass for independent.
pub fn check_written_out(table: &Table) -> Result<()> {
    let rows: Vec<usize> = (0..table.rows().min(2000)).collect();
    let is_headed = |column: &&Column| {
        let is_unit = matches!(column.role(), Some(study::Role::Unit | study::Role::Block));
        let could = is_unit || (column.role().is_none() && column.kind != ColumnType::Boolean);
        if !could || rows.len() < 2 || column.is_missing(0) || !column.is_missing(1) {
            return false;
        }
        let filled = column.filled(&rows);
        let gaps: Vec<usize> = filled.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let (Some(&shortest), Some(&longest)) = (gaps.iter().min(), gaps.iter().max()) else { return false };
        // Remarks come at uneven intervals, and a value taken at each subject's first visit stands beside its name.
        let is_regular = gaps.len() > 1 && longest.max(rows.len() - filled[gaps.len()]) <= 3 * shortest;
        let starts_anew = |other: &Column| other.name != column.name && other.levels(&rows).runs().firsts() == filled;
        shortest > 1
            && (is_unit || (is_regular && !column.has_fractions(&rows) && !table.columns().iter().any(starts_anew)))
    };
    table.columns().iter().find(is_headed).map_or(Ok(()), |column| {
        Err(invalid_contract(
            format!(
                "\"{}\" seems to be written only in the first row of each, so the other rows' unit is unknown.",
                column.name
            ),
            "Fill it in for every row. If it names no unit, give it another role in the codebook.",
        ))
    })
}
