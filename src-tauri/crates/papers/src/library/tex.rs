//! The TeX of a BibTeX field as plain text.

use unicode_normalization::UnicodeNormalization;

/// Each accent's command, and the mark that it puts on the next letter.
const ACCENTS: [(&str, char); 13] = [
    ("`", '\u{300}'),
    ("'", '\u{301}'),
    ("^", '\u{302}'),
    ("~", '\u{303}'),
    ("=", '\u{304}'),
    ("u", '\u{306}'),
    (".", '\u{307}'),
    ("\"", '\u{308}'),
    ("r", '\u{30a}'),
    ("H", '\u{30b}'),
    ("v", '\u{30c}'),
    ("c", '\u{327}'),
    ("k", '\u{328}'),
];

const SYMBOLS: &str = "ss ß o ø O Ø l ł L Ł aa å AA Å ae æ AE Æ oe œ OE Œ textless < textgreater > textbar | \
                       textbackslash \\ textasciitilde ~ textasciicircum ^ textbraceleft { textbraceright } \
                       textendash – textemdash — textquotesingle ' textquoteright ’ textdegree ° pm ± times ×";

pub(super) fn plain(tex: &str) -> String {
    let (mut text, mut accent, mut rest) = (String::new(), None, tex);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        let mut buffer = [0; 4];
        let written = match character {
            '{' | '}' | '$' => continue,
            ' ' if accent.is_some() => continue,
            '~' => " ",
            '\\' => {
                let letters = rest.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(rest.len());
                let (name, after) = rest.split_at(letters.max(rest.chars().next().map_or(0, char::len_utf8)));
                let symbol = SYMBOLS.split(' ').step_by(2).position(|it| it == name);
                let symbol = symbol.and_then(|place| SYMBOLS.split(' ').nth(2 * place + 1));
                rest = if symbol.is_some() { after.trim_start() } else { after };
                if let Some(&(_, mark)) = ACCENTS.iter().find(|(command, _)| *command == name) {
                    accent = Some(mark);
                    continue;
                }
                // A command such as \textit only changes the type of what follows it.
                let sets_the_type = ["it", "em", "bf", "rm", "sc"].contains(&name)
                    || (letters > 1 && after.starts_with('{') && !after.starts_with("{}"));
                symbol.unwrap_or(if sets_the_type { "" } else { name })
            }
            other => other.encode_utf8(&mut buffer),
        };
        text.push_str(written);
        text.extend(accent.take());
    }
    study::excerpt(&text.nfc().collect::<String>().replace("---", "—").replace("--", "–"), usize::MAX)
}
