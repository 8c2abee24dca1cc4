//! A document as a Word file, with styles, lists and tables that can be edited.

use std::io::{Cursor, Write};

use serde_json::json;
use study::{Failure, Result};
use unicode_bidi::{Direction, get_base_direction};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{NO_PICTURE, TALLEST_FIGURE, TEXT_WIDTH};
use crate::document::{Block, Document, Line, Span, Table};
use crate::picture::Picture;
use crate::templates::{self, escaped};

const PARTS: [&str; 4] = ["styles", "numbering", "settings", "footer"];
const KEEP_WITH_NEXT: &str = "<w:keepNext/>";
/// Word measures pictures in English metric units, and all else in twentieths of a point.
const METRIC_UNITS_IN_A_POINT: f32 = 12_700.0;

#[derive(Default)]
struct Body {
    xml: String,
    pictures: Vec<Vec<u8>>,
    /// The first number and the depth of each.
    lists: Vec<(Option<u64>, usize)>,
    begins_a_page: bool,
}

impl Document {
    pub fn docx(&self) -> Result<Vec<u8>> {
        let mut body = Body { xml: paragraph("Title", "", &self.title.as_str().into()), ..Body::default() };
        self.blocks.iter().try_for_each(|block| body.add(block, "Normal", "", 0))?;
        let facts = json!({"body": body.xml, "pictures": body.pictures.len(), "lists": body.lists, "parts": PARTS});
        let fixed = [
            ("[Content_Types].xml", "types.xml"),
            ("_rels/.rels", "package.rels"),
            ("word/_rels/document.xml.rels", "document.rels"),
            ("word/document.xml", "document.xml"),
        ];
        let fixed = fixed.map(|(path, template)| (path.to_owned(), template.to_owned()));
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let mut add = |path: String, content: &[u8]| {
            archive.start_file(path, SimpleFileOptions::default()).map_err(Failure::internal)?;
            archive.write_all(content).map_err(Failure::internal)
        };
        for (path, template) in fixed.into_iter().chain(PARTS.map(|it| (format!("word/{it}.xml"), format!("{it}.xml"))))
        {
            add(path, templates::render(&format!("word/{template}"), &facts)?.as_bytes())?;
        }
        (1..).zip(&body.pictures).try_for_each(|(number, png)| add(format!("word/media/{number}.png"), png))?;
        Ok(archive.finish().map_err(Failure::internal)?.into_inner())
    }
}

impl Body {
    /// `style` and `properties` are for a paragraph in this place.
    fn add(&mut self, block: &Block, style: &str, properties: &str, depth: usize) -> Result<()> {
        let xml = match block {
            Block::Heading(level, text) => {
                let properties = if std::mem::take(&mut self.begins_a_page) { "<w:pageBreakBefore/>" } else { "" };
                paragraph(&format!("Heading{}", level - 1), properties, &text.into())
            }
            Block::Paragraph(line) => paragraph(style, properties, line),
            Block::Note(line) => paragraph("Note", "", line),
            Block::List(first, items) => {
                self.lists.push((*first, depth + 1));
                let marked =
                    format!("<w:numPr><w:ilvl w:val=\"0\"/><w:numId w:val=\"{}\"/></w:numPr>", self.lists.len());
                let indented = format!("<w:ind w:left=\"{}\"/>", 360 * (depth + 1));
                let mut blocks = items.iter().flat_map(|item| item.iter().enumerate());
                return blocks.try_for_each(|(at, it)| {
                    self.add(it, style, if at == 0 { &marked } else { &indented }, depth + 1)
                });
            }
            Block::Quote(within) => return within.iter().try_for_each(|it| self.add(it, "Quote", "", depth)),
            Block::Code(code) => {
                let lines: Vec<_> =
                    code.lines().map(|it| format!("<w:t xml:space=\"preserve\">{}</w:t>", escaped(it))).collect();
                format!("<w:p><w:pPr><w:pStyle w:val=\"Code\"/></w:pPr><w:r>{}</w:r></w:p>\n", lines.join("<w:br/>"))
            }
            Block::Table(it) => table(it),
            Block::Figure(picture, caption) => self.picture(picture, caption)? + &paragraph("Caption", "", caption),
            Block::NewPage => {
                self.begins_a_page = true;
                return Ok(());
            }
        };
        self.xml += &xml;
        Ok(())
    }

