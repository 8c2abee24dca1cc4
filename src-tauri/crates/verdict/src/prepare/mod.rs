//! Carries out a contract's preparation of a table, and says in words what it did.

mod columns;
mod join;
mod merging;

use study::{BelowLimit, Codebook, ColumnType, Exclusion, Replacement, Reshape, Result, Role, TableChanges};

pub use self::columns::recode;
use crate::{Column, Table, invalid_contract};

const NOT_DETECTED: &[&str] = &["nd", "n.d.", "n.d", "bdl", "blq", "bql", "blod", "bloq", "not detected", "undetected"];

const MOST_COUNTED_ROWS: f64 = 1e7;

/// Empties the cells that the codebook calls missing, in those of its columns that pass `is_wanted`.
pub fn without_missing_codes(
    table: &mut Table,
    codebook: &Codebook,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for (name, meaning) in codebook.iter().filter(|(name, it)| !it.missing.is_empty() && is_wanted(name)) {
        let Ok(column) = table.column(name) else { continue };
        let cells = (0..table.rows()).map(|row| column.cell(row));
        let count = cells.clone().filter(|cell| !cell.is_empty() && meaning.is_missing(cell)).count();
        notes.push(format!("Cells of \"{name}\" that match a missing code of the codebook: {count}."));
        // A word among numbers was all that made such a column text.
        let may_be_numbers = count > 0 && column.kind == ColumnType::Text && meaning.may_be_quantity();
        let kind = Some(column.kind).filter(|_| !may_be_numbers);
        table.replace(Column::new(name, kind, cells.map(|cell| if meaning.is_missing(cell) { "" } else { cell }))?);
    }
    Ok(notes)
}

/// Repeats each row as often as the codebook's column of counts says, unless that column is among those `studied`.
pub fn repeated_by_count(table: Table, studied: &[String], notes: &mut Vec<String>) -> Result<Table> {
    let Some(name) = table.with_role(Role::Count).next().map(|column| column.name.clone()) else { return Ok(table) };
    if table.with_role(Role::Count).any(|column| studied.contains(&column.name)) {
        return Ok(table);
    }
    let rows = table.complete_rows(&[&name])?;
    let counts = table.number_column(&name)?.numbers(&rows);
    let is_invalid = counts.iter().any(|count| *count < 0.0 || count.fract() != 0.0);
    if is_invalid || table.with_role(Role::Count).count() > 1 || counts.iter().sum::<f64>() > MOST_COUNTED_ROWS {
        return Err(invalid_contract(
            format!("\"{name}\" cannot say how many cases each row stands for."),
            "One column may have the role count. It holds whole numbers from 0, that add up to 10 million at most.",
        ));
    }
    let cases: Vec<usize> =
        rows.iter().zip(counts).flat_map(|(&row, count)| std::iter::repeat_n(row, count as usize)).collect();
    notes.push(format!("By \"{name}\", the {} rows stand for {} cases.", table.rows(), cases.len()));
    table.take_out(&[name]).0.select(&cases)
}

/// Refuses to take a censored time, or whether it ended, for an ordinary outcome.
pub fn check_uncensored(table: &Table, outcome: &str) -> Result<()> {
    let is_outcome = |column: &Column| column.name == outcome;
    let is_censored = table.with_role(Role::Time).any(is_outcome) || table.with_role(Role::Time).next().is_none();
    let event = table.with_role(Role::Event).find(|event| is_censored || is_outcome(event));
    event.map_or(Ok(()), |event| {
        Err(invalid_contract(
            format!(
                "By the codebook, \"{}\" says which times are censored. This method takes \"{outcome}\" as fully observed, so \
                 it would measure the length of follow-up.",
                event.name
            ),
            "Use model.fit with the family cox, or groups.survival. If another column is the censored time, give that the role time.",
        ))
    })
}

