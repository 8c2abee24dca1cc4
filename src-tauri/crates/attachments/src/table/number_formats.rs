//! The formats of a workbook's cells that change what a number means.

use std::collections::HashMap;

use calamine::Style;

use super::problem::{Parsed, Problem};
use super::workbook::Workbook;

/// Excel's own limit on a format.
const LONGEST_FORMAT: usize = 255;

#[derive(Clone, Copy)]
pub enum NumberFormat {
    /// As `"<"0.00`: the number is a limit, and no measurement.
    Bound(char),
    /// As `000`: an identifier of so many digits. `00` is as often an hour or a month.
    Padded(usize),
}

impl NumberFormat {
    fn of(style: &Style) -> Option<Self> {
        Self::parse(&style.number_format.as_ref()?.format_code)
    }

    pub fn parse(code: &str) -> Option<Self> {
        if (3..=LONGEST_FORMAT).contains(&code.len()) && code.bytes().all(|byte| byte == b'0') {
            return Some(Self::Padded(code.len()));
        }
        let sign = code.trim_start_matches(['"', '\\', ' ']).chars().next()?;
        "<>≤≥".contains(sign).then_some(Self::Bound(sign))
    }

    pub fn apply(self, number: f64) -> Option<String> {
        match self {
            Self::Bound(sign) => (number > 0.0).then(|| format!("{sign}{number}")),
            Self::Padded(width) => (number >= 0.0 && number.fract() == 0.0).then(|| format!("{number:0width$}")),
        }
    }
}

/// By row and column. The sheet is read for them only if the workbook has such a format.
pub fn find(workbook: &mut Workbook, sheet: &str) -> Parsed<HashMap<(u32, u32), NumberFormat>> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(Problem::damaged)?;
    let palette: Vec<_> = reader.styles().iter().map(NumberFormat::of).collect();
    let mut formats = HashMap::new();
    if palette.iter().any(Option::is_some) {
        while let Some((row, column, style)) = reader.next_style_id().map_err(Problem::damaged)? {
            formats.extend(palette[style].map(|format| ((row, column), format)));
        }
    }
    Ok(formats)
}
