//! Setting blocks as strips across the page, and dividing those among pages.

use std::rc::Rc;

use super::text::{Shaped, Typesetter};
use crate::document::{Block, Line, Style, Table};
use crate::formats::{MARGIN, NO_PICTURE, PAGE, TALLEST_FIGURE, TEXT_WIDTH};
use crate::picture::Decoded;

pub(super) const INK: u8 = 20;
pub(super) const GREY: u8 = 85;
const TEXT_HEIGHT: f32 = PAGE.1 - 2.0 * MARGIN;
const LEADING: f32 = 1.42;
const BODY: f32 = 9.5;
const SMALL: f32 = 8.2;
const CODE: f32 = 6.8;
const TABLE_SIZES: [f32; 4] = [SMALL, 7.6, 7.0, 6.4];
/// Between two columns, and the most that a word may claim for its column, in sizes of the font.
const GUTTER: f32 = 1.3;
const WIDEST_WORD: f32 = 14.0;
/// A table of up to so many rows stays on one page.
const ROWS_TOGETHER: usize = 14;

/// Places are from the left margin and from the top of its strip.
#[derive(Clone)]
pub(super) enum Mark {
    Text { x: f32, baseline: f32, size: f32, shade: u8, line: Shaped },
    Box { x: f32, y: f32, width: f32, height: f32, shade: u8 },
    Picture { x: f32, width: f32, height: f32, picture: Rc<Decoded> },
}

/// What no page break divides.
#[derive(Clone, Default)]
pub(super) struct Strip {
    /// It is dropped at the top of a page.
    space_before: f32,
    height: f32,
    pub marks: Vec<Mark>,
    keeps_with_next: bool,
    begins_a_page: bool,
    /// Its table's, which is repeated if a page begins with it.
    header: Rc<[Strip]>,
    /// The heading that it begins, for the outline.
    pub bookmark: Option<String>,
}

pub(super) struct Galley<'a, 'b> {
    typesetter: &'b mut Typesetter<'a>,
    strips: Vec<Strip>,
    /// For the next strip.
    space: f32,
    begins_a_page: bool,
}

fn text(line: Shaped, x: f32, size: f32, shade: u8) -> Mark {
    Mark::Text { x, baseline: size * 1.05, size, shade, line }
}

fn rule(x: f32, width: f32, thickness: f32) -> Strip {
    let marks = vec![Mark::Box { x, y: 2.0, width, height: thickness, shade: INK }];
    Strip { height: 4.5, marks, keeps_with_next: true, ..Strip::default() }
}

impl<'a, 'b> Galley<'a, 'b> {
    pub fn new(typesetter: &'b mut Typesetter<'a>) -> Self {
        Self { typesetter, strips: Vec::new(), space: 0.0, begins_a_page: false }
    }

    fn push(&mut self, strip: Strip) {
        let (space_before, begins_a_page) = (std::mem::take(&mut self.space), std::mem::take(&mut self.begins_a_page));
        self.strips.push(Strip { space_before, begins_a_page, ..strip });
    }

    fn skip(&mut self, space: f32) {
        self.space = self.space.max(space);
    }

    fn keep_since(&mut self, start: usize) {
        self.strips[start..].iter_mut().for_each(|strip| strip.keeps_with_next = true);
    }

    fn let_go(&mut self) {
        self.strips.last_mut().into_iter().for_each(|strip| strip.keeps_with_next = false);
    }

    /// Neither its first line nor its last stands alone on a page.
    fn paragraph(&mut self, line: &Line, indent: f32, size: f32, shade: u8) {
        let lines = self.typesetter.shape(line).lines((TEXT_WIDTH - indent) / size);
        let count = lines.len();
        for (at, line) in lines.into_iter().enumerate() {
            let x = if line.is_from_the_right { TEXT_WIDTH - indent - line.width() * size } else { indent };
            let keeps_with_next = at + 1 < count && (at == 0 || at + 2 == count);
            self.push(Strip {
                height: size * LEADING,
                marks: vec![text(line, x, size, shade)],
                keeps_with_next,
                ..Strip::default()
            });
        }
    }

    pub fn heading(&mut self, level: usize, words: &str) {
        let (size, before) = match level {
            1 => (if words.chars().count() > 90 { 12.5 } else { 14.5 }, 0.0),
            2 => (11.5, 16.0),
            _ => (BODY, 10.0),
        };
        let start = self.strips.len();
        self.skip(before);
        self.paragraph(&Line::of(words, Style::BOLD), 0.0, size, INK);
        self.keep_since(start);
        self.strips[start].bookmark = (level == 2).then(|| words.to_owned());
        self.skip(4.0);
    }

