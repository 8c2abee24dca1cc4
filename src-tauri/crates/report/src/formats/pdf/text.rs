//! Shaping text in the fonts that have its characters, and breaking it into lines.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use krilla::text::Font;
use resvg::usvg::fontdb::{self, FaceInfo, Family, ID, Query, Weight};
use rustybuzz::{Direction, Face, Script, ShapePlan, UnicodeBuffer, ttf_parser};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use crate::document::{Line, Style};
use crate::fonts::FONTS;

/// The bytes of each font, once it is needed.
pub(super) struct FontFiles(HashMap<ID, OnceCell<Arc<Vec<u8>>>>);

pub(super) struct Typesetter<'a> {
    files: &'a FontFiles,
    faces: HashMap<ID, Option<(Face<'a>, Font)>>,
    chosen: HashMap<(char, Style), Option<ID>>,
    plans: HashMap<(ID, Direction, Script), ShapePlan>,
}

/// Its lengths are shares of the font's size.
#[derive(Clone)]
pub(super) struct Glyph {
    pub font: Font,
    pub id: u32,
    pub advance: f32,
    pub offset: (f32, f32),
    /// The characters that it stands for.
    pub range: Range<usize>,
    level: Level,
    is_a_space: bool,
    may_begin_a_line: bool,
}

/// A paragraph in the order in which it is read, or a line of one from left to right.
#[derive(Clone)]
pub(super) struct Shaped {
    pub text: Rc<str>,
    pub glyphs: Vec<Glyph>,
    pub is_from_the_right: bool,
}

impl FontFiles {
    pub fn new() -> Self {
        Self(FONTS.faces().map(|face| (face.id, OnceCell::new())).collect())
    }
}

impl<'a> Typesetter<'a> {
    pub fn new(files: &'a FontFiles) -> Self {
        Self { files, faces: HashMap::new(), chosen: HashMap::new(), plans: HashMap::new() }
    }

    fn face(&mut self, id: ID) -> Option<&(Face<'a>, Font)> {
        let files = self.files;
        let load = || {
            let read = || Arc::new(FONTS.with_face_data(id, |bytes, _| bytes.to_vec()).unwrap_or_default());
            let (bytes, index) = (files.0.get(&id)?.get_or_init(read), FONTS.face(id)?.index);
            Face::from_slice(bytes, index).zip(Font::new(bytes.clone().into(), index))
        };
        self.faces.entry(id).or_insert_with(load).as_ref()
    }

    fn has(&mut self, id: ID, character: char) -> bool {
        self.face(id).is_some_and(|(face, _)| face.glyph_index(character).is_some())
    }

    /// The usual font, or else the one most like it that has the character.
    fn font_for(&mut self, character: char, style: Style) -> Option<ID> {
        if let Some(known) = self.chosen.get(&(character, style)) {
            return *known;
        }
        let query = Query {
            families: &[if style.code { Family::Monospace } else { Family::SansSerif }],
            weight: if style.bold { Weight::BOLD } else { Weight::NORMAL },
            style: if style.italic { fontdb::Style::Italic } else { fontdb::Style::Normal },
            ..Query::default()
        };
        let usual = FONTS.query(&query);
        let found = usual.filter(|&id| self.has(id, character)).or_else(|| {
            let mut others: Vec<&FaceInfo> = FONTS.faces().collect();
            others.sort_by_key(|it| {
                let is_unlike =
                    (it.style != query.style, !it.post_script_name.contains("Sans"), it.monospaced != style.code);
                (it.weight.0.abs_diff(query.weight.0), is_unlike, !self.faces.contains_key(&it.id))
            });
            let lists_it = |bytes: &[u8], index| {
                ttf_parser::Face::parse(bytes, index).is_ok_and(|it| it.glyph_index(character).is_some())
            };
            others
                .iter()
                .map(|it| it.id)
                .find(|&id| FONTS.with_face_data(id, lists_it) == Some(true) && self.has(id, character))
        });
        *self.chosen.entry((character, style)).or_insert(found.or(usual))
    }

