//! Finds rows that repeat one sample, when no column says so: their features are equal, or equal but for noise.

use study::ColumnType;

use super::sample::{Sample, tamed};
use crate::numbers::{Components, extent, median, order, standardised, thinned};
use crate::{Column, Levels, Random, Table};

const MOST_REPLICATES: usize = 24;
const MOST_AXES: usize = 32;
const FEWEST_SAMPLES: usize = 10;

/// One level for each sample.
pub fn find(table: &Table, except: &[String], rows: &[usize]) -> Levels {
    let features = describing_columns(table, except, rows);
    if features.is_empty() { Levels::across(table.columns(), rows) } else { by(&features, rows) }
}

/// Joins the rows that are equal or nearly equal in these columns.
pub fn by(columns: &[&Column], rows: &[usize]) -> Levels {
    let equal = Levels::across(columns.iter().copied(), rows);
    let head: Vec<usize> = equal.firsts().into_iter().take(200).map(|position| rows[position]).collect();
    // Two samples would rarely share a value of these by chance.
    let is_measured = |it: &&Column| it.kind == ColumnType::Number && it.levels(&head).count * 2 > head.len();
    let measured: Vec<&Column> = columns.iter().copied().filter(is_measured).take(MOST_AXES).collect();
    let points = Levels::across(measured.iter().copied(), rows);
    let distinct: Vec<usize> = points.firsts().into_iter().map(|position| rows[position]).collect();
    match nearly_equal(&measured.iter().map(|column| standardised(&column.numbers(&distinct))).collect::<Vec<_>>()) {
        Some(near) => Levels::of(points.codes.iter().map(|&code| near.codes[code as usize])),
        None => equal,
    }
}

/// The samples, if the rows are replicates of them.
pub fn replicated(table: &Table, except: &[String], rows: &[usize]) -> Option<Levels> {
    let samples = find(table, except, rows);
    if samples.count < FEWEST_SAMPLES || samples.repeated_share() < 0.05 {
        return None;
    }
    // Where the features are a few categories, independent rows share them by chance, in sets of uneven size.
    let firsts: Vec<usize> = samples.firsts().into_iter().take(2000).map(|position| rows[position]).collect();
    let features = describing_columns(table, except, rows);
    let combinations: f64 = features.iter().map(|column| column.levels(&firsts).count as f64).product();
    let sizes = samples.sizes();
    let even = sizes.iter().filter(|&&size| size == sizes[0] && size > 1).count() * 2 > sizes.len();
    let by_design = even && rows.len() <= 12 * samples.count;
    (by_design || combinations > 20.0 * rows.len() as f64).then_some(samples)
}

/// The quantities in which rows with alike errors are near one another, where the other features are noise that hides this.
pub fn marks(sample: &Sample) -> Option<Vec<usize>> {
    const NEAREST: usize = 3;
    let pair = *super::field::pairs(sample, NEAREST).first()?;
    let axes = pair.map(|index| sample.variables[index].values.as_deref().unwrap_or_default());
    let cells = super::field::cells(axes, sample.rows.len() / NEAREST);
    let is_alike = |values: &Vec<f64>| {
        let parts = Components::of(&cells, &tamed(values));
        parts.chance < 1e-4 && parts.likeness() > 0.2
    };
    let marks = (0..sample.variables.len()).filter(|&index| sample.variables[index].quantity().is_some_and(is_alike));
    sample.residuals.iter().any(is_alike).then(|| marks.collect())
}

/// The features, without those that only label a row.
fn describing_columns<'a>(table: &'a Table, except: &[String], rows: &[usize]) -> Vec<&'a Column> {
    let head = &rows[..rows.len().min(2000)];
    table.columns().iter().filter(|column| !except.contains(&column.name) && !column.labels_rows(head)).collect()
}

/// Joins the files that are nearly equal, if any are. Each is given as a coarse copy of one length, or as None.
pub fn nearly_equal_files(copies: &[Option<Vec<f64>>]) -> Option<Levels> {
    let known: Vec<&Vec<f64>> = copies.iter().flatten().collect();
    // Distances survive a projection on a few random directions.
    let mut random = Random::new(0);
    let axis = |_| {
        let direction: Vec<f64> = (0..known.first().map_or(0, |it| it.len())).map(|_| random.normal()).collect();
        known.iter().map(|copy| copy.iter().zip(&direction).map(|(a, b)| a * b).sum()).collect()
    };
    let mut near = nearly_equal(&(0..MOST_AXES).map(axis).collect::<Vec<_>>())?.codes.into_iter();
    Some(Levels::of(copies.iter().enumerate().map(|(row, copy)| copy.as_ref().and_then(|_| near.next()).ok_or(row))))
}