/// By the name of another input, `layout` gives its table, and `joined` that table with its changes, and those in words.
pub fn prepare(
    mut table: Table,
    changes: &TableChanges,
    layout: impl Fn(&str) -> Result<Table>,
    joined: impl Fn(&str) -> Result<(Table, Vec<String>)>,
) -> Result<(Table, Vec<String>)> {
    let mut notes = Vec::new();
    if let Some(reshape) = &changes.reshape {
        let grid = table;
        table = reshaped(&grid, reshape, layout)?;
        notes.push(format!(
            "A grid of {} rows and {} columns of values became {} rows, with the values in \"{}\" and the headers in \"{}\".",
            grid.rows(),
            grid.columns().len() - reshape.keep.len(),
            table.rows(),
            reshape.values_to,
            reshape.names_to
        ));
    }
    for (name, replacements) in &changes.recode {
        notes.push(recode(&mut table, name, replacements)?);
    }
    for own in &changes.join {
        let (other, words) = joined(&own.table)?;
        notes.extend(words);
        table = join::joined(table, &other, own, &mut notes)?;
    }
    for (name, rule) in &changes.below_limit {
        let (mut column, count, words) = substituted(&table, table.column(name)?, rule)?;
        notes.extend((words > 0).then(|| format!("{words} values of \"{name}\" were words, and became missing.")));
        column.substituted = count as f64 / table.rows() as f64;
        let replacement = rule.replace.in_words();
        if count > 0 || words == 0 {
            notes.push(format!(
                "{count} of {} values of \"{name}\" were below the detection limit, and became {replacement}.",
                table.rows()
            ));
        }
        table.replace(column);
    }
    // Rows that are to go, such as those of dose 0, must not keep a logarithm from being derived.
    let at_hand: Vec<_> = table.columns().iter().map(|column| column.name.clone()).collect();
    table = filtered(table, changes, |item| at_hand.contains(&item.column), &mut notes)?;
    let mut formulas: Vec<_> = changes.derive.iter().collect();
    table = columns::with_derivable(table, &mut formulas, changes.merges_rows(), &mut notes)?;
    table = filtered(table, changes, |item| !at_hand.contains(&item.column), &mut notes)?;
    if let Some(aggregate) = &changes.aggregate {
        table = merging::aggregated(&table, aggregate, &mut notes)?;
        table = columns::with_derivable(table, &mut formulas, changes.widen.is_some(), &mut notes)?;
    }
    if let Some(widen) = &changes.widen {
        table = merging::widened(&table, widen, &mut notes)?;
    }
    Ok((columns::with_derivable(table, &mut formulas, false, &mut notes)?, notes))
}

/// With those items of `exclude` and `only` applied that are due.
fn filtered(
    mut table: Table,
    changes: &TableChanges,
    is_due: impl Fn(&&Exclusion) -> bool,
    notes: &mut Vec<String>,
) -> Result<Table> {
    for exclusion in changes.exclude.iter().filter(&is_due) {
        let kept = kept_rows(&table, &[exclusion], false)?;
        notes.push(format!("{} rows were excluded, where {exclusion}.", table.rows() - kept.len()));
        table = table.select(&kept)?;
    }
    let mut only: Vec<&Exclusion> = changes.only.iter().filter(is_due).collect();
    only.sort_by_key(|item| &item.column);
    for items in only.chunk_by(|left, right| left.column == right.column) {
        let (kept, words) =
            (kept_rows(&table, items, true)?, items.iter().map(ToString::to_string).collect::<Vec<_>>());
        notes.push(format!("Only the {} of {} rows were kept where {}.", kept.len(), table.rows(), words.join(" or ")));
        table = table.select(&kept)?;
    }
    Ok(table)
}

fn reshaped(grid: &Table, reshape: &Reshape, layout: impl Fn(&str) -> Result<Table>) -> Result<Table> {
    let names: Vec<&String> = reshape.columns().collect();
    if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
        return Err(invalid_contract(
            format!("Reshaping would give two columns named \"{name}\"."),
            "Choose another name.",
        ));
    }
    let kept = reshape.keep.iter().map(|name| grid.column(name)).collect::<Result<Vec<_>>>()?;
    let wide: Vec<&Column> = grid.columns().iter().filter(|column| !reshape.keep.contains(&column.name)).collect();
    let cells = || (0..grid.rows()).flat_map(|row| (0..wide.len()).map(move |index| (row, index)));
    let cells: Vec<(usize, usize)> = cells().filter(|&(row, index)| !wide[index].cell(row).is_empty()).collect();

    let mut columns = Vec::new();
    for column in &kept {
        columns.push(Column::new(&column.name, Some(column.kind), cells.iter().map(|&(row, _)| column.cell(row)))?);
    }
    columns.push(Column::new(&reshape.names_to, None, cells.iter().map(|&(_, index)| &wide[index].name))?);
    columns.push(Column::new(&reshape.values_to, None, cells.iter().map(|&(row, index)| wide[index].cell(row)))?);
    for (name, input) in &reshape.layouts {
        let map = layout(input)?;
        let same_rows = |column: &&Column| {
            map.column(&column.name).ok().is_none_or(|own| (0..map.rows()).all(|row| own.cell(row) == column.cell(row)))
        };
        let labels: Option<Vec<&Column>> = wide.iter().map(|column| map.column(&column.name).ok()).collect();
        let labels = labels.filter(|_| map.rows() == grid.rows() && kept.iter().all(same_rows)).ok_or_else(|| {
            invalid_contract(
                format!("The layout \"{input}\" does not match the grid of values."),
                "Give it the same headers, and the same rows in the same order.",
            )
        })?;
        columns.push(Column::new(name, None, cells.iter().map(|&(row, index)| labels[index].cell(row)))?);
    }
    Ok(Table::of(columns).made_from(grid, cells.iter().map(|&(row, _)| row)))
}

