//! Comparing words whatever their layout, and cutting text into passages.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const DASHES: &str = "-‐‑‒–—−";
/// About as much as the embedding model reads well at once.
const PASSAGE_BYTES: usize = 600;
const STEM_CHARACTERS: usize = 6;

/// In lower case, with ligatures parted and accents left out.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.nfkd().filter(|it| !is_combining_mark(*it)).flat_map(char::to_lowercase)
}

/// Spaces, hyphens and quotation marks differ with how a page was laid out. Those that shape a number are kept.
pub fn comparable(text: &str) -> String {
    let (mut kept, mut before) = (String::new(), ' ');
    for character in folded(text) {
        if character.is_numeric() && DASHES.contains(before) {
            kept.push('-');
        } else if character.is_numeric() && before.is_whitespace() && kept.ends_with(is_of_a_number) {
            kept.push(' ');
        }
        if character.is_alphanumeric() || ".,%<>=+≤≥±".contains(character) {
            kept.push(character);
        }
        before = character;
    }
    kept
}

fn is_of_a_number(character: char) -> bool {
    character.is_numeric() || ".,".contains(character)
}

/// Where a quotation begins in a text, both being `comparable`. It may not begin or end within a number.
pub fn find_quotation(text: &str, wanted: &str) -> Option<usize> {
    fn goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
        beyond.next().is_some_and(|next| {
            next.is_numeric() || (is_of_a_number(next) && beyond.next().is_some_and(char::is_numeric))
        })
    }
    let is_whole = |&start: &usize| {
        let (before, after) = (&text[..start], &text[start + wanted.len()..]);
        let is_signed = before.strip_suffix('-').is_some_and(|it| !it.ends_with(char::is_numeric));
        let cuts_its_start = wanted.starts_with(char::is_numeric) && (is_signed || goes_on(before.chars().rev()));
        !(cuts_its_start || (wanted.ends_with(char::is_numeric) && goes_on(after.chars())))
    };
    text.match_indices(wanted).map(|(start, _)| start).find(is_whole).filter(|_| wanted.contains(char::is_alphanumeric))
}

/// The beginnings of a text's words, so that most forms of a word count as one. Chinese and Japanese go by character.
pub fn stems(text: &str) -> Vec<String> {
    let (mut stems, mut word) = (Vec::new(), String::new());
    for character in folded(text).chain([' ']) {
        let stands_alone = character.is_alphabetic() && ('\u{2e80}'..='\u{9fff}').contains(&character);
        if character.is_alphanumeric() && !stands_alone {
            word.push(character);
            continue;
        }
        if !word.is_empty() {
            let singular = word.strip_suffix('s').filter(|it| it.len() > 2).unwrap_or(&word);
            let most = if word.contains(char::is_numeric) { usize::MAX } else { STEM_CHARACTERS };
            stems.push(singular.chars().take(most).collect());
            word.clear();
        }
        stems.extend(stands_alone.then(|| character.to_string()));
    }
    stems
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
