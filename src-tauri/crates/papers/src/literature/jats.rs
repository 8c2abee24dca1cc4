//! An article in JATS as plain text: its title, abstract and body, with tables by row.

use super::xml::Node;

const BLOCKS: [&str; 8] = ["article-title", "title", "p", "caption", "tr", "list-item", "disp-formula", "label"];

/// `None` if it has no body.
pub(super) fn text_of(xml: &[u8]) -> Option<String> {
    let article = Node::parse(xml)?;
    let front = || article.all("front").flat_map(|it| it.all("article-meta"));
    let title = front().flat_map(|it| it.all("title-group")).flat_map(|it| it.all("article-title"));
    let parts = title.chain(front().flat_map(|it| it.all("abstract"))).chain([article.all("body").next()?]);
    let mut text = String::new();
    parts.chain(article.all("floats-group")).for_each(|part| write(part, &mut text));
    let lines = text.lines().map(|line| study::excerpt(line, usize::MAX)).filter(|line| !line.is_empty());
    Some(lines.collect::<Vec<_>>().join("\n"))
}

fn write(node: &Node, text: &mut String) {
    let (before, after) = match node.name.as_str() {
        // It repeats a formula, as a whole LaTeX document.
        "tex-math" => return,
        name if BLOCKS.contains(&name) => ("\n", "\n"),
        "td" | "th" => ("", " | "),
        // An exponent or a reference's number must not run into the number before it.
        "sup" => ("^", ""),
        "break" => (" ", ""),
        _ => ("", ""),
    };
    text.extend([before, &node.text.replace('\n', " ")]);
    node.children.iter().for_each(|child| write(child, text));
    text.push_str(after);
}