/// If the cell says that its value is below a detection limit: that limit, where it states one.
fn censored(cell: &str) -> Option<Option<f64>> {
    match cell.strip_prefix(['<', '≤']).map(|rest| rest.trim_start_matches('=').trim()) {
        Some(limit) if limit.chars().all(char::is_alphabetic) => Some(None),
        Some(limit) => limit.parse().ok().filter(|limit: &f64| limit.is_finite()).map(Some),
        None => NOT_DETECTED.iter().any(|word| word.eq_ignore_ascii_case(cell)).then_some(None),
    }
}

/// If a column is numbers but for cells such as `<0.5` or `ND`: the lowest limit that they state, where any does.
pub fn detection_limit(column: &Column, rows: usize) -> Option<Option<f64>> {
    let is_number = |&row: &usize| !column.number(row).is_nan();
    let others = (0..rows).filter(|row| !column.is_missing(*row) && !is_number(row));
    let limits: Vec<Option<f64>> = others.map(|row| censored(column.cell(row))).collect::<Option<_>>()?;
    (!limits.is_empty() && (0..rows).any(|row| is_number(&row))).then(|| limits.into_iter().flatten().reduce(f64::min))
}

/// The column, how many of its cells were below the limit, and how many other words became missing.
fn substituted(table: &Table, column: &Column, rule: &BelowLimit) -> Result<(Column, usize, usize)> {
    let (mut cells, mut count, mut words) = (Vec::with_capacity(table.rows()), 0, 0);
    // A word such as `Undetermined` says on neither side of the range the value lies, so no number can stand for it.
    let is_dropped = |row: usize| {
        rule.replace == Replacement::Missing
            && !column.is_missing(row)
            && column.number(row).is_nan()
            && !column.cell(row).contains(|character: char| character.is_ascii_digit())
    };
    for row in 0..table.rows() {
        let Some(stated) = censored(column.cell(row)) else {
            words += usize::from(is_dropped(row));
            cells.push(if is_dropped(row) { String::new() } else { column.cell(row).to_owned() });
            continue;
        };
        let limit = stated.or(rule.limit).ok_or_else(|| {
            invalid_contract(
                format!(
                    "Row {} of \"{}\" is below a detection limit, but states none.",
                    table.row_number(row),
                    column.name
                ),
                "Give the limit under below_limit, or set replace to zero or missing.",
            )
        });
        count += 1;
        cells.push(match rule.replace {
            Replacement::HalfLimit => (limit? / 2.0).to_string(),
            Replacement::LimitOverRootTwo => (limit? / std::f64::consts::SQRT_2).to_string(),
            Replacement::Limit => limit?.to_string(),
            Replacement::Zero => "0".to_owned(),
            Replacement::Missing => String::new(),
        });
    }
    Ok((Column::new(&column.name, None, cells)?, count, words))
}

/// With `only`, the rows that match one of `items`, and otherwise those that match none.
fn kept_rows(table: &Table, items: &[&Exclusion], only: bool) -> Result<Vec<usize>> {
    let mut is_matched = vec![false; table.rows()];
    let slip = |item: &Exclusion, amount: &str| {
        let what = if only { "choice of rows" } else { "exclusion" };
        let hint = "Check its conditions against the table.";
        invalid_contract(format!("The {what} where {item} matches {amount} row."), hint)
    };
    for item in items {
        let name = &item.column;
        let column = if item.bounds().next().is_some() { table.number_column(name)? } else { table.column(name)? };
        // `Aa` and `aa` may be two genotypes, so letter case is passed over only where no cell has the label's own.
        let is_exact = |row: usize| item.equals.as_ref().is_none_or(|label| label.matches(column.cell(row)));
        let folded =
            item.equals.iter().find(|_| !(0..table.rows()).any(is_exact)).map(|it| it.to_string().to_lowercase());
        let matches = |&row: &usize| {
            folded.as_ref().map_or_else(|| is_exact(row), |label| column.cell(row).to_lowercase() == *label)
                && (item.bounds().next().is_none() || item.is_within_bounds(column.number(row)))
        };
        let matched: Vec<usize> = (0..table.rows()).filter(matches).collect();
        matched.iter().for_each(|&row| is_matched[row] = true);
        let count = matched.len();
        // A label that matches nothing is a slip, which would leave in what was meant to go.
        if count == 0 && (only || item.equals.is_some()) {
            return Err(slip(item, "no"));
        } else if count == table.rows() && !only {
            return Err(slip(item, "every"));
        }
    }
    Ok((0..table.rows()).filter(|&row| is_matched[row] == only).collect())
}
