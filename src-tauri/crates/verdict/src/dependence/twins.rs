//! Finds rows that repeat one sample, when no column says so: their features are equal, or equal but for noise.

use study::ColumnType;

use super::sample::{Sample, tamed};
use crate::numbers::{Components, extent, median, order, order_by, standard_of, thinned};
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
    let coarser = (measured.len() < columns.len()).then(|| Levels::across(measured.iter().copied(), rows));
    let points = coarser.as_ref().unwrap_or(&equal);
    let distinct: Vec<usize> = points.firsts().into_iter().map(|position| rows[position]).collect();
    let standards: Vec<_> = measured.iter().map(|column| standard_of(&column.numbers(&distinct))).collect();
    let place = |point: usize, axis: usize| standards[axis](measured[axis].number(distinct[point]));
    match nearly_equal(distinct.len(), measured.len(), place) {
        Some(near) => Levels::by(rows.len(), |at| near.codes[points.codes[at] as usize]),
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
    let axes: Vec<Vec<f64>> = (0..MOST_AXES).map(axis).collect();
    let mut near = nearly_equal(known.len(), MOST_AXES, |point, axis| axes[axis][point])?.codes.into_iter();
    Some(Levels::of(copies.iter().enumerate().map(|(row, copy)| copy.as_ref().and_then(|_| near.next()).ok_or(row))))
}

/// The points that are nearest to one, in order, each with its squared distance.
struct Nearest {
    point: usize,
    place: Vec<f64>,
    count: usize,
    found: Vec<(f64, usize)>,
}

impl Nearest {
    #[inline]
    fn consider(&mut self, other: usize, place: &[f64]) {
        let squared: f64 = self.place.iter().zip(place).map(|(own, other)| (own - other).powi(2)).sum();
        if self.found.get(self.count - 1).is_none_or(|last| squared < last.0) && other != self.point {
            self.found.insert(self.found.partition_point(|it| it.0 <= squared), (squared, other));
            self.found.truncate(self.count);
        }
    }

    fn distances(self) -> Vec<(f64, usize)> {
        self.found.into_iter().map(|(squared, other)| (squared.sqrt().max(1e-9), other)).collect()
    }
}

/// Levels that join points which lie in clumps, if the points do. `place` gives a point's value on an axis.
///
/// Among independent points, in any number of dimensions, k times the logarithm of the ratio of the distances to
/// neighbours k + 1 and k has the same mean for every k. Sets of k + 1 replicates show as a spike at k, and sets of
/// uneven size as points whose own ratio is far beyond that mean.
fn nearly_equal(points: usize, axes: usize, place: impl Fn(usize, usize) -> f64) -> Option<Levels> {
    if axes < 2 || points < 18 {
        return None;
    }
    let (neighbours, place) = (MOST_REPLICATES.min(points / 3), &place);
    let place_of = |point: usize| (0..axes).map(move |axis| place(point, axis));
    let nearest = |point| Nearest { point, place: place_of(point).collect(), count: neighbours + 1, found: Vec::new() };
    let gap = |found: &[(f64, usize)], k: usize| (found[k].0 / found[k - 1].0).ln();

    let along = order_by(points, |point| place(point, 0));
    let probes = thinned(&along, (10_000_000 / (points * axes)).clamp(10, 150));
    let (mut probes, mut here) = (Vec::from_iter(probes.into_iter().map(nearest)), Vec::new());
    for point in 0..points {
        here.clear();
        here.extend(place_of(point));
        probes.iter_mut().for_each(|probe| probe.consider(point, &here));
    }
    let probes: Vec<_> = probes.into_iter().map(Nearest::distances).collect();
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
    let reach = (50_000_000 / (points * axes)).max(4 * MOST_REPLICATES);
    let (mut links, mut largest) = (Vec::new(), 1);
    let places: Vec<f64> = along.iter().flat_map(|&point| place_of(point)).collect();
    for (position, &row) in along.iter().enumerate() {
        let mut found = nearest(row);
        for other in position.saturating_sub(reach)..points.min(position + reach) {
            found.consider(along[other], &places[other * axes..][..axes]);
        }
        let found = found.distances();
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
