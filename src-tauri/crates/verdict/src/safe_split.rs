//! Chooses the split for a contract that names none, so that no test row has a near twin among the training rows.

use study::{ColumnType, Result};

use crate::numbers::{autocorrelation, explained_by, mean, ranks, ratio_chance, scatter};
use crate::split::FEWEST_UNITS;
use crate::{Column, Levels, Method, Table, names, replicates};

/// With fewer levels, a column without a telling name is a plain category.
const FEWEST_UNNAMED_SUBJECTS: usize = 10;
/// Columns are judged on this many rows from the top.
const INSPECTED_ROWS: usize = 50_000;
/// These name a moment. The other words for time also name a duration, which an experimenter can set.
const MOMENTS: &[&str] = &["timestamp", "date", "datetime", "year", "step", "epoch"];
/// Three years, in seconds. A larger time is read from a clock.
const LONGEST_DURATION: f64 = 1e8;

#[derive(Debug, Clone, PartialEq)]
pub struct SplitChoice {
    pub method: Method,
    /// Why, in words. It holds names and counts, and no cell's value.
    pub reason: String,
    /// Columns that may name the independent unit, where the data leave it open: worth asking the user.
    pub open_units: Vec<String>,
}

#[derive(PartialEq)]
enum Evidence {
    None,
    Possible,
    Likely,
}

pub fn safe_split(table: &Table, targets: &[String]) -> Result<SplitChoice> {
    crate::unit_column::check_written_out(table)?;
    let rows = table.complete_rows(targets)?;
    let head = &rows[..rows.len().min(INSPECTED_ROWS)];
    let features: Vec<&Column> = table.columns().iter().filter(|column| !targets.contains(&column.name)).collect();

    let (mut likely, mut open_units) = (Vec::new(), Vec::new());
    for &column in &features {
        match subject_evidence(column, &features, if names::is_unit(&column.name) { &rows } else { head }) {
            Evidence::Likely => likely.push(Grouping::of(column, &rows)),
            Evidence::Possible => open_units.push(column.name.clone()),
            Evidence::None => {}
        }
    }
    // A named subject comes first. Otherwise the coarsest unit is the safest, since it keeps those within it whole.
    likely.sort_by_key(|it| (!names::is_subject(it.name), it.count));
    let (full, sparse): (Vec<_>, Vec<_>) = likely.into_iter().partition(|it| !it.is_sparse());
    if let Some(first) = full.first() {
        let rivals = full.iter().filter(|_| full.len() > 1).map(|it| it.name.to_owned());
        return Ok(first.choice(rivals.collect()));
    }

    let outcomes = targets.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    if let Some(column) = features.iter().find(|column| is_timeline(column, &features, &outcomes, head)) {
        let reason = format!(
            "The rows form a series in \"{}\", where neighbours resemble one another, so the test rows are the latest.",
            column.name
        );
        return Ok(SplitChoice { method: Method::Time(column.name.clone()), reason, open_units });
    }
    let samples = replicated_samples(table, targets, &rows);
    // Replicates resemble one another under any number that they share, so only one of each is evidence.
    let distinct =
        samples.as_ref().map(|samples| samples.firsts().into_iter().map(|first| rows[first]).collect::<Vec<_>>());
    let distinct = distinct.as_ref().map_or(head, |rows| &rows[..rows.len().min(INSPECTED_ROWS)]);
    let mut coded = Vec::new();
    for &column in &features {
        match code_evidence(column, &features, &outcomes, distinct) {
            Evidence::Likely => coded.push(Grouping::of(column, &rows)),
            Evidence::Possible => open_units.push(column.name.clone()),
            Evidence::None => {}
        }
    }
    // Where several qualify, the finest is the code, and the others are whole numbers that describe its subjects.
    if let Some(finest) = coded.iter().rev().max_by_key(|it| it.count) {
        return Ok(finest.choice(Vec::new()));
    }
    let (method, reason) = match (samples, sparse.first()) {
        (Some(samples), _) => (
            Method::Replicates,
            format!(
                "The {} rows are replicates of {} samples, with the same or nearly the same features, so each sample's \
                 rows stay together.",
                rows.len(),
                samples.count
            ),
        ),
        (None, Some(first)) => return Ok(first.choice(open_units)),
        (None, None) => (
            Method::Random,
            "No repeated subjects, replicates or order in time were found, so rows are split at random.".into(),
        ),
    };
    Ok(SplitChoice { method, reason, open_units })
}

/// A column that names subjects.
struct Grouping<'a> {
    name: &'a str,
    count: usize,
    labelled: usize,
    rows: usize,
}

impl<'a> Grouping<'a> {
    fn of(column: &'a Column, rows: &[usize]) -> Self {
        let present = filled(column, rows);
        Self { name: &column.name, count: column.levels(&present).count, labelled: present.len(), rows: rows.len() }
    }

