//! Recognising a DOI, however it is written.

use std::sync::LazyLock;

use regex::Regex;

/// A DOI in running text, with what may introduce it. `trimmed` then finds its end.
pub const PATTERN: &str = r#"(?i:https?://(?:dx\.)?doi\.org/|doi: ?)?\b10\.\d{4,9}/[!#-&(-Z\\^_a-z~]{3,}"#;

/// Without the punctuation of the sentence around it. Brackets in pairs are the DOI's own.
pub fn trimmed(mut text: &str) -> &str {
    loop {
        let is_unpaired =
            |open, close| text.ends_with(close) && text.matches(open).count() < text.matches(close).count();
        if !(text.ends_with(['.', ',', ';', ':', '!', '?', '*', '_']) || is_unpaired('(', ')') || is_unpaired('<', '>'))
        {
            return text;
        }
        text = &text[..text.len() - 1];
    }
}

/// The DOI that the whole of a text is, bare and in lower case.
pub fn parse(text: &str) -> Option<String> {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(https?://(?:dx\.)?doi\.org/)|doi: ?)?(10\.[0-9]{4,9}(?:\.[0-9]+)*(?:/|%2f)[!-~]+)$")
            .expect("the pattern is valid")
    });
    let text = text.trim().to_lowercase();
    let found = WHOLE.captures(&text).filter(|_| text.len() <= 300)?;
    let doi = match found.get(1) {
        Some(_) => percent_encoding::percent_decode_str(&found[2]).decode_utf8().ok()?.into_owned(),
        None => found[2].to_owned(),
    };
    // Such a step would lead a request to another route of the service.
    (doi.contains('/') && !doi.split('/').any(|step| [".", ".."].contains(&step))).then_some(doi)
}
