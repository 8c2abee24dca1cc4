//! Decides, column by column and by the numbers alone, which suspects are codes for a missing value.

use std::collections::BTreeMap;

use serde_json::json;
use study::{DecimalMark, TableOptions};

use super::cell::{Cell, at, classify};
use super::markers::Markers;
use super::problem::{Parsed, Problem};
use super::reading::{Column, Reading};
use super::survey::Survey;
use super::suspects::{Look, Suspect, Suspects};

/// A gap is measured in the mean step between so many of the nearest different values.
const NEIGHBOURS: usize = 10;
/// The last value of a smooth tail lies so many steps out in about one column of thirty.
const TELLING_STEPS: f64 = 15.0;
/// Ties at either side of a gap show that it is no chance, and multiply its steps by up to this.
const MOST_TIES: u64 = 10;
/// A number that is less than so many times its neighbour is near it, however close the others lie.
const LEAST_RATIO: f64 = 1.15;
/// A plain code is at least so many times the largest other number.
const PLAIN_RATIO: f64 = 5.0;
/// Fewer values say little of what a column's numbers are like.
const ENOUGH_VALUES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Value,
    Doubtful,
    Plain,
}

/// Adds the plain codes to `markers`, and returns whether there are any. Asks about a doubtful one.
pub fn find(survey: &Survey, columns: &[Column], options: &TableOptions, markers: &mut Markers) -> Parsed<bool> {
    // Among thousands of columns, some tail is long by chance.
    let telling_steps = TELLING_STEPS * (columns.len() as f64).log10().max(1.0);
    let (mut doubts, mut has_codes) = (Vec::new(), false);
    for column in columns {
        let Reading::Number(mark) = column.reading else { continue };
        let mut doubtful = Vec::new();
        for (suspect, finding) in judge_column(survey, column.index, mark, markers, telling_steps) {
            if finding == Finding::Plain {
                markers.add_code(column.index, spelled(suspect.value), suspect.value);
                has_codes = true;
            } else {
                doubtful.push(suspect);
            }
        }
        doubts.extend((!doubtful.is_empty()).then_some((&*column.name, doubtful)));
    }
    if doubts.is_empty() { Ok(has_codes) } else { Err(ask(doubts, options)) }
}

fn judge_column(
    survey: &Survey,
    index: usize,
    mark: DecimalMark,
    markers: &Markers,
    telling_steps: f64,
) -> Vec<(Suspect, Finding)> {
    let mut range = survey.columns[index].suspects[mark as usize].clone();
    let mut suspects = range.outside();
    suspects.retain(|suspect| !markers.is_missing(index, suspect.value));
    if suspects.is_empty() {
        return Vec::new();
    }
    let has_no_negatives = range.least >= 0.0;
    if range.least > range.greatest {
        // A sensor that never worked gives nothing but its code.
        let is_sure = |it: &Suspect| it.look == Look::Strong && it.value < -100.0 && !markers.is_kept(index, it.value);
        let unsure = suspects.iter().filter(|it| !is_sure(it)).map(|it| it.value);
        match unsure.min_by(|left, right| left.abs().total_cmp(&right.abs())) {
            Some(smallest) => range.widen(smallest),
            None => return suspects.into_iter().map(|suspect| (suspect, Finding::Plain)).collect(),
        }
    }
    let value_of = |cell| if let Cell::Number(number) = classify(cell) { number.with(mark) } else { None };
    let mut sample: Vec<_> = survey.sample.iter().filter_map(|row| value_of(at(&row.cells, index))).collect();
    sample.sort_by(f64::total_cmp);
    // From the inside out, since a suspect that proves to be a value is the next one's neighbour.
    let distance = |it: &Suspect| (range.least - it.value).max(it.value - range.greatest);
    suspects.sort_by(|left, right| distance(left).total_cmp(&distance(right)));
    let mut found = Vec::new();
    for suspect in suspects {
        if range.is_within(suspect.value) {
            continue;
        }
        let others = Others::of(&sample, &range, suspect.value, has_no_negatives);
        match others.judge(suspect, telling_steps) {
            finding if finding != Finding::Value && !markers.is_kept(index, suspect.value) => {
                found.push((suspect, finding))
            }
            _ => range.widen(suspect.value),
        }
    }
    found.retain(|(suspect, _)| !range.is_within(suspect.value));
    if found.iter().all(|(suspect, _)| suspect.look == Look::Companion) { Vec::new() } else { found }
}

/// The numbers of a column that are no codes, as seen from a suspect.
struct Others {
    /// The nearest first, with their repeats.
    values: Vec<f64>,
    has_no_negatives: bool,
}

impl Others {
    fn of(sorted_sample: &[f64], range: &Suspects, suspect: f64, has_no_negatives: bool) -> Self {
        let mut values: Vec<_> = sorted_sample.iter().copied().filter(|&value| range.is_within(value)).collect();
        // The sample of a long table may lack the ends.
        if values.first() != Some(&range.least) {
            values.insert(0, range.least);
        }
        if values.last() != Some(&range.greatest) {
            values.push(range.greatest);
        }
        if suspect > range.greatest {
            values.reverse();
        }
        Self { values, has_no_negatives }
    }

