//! What a report says, apart from any format. All of its text is plain, so no writer can put markup into it.

use crate::picture::Picture;

/// In bytes: about ten pages.
const LONGEST_CODE: usize = 40_000;

pub struct Document {
    pub(crate) title: String,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) enum Block {
    /// The title has level 1.
    Heading(usize, String),
    Paragraph(Line),
    /// In small print.
    Note(Line),
    /// With its first number, if it is numbered.
    List(Option<u64>, Vec<Vec<Block>>),
    Quote(Vec<Block>),
    Code(String),
    Table(Table),
    Figure(Picture, Line),
    NewPage,
}

pub(crate) struct Table {
    pub caption: Line,
    pub header: Vec<Line>,
    /// Each is as long as the header.
    pub rows: Vec<Vec<Line>>,
}

#[derive(Clone, Default)]
pub(crate) struct Line(pub Vec<Span>);

#[derive(Clone)]
pub(crate) struct Span {
    pub text: String,
    pub style: Style,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Style {
    pub bold: bool,
    pub italic: bool,
    pub code: bool,
    /// It is a number of the evaluator's record, and leads there.
    pub traced: bool,
}

impl Style {
    pub const PLAIN: Self = Self { bold: false, italic: false, code: false, traced: false };
    pub const BOLD: Self = Self { bold: true, ..Self::PLAIN };
    pub const CODE: Self = Self { code: true, ..Self::PLAIN };
    pub const TRACED: Self = Self { traced: true, ..Self::PLAIN };
}

/// With no character that XML forbids or a terminal obeys.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}'), " ")
}

impl Line {
    pub fn of(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().and(text, style)
    }

    pub fn and(mut self, text: impl AsRef<str>, style: Style) -> Self {
        self.push(text.as_ref(), style);
        self
    }

    pub fn push(&mut self, text: &str, style: Style) {
        match self.0.last_mut() {
            Some(last) if last.style == style => last.text += &printable(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Span { text: printable(text), style }),
        }
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|span| span.text.as_str()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|span| span.text.trim().is_empty())
    }

    pub fn in_bold(&self) -> Self {
        Self(self.0.iter().map(|it| Span { text: it.text.clone(), style: Style { bold: true, ..it.style } }).collect())
    }
}

impl<Text: AsRef<str>> From<Text> for Line {
    fn from(text: Text) -> Self {
        Self::of(text, Style::PLAIN)
    }
}

impl Block {
    pub fn paragraph(text: impl Into<Line>) -> Self {
        Self::Paragraph(text.into())
    }

    pub fn bullets(items: impl IntoIterator<Item = impl Into<Line>>) -> Option<Self> {
        let items: Vec<_> = items.into_iter().map(|item| vec![Self::paragraph(item)]).collect();
        (!items.is_empty()).then_some(Self::List(None, items))
    }

    pub fn code(text: &str) -> Self {
        let shown = &text[..text.floor_char_boundary(LONGEST_CODE)];
        let mut lines: Vec<_> = shown.trim_end().lines().map(|line| printable(&line.replace('\t', "    "))).collect();
        lines.extend(
            (shown.len() < text.len()).then(|| "[The rest is left out here. The export has all of it.]".to_owned()),
        );
        Self::Code(lines.join("\n"))
    }

    /// A column with nothing in it is left out.
    pub fn table(
        caption: impl Into<Line>,
        header: impl IntoIterator<Item = impl Into<Line>>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Line>>>,
    ) -> Self {
        let mut header: Vec<Line> = header.into_iter().map(Into::into).collect();
        let mut rows: Vec<Vec<Line>> = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
        rows.iter_mut().for_each(|row| row.resize(header.len(), Line::default()));
        for column in (1..header.len()).rev() {
            if !rows.is_empty() && rows.iter().all(|row| row[column].is_empty()) {
                rows.iter_mut().chain([&mut header]).for_each(|row| drop(row.remove(column)));
            }
        }
        Self::Table(Table { caption: caption.into(), header, rows })
    }
}

impl Table {
    /// Whether each column holds numbers, which are set flush right. The first names the rows.
    pub fn numeric_columns(&self) -> Vec<bool> {
        let is_numeric = |column: usize| {
            let cells = self.rows.iter().map(|row| row[column].text()).filter(|text| !text.is_empty());
            let is_a_number = |text: &String| {
                text.chars().count() < 32
                    && text
                        .trim_start_matches(['-', '−', '+', '<', '>', ' '])
                        .starts_with(|it: char| it.is_ascii_digit())
            };
            let (numbers, others): (Vec<_>, Vec<_>) = cells.partition(is_a_number);
            column > 0 && numbers.len() > others.len() && others.iter().all(|text| text.chars().count() < 32)
        };
        (0..self.header.len()).map(is_numeric).collect()
    }
}

impl Document {
    /// Numbers the figures, and the tables that have a caption.
    pub(crate) fn new(title: &str, mut blocks: Vec<Block>) -> Self {
        let (mut figures, mut tables) = (0, 0);
        for block in &mut blocks {
            let (name, count, caption) = match block {
                Block::Figure(_, caption) => ("Figure", &mut figures, caption),
                Block::Table(table) if !table.caption.is_empty() => ("Table", &mut tables, &mut table.caption),
                _ => continue,
            };
            *count += 1;
            caption.0.splice(..0, Line::of(format!("{name} {count}."), Style::BOLD).and(" ", Style::PLAIN).0);
        }
        Self { title: printable(title), blocks }
    }

    /// Figures stand at the top level only.
    pub fn pictures(&self) -> impl Iterator<Item = &Picture> {
        self.blocks.iter().filter_map(|block| if let Block::Figure(picture, _) = block { Some(picture) } else { None })
    }
}
