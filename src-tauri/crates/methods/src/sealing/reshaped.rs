//! Recognising a target in a wide or melted copy, where a key such as the subject has several rows on either side.

use foldhash::{HashMap, HashMapExt, HashSet};
use indexmap::IndexMap;
use verdict::{Column, Random, Table};

use super::Sealed;
use super::copies::{Known, LEAST_SURPRISE, MISSING, joint, value};

/// Keys are taken from so many sealed rows, in the first so many columns that could hold one.
const SAMPLED_ROWS: usize = 300;
const MOST_KEY_COLUMNS: usize = 64;
const FEWEST_KEYS: usize = 6;
/// How many pairs of columns are tried as the key.
const MOST_LINKS: usize = 6;
const MOST_ROWS_OF_A_KEY: usize = 500;
const MOST_OWN_SLICES: usize = 16;

pub(super) struct SharedKeys {
    rows: Vec<usize>,
    /// A column's place in the holdout, and its values in `rows`.
    columns: Vec<(usize, HashSet<u64>)>,
}

/// Two columns that share values: the holdout's, and another table's.
pub(super) struct Link<'a> {
    columns: [&'a Column; 2],
    /// The percentage of the sampled keys that were found, and their number.
    strength: (usize, usize),
}

/// Rows in which no key repeats, such as those of one week or of one variable, by their key.
type Slice = IndexMap<u64, usize>;

impl SharedKeys {
    pub fn of(sealed: &Sealed) -> Self {
        let mut rows = sealed.rows.to_vec();
        Random::new(0).shuffle(&mut rows);
        rows.truncate(SAMPLED_ROWS);
        let features = sealed.table.columns().iter().enumerate().filter(|(_, it)| !sealed.targets.contains(&it.name));
        let keys = |column| rows.iter().map(|&row| value(column, row)).filter(|&key| key != MISSING).collect();
        let columns = features.map(|(place, column)| (place, keys(column)));
        let columns = columns.filter(|(_, keys): &(_, HashSet<_>)| keys.len() > 1).take(MOST_KEY_COLUMNS).collect();
        Self { rows, columns }
    }

    /// Keeps the strongest `links`, once `column` with its `values` has been considered too.
    pub fn link<'a>(
        &self,
        holdout: &'a Table,
        column: &'a Column,
        values: &HashMap<u64, usize>,
        links: &mut Vec<Link<'a>>,
    ) {
        for (place, keys) in self.columns.iter().filter(|_| values.len() >= FEWEST_KEYS) {
            let found = keys.iter().filter(|key| values.contains_key(key)).count();
            let link =
                Link { columns: [&holdout.columns()[*place], column], strength: (100 * found / keys.len(), found) };
            links.extend((found > 0).then_some(link));
        }
        links.sort_by_key(|link| std::cmp::Reverse(link.strength));
        links.truncate(MOST_LINKS);
    }

    /// Whether the `suspects`, each a target and a column, repeat it once rows are paired by the `shared` columns or a link.
    pub fn give_away(
        &self,
        known: &Known,
        tables: [&Table; 2],
        shared: [&[&Column]; 2],
        links: &[Link],
        suspects: &[(usize, &Column)],
    ) -> bool {
        let linked = links.iter().map(|link| [&link.columns[..1], &link.columns[1..]]);
        let mut keys = linked.chain([shared]).filter(|[own, _]| !own.is_empty() && !suspects.is_empty());
        keys.any(|[own, theirs]| {
            let wanted = self.keys(tables[0], own);
            let (own, theirs) = (slices(tables[0], own, &wanted), slices(tables[1], theirs, &wanted));
            (0..known.targets.len()).any(|target| {
                let columns: Vec<_> = suspects.iter().filter(|it| it.0 == target).map(|it| it.1).collect();
                is_repeated(known, target, &own, &theirs, &columns)
            })
        })
    }

    /// Those of sealed rows, and others where these are few: a copy of all the rows is recognised by any of them.
    fn keys(&self, holdout: &Table, key: &[&Column]) -> HashSet<u64> {
        let others = (0..holdout.rows()).step_by(holdout.rows().div_ceil(SAMPLED_ROWS).max(1));
        self.rows.iter().copied().chain(others).map(|row| joint(key, row)).collect()
    }
}

/// Divides the rows of the `wanted` keys by the column that tells a key's rows apart, or else by their order.
fn slices(table: &Table, key: &[&Column], wanted: &HashSet<u64>) -> Vec<Slice> {
    let (mut rows, mut counts) = (Vec::new(), HashMap::<u64, usize>::new());
    for (row, key) in (0..table.rows()).map(|row| (row, joint(key, row))).filter(|(_, key)| wanted.contains(key)) {
        let count = counts.entry(key).or_default();
        rows.extend((*count < MOST_ROWS_OF_A_KEY).then_some((key, row, *count as u64)));
        *count += 1;
    }
    let most = counts.into_values().max().unwrap_or(0).min(MOST_ROWS_OF_A_KEY);
    let divided = |label: &dyn Fn(usize, u64) -> u64| {
        let mut slices = IndexMap::<u64, Slice>::new();
        for &(key, row, order) in &rows {
            if slices.entry(label(row, order)).or_default().insert(key, row).is_some() || slices.len() >= 2 * most {
                return None;
            }
        }
        Some(slices.into_values().collect())
    };
    let by_column = table.columns().iter().find_map(|column| divided(&|row, _| value(column, row)));
    by_column.or_else(|| divided(&|_, order| order)).unwrap_or_default()
}

/// Adds up the evidence of the holdout's slices. Each is held against every column in every slice of the other table.
fn is_repeated(known: &Known, target: usize, own: &[Slice], theirs: &[Slice], columns: &[&Column]) -> bool {
    let choices = ((theirs.len() * columns.len()) as f64).ln();
    // A target that is the same in all of a key's rows would find the same cells again and again.
    let (mut by_cells, mut has_sealed) = (HashMap::new(), false);
    for own in own.iter().take(MOST_OWN_SLICES) {
        let cells = (0..theirs.len()).flat_map(|slice| (0..columns.len()).map(move |column| (slice, column)));
        let repetition = |(slice, column): (usize, usize)| {
            let pairs = own.iter().filter_map(|(key, &row)| Some((row, *theirs[slice].get(key)?)));
            Some(((slice, column), known.repetition(target, columns[column], pairs)?))
        };
        let best = cells.filter_map(repetition).max_by(|a, b| a.1.0.total_cmp(&b.1.0));
        if let Some((cells, (surprise, is_sealed))) = best.filter(|(_, (surprise, _))| *surprise > choices) {
            by_cells.entry(cells).or_insert(surprise - choices);
            has_sealed |= is_sealed;
        }
    }
    has_sealed && by_cells.values().sum::<f64>() >= LEAST_SURPRISE
}