    pub fn block(&mut self, block: &Block, indent: f32) {
        let start = self.strips.len();
        match block {
            Block::Heading(level, words) => return self.heading(*level, words),
            Block::Paragraph(line) => {
                self.paragraph(line, indent, BODY, INK);
                if line.text().ends_with(':') || line.0.iter().all(|span| span.style.bold) {
                    self.keep_since(self.strips.len() - 1);
                }
            }
            Block::Note(line) => {
                self.paragraph(line, indent, SMALL, GREY);
                return self.skip(4.0);
            }
            Block::List(first, items) => {
                for (index, item) in (0..).zip(items) {
                    self.item(first.map_or("•".to_owned(), |first| format!("{}.", first + index)), item, indent);
                }
            }
            Block::Quote(within) => {
                within.iter().for_each(|block| self.block(block, indent + 12.0));
                for strip in &mut self.strips[start..] {
                    strip.marks.push(Mark::Box {
                        x: indent + 2.0,
                        y: 0.0,
                        width: 2.0,
                        height: strip.height,
                        shade: 205,
                    });
                }
            }
            Block::Code(code) => {
                for line in code.lines() {
                    self.paragraph(&Line::of(line, Style::CODE), indent + 5.0, CODE, INK);
                }
                for strip in &mut self.strips[start..] {
                    let (width, height) = (TEXT_WIDTH - indent + 3.0, strip.height + 0.4);
                    strip.marks.insert(0, Mark::Box { x: indent, y: 0.0, width, height, shade: 244 });
                }
            }
            Block::Table(table) => self.table(table, indent),
            Block::Figure(picture, caption) => {
                self.skip(10.0);
                match picture.decode() {
                    Some(picture) => {
                        let (width, height) = picture.size_within(TEXT_WIDTH, TALLEST_FIGURE);
                        let mark =
                            Mark::Picture { x: (TEXT_WIDTH - width) / 2.0, width, height, picture: Rc::new(picture) };
                        self.push(Strip { height: height + 4.0, marks: vec![mark], ..Strip::default() });
                    }
                    None => self.paragraph(&NO_PICTURE.into(), 0.0, SMALL, GREY),
                }
                self.paragraph(caption, 0.0, SMALL, INK);
                self.keep_since(start);
                self.let_go();
                self.skip(12.0);
            }
            Block::NewPage => {
                self.begins_a_page = true;
                self.skip(36.0);
            }
        }
        self.skip(6.5);
    }

    fn item(&mut self, mark: String, blocks: &[Block], indent: f32) {
        let (start, mark) = (self.strips.len(), self.typesetter.shape(&mark.into()));
        blocks.iter().for_each(|block| self.block(block, indent + 17.0));
        if let Some(strip) = self.strips.get_mut(start) {
            let is_from_the_right =
                matches!(strip.marks.first(), Some(Mark::Text { line, .. }) if line.is_from_the_right);
            let x = if is_from_the_right { TEXT_WIDTH - indent - 12.0 } else { indent + 12.0 - mark.width() * BODY };
            strip.marks.push(text(mark, x, BODY, INK));
        }
        self.space = 3.0;
    }

    /// The type is made smaller until the columns fit. Those that still do not go on below, with the first again.
    fn table(&mut self, table: &Table, indent: f32) {
        let header: Vec<_> = table.header.iter().map(Line::in_bold).collect();
        let mut shape = |row: &Vec<Line>| row.iter().map(|cell| self.typesetter.shape(cell)).collect::<Vec<_>>();
        let rows: Vec<_> = [&header].into_iter().chain(&table.rows).map(&mut shape).collect();
        let (numeric, room) = (table.numeric_columns(), TEXT_WIDTH - indent);
        let column = |at: usize| {
            let least = |(row, cells): (usize, &Vec<Shaped>)| {
                if numeric[at] && row > 0 { cells[at].width() } else { cells[at].widest_word().min(WIDEST_WORD) }
            };
            let least = rows.iter().enumerate().map(least).fold(1.0, f32::max);
            let most = rows.iter().map(|cells| cells[at].width()).fold(least, f32::max);
            Column { at, least: least + GUTTER, most: most + GUTTER, is_numeric: numeric[at] }
        };
        let columns: Vec<_> = (0..header.len()).map(column).collect();
        let needed = |columns: &[Column]| columns.iter().map(|column| column.least).sum::<f32>();
        let size = TABLE_SIZES.into_iter().find(|size| needed(&columns) * size <= room).unwrap_or(TABLE_SIZES[2]);
        let mut parts = vec![Vec::new()];
        for &column in &columns {
            match parts.last_mut() {
                Some(part) if part.len() < 2 || (needed(part) + column.least) * size <= room => part.push(column),
                _ => parts.push(vec![columns[0], column]),
            }
        }
        self.skip(10.0);
        if !table.caption.is_empty() {
            let start = self.strips.len();
            self.paragraph(&table.caption, indent, SMALL, INK);
            self.keep_since(start);
        }
        for part in parts {
            self.grid(&rows, &part, indent, size);
            self.skip(11.0);
        }
    }