    /// A few rows with no label may belong to any subject. Where most have none, they belong to none.
    fn is_sparse(&self) -> bool {
        self.labelled * 2 < self.rows
    }

    fn choice(&self, open_units: Vec<String>) -> SplitChoice {
        let Self { name, count, labelled, rows } = *self;
        let which = if labelled == rows { "The".to_owned() } else { format!("{labelled} of the") };
        let mut reason = format!(
            "{which} {rows} rows come from {count} values of \"{name}\". Rows that share one are not independent, so they stay together."
        );
        if !self.is_sparse() {
            return SplitChoice { method: Method::Group(name.to_owned()), reason, open_units };
        }
        reason += " The other rows are taken as independent.";
        SplitChoice { method: Method::SomeGrouped(name.to_owned()), reason, open_units }
    }
}

fn filled(column: &Column, rows: &[usize]) -> Vec<usize> {
    rows.iter().copied().filter(|&row| !column.is_missing(row)).collect()
}

fn subject_evidence(column: &Column, features: &[&Column], rows: &[usize]) -> Evidence {
    // A measured or designed quantity names nothing, however often its values repeat.
    let is_label = matches!(column.kind, ColumnType::Text | ColumnType::Number) && !column.has_fractions(rows);
    if !is_label || names::is_counter(&column.name) {
        return Evidence::None;
    }
    let present = filled(column, rows);
    let levels = column.levels(&present);
    if present.len() * 5 < rows.len() || levels.count < 3 || levels.repeated_share() < 0.05 {
        return Evidence::None;
    }
    if names::is_subject(&column.name) || (names::is_cluster(&column.name) && levels.count >= FEWEST_UNITS) {
        return Evidence::Likely;
    }
    if levels.count < FEWEST_UNNAMED_SUBJECTS || levels.repeated_share() < 0.5 || present.len() * 2 < rows.len() {
        return Evidence::None;
    }
    let fingerprints = || fingerprints(column, features, &levels, &present);
    if column.kind == ColumnType::Number {
        let is_code = !names::may_be_time(&column.name) && replicates::is_serial(column, &present);
        return if is_code && fingerprints() >= 2 { Evidence::Likely } else { Evidence::None };
    }
    let firsts = levels.firsts();
    let numbered =
        firsts.iter().all(|&first| column.cell(present[first]).contains(|letter: char| letter.is_ascii_digit()));
    if are_many_and_small(&levels) || (numbered && fingerprints() >= 1) { Evidence::Likely } else { Evidence::Possible }
}

/// Subjects grow in number with the table, whereas the levels of a category grow in size.
fn are_many_and_small(levels: &Levels) -> bool {
    levels.count * levels.count >= 2 * levels.codes.len()
}

/// For whole numbers such as record numbers, whose name and spacing say nothing.
fn code_evidence(column: &Column, features: &[&Column], targets: &[&Column], rows: &[usize]) -> Evidence {
    let is_quantity = names::may_be_time(&column.name) || names::is_setting(&column.name);
    if column.kind != ColumnType::Number || is_quantity || names::is_counter(&column.name) || column.has_fractions(rows)
    {
        return Evidence::None;
    }
    let sorted = column.sorted(&filled(column, rows));
    let levels = column.levels(&sorted);
    let repeats = levels.count >= FEWEST_UNNAMED_SUBJECTS && levels.repeated_share() >= 0.5;
    if !repeats || sorted.len() * 2 < rows.len() || !targets.iter().any(|it| jumps(&levels, &ranks_in(it, &sorted))) {
        return Evidence::None;
    }
    let is_likely = are_many_and_small(&levels) || fingerprints(column, features, &levels, &sorted) >= 1;
    if is_likely { Evidence::Likely } else { Evidence::Possible }
}

/// Whether the values differ between neighbouring levels far more than within one, and about as much as between any two.
/// Along a quantity they would change gradually.
fn jumps(levels: &Levels, values: &[f64]) -> bool {
    let (means, sizes, gaps, below) =
        (levels.means(values), levels.sizes(), levels.count - 1, values.len() - levels.count);
    let jump = |at: usize| (means[at + 1] - means[at]).powi(2) / (1.0 / sizes[at] as f64 + 1.0 / sizes[at + 1] as f64);
    let (near, within) = ((0..gaps).map(jump).sum::<f64>() / gaps as f64, scatter(&levels.centred(values)));
    let ratio = near / (within / below as f64);
    // Successive differences overlap, which costs a third of their degrees of freedom.
    ratio > 2.0
        && ratio_chance(ratio, gaps * 2 / 3, below) < 1e-4
        && 2.0 * near > (scatter(values) - within) / gaps as f64
}

fn fingerprints(column: &Column, features: &[&Column], levels: &Levels, rows: &[usize]) -> usize {
    features.iter().filter(|other| other.name != column.name && marks(other, levels, rows)).count()
}

