//! Notices labels that look like numbers, by two of them that would become the same number.

use std::collections::HashMap;

use super::number::with_plain_point;
use super::tally::Example;

/// Labels are short, but for keys that are too long for a float to hold.
const LONGEST_LABEL: usize = 12;
const EXACT_DIGITS: usize = 15;

/// Two different cells of one value.
#[derive(Clone)]
pub struct Twins {
    pub earlier: Example,
    pub later: Example,
}

impl Twins {
    /// `1.1` and `1.10` may be two plots, or one measurement that was typed in two ways. Nobody types one measurement
    /// as `1E3` and as `10E2`.
    pub fn may_be_one_number(&self) -> bool {
        self.later.text.contains(['.', ','])
    }
}

#[derive(Default, Clone)]
pub struct Spellings {
    /// Some cell is written as only a number is, such as `-2`, `0.5`, `1.05` or `1E-3`.
    is_ruled_out: bool,
    /// The first cell of each value, by its bits and by whether it has a decimal mark.
    first: HashMap<(u64, bool), Example, foldhash::fast::FixedState>,
    twins: Option<Twins>,
}

/// Whether a cell is digits, a letter E and digits, as the name of a clone or a well may be.
pub fn is_like_a_clone(cell: &[u8]) -> bool {
    let mut rest = cell.iter().filter(|byte| !byte.is_ascii_digit());
    matches!((rest.next(), rest.next()), (Some(b'e' | b'E'), None))
}

impl Spellings {
    /// `earlier` is the column's before this batch.
    #[inline]
    pub fn add(&mut self, line: u64, cell: &[u8], value: f64, earlier: &Self) {
        if self.is_ruled_out || earlier.is_ruled_out {
            return;
        }
        let cell = with_plain_point(cell);
        let (whole, rest) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let is_short = cell.len() <= LONGEST_LABEL;
        let has_mark = match rest {
            [] if whole.len() <= EXACT_DIGITS => return,
            [] => false,
            [b'e' | b'E', b'1'..=b'9', ..] | [b'e' | b'E', b'0'] if is_short && !whole.is_empty() => false,
            [b'.' | b',', b'1'..=b'9', more @ ..]
                if is_short && matches!(whole, [b'1'..=b'9', ..]) && more.iter().all(u8::is_ascii_digit) =>
            {
                true
            }
            _ => return *self = Self { is_ruled_out: true, ..Self::default() },
        };
        let key = (value.to_bits(), has_mark);
        if self.twins.is_none() && self.first.get(&key).is_none_or(|first| first.text.as_bytes() != &*cell) {
            self.compare(key, Example { line, text: String::from_utf8_lossy(&cell).into_owned() });
        }
    }

    fn compare(&mut self, key: (u64, bool), later: Example) {
        let digits = |example: &Example| example.text.to_ascii_lowercase().replace(',', ".");
        let earlier = self.first.entry(key).or_insert_with(|| later.clone());
        let is_first = self.twins.as_ref().is_none_or(|known| later.line < known.later.line);
        if is_first && digits(earlier) != digits(&later) {
            self.twins = Some(Twins { earlier: earlier.clone(), later });
        }
    }

    /// A column with more than `most` such values is given up.
    pub fn merge(&mut self, later: Self, most: usize) {
        if self.is_ruled_out || later.is_ruled_out || (self.twins.is_none() && self.first.len() > most) {
            *self = Self { is_ruled_out: true, ..Self::default() };
        } else if self.twins.is_none() && self.first.is_empty() {
            *self = later;
        } else if self.twins.is_none() {
            self.twins = later.twins;
            later.first.into_iter().for_each(|(key, example)| self.compare(key, example));
        }
    }

    pub fn twins(&self) -> Option<&Twins> {
        self.twins.as_ref()
    }
}