    pub fn shape(&mut self, line: &Line) -> Shaped {
        let text: Rc<str> = line.text().into();
        let directions = ParagraphBidiInfo::new(&text, None);
        let styles = line.0.iter().flat_map(|span| span.text.chars().map(|_| span.style));
        let mut runs = Vec::<(ID, Level, Range<usize>)>::new();
        for ((at, character), style) in text.char_indices().zip(styles) {
            // An accent or a joiner is shaped with its letter.
            let is_attached = matches!(bidi_class(character), BidiClass::NSM | BidiClass::BN);
            let of_letter = runs.last().map(|run| run.0).filter(|&id| is_attached && self.has(id, character));
            let Some(font) = of_letter.or_else(|| self.font_for(character, style)) else { continue };
            let (level, end) = (directions.levels[at], at + character.len_utf8());
            match runs.last_mut() {
                Some(run) if (run.0, run.1) == (font, level) => run.2.end = end,
                _ => runs.push((font, level, at..end)),
            }
        }
        let mut glyphs: Vec<_> = runs.into_iter().filter_map(|run| self.shape_run(&text, run)).flatten().collect();
        let mut breaks = unicode_linebreak::linebreaks(&text).map(|(at, _)| at).peekable();
        for glyph in &mut glyphs {
            while let Some(at) = breaks.next_if(|&at| at <= glyph.range.start) {
                // "p = 3 × 10⁻⁶" stays together.
                let is_a_sign = |sign: &&str| text[at..].starts_with(sign.trim_start()) || text[..at].ends_with(sign);
                glyph.may_begin_a_line = at == glyph.range.start && ![" = ", " × ", " ± "].iter().any(is_a_sign);
            }
        }
        Shaped { is_from_the_right: directions.paragraph_level.is_rtl(), text: text.clone(), glyphs }
    }

    fn shape_run(&mut self, text: &str, (id, level, range): (ID, Level, Range<usize>)) -> Option<Vec<Glyph>> {
        self.face(id)?;
        let (face, font) = self.faces.get(&id)?.as_ref()?;
        let mut buffer = UnicodeBuffer::new();
        buffer.push_str(&text[range.clone()]);
        buffer.set_direction(if level.is_rtl() { Direction::RightToLeft } else { Direction::LeftToRight });
        buffer.guess_segment_properties();
        let (direction, script) = (buffer.direction(), buffer.script());
        buffer.set_script(script);
        let plan = self.plans.entry((id, direction, script));
        let plan = plan.or_insert_with(|| ShapePlan::new(face, direction, Some(script), None, &[]));
        let shaped = rustybuzz::shape_with_plan(face, plan, buffer);
        let mut found: Vec<_> = shaped.glyph_infos().iter().zip(shaped.glyph_positions()).collect();
        if level.is_rtl() {
            found.reverse();
        }
        let share = |units: i32| units as f32 / face.units_per_em() as f32;
        let glyph = |(at, &(info, place)): (usize, &(&rustybuzz::GlyphInfo, &rustybuzz::GlyphPosition))| {
            let next = found[at..].iter().map(|(it, _)| it.cluster).find(|&cluster| cluster > info.cluster);
            let own = range.start + info.cluster as usize..next.map_or(range.end, |next| range.start + next as usize);
            Glyph {
                font: font.clone(),
                id: info.glyph_id,
                advance: share(place.x_advance),
                offset: (share(place.x_offset), share(place.y_offset)),
                is_a_space: &text[own.clone()] == " ",
                range: own,
                level,
                may_begin_a_line: false,
            }
        };
        Some(found.iter().enumerate().map(glyph).collect())
    }
}

fn without_last_spaces(glyphs: &[Glyph]) -> &[Glyph] {
    &glyphs[..glyphs.iter().rposition(|glyph| !glyph.is_a_space).map_or(0, |last| last + 1)]
}

fn width_of(glyphs: &[Glyph]) -> f32 {
    without_last_spaces(glyphs).iter().map(|glyph| glyph.advance).sum()
}

impl Shaped {
    pub fn width(&self) -> f32 {
        width_of(&self.glyphs)
    }

    pub fn widest_word(&self) -> f32 {
        self.glyphs.chunk_by(|_, next| !next.may_begin_a_line).map(width_of).fold(0.0, f32::max)
    }

    /// At least one. A word that is wider than a line is cut.
    pub fn lines(&self, width: f32) -> Vec<Self> {
        let (mut lines, mut rest) = (Vec::new(), &self.glyphs[..]);
        while lines.is_empty() || !rest.is_empty() {
            let (mut used, first) = (0.0, 1 + rest.iter().take_while(|glyph| glyph.is_a_space).count());
            let overflows = |glyph: &Glyph| {
                used += glyph.advance;
                used > width + 0.01 && !glyph.is_a_space
            };
            let end = rest
                .iter()
                .position(overflows)
                .map_or(rest.len(), |at| (first..=at).rev().find(|&at| rest[at].may_begin_a_line).unwrap_or(at.max(1)));
            let line = without_last_spaces(&rest[..end]);
            let order = ParagraphBidiInfo::reorder_visual(&line.iter().map(|glyph| glyph.level).collect::<Vec<_>>());
            let glyphs = order.into_iter().map(|at| line[at].clone()).collect();
            lines.push(Self { text: self.text.clone(), glyphs, is_from_the_right: self.is_from_the_right });
            rest = &rest[end..];
        }
        lines
    }
}
