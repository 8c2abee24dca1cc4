//! References as BibTeX and as RIS.

use study::{Author, Paper, PaperKind, excerpt};

const RETRACTED: &str = "Retracted";

fn on_one_line(text: &str) -> String {
    excerpt(&text.replace(char::is_control, " "), usize::MAX)
}

/// Nothing of a record may act as a command in the user's document, or unbalance BibTeX's braces.
fn in_tex(text: &str) -> String {
    let escape = |character| match character {
        '\\' => "\\textbackslash{}".to_owned(),
        '{' => "\\textbraceleft{}".to_owned(),
        '}' => "\\textbraceright{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '&' | '%' | '$' | '#' | '_' => format!("\\{character}"),
        other => other.to_string(),
    };
    on_one_line(text).chars().map(escape).collect()
}

fn first_and_last_page(paper: &Paper) -> (&str, &str) {
    let (first, last) = paper.pages.split_once(['-', '–']).unwrap_or((&paper.pages, ""));
    (first.trim(), last.trim_start_matches('-').trim())
}

pub fn bibtex(papers: &[&Paper]) -> String {
    let entry = |paper: &&Paper| {
        let (kind, venue) = match paper.kind {
            PaperKind::Article => ("article", "journal"),
            PaperKind::Proceedings => ("inproceedings", "booktitle"),
            PaperKind::Chapter => ("incollection", "booktitle"),
            PaperKind::Book => ("book", "series"),
            PaperKind::Other => ("misc", "howpublished"),
        };
        // A comma or an "and" would part a name that is not in braces.
        let part = |name: &str| {
            if name.contains(',') || name.contains(" and ") { format!("{{{}}}", in_tex(name)) } else { in_tex(name) }
        };
        let name = |Author { family, given }: &Author| match given.is_empty() {
            true => format!("{{{}}}", in_tex(family)),
            false => format!("{}, {}", part(family), part(given)),
        };
        // Styles read these two fields as they are.
        let verbatim = |text: &str| on_one_line(text).replace(['{', '}', '\\'], "");
        let (first, last) = first_and_last_page(paper);
        let fields = [
            ("author", paper.authors.iter().map(name).collect::<Vec<_>>().join(" and ")),
            // The second pair of braces keeps its capitals.
            ("title", if paper.title.is_empty() { String::new() } else { format!("{{{}}}", in_tex(&paper.title)) }),
            (venue, in_tex(&paper.venue)),
            ("publisher", in_tex(&paper.publisher)),
            ("year", paper.year.map(|year| year.to_string()).unwrap_or_default()),
            ("volume", in_tex(&paper.volume)),
            ("number", in_tex(&paper.issue)),
            ("pages", in_tex(&if last.is_empty() { first.to_owned() } else { format!("{first}--{last}") })),
            ("doi", verbatim(&paper.doi)),
            ("eprint", verbatim(&paper.arxiv)),
            ("archiveprefix", if paper.arxiv.is_empty() { "" } else { "arXiv" }.to_owned()),
            ("note", if paper.is_retracted { RETRACTED } else { "" }.to_owned()),
        ];
        let lines = fields.iter().filter(|(_, value)| !value.is_empty());
        let lines: String = lines.map(|(name, value)| format!("  {name} = {{{value}}},\n")).collect();
        format!("@{kind}{{{},\n{lines}}}\n", paper.key)
    };
    papers.iter().map(entry).collect::<Vec<_>>().join("\n")
}

pub fn ris(papers: &[&Paper]) -> String {
    let entry = |paper: &&Paper| {
        let kind = match paper.kind {
            PaperKind::Article => "JOUR",
            PaperKind::Proceedings => "CPAPER",
            PaperKind::Chapter => "CHAP",
            PaperKind::Book => "BOOK",
            PaperKind::Other => "GEN",
        };
        let name =
            |it: &Author| if it.given.is_empty() { it.family.clone() } else { format!("{}, {}", it.family, it.given) };
        let names: Vec<_> = paper.authors.iter().map(name).collect();
        let year = paper.year.map(|year| year.to_string()).unwrap_or_default();
        let address =
            if paper.arxiv.is_empty() { String::new() } else { format!("https://arxiv.org/abs/{}", paper.arxiv) };
        let (first, last) = first_and_last_page(paper);
        let fields = [("TY", kind), ("ID", &paper.key)]
            .into_iter()
            .chain(names.iter().map(|name| ("AU", name.as_str())))
            .chain([
                ("TI", paper.title.as_str()),
                ("T2", &paper.venue),
                ("PB", &paper.publisher),
                ("PY", &year),
                ("VL", &paper.volume),
                ("IS", &paper.issue),
                ("SP", first),
                ("EP", last),
                ("DO", &paper.doi),
                ("UR", &address),
                ("N1", if paper.is_retracted { RETRACTED } else { "" }),
            ]);
        let lines = fields.filter(|(_, value)| !value.is_empty());
        lines.map(|(tag, value)| format!("{tag}  - {}\r\n", on_one_line(value))).collect::<String>() + "ER  - \r\n"
    };
    papers.iter().map(entry).collect::<Vec<_>>().join("\r\n")
}
