//! Shortening a text.

/// The start of a text, on one line, for places where its length must not matter.
pub fn excerpt(text: &str, characters: usize) -> String {
    let mut words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let start: String = words.by_ref().take(characters).collect();
    let ellipsis = if words.nth(1).is_some() { "…" } else { "" };
    format!("{}{ellipsis}", start.trim_end())
}
