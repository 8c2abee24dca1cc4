//! Reads a table as people really save it, or says which choice it needs.
//!
//! A `source` yields rows of cells, whatever the format, and `range` or `several` keeps those of one table. `layout` finds the
//! header among the first rows. `survey` counts what each cell of the whole table could be, `reading` decides from that
//! how each column is read, and `codes` which of its numbers mean "no value". Only then is a cell converted, so a
//! surprise in the last row cannot spoil the first.

mod arff;
mod cell;
mod codes;
mod content;
mod date;
mod feather;
mod fixed_width;
mod footer;
mod format;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod grid;
mod groups;
mod header;
mod hidden;
mod json;
mod labels;
mod layout;
mod markers;
mod names;
mod number;
mod number_formats;
mod options;
mod other_workbooks;
mod parquet;
pub mod pattern;
mod problem;
mod quotes;
pub mod range;
mod reading;
mod remarks;
mod respelling;
mod rows;
mod sas;
pub mod scripted;
mod sections;
mod separator;
mod several;
pub mod sketch;
mod source;
mod spellings;
mod spss;
mod stack;
mod stata;
mod subtotals;
mod summary;
mod survey;
mod suspects;
mod tally;
mod text;
mod units;
mod variables;
mod workbook;

use std::path::Path;

use csv::{ByteRecord, StringRecord};
use study::{Code, ColumnType, Failure, Result, TABLE_RULES, TableOptions, TableProblem, TableProfile};

use self::cell::CellReader;
pub use self::cell::with_visible_controls;
use self::layout::Layout;
use self::markers::{Hits, Markers};
pub use self::options::refuse_any;
pub use self::problem::naming;
use self::problem::{Parsed, Problem};
use self::reading::{Column, Reading};
use self::remarks::may_be_a_footnote;
pub use self::source::TableFormat;
use self::source::{Shape, Source};
pub use self::summary::folded_label;
use self::survey::Survey;
use self::text::Unmarked;
pub use self::text::is_binary;
pub use self::variables::list as variables;

pub struct TableRead {
    pub format: &'static str,
    pub table: TableProfile,
    pub notes: Vec<String>,
}

struct Table {
    source: Source,
    layout: Layout,
    markers: Markers,
    columns: Vec<Column>,
    read: TableRead,
}

/// `None` if the file turns out not to be a table.
pub fn profile(
    path: &Path,
    name: &str,
    format: TableFormat,
    options: &TableOptions,
) -> Result<Option<TableRead>, TableProblem> {
    let table = read(path, format, options).map_err(|problem| problem.explain(name, options))?;
    Ok(table.map(|table| table.read))
}

/// Whether a file holds a table, or one that a choice would settle. Only the start of a text is looked at.
pub fn holds_a_table(path: &Path) -> bool {
    let options = TableOptions::default();
    match TableFormat::of(path, &crate::files::name_of(path), &options) {
        Ok(Some(format))
            if format.has_variables()
                || matches!(format, TableFormat::PlainText | TableFormat::OtherText | TableFormat::Json) =>
        {
            !matches!(Source::open(path, format, &options, Unmarked::AssumeUtf8), Ok(None))
        }
        format => matches!(format, Ok(Some(_))),
    }
}

fn read(path: &Path, format: TableFormat, options: &TableOptions) -> Parsed<Option<Table>> {
    if let Some(rules) = options.rules.filter(|rules| !(1..=TABLE_RULES).contains(rules)) {
        let cause = format!("The option rules is {rules}, and this version knows the editions 1 to {TABLE_RULES}.");
        return Err(Problem::unreadable(cause, "Leave the option out, or use a later version."));
    }
    let located = if format == TableFormat::Stack {
        let (source, layout) = stack::open(path, options)?;
        let markers = Markers::chosen(options, &layout)?;
        Some(Located { survey: survey::survey(&source, &layout, &markers)?, source, layout, markers })
    } else {
        locate(path, format, options)?
    };
    located.map(|located| interpret(located, options)).transpose()
}

