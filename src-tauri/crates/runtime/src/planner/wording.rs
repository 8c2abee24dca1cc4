//! What the user's own words hold. A small model fills in every field that it is offered, so its reply is held
//! against them.

use study::{PlanSetup, Planning};

const SMALL_NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";
const OTHER_NUMBERS: [(&str, f64); 8] = [
    ("half", 0.5),
    ("fifteen", 15.0),
    ("twenty", 20.0),
    ("thirty", 30.0),
    ("forty", 40.0),
    ("fifty", 50.0),
    ("ninety", 90.0),
    ("hundred", 100.0),
];

/// Lower-case words, divided at punctuation and at the humps of `camelCase`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// The request and the user's answers, in lower case.
pub(crate) fn said(setup: &PlanSetup, planning: &Planning) -> String {
    let answers = planning.answers.iter().filter_map(|(_, answer)| answer.as_deref());
    [setup.request.as_str()].into_iter().chain(answers).collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Every number that the text may mean, less its sign. A comma may group thousands, be decimal, or end a number.
fn numbers(text: &str) -> Vec<f64> {
    let read = |word: &str| word.trim_end_matches('.').trim_matches(['+', '-', 'e', 'E']).parse::<f64>().ok();
    let mut found = Vec::new();
    for text in [text.to_owned(), text.replace(',', ""), text.replace(',', ".")] {
        for within in [".", ".eE+-"] {
            found.extend(text.split(|it: char| !it.is_ascii_digit() && !within.contains(it)).filter_map(read));
        }
    }
    found
}

fn is_same(said: f64, number: f64) -> bool {
    (said - number.abs()).abs() <= 1e-9 * said
}

/// Whether the text holds this number in digits, whatever its sign.
pub(crate) fn holds_number(text: &str, number: f64) -> bool {
    numbers(text).into_iter().any(|said| is_same(said, number))
}

/// Whether the text holds this number in digits or in a word.
pub(super) fn holds_amount(text: &str, number: f64) -> bool {
    let named = SMALL_NUMBERS.split(' ').zip((0..).map(f64::from)).chain(OTHER_NUMBERS);
    let said = words(text);
    holds_number(text, number)
        || named.into_iter().any(|(name, value)| is_same(value, number) && said.iter().any(|word| word == name))
}

/// Whether the text holds this number before a sign or word for per cent.
pub(super) fn holds_percentage(text: &str, number: f64) -> bool {
    let mut signs = ["%", "percent", "per cent"].into_iter().flat_map(|sign| text.match_indices(sign));
    signs.any(|(at, _)| text[..at].split_whitespace().next_back().is_some_and(|word| holds_amount(word, number)))
}

/// The words of a column's name that are among those `said`. A unit at its end, such as `mm`, does not count.
pub(super) fn named_words(column: &str, said: &[String]) -> Vec<String> {
    let named = |spelling: &str| -> Vec<String> {
        let telling = words(spelling).into_iter().enumerate().filter(|(index, word)| *index == 0 || word.len() > 2);
        telling.map(|(_, word)| word).filter(|word| said.contains(word)).collect()
    };
    // `bodyMass` is said as "body mass", or as "bodymass" where the user copied it.
    [column, &column.to_lowercase()].into_iter().map(named).max_by_key(Vec::len).unwrap_or_default()
}