    fn judge(&self, suspect: Suspect, telling_steps: f64) -> Finding {
        let Suspect { value, look, count, .. } = suspect;
        let (is_strong, nearest) = (look == Look::Strong, self.values[0]);
        let mut sizes: Vec<_> = self.values.iter().map(|other| other.abs()).filter(|&size| size > 0.0).collect();
        sizes.sort_by(f64::total_cmp);
        let (largest, median) = sizes.last().map_or((0.0, 1.0), |&largest| (largest, sizes[sizes.len() / 2]));
        let has_impossible_sign = value < 0.0 && self.has_no_negatives;
        if is_strong && has_impossible_sign {
            return if count > 1 || -value > largest { Finding::Plain } else { Finding::Doubtful };
        }
        let is_near = (1.0 / LEAST_RATIO..LEAST_RATIO).contains(&(value / nearest));
        let is_small_negative = (-10.0..0.0).contains(&value) && !has_impossible_sign;
        if is_near || is_small_negative || (!is_strong && self.values.len() < ENOUGH_VALUES) {
            return Finding::Value;
        }
        // One other value gives no step to measure by.
        let steps = self.steps_to(value).unwrap_or(if is_strong { f64::INFINITY } else { 0.0 });
        let ties = count.max(self.values.iter().take_while(|&&other| other == nearest).count() as u64);
        let stands_apart = steps >= 2.0 && steps * ties.min(MOST_TIES) as f64 >= telling_steps;
        // The further the largest value is from the median, the further a real one may lie beyond it.
        let dwarfs_them = is_strong && steps >= 3.0 && value.abs() / largest >= PLAIN_RATIO.max(2.0 * largest / median);
        let is_plain = stands_apart && dwarfs_them && (value < 0.0 || sizes.len() >= ENOUGH_VALUES);
        match (is_plain, value > 0.0 && self.are_like_prices()) {
            (true, false) => Finding::Plain,
            (true, true) => Finding::Doubtful,
            (false, false) if stands_apart || dwarfs_them => Finding::Doubtful,
            (false, _) => Finding::Value,
        }
    }

    fn different(&self) -> impl Iterator<Item = f64> {
        self.values.chunk_by(|left, right| left == right).map(|ties| ties[0])
    }

    /// Numbers of one sign may be skewed, or doses in a series, so the gap must be wide on a log scale too.
    fn steps_to(&self, suspect: f64) -> Option<f64> {
        let steps = |suspect: f64, nearest: Vec<f64>| match nearest[..] {
            [first, .., last] => Some(((suspect - first) / (first - last)).abs() * (nearest.len() - 1) as f64),
            _ => None,
        };
        let plain = steps(suspect, self.different().take(NEIGHBOURS + 1).collect())?;
        let has_one_sign = self.values.iter().all(|other| other * suspect.signum() >= 0.0);
        let logs = self.different().filter(|&other| has_one_sign && other != 0.0).map(|other| other.abs().ln());
        Some(steps(suspect.abs().ln(), logs.take(NEIGHBOURS + 1).collect()).map_or(plain, |logs| logs.min(plain)))
    }

    /// Where most numbers end in 9, nines are no sign of a code.
    fn are_like_prices(&self) -> bool {
        let in_nine = self.different().filter(|other| other.to_string().trim_end_matches('0').ends_with('9')).count();
        in_nine > 1 && 2 * in_nine > self.different().count()
    }
}

fn spelled(value: f64) -> String {
    if value.abs() < 1e15 { value.to_string() } else { format!("{value:e}") }
}

/// About the first column in doubt. A questionnaire has one code in dozens of columns, so one answer may settle all.
fn ask(mut doubts: Vec<(&str, Vec<Suspect>)>, options: &TableOptions) -> Problem {
    let (name, suspects) = doubts[0].clone();
    doubts.retain(|(_, theirs)| theirs.iter().any(|it| suspects.iter().any(|own| own.value == it.value)));
    let with = |so_far: &BTreeMap<String, Vec<String>>, doubts: &[(&str, Vec<Suspect>)]| {
        let mut all = so_far.clone();
        for (name, suspects) in doubts {
            all.entry((*name).to_owned()).or_default().extend(suspects.iter().map(|it| spelled(it.value)));
        }
        all
    };
    let offer = |problem: Problem, doubts: &[_], [missing, value]: [String; 2]| {
        problem
            .choice(missing, json!({"missing_in": with(&options.missing_in, doubts)}))
            .choice(value, json!({"not_missing_in": with(&options.not_missing_in, doubts)}))
    };
    let each = suspects.iter().map(|it| spelled(it.value)).collect::<Vec<_>>().join(" and ");
    let each = if suspects.len() > 1 { format!("each of {each}") } else { each };
    let line = suspects.iter().map(|it| it.first_line).min().unwrap_or(0);
    let mut cause = format!(
        "In column {name:?}, {each}, first on line {line}, stands apart from the other numbers, and can be a code for \
         a missing value or a value."
    );
    if let [_, (second, _), ..] = doubts[..] {
        cause += &format!(" Columns with such a number: {}, of which the next is {second:?}.", doubts.len());
    }
    let labels = |place: &str| {
        ["a missing value", "a value"]
            .map(|meaning| format!("{} is {meaning}{place}", each.replacen('e', "E", usize::from(suspects.len() > 1))))
    };
    match doubts.len() {
        1 => offer(Problem::ambiguous(cause), &doubts, labels("")),
        count => {
            let for_all = offer(Problem::ambiguous(cause), &doubts, labels(&format!(" in all {count} columns")));
            offer(for_all, &doubts[..1], labels(&format!(" in {name:?}")))
        }
    }
}
