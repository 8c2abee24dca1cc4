//! A document as one page that loads nothing and runs nothing.

use serde_json::json;
use study::Result;

use crate::document::{Block, Document, Line, Span, Table};
use crate::templates::{self, escaped};

impl Document {
    pub fn html(&self) -> Result<String> {
        templates::render("report.html", &json!({"title": self.title, "body": blocks(&self.blocks)}))
    }
}

fn blocks(all: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(level, text) => format!("<h{level}>{}</h{level}>", escaped(text)),
        Block::Paragraph(text) => format!("<p dir=\"auto\">{}</p>", line(text)),
        Block::Note(text) => format!("<p class=\"note\">{}</p>", line(text)),
        Block::List(first, items) => {
            let items: String = items.iter().map(|item| format!("<li>{}</li>\n", blocks(item))).collect();
            first.map_or(format!("<ul>\n{items}</ul>"), |first| format!("<ol start=\"{first}\">\n{items}</ol>"))
        }
        Block::Quote(within) => format!("<blockquote>{}</blockquote>", blocks(within)),
        Block::Code(code) => format!("<pre><code>{}</code></pre>", escaped(code)),
        Block::Table(it) => table(it),
        Block::Figure(picture, caption) => format!(
            "<figure><img src=\"{}\" alt=\"{}\"><figcaption dir=\"auto\">{}</figcaption></figure>",
            picture.data_address(),
            escaped(&caption.text()),
            line(caption)
        ),
        Block::NewPage => "<hr>".to_owned(),
    };
    all.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn table(table: &Table) -> String {
    let numeric = table.numeric_columns();
    let row = |tag: &str, cells: &[Line]| {
        let cell = |(cell, &is_numeric): (&Line, &bool)| {
            format!("<{tag}{}>{}</{tag}>", if is_numeric { " class=\"number\"" } else { "" }, line(cell))
        };
        format!("<tr>{}</tr>\n", cells.iter().zip(&numeric).map(cell).collect::<String>())
    };
    let caption =
        if table.caption.is_empty() { String::new() } else { format!("<caption>{}</caption>", line(&table.caption)) };
    let rows: String = table.rows.iter().map(|cells| row("td", cells)).collect();
    format!(
        "<div class=\"table\"><table>{caption}<thead>{}</thead><tbody>\n{rows}</tbody></table></div>",
        row("th", &table.header)
    )
}

fn line(line: &Line) -> String {
    let span = |Span { text, style }: &Span| {
        let tags = [("code", style.code), ("em", style.italic), ("strong", style.bold)];
        tags.iter().filter(|(_, is_on)| *is_on).fold(escaped(text), |text, (tag, _)| format!("<{tag}>{text}</{tag}>"))
    };
    line.0.iter().map(span).collect()
}
