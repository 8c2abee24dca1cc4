//! Groups that may be one group, typed in two ways.

use std::collections::HashMap;

use study::{ColumnType, excerpt};
use verdict::{Column, Table};

use crate::method::Involved;
use crate::tables::all_rows;

/// They are not merged, since `Aa` and `aa` are different genotypes. Only the codebook can say so.
pub(super) fn doubts(table: &Table, involved: &Involved) -> Vec<String> {
    let columns = involved.outcomes.iter().chain(&involved.predictors).filter_map(|name| table.column(name).ok());
    let doubt = |column: &Column| {
        let (rows, mut seen) = (column.filled(&all_rows(table)), HashMap::new());
        let labels = column.levels(&rows).firsts().into_iter().map(|first| column.cell(rows[first]));
        let mut twins = labels.filter_map(|label| Some([seen.insert(attachments::folded_label(label), label)?, label]));
        let twins = twins.find(|twins| !twins.iter().all(|label| column.meaning.levels.contains_key(*label)))?;
        let [first, second] = twins.map(|label| excerpt(label, 40));
        Some(format!(
            "\"{first}\" and \"{second}\" count as different values of \"{}\", and may be one. Merge them by recode under \
             prepare or, if they do differ, list both under levels in the codebook.",
            column.name
        ))
    };
    columns.filter(|column| column.kind == ColumnType::Text).filter_map(doubt).collect()
}