/// Levels that join points which lie in clumps, if the points do. Each axis has a value for every point.
///
/// Among independent points, in any number of dimensions, k times the logarithm of the ratio of the distances to
/// neighbours k + 1 and k has the same mean for every k. Sets of k + 1 replicates show as a spike at k, and sets of
/// uneven size as points whose own ratio is far beyond that mean.
fn nearly_equal(axes: &[Vec<f64>]) -> Option<Levels> {
    let points = axes.first().map(Vec::len).filter(|&points| axes.len() >= 2 && points >= 18)?;
    let nearest = |row: usize, others: &[usize], count: usize| {
        let distance = |other: usize| axes.iter().map(|axis| (axis[row] - axis[other]).powi(2)).sum::<f64>().sqrt();
        let mut found: Vec<(f64, usize)> =
            others.iter().filter(|&&other| other != row).map(|&other| (distance(other).max(1e-9), other)).collect();
        if count < found.len() {
            found.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
            found.truncate(count);
        }
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        found
    };
    let gap = |found: &[(f64, usize)], k: usize| (found[k].0 / found[k - 1].0).ln();

    let along = order(&axes[0]);
    let neighbours = MOST_REPLICATES.min(points / 3);
    let probes = thinned(&along, (10_000_000 / (points * axes.len())).clamp(10, 150));
    let probes: Vec<_> = probes.into_iter().map(|probe| nearest(probe, &along, neighbours + 1)).collect();
    let gaps: Vec<f64> = (1..=neighbours).map(|k| probes.iter().map(|found| gap(found, k)).sum()).collect();
    let weighted: Vec<f64> = gaps.iter().zip(1..).map(|(gap, k)| gap * f64::from(k)).collect();
    let spike = weighted[order(&weighted)[neighbours / 2]] * (1.0 + 11.0 / (probes.len() as f64).sqrt());
    // Whole sets of replicates make lesser spikes further out.
    let widest = extent(gaps.iter().copied()).1;
    let even = (0..neighbours).rfind(|&index| weighted[index] > spike && gaps[index] > 0.35 * widest);

    let all: Vec<f64> = probes.iter().flat_map(|found| (1..=neighbours).map(|k| k as f64 * gap(found, k))).collect();
    let usual = median(&all) / std::f64::consts::LN_2;
    let stark = |found: &[(f64, usize)]| {
        let is_stark = |&k: &usize| gap(found, k) > 0.7 && k as f64 * gap(found, k) > 9.0 * usual;
        (1..found.len()).filter(is_stark).max_by(|&a, &b| gap(found, a).total_cmp(&gap(found, b)))
    };
    let are_uneven = 10 * probes.iter().filter(|found| stark(found).is_some()).count() > probes.len();
    // How many others each point has beside it, and how near they are.
    let even = even.map(|index| (index + 1, median(&probes.iter().map(|it| it[index + 1].0).collect::<Vec<_>>())));
    if even.is_none() && !are_uneven {
        return None;
    }

    // Each point joins the neighbours before its own widest gap. They are looked for nearby along one axis.
    let reach = (50_000_000 / (points * axes.len())).max(4 * MOST_REPLICATES);
    let (mut links, mut largest) = (Vec::new(), 1);
    for (position, &row) in along.iter().enumerate() {
        let found = nearest(row, &along[position.saturating_sub(reach)..points.min(position + reach)], neighbours + 1);
        let before_spike = even.and_then(|(others, radius)| {
            let widest = (1..=others).max_by(|&a, &b| gap(&found, a).total_cmp(&gap(&found, b)))?;
            Some(found[..widest].partition_point(|(distance, _)| *distance < radius))
        });
        let joined = stark(&found).filter(|_| are_uneven).or(before_spike).unwrap_or(0);
        links.extend(found[..joined].iter().map(|&(_, other)| (row, other)));
        largest = largest.max(joined + 1);
    }
    // Points along a smooth path, or rounded to a lattice, have even gaps too, but join into chains.
    let are_clumps = |levels: &Levels| {
        levels.count * 4 * largest > points && levels.sizes().into_iter().all(|size| size <= 4 * MOST_REPLICATES)
    };
    Some(Levels::linked(points, links)).filter(are_clumps)
}
