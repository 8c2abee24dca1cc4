//! The numbers that are written like codes for "no value", and which of them lie beyond the rest of a column.

use std::sync::LazyLock;

/// A column with more of them beyond its other numbers is made of such numbers.
const MOST_SUSPECTS: usize = 32;

/// How much a number looks like a code.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Look {
    /// Such as 888 or -8, which is a code only beside one like 999 or -9.
    Companion,
    /// Such as 99 or -1, which many a measurement gives.
    Weak,
    Strong,
}

/// In rising order.
static CODES: LazyLock<Vec<(f64, Look)>> = LazyLock::new(|| {
    use Look::{Companion, Strong, Weak};
    let mut codes = vec![(-1.0, Weak), (-9.0, Weak)];
    codes.extend((2..=8).map(|digit| (-f64::from(digit), Companion)));
    let mut both_signs = |text: String, negative, positive| {
        codes.extend(text.parse().into_iter().flat_map(|size: f64| [(-size, negative), (size, positive)]));
    };
    for digits in 1..=12 {
        let nines = "9".repeat(digits);
        let positive = if digits > 2 { Strong } else { Weak };
        for decimals in (0..=4).filter(|decimals| (2..=14).contains(&(digits + decimals))) {
            let negative = if (digits, decimals) == (1, 1) { Weak } else { Strong };
            both_signs(format!("{nines}.{}", "9".repeat(decimals)), negative, positive);
        }
        for digit in ["6", "7", "8"].into_iter().filter(|_| digits > 1) {
            both_signs(digit.repeat(digits), Companion, Companion);
            both_signs(format!("{}{digit}", &nines[1..]), Companion, Companion);
        }
        // Well logs have -999.25.
        for fraction in ["25", "5"].into_iter().filter(|_| digits > 2) {
            both_signs(format!("{nines}.{fraction}"), Strong, Weak);
        }
    }
    // The fill values of array formats and instruments: netCDF's, SCPI's, the largest floats, and vast round numbers.
    let fills = ["9.96921e36", "9.9e37", "9.91e37"].map(str::to_owned).into_iter();
    let largest = [f32::MAX.to_string(), f64::MAX.to_string()];
    let round = (20..=308).map(|exponent| format!("1e{exponent}"));
    fills.chain(largest).chain(round).for_each(|text| both_signs(text, Strong, Strong));
    // The ends of the integer types. The upper ones are also what a saturated sensor gives.
    for half in [2f64.powi(15), 2f64.powi(31)] {
        codes.extend([(-half, Strong), (1.0 - half, Strong), (half - 1.0, Weak), (2.0 * half - 1.0, Weak)]);
    }
    codes.extend([(i64::MIN as f64, Strong), (i64::MAX as f64, Strong)]);
    codes.sort_by(|left, right| left.0.total_cmp(&right.0));
    codes
});

fn look_of(value: f64) -> Option<Look> {
    // Single precision turns -99.9 into -99.900002, and a fill value is written to six digits or to seventeen.
    let is_near = |code: f64| {
        let size = code.abs();
        let slack = if size > 1e15 { 2e-6 * size } else { (1e-7 * size).min((size.ceil() - size) / 3.0) };
        (code - value).abs() <= slack
    };
    let above = CODES.partition_point(|&(code, _)| code < value);
    let neighbours = &CODES[above.saturating_sub(1)..CODES.len().min(above + 1)];
    neighbours.iter().find(|&&(code, _)| is_near(code)).map(|&(_, look)| look)
}

#[derive(Debug, Clone, Copy)]
pub struct Suspect {
    pub value: f64,
    pub look: Look,
    pub count: u64,
    pub first_line: u64,
}

/// The range of a column's ordinary numbers, and the suspects outside it.
#[derive(Clone)]
pub struct Suspects {
    pub least: f64,
    pub greatest: f64,
    found: Vec<Suspect>,
}

impl Default for Suspects {
    fn default() -> Self {
        Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY, found: Vec::new() }
    }
}

impl Suspects {
    #[inline]
    pub fn add(&mut self, line: u64, value: f64) {
        if !self.is_within(value) && value.is_finite() {
            match look_of(value) {
                Some(look) => self.count(Suspect { value, look, count: 1, first_line: line }),
                None => self.widen(value),
            }
        }
    }

    #[inline]
    pub fn is_within(&self, value: f64) -> bool {
        self.least <= value && value <= self.greatest
    }

    pub fn widen(&mut self, value: f64) {
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
    }

    fn count(&mut self, suspect: Suspect) {
        match self.found.iter().position(|known| known.value == suspect.value) {
            Some(place) => self.found[place].count += suspect.count,
            None if self.found.len() < MOST_SUSPECTS => self.found.push(suspect),
            None => {
                self.found = self.outside();
                if self.found.len() < MOST_SUSPECTS { self.found.push(suspect) } else { self.widen(suspect.value) }
            }
        }
    }

    pub fn merge(&mut self, later: Self) {
        (self.least, self.greatest) = (self.least.min(later.least), self.greatest.max(later.greatest));
        later.found.into_iter().for_each(|suspect| self.count(suspect));
    }

    pub fn outside(&self) -> Vec<Suspect> {
        self.found.iter().copied().filter(|suspect| !self.is_within(suspect.value)).collect()
    }
}