/// A table whose rows are known, and whose columns have no types yet.
struct Located {
    source: Source,
    layout: Layout,
    markers: Markers,
    survey: Survey,
}

fn locate(path: &Path, format: TableFormat, options: &TableOptions) -> Parsed<Option<Located>> {
    // Nearly every text is UTF-8, so only one that proves not to be is read once more to find its encoding.
    let outcome = match locate_as(path, format, options, Unmarked::AssumeUtf8) {
        Err(problem) if problem.is_not_utf8 => locate_as(path, format, options, Unmarked::Detect),
        outcome => outcome,
    };
    let is_claimed = format != TableFormat::OtherText || options::locate_a_table(options);
    outcome.or_else(|problem| if is_claimed || problem.is_question() { Err(problem) } else { Ok(None) })
}

fn locate_as(path: &Path, format: TableFormat, options: &TableOptions, unmarked: Unmarked) -> Parsed<Option<Located>> {
    let (given, (marked, options)) = (options, range::spell_out(options)?);
    let options = &options;
    let Some(mut source) = Source::open(path, format, options, unmarked)? else { return Ok(None) };
    options::check(given, format, &source.shape)?;
    if let Some(marked) = marked {
        source = range::cut_out(source, marked, options)?;
    }
    let (mut source, glance) = several::narrow(source, options)?;
    let mut layout = Layout::find(&source, options)?;
    glance.check_start(&layout, options)?;
    let markers = Markers::chosen(options, &layout)?;
    let mut surveyed = survey::survey(&source, &layout, &markers);
    let ends_in_words = |survey: &Survey| survey.last.last().is_some_and(|it| may_be_a_footnote(it, &layout.rows));
    if options.has_third_rules()
        && options.last_row.is_none()
        && !matches!(source.shape, Shape::Records(_))
        && surveyed.as_ref().map_or_else(Problem::is_question, ends_in_words)
        && let Some(note) = remarks::cut_off(&source, &mut layout.rows)?
    {
        layout.notes.push(note);
        surveyed = survey::survey(&source, &layout, &markers);
    }
    let mut survey = surveyed?;
    glance.check_rest(&source, &survey, options)?;
    if let Some(first) =
        survey.skipped.first_hidden.filter(|_| options.hidden_rows.is_none() && !options.has_first_rules())
    {
        return Err(hidden::ask(survey.skipped.hidden, first));
    }
    if survey.rows == 0 {
        return Err(Problem::no_rows());
    }
    let may_have_groups = options.has_third_rules() && !matches!(source.shape, Shape::Records(_));
    if may_have_groups && let lines @ [first, ..] = &subtotals::chosen(&survey, options)?[..] {
        layout.notes.push(format!("As chosen, subtotals were left out: {}, first line {first}.", lines.len()));
        layout.rows.subtotals.extend(lines);
        survey = survey::survey(&source, &layout, &markers)?;
    }
    if options.last_row.is_none() {
        footer::check(&survey, &layout, options)?;
    }
    if may_have_groups {
        match options.fill_down.as_deref() {
            None => groups::ask_about_gaps(&survey, &layout)?,
            Some([]) => {}
            Some(_) => {
                source = groups::filled_down(source, &layout, options)?;
                let skipped = survey.skipped;
                survey = survey::survey(&source, &layout, &markers)?;
                survey.skipped = skipped;
            }
        }
        layout.notes.extend(groups::note(&survey, &layout));
    }
    Ok(Some(Located { source, layout, markers, survey }))
}

