//! Comparing words whatever their layout, and cutting text into passages.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

const DASHES: &str = "-‐‑‒–—−";
const HYPHENS: &str = "-‐‑\u{ad}";
/// What is left of ≠ once its = is taken out.
const STROKE: char = '\u{338}';
/// About as much as the embedding model reads well at once.
const PASSAGE_BYTES: usize = 600;

/// In lower case, with ligatures parted and accents left out.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.nfkd().filter(|&it| !is_combining_mark(it) || it == STROKE).flat_map(char::to_lowercase)
}

/// A text without its spaces, hyphens and quotation marks, which differ with how a page was laid out. Those that shape
/// a number are kept.
struct Bare {
    text: String,
    /// The places in it that lie within a word.
    joints: Vec<usize>,
}

impl Bare {
    fn of(text: &str) -> Self {
        let (mut kept, mut joints) = (String::new(), Vec::new());
        let (mut before, mut follows_a_gap, mut is_in_a_word, mut follows_a_hyphen) = (' ', false, false, false);
        for character in folded(text) {
            if character.is_numeric() && DASHES.contains(before) {
                kept.push('-');
            } else if character.is_numeric() && follows_a_gap && kept.ends_with(is_of_a_number) {
                kept.push(' ');
            }
            // A script with no capitals may have no spaces between its words either.
            joints.extend((is_in_a_word && character.is_lowercase()).then_some(kept.len()));
            follows_a_hyphen = HYPHENS.contains(character) || (follows_a_hyphen && character.is_whitespace());
            is_in_a_word = character.is_lowercase() || (is_in_a_word && follows_a_hyphen);
            follows_a_gap = !(character.is_alphanumeric() || ".,%<>=+≤≥±".contains(character) || character == STROKE);
            kept.extend((!follows_a_gap).then_some(character));
            before = character;
        }
        Self { text: kept, joints }
    }
}

fn is_of_a_number(character: char) -> bool {
    character.is_numeric() || ".,".contains(character)
}

/// Whether a quotation begins in a text, which `sequel` goes on with. It may not begin or end within a number or a word.
pub fn has_quotation(text: &str, sequel: &str, quotation: &str) -> bool {
    fn goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
        beyond.next().is_some_and(|next| {
            next.is_numeric() || (is_of_a_number(next) && beyond.next().is_some_and(char::is_numeric))
        })
    }
    let (own_length, wanted) = (Bare::of(text).text.len(), Bare::of(quotation).text);
    let Bare { text, joints } = Bare::of(&format!("{text}\n{sequel}"));
    let is_whole = |start: usize| {
        let (before, after) = (&text[..start], &text[start + wanted.len()..]);
        let is_signed = before.strip_suffix('-').is_some_and(|it| !it.ends_with(char::is_numeric));
        let cuts_its_start = wanted.starts_with(char::is_numeric) && (is_signed || goes_on(before.chars().rev()));
        let cuts_its_end = wanted.ends_with(char::is_numeric) && goes_on(after.chars());
        let cuts_a_word = [start, start + wanted.len()].iter().any(|place| joints.binary_search(place).is_ok());
        !(cuts_its_start || cuts_its_end || cuts_a_word)
    };
    wanted.contains(char::is_alphanumeric)
        && text.match_indices(&wanted).any(|(start, _)| start < own_length && is_whole(start))
}

/// A text's words, with no accents and no capitals.
pub(crate) fn words(text: &str) -> impl Iterator<Item = String> {
    text.unicode_words().map(|word| if word.is_ascii() { word.to_ascii_lowercase() } else { folded(word).collect() })
}

/// What the forms of an English word have in common.
pub(crate) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

pub(crate) fn stems(text: &str) -> Vec<String> {
    words(text).map(|word| stem(&word)).collect()
}

/// Whether two titles name one work. Either may lack a subtitle, or differ in a word of five.
pub fn is_same_title(first: &str, second: &str) -> bool {
    let (mut shorter, mut longer) = (stems(first), stems(second));
    if shorter.len() > longer.len() {
        std::mem::swap(&mut shorter, &mut longer);
    }
    let shared = shorter.iter().filter(|stem| longer.contains(stem)).count();
    let is_its_start = longer.starts_with(&shorter) && 3 * shorter.len() >= longer.len();
    !shorter.is_empty() && (is_its_start || 5 * shared >= 4 * longer.len())
}

/// Parts of a few sentences, each on one line.
pub fn passages(text: &str) -> Vec<String> {
    let mut passages = vec![String::new()];
    for word in text.split_whitespace().flat_map(|word| word.split_inclusive('。')) {
        let Some(last) = passages.last_mut() else { break };
        let ends_a_sentence = last.ends_with(['.', '?', '!', '。']) && !word.starts_with(char::is_lowercase);
        if last.len() > PASSAGE_BYTES * 3 / 2 || (last.len() > PASSAGE_BYTES * 2 / 3 && ends_a_sentence) {
            passages.push(word.to_owned());
        } else {
            last.extend([if last.is_empty() { "" } else { " " }, word]);
        }
    }
    passages.retain(|passage| !passage.is_empty());
    passages
}

/// Such as `okafor2021`. Several papers may get the same.
pub fn key_of(paper: &study::Paper) -> String {
    let name = paper.authors.first().map_or(&paper.title, |author| &author.family);
    let letters: String = folded(name).filter(char::is_ascii_alphanumeric).take(20).collect();
    let letters =
        if letters.starts_with(|it: char| it.is_ascii_alphabetic()) { letters } else { format!("paper{letters}") };
    paper.year.map_or_else(|| letters.clone(), |year| format!("{letters}{year}"))
}

/// Divides a name that is written with the family name last. That begins at a particle, as in "Ada van der Meer".
pub(crate) fn author_named(name: &str) -> study::Author {
    let words: Vec<_> = name.split_whitespace().collect();
    // A script with no capitals may well put the family name first.
    let last = if name.contains(char::is_uppercase) { words.len().saturating_sub(1) } else { 0 };
    let start = (1..last).find(|&at| words[at].starts_with(char::is_lowercase)).unwrap_or(last);
    study::Author { family: words[start..].join(" "), given: words[..start].join(" ") }
}
