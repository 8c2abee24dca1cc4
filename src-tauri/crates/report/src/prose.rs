//! A model's Markdown as blocks. HTML stays text, a link keeps only its words, and nothing is fetched.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::document::{Block, Line, Style};
use crate::picture::Picture;

/// Lists, quotes and emphasis that nest deeper are flattened.
const DEEPEST: usize = 8;

struct Reader<'a> {
    events: Parser<'a>,
    picture: &'a dyn Fn(&str) -> Option<Picture>,
    /// They wait for the end of the outermost block.
    figures: Vec<Block>,
}

/// `picture` gives the file that an image names.
pub(crate) fn blocks(markdown: &str, picture: &dyn Fn(&str) -> Option<Picture>) -> Vec<Block> {
    Reader { events: Parser::new_ext(markdown, Options::ENABLE_TABLES), picture, figures: Vec::new() }.blocks(0)
}

impl Reader<'_> {
    /// Up to the end of what holds them.
    fn blocks(&mut self, depth: usize) -> Vec<Block> {
        let (mut blocks, mut loose) = (Vec::new(), Line::default());
        loop {
            let block = match self.events.next() {
                None | Some(Event::End(_)) => None,
                Some(Event::Start(Tag::Paragraph | Tag::HtmlBlock)) => Some(Block::Paragraph(self.line())),
                // Below the report's own headings.
                Some(Event::Start(Tag::Heading { .. })) => Some(Block::Heading(3, self.line().text())),
                Some(Event::Start(Tag::CodeBlock(_))) => Some(Block::code(&self.flattened())),
                Some(Event::Start(Tag::BlockQuote(_))) if depth < DEEPEST => Some(Block::Quote(self.blocks(depth + 1))),
                Some(Event::Start(Tag::List(first))) if depth < DEEPEST => {
                    Some(Block::List(first, self.each(|reader| reader.blocks(depth + 1))))
                }
                Some(Event::Start(Tag::Table(_))) => {
                    let mut rows = self.each(|reader| reader.each(Self::line)).into_iter();
                    Some(Block::table("", rows.next().unwrap_or_default(), rows))
                }
                Some(event) => {
                    self.inline(event, &mut loose, Style::PLAIN, depth);
                    continue;
                }
            };
            let is_the_end = block.is_none();
            let found = [Block::Paragraph(std::mem::take(&mut loose))].into_iter().chain(block);
            blocks.extend(found.filter(|block| !matches!(block, Block::Paragraph(line) if line.is_empty())));
            if depth == 0 {
                blocks.append(&mut self.figures);
            }
            if is_the_end {
                return blocks;
            }
        }
    }

    /// The items of a list, the rows of a table or the cells of a row.
    fn each<Part>(&mut self, read: impl Fn(&mut Self) -> Part) -> Vec<Part> {
        std::iter::from_fn(|| matches!(self.events.next()?, Event::Start(_)).then(|| read(self))).collect()
    }

    fn line(&mut self) -> Line {
        let mut line = Line::default();
        self.within(&mut line, Style::PLAIN, 0);
        line
    }

    fn within(&mut self, line: &mut Line, style: Style, depth: usize) {
        while let Some(event) = self.events.next().filter(|event| !matches!(event, Event::End(_))) {
            self.inline(event, line, style, depth + 1);
        }
    }

    fn inline(&mut self, event: Event, line: &mut Line, style: Style, depth: usize) {
        match event {
            Event::Start(_) if depth >= DEEPEST => line.push(&self.flattened(), style),
            Event::Start(Tag::Strong) => self.within(line, Style { bold: true, ..style }, depth),
            Event::Start(Tag::Emphasis) => self.within(line, Style { italic: true, ..style }, depth),
            Event::Start(Tag::Image { dest_url, .. }) => match (self.picture)(&dest_url) {
                Some(picture) => {
                    let mut caption = Line::default();
                    self.within(&mut caption, Style::PLAIN, depth);
                    self.figures.push(Block::Figure(picture, caption));
                }
                None => self.within(line, style, depth),
            },
            Event::Start(Tag::Link { dest_url, .. }) => {
                self.within(line, style, depth);
                if !line.text().ends_with(&*dest_url) {
                    line.push(&format!(" ({dest_url})"), style);
                }
            }
            Event::Start(_) => self.within(line, style, depth),
            Event::Code(code) => line.push(&code, Style { code: true, ..style }),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => line.push(&text, style),
            _ => line.push(" ", style),
        }
    }

    /// All the text up to the end of the open tag.
    fn flattened(&mut self) -> String {
        let (mut text, mut open) = (String::new(), 1);
        while open > 0 {
            match self.events.next() {
                Some(Event::Start(_)) => open += 1,
                Some(Event::Text(part) | Event::Code(part) | Event::Html(part) | Event::InlineHtml(part)) => {
                    text += &part
                }
                Some(Event::End(_)) | None => open -= 1,
                Some(_) => text.push(' '),
            }
        }
        text
    }
}