/// Whether a measurement is nearly constant within each level and differs at random between them, so that a model
/// could recognise the level by it.
fn marks(column: &Column, levels: &Levels, rows: &[usize]) -> bool {
    let values = column.numbers(rows);
    if column.kind != ColumnType::Number || values.iter().any(|value| value.is_nan()) {
        return false;
    }
    let by_chance = (levels.count - 1) as f64 / (rows.len() - 1) as f64;
    let means = levels.means(&values);
    (explained_by(levels, &values) - by_chance) / (1.0 - by_chance) > 0.9
        && Levels::of(means.iter().map(|mean| mean.to_bits())).count * 2 > levels.count
}

fn is_timeline(column: &Column, features: &[&Column], targets: &[&Column], rows: &[usize]) -> bool {
    let is_date = column.kind == ColumnType::Datetime;
    if !(is_date || column.kind == ColumnType::Number && names::may_be_time(&column.name)) {
        return false;
    }
    let present = filled(column, rows);
    let times = column.levels(&present).count;
    // A number that comes round again and again, such as the hour of the day, is a setting and not a timeline.
    if present.len() * 10 < rows.len() * 9 || times < 20 || (!is_date && times * 2 < present.len()) {
        return false;
    }
    let sorted = column.sorted(&present);
    let follows_time = |other: &&Column| resemble_neighbours(&ranks_in(other, &sorted));
    if is_date || !targets.iter().any(follows_time) {
        return is_date && (sorted == present || targets.iter().any(follows_time));
    }
    // The target follows a duration, such as a reaction's, as it follows any setting. A series has some further sign.
    if targets.iter().any(|target| wanders(&ranks_in(target, &sorted))) {
        return true;
    }
    // These signs are too weak for a name that may be an amount: ages in years are evenly spaced, and much follows them.
    let times = column.numbers(&sorted);
    names::is_time(&column.name)
        && (names::words(&column.name).iter().any(|word| MOMENTS.contains(&word.as_str()))
            || times[times.len() / 2] > LONGEST_DURATION
            || resemble_neighbours(&ranks_in(column, &present))
            || is_evenly_spaced(&times)
            || features.iter().filter(|other| other.name != column.name).any(follows_time))
}

fn ranks_in(column: &Column, rows: &[usize]) -> Vec<f64> {
    ranks(&match column.kind {
        ColumnType::Number => column.numbers(rows),
        _ => column.levels(rows).codes.into_iter().map(f64::from).collect(),
    })
}

fn resemble_neighbours(values: &[f64]) -> bool {
    autocorrelation(values) > (3.0 / (values.len() as f64).sqrt()).max(0.1)
}

fn is_evenly_spaced(sorted: &[f64]) -> bool {
    let mut gaps: Vec<f64> = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect();
    gaps.sort_by(f64::total_cmp);
    gaps.get(gaps.len() * 9 / 10).is_some_and(|&wide| wide < 1.5 * gaps[0])
}

/// Whether neighbours resemble one another beyond a slow trend. In doubt they do, which is the safe side.
fn wanders(values: &[f64]) -> bool {
    let off_the_line = |piece: &[f64]| {
        let places: Vec<f64> = (0..piece.len()).map(|place| place as f64 - (piece.len() - 1) as f64 / 2.0).collect();
        let along: f64 = places.iter().zip(piece).map(|(place, value)| place * value).sum();
        let (slope, centre) = (along / scatter(&places).max(1.0), mean(piece));
        places.iter().zip(piece).map(|(place, value)| value - centre - slope * place).collect::<Vec<_>>()
    };
    let pieces = (values.len() / 40).clamp(1, 24);
    let residuals: Vec<f64> = values.chunks(values.len().div_ceil(pieces)).flat_map(off_the_line).collect();
    let resemblance = autocorrelation(&residuals);
    resemblance.is_nan() || resemblance > (2.0 / (values.len() as f64).sqrt()).max(0.1)
}

fn replicated_samples(table: &Table, targets: &[String], rows: &[usize]) -> Option<Levels> {
    let samples = replicates::find(table, targets, rows);
    if samples.count < FEWEST_UNNAMED_SUBJECTS || samples.repeated_share() < 0.05 {
        return None;
    }
    // Where the features are a few categories, independent rows share them by chance, in sets of uneven size.
    let firsts: Vec<usize> = samples.firsts().into_iter().take(2000).map(|position| rows[position]).collect();
    let features = replicates::describing_columns(table, targets, rows);
    let combinations: f64 = features.iter().map(|column| column.levels(&firsts).count as f64).product();
    let sizes = samples.sizes();
    let even = sizes.iter().filter(|&&size| size == sizes[0] && size > 1).count() * 2 > sizes.len();
    let by_design = even && rows.len() <= 12 * samples.count;
    (by_design || combinations > 20.0 * rows.len() as f64).then_some(samples)
}
