//! As much of XML as arXiv's feeds and Europe PMC's articles need. No entity of a document's own is expanded.

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

const DEEPEST: usize = 100;

/// A piece of text has no name.
#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    pub text: String,
    pub children: Vec<Node>,
    attributes: Vec<(String, String)>,
}

impl Node {
    /// The root element.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (mut reader, mut open) =
            (quick_xml::Reader::from_str(std::str::from_utf8(bytes).ok()?), vec![Self::default()]);
        let text = |text: String| Self { text, ..Self::default() };
        loop {
            let finished = match reader.read_event().ok()? {
                Event::Start(_) if open.len() > DEEPEST => return None,
                Event::Start(start) => {
                    open.push(Self::of(&start));
                    continue;
                }
                Event::Empty(start) => Self::of(&start),
                Event::End(_) => open.pop()?,
                Event::Text(piece) => text(piece.xml10_content().into_owned()),
                Event::CData(piece) => text(piece.xml10_content().into_owned()),
                Event::GeneralRef(name) => {
                    text(quick_xml::escape::unescape(&format!("&{};", &*name)).map_or(" ".to_owned(), Into::into))
                }
                Event::Eof if open.len() == 1 => {
                    return open.pop()?.children.into_iter().find(|it| !it.name.is_empty());
                }
                Event::Eof => return None,
                _ => continue,
            };
            open.last_mut()?.children.push(finished);
        }
    }

    fn of(start: &BytesStart) -> Self {
        let attributes = start.attributes().flatten().filter_map(|it| {
            Some((
                it.key.local_name().into_inner().to_owned(),
                it.normalized_value(XmlVersion::default()).ok()?.into_owned(),
            ))
        });
        Self { name: start.local_name().into_inner().to_owned(), attributes: attributes.collect(), ..Self::default() }
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    /// The text of its first child of this name, on one line.
    pub fn field(&self, name: &'static str) -> String {
        let pieces = self.all(name).take(1).flat_map(|child| &child.children).map(|piece| piece.text.as_str());
        study::excerpt(&pieces.collect::<String>(), usize::MAX)
    }
}
