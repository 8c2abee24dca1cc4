//! Recognising a copy of the table in a format that is not read, such as a pickle or HDF5, by the bytes of its numbers.

use std::collections::HashSet;
use std::io::Read;

use aho_corasick::AhoCorasick;
use study::ColumnType;

use super::Sealed;

/// So many values that only sealed rows have are looked for, and no fewer will do.
const MOST_VALUES: usize = 48;
const FEWEST_VALUES: usize = 8;
const FORMS: usize = 5;

/// The sealed values in each form, and after them as many near ones that no row has. Those show what chance finds.
pub(super) struct Traces {
    searcher: AhoCorasick,
    values: usize,
}

fn forms(value: f64) -> [Vec<u8>; FORMS] {
    // A fraction's whole part is found too easily to count.
    let whole = if value.fract() == 0.0 { (value as i64).to_le_bytes() } else { value.to_le_bytes() };
    let text = format!("{value}").into_bytes();
    [value.to_le_bytes().into(), value.to_be_bytes().into(), (value as f32).to_le_bytes().into(), whole.into(), text]
}

impl Traces {
    /// Of the first target, or else feature, that has values enough of its own in the sealed rows.
    pub fn of(sealed: &Sealed) -> Option<Self> {
        let is_sealed: HashSet<usize> = sealed.rows.iter().copied().collect();
        let columns = sealed.targets.iter().filter_map(|name| sealed.table.column(name).ok());
        let is_target = |name: &String| sealed.targets.contains(name);
        let measured = sealed.table.columns().iter().filter(|it| !is_target(&it.name) && it.has_fractions(sealed.rows));
        let has_numeric_target = columns.clone().any(|it| it.levels(sealed.rows).count > 2 * FEWEST_VALUES);
        let columns = columns.chain(measured.filter(|_| !has_numeric_target).take(8));
        columns.filter(|column| column.kind == ColumnType::Number).find_map(|column| {
            let bits = |row: usize| column.number(row).to_bits();
            let mut taken: HashSet<u64> =
                (0..sealed.table.rows()).filter(|row| !is_sealed.contains(row)).map(bits).collect();
            let mut own: Vec<f64> =
                sealed.rows.iter().filter(|&&row| taken.insert(bits(row))).map(|&row| column.number(row)).collect();
            own.retain(|value| value.is_finite());
            own.truncate(MOST_VALUES);
            let decoy = |value: &f64| {
                let decimals = value.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len().min(12));
                // Far enough to differ in single precision too.
                let step = 10f64.powi(-(decimals as i32)).max(1e-5 * value.abs());
                let near = |steps: i32| format!("{:.decimals$}", value + f64::from(steps) * step);
                (1..1000).filter_map(|steps| near(steps).parse().ok()).find(|it: &f64| !taken.contains(&it.to_bits()))
            };
            let decoys: Vec<f64> = own.iter().map(decoy).collect::<Option<_>>()?;
            let searcher = AhoCorasick::new(own.iter().chain(&decoys).flat_map(|&value| forms(value))).ok()?;
            (own.len() >= FEWEST_VALUES).then_some(Self { searcher, values: own.len() })
        })
    }

    /// Whether, in one form, nearly all the values occur and few of the others.
    pub fn are_in(&self, mut content: impl Read) -> std::io::Result<bool> {
        const BLOCK: u64 = 1 << 20;
        const OVERLAP: usize = 400;
        let (mut is_found, mut block) = (vec![false; 2 * self.values * FORMS], Vec::new());
        while content.by_ref().take(BLOCK).read_to_end(&mut block)? > 0 {
            self.searcher.find_overlapping_iter(&block).for_each(|found| is_found[found.pattern().as_usize()] = true);
            block.drain(..block.len().saturating_sub(OVERLAP));
        }
        let (own, decoys) = is_found.split_at(self.values * FORMS);
        let share = |found: &[bool], form: usize| {
            found.iter().skip(form).step_by(FORMS).filter(|&&it| it).count() as f64 / self.values as f64
        };
        Ok((0..FORMS).any(|form| share(own, form) >= 0.8 && share(decoys, form) <= share(own, form) - 0.6))
    }
}