    fn picture(&mut self, picture: &Picture, caption: &Line) -> Result<String> {
        let drawn = picture.decode().and_then(|it| Some((it.png()?, it.size_within(TEXT_WIDTH, TALLEST_FIGURE))));
        let Some((png, size)) = drawn else { return Ok(paragraph("Note", KEEP_WITH_NEXT, &NO_PICTURE.into())) };
        self.pictures.push(png);
        let [width, height] = [size.0, size.1].map(|points| (points * METRIC_UNITS_IN_A_POINT) as u64);
        let facts = json!({"number": self.pictures.len(), "width": width, "height": height, "description": escaped(&caption.text())});
        let run = templates::render("word/picture.xml", &facts)?;
        Ok(format!("<w:p><w:pPr>{KEEP_WITH_NEXT}<w:jc w:val=\"center\"/></w:pPr>{run}</w:p>\n"))
    }
}

fn paragraph(style: &str, properties: &str, line: &Line) -> String {
    let is_from_the_right = |text: &str| get_base_direction(text) == Direction::Rtl;
    let run = |Span { text, style }: &Span| {
        let marks = [
            (style.code, "<w:rFonts w:ascii=\"Courier New\" w:hAnsi=\"Courier New\"/>"),
            (style.bold, "<w:b/><w:bCs/>"),
            (style.italic, "<w:i/><w:iCs/>"),
            (is_from_the_right(text), "<w:rtl/>"),
        ];
        let marks: String = marks.iter().filter(|(is_on, _)| *is_on).map(|(_, mark)| *mark).collect();
        format!("<w:r><w:rPr>{marks}</w:rPr><w:t xml:space=\"preserve\">{}</w:t></w:r>", escaped(text))
    };
    // The schema has the direction after the numbering, and before indents and alignment.
    let (early, late) =
        properties.split_at(properties.find("<w:ind").or(properties.find("<w:jc")).unwrap_or(properties.len()));
    let direction = if is_from_the_right(&line.text()) { "<w:bidi/>" } else { "" };
    let runs: String = line.0.iter().map(run).collect();
    format!("<w:p><w:pPr><w:pStyle w:val=\"{style}\"/>{early}{direction}{late}</w:pPr>{runs}</w:p>\n")
}

fn table(table: &Table) -> String {
    let numeric = table.numeric_columns();
    let length = |column: usize| {
        let cells = table.rows.iter().map(|row| row[column].text().chars().count());
        let words = table.header[column].text().split(' ').map(|word| word.chars().count()).max();
        cells.chain(words).max().unwrap_or(0).min(50) as f32 + 3.0
    };
    let lengths: Vec<_> = (0..numeric.len()).map(length).collect();
    let widths: Vec<_> =
        lengths.iter().map(|it| (20.0 * TEXT_WIDTH * it / lengths.iter().sum::<f32>()) as u32).collect();
    let row = |(at, cells): (usize, &Vec<Line>)| {
        let cell = |(column, cell): (usize, &Line)| {
            let keep = if at < table.rows.len().min(12) { KEEP_WITH_NEXT } else { "" };
            let properties = format!("{keep}{}", if numeric[column] { "<w:jc w:val=\"right\"/>" } else { "" });
            let (rule, cell) = match at {
                0 => ("<w:tcBorders><w:bottom w:val=\"single\" w:sz=\"4\"/></w:tcBorders>", &cell.in_bold()),
                _ => ("", cell),
            };
            let (width, content) = (widths[column], paragraph("Cell", &properties, cell));
            format!("<w:tc><w:tcPr><w:tcW w:w=\"{width}\" w:type=\"dxa\"/>{rule}</w:tcPr>{content}</w:tc>")
        };
        let (repeats, cells) = (if at == 0 { "<w:tblHeader/>" } else { "" }, cells.iter().enumerate().map(cell));
        format!("<w:tr><w:trPr><w:cantSplit/>{repeats}</w:trPr>{}</w:tr>\n", cells.collect::<String>())
    };
    let caption =
        if table.caption.is_empty() { String::new() } else { paragraph("Caption", KEEP_WITH_NEXT, &table.caption) };
    let grid: String = widths.iter().map(|width| format!("<w:gridCol w:w=\"{width}\"/>")).collect();
    let rows: String = [&table.header].into_iter().chain(&table.rows).enumerate().map(row).collect();
    format!(
        "{caption}<w:tbl><w:tblPr><w:tblStyle w:val=\"Ruled\"/><w:tblW w:w=\"5000\" w:type=\"pct\"/></w:tblPr>\
         <w:tblGrid>{grid}</w:tblGrid>{rows}</w:tbl>{}",
        paragraph("Cell", "", &Line::default())
    )
}
