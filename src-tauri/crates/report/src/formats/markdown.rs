//! A document as Markdown.

use host::markdown_text;

use crate::document::{Block, Document, Line, Span, Table};

impl Document {
    /// Figures and the evaluator's record are named as files that lie beside it.
    pub fn markdown(&self) -> String {
        format!("# {}\n\n{}\n", heading(&self.title), blocks(&self.blocks, true))
    }

    /// With the figures inside it.
    pub fn markdown_alone(&self) -> String {
        let address = |it: &crate::Picture| format!("\n[{}]: {}", markdown_text(&it.name), it.data_address());
        let addresses: String = self.pictures().map(address).collect();
        format!("# {}\n\n{}\n{addresses}\n", heading(&self.title), blocks(&self.blocks, false))
    }
}

/// A model's Markdown with nothing in it that a viewer would run or load. A figure leaves its caption.
pub fn as_plain_markdown(markdown: &str) -> String {
    blocks(&crate::prose::blocks(markdown, &|_| None), false)
}

fn heading(text: &str) -> String {
    markdown_text(text).replace(" #", " \\#")
}

fn blocks(all: &[Block], has_files: bool) -> String {
    let line = |line: &Line| line.0.iter().map(|it| span(it, has_files)).collect::<String>().trim().to_owned();
    let block = |block: &Block| match block {
        Block::Heading(level, text) => format!("{} {}", "#".repeat(*level), heading(text)),
        Block::Paragraph(text) | Block::Note(text) => line(text),
        Block::List(first, items) => {
            let item = |(index, item): (u64, &Vec<Block>)| {
                let mark = first.map_or("- ".to_owned(), |first| format!("{}. ", first + index));
                format!("{mark}{}", blocks(item, has_files).replace('\n', &format!("\n{}", " ".repeat(mark.len()))))
            };
            (0..).zip(items).map(item).collect::<Vec<_>>().join("\n")
        }
        Block::Quote(within) => format!("> {}", blocks(within, has_files).replace('\n', "\n> ")),
        Block::Code(code) => format!("{0}\n{code}\n{0}", fence(code, 3)),
        Block::Table(it) => table(it, &line),
        Block::Figure(picture, caption) => {
            let target = match has_files {
                true => format!("(<{}>)", picture.name.replace(['<', '>', '\\', '\n', '\r'], "_")),
                false => format!("[{}]", markdown_text(&picture.name)),
            };
            format!("![{}]{target}\n\n{}", markdown_text(&caption.0[0].text), line(caption))
        }
        Block::NewPage => "---".to_owned(),
    };
    all.iter().map(block).collect::<Vec<_>>().join("\n\n")
}

fn table(table: &Table, line: &dyn Fn(&Line) -> String) -> String {
    // Even in code, a bar would end the cell.
    let cell = |cell: &Line| line(cell).replace("\\|", "|").replace('|', "\\|");
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = table.numeric_columns().into_iter().map(|is_numeric| if is_numeric { "---:" } else { "---" }.to_owned());
    let mut rows: Vec<_> =
        [&table.header].into_iter().chain(&table.rows).map(|it| row(it.iter().map(cell).collect())).collect();
    rows.insert(1, row(rule.collect()));
    format!("{}\n\n{}", line(&table.caption), rows.join("\n")).trim_start().to_owned()
}

/// More backticks than the text has in a row.
fn fence(text: &str, fewest: usize) -> String {
    "`".repeat(text.split(|it| it != '`').map(|run| run.len() + 1).fold(fewest, usize::max))
}

fn span(Span { text, style }: &Span, has_files: bool) -> String {
    let core = text.trim();
    if core.is_empty() {
        return " ".to_owned();
    }
    let written = match style {
        _ if style.code && core.contains('`') => format!("{0} {core} {0}", fence(core, 1)),
        _ if style.code => format!("`{core}`"),
        _ if style.traced && has_files => format!("[{}](evaluation.json)", markdown_text(core)),
        _ => markdown_text(core),
    };
    let stars = "*".repeat(2 * usize::from(style.bold) + usize::from(style.italic));
    let space = |is_there: bool| if is_there { " " } else { "" };
    format!("{}{stars}{written}{stars}{}", space(text.starts_with(' ')), space(text.ends_with(' ')))
}