fn interpret(Located { source, layout, mut markers, mut survey }: Located, options: &TableOptions) -> Parsed<Table> {
    let mut notes = [source.notes.clone(), layout.notes.clone()].concat();
    let of_layout = notes.len();
    let mut columns = reading::decide(&survey, &layout, options, &mut notes)?;
    if options.has_third_rules() {
        let respelled = respelling::find(&survey, &columns, &layout, options, &mut markers)?;
        if !respelled.is_empty() {
            notes.splice(of_layout.., respelled);
            drop(survey);
            survey = survey::survey(&source, &layout, &markers)?;
            columns = reading::decide(&survey, &layout, options, &mut notes)?;
        }
        respelling::check_numbers(&survey, &columns, &layout, options)?;
    }
    if !options.has_first_rules() && complete_markers(&mut markers, &survey, &columns, options)? {
        drop(survey);
        survey = survey::survey(&source, &layout, &markers)?;
    }
    notes.extend(markers.notes(&survey.hits, &layout));
    let table = summary::summarise(&survey, &columns, &source, &markers, options, &mut notes);
    let read = TableRead { format: source.format, table, notes };
    Ok(Table { source, layout, markers, columns, read })
}

/// Adds what only a whole column tells: its decimal mark and its codes. Returns whether more cells may now be missing.
fn complete_markers(
    markers: &mut Markers,
    survey: &Survey,
    columns: &[Column],
    options: &TableOptions,
) -> Parsed<bool> {
    let mut has_two_readings = false;
    for column in columns {
        if let Reading::Number(mark) = column.reading {
            let tally = &survey.columns[column.index];
            has_two_readings |= tally.point_or_thousands.any() || tally.comma_or_thousands.any();
            markers.set_decimal_mark(column.index, mark);
        }
    }
    Ok(codes::find(survey, columns, options, markers)? || (has_two_readings && markers.has_numbers()))
}

/// A table that has been surveyed, and whose cells can now be read in their clean form: UTF-8, decimal points with every
/// digit kept, ISO dates, `True` and `False`, and nothing for a missing value.
pub struct CleanTable<'a> {
    table: Table,
    name: &'a str,
    options: &'a TableOptions,
}

impl<'a> CleanTable<'a> {
    /// `name` is the original's file name, which tells its format.
    ///
    /// Staging settles a table's questions. One that still has some was staged under the first rules, or is only searched
    /// for sealed rows. Nobody is there to answer, so it is read by those rules.
    pub fn open(original: &Path, name: &'a str, options: &'a TableOptions) -> Result<Self> {
        let read = |format| match read(original, format, options) {
            Err(problem) if problem.is_question() && options.rules.is_none() => {
                read(original, format, &options.with_first_rules()).map_err(|_| problem)
            }
            outcome => outcome,
        };
        let table = TableFormat::of(original, name, options)?.map(read);
        let Some(table) = table.transpose().map_err(|problem| problem.explain(name, options).failure)?.flatten() else {
            let hint = "Attach a table, such as CSV, columns of text, a workbook, JSON or Parquet.";
            return Err(Failure::new(Code::AttachmentUnreadable, format!("{name:?} is not a table."), hint));
        };
        Ok(Self { table, name, options })
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, ColumnType)> {
        self.table.columns.iter().map(|column| (column.name.as_str(), column.kind()))
    }

    /// Gives `visit` each cell, row after row, with its column's position.
    pub fn each_cell(&self, mut visit: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
        let Table { source, layout, markers, columns, .. } = &self.table;
        let convert = |_: &(), batch: &source::Batch| {
            let (mut reader, mut clean) = (CellReader::default(), ByteRecord::new());
            let (mut spare, mut hits) = (ByteRecord::new(), Hits::new());
            layout.rows.each_data_row(batch, |_, cells| {
                let cells = markers.apply(cells, &mut spare, &mut hits);
                columns.iter().for_each(|column| column.clean(cells, &mut reader, &mut clean));
                Ok(())
            })?;
            StringRecord::from_byte_record(clean).map_err(Problem::damaged)
        };
        let pass_on = |_: &mut (), cells: StringRecord| {
            Ok((0..columns.len()).cycle().zip(&cells).try_for_each(|(column, cell)| visit(column, cell))?)
        };
        source.fold(&mut (), convert, pass_on).map_err(|problem| problem.explain(self.name, self.options).failure)
    }
}