    fn grid(&mut self, rows: &[Vec<Shaped>], columns: &[Column], indent: f32, size: f32) {
        let sum = |of: fn(&Column) -> f32| columns.iter().map(of).sum::<f32>();
        let (least, most, room) = (sum(|it| it.least), sum(|it| it.most), (TEXT_WIDTH - indent) / size);
        // A narrow table is spread a little. In a wide one, what is left goes to the columns that could use it.
        let width = |it: &Column| match most <= room {
            true => it.most + ((room - most) / columns.len() as f32).min(4.0),
            false => it.least + (room - least).max(0.0) * (it.most - it.least) / (most - least).max(0.1),
        };
        let whole = columns.iter().map(width).sum::<f32>() * size;
        let strips_of = |cells: &[Shaped]| {
            let (mut strips, mut x) = (Vec::<Strip>::new(), indent + GUTTER * size / 2.0);
            for column in columns {
                let inner = width(column) - GUTTER;
                for (at, line) in cells[column.at].lines(inner).into_iter().enumerate() {
                    if at == strips.len() {
                        strips.push(Strip { height: size * 1.3, keeps_with_next: true, ..Strip::default() });
                    }
                    let shift = if column.is_numeric { (inner - line.width()) * size } else { 0.0 };
                    strips[at].marks.push(text(line, x + shift, size, INK));
                }
                x += width(column) * size;
            }
            strips.last_mut().into_iter().for_each(|strip| strip.height += size * 0.35);
            strips
        };
        let header: Rc<[Strip]> =
            [vec![rule(indent, whole, 0.8)], strips_of(&rows[0]), vec![rule(indent, whole, 0.4)]].concat().into();
        header.iter().for_each(|strip| self.push(strip.clone()));
        for (at, cells) in rows.iter().enumerate().skip(1) {
            strips_of(cells).into_iter().for_each(|strip| self.push(Strip { header: header.clone(), ..strip }));
            if rows.len() > ROWS_TOGETHER && (3..rows.len() - 3).contains(&at) {
                self.let_go();
            }
        }
        self.push(rule(indent, whole, 0.8));
        self.let_go();
    }

    /// Each page's strips, with the top of each.
    pub fn pages(self) -> Vec<Vec<(f32, Strip)>> {
        let (mut pages, mut page, mut used) = (Vec::new(), Vec::new(), 0.0);
        for group in self.strips.chunk_by(|strip, next| strip.keeps_with_next && !next.begins_a_page) {
            let whole: f32 = group.iter().map(|strip| strip.space_before + strip.height).sum();
            for (at, strip) in group.iter().enumerate() {
                let needed = if at == 0 && whole <= TEXT_HEIGHT { whole } else { strip.space_before + strip.height };
                // A page that has hardly begun is not left empty.
                if !page.is_empty()
                    && ((strip.begins_a_page && used > TEXT_HEIGHT / 2.0) || used + needed > TEXT_HEIGHT + 0.01)
                {
                    pages.push(std::mem::take(&mut page));
                    used = 0.0;
                    for repeated in strip.header.iter().filter(|_| strip.header.len() < 12) {
                        page.push((used, repeated.clone()));
                        used += repeated.height;
                    }
                } else {
                    used += strip.space_before;
                }
                page.push((used, strip.clone()));
                used += strip.height;
            }
        }
        pages.push(page);
        pages
    }
}

/// Its widths are in sizes of the font.
#[derive(Clone, Copy)]
struct Column {
    at: usize,
    least: f32,
    most: f32,
    is_numeric: bool,
}
