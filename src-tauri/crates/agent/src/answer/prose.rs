//! Cutting the model's text into references, files, numbers and plain words.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, PartialEq)]
pub(crate) enum Piece<'a> {
    Words(&'a str),
    /// What stands between double braces.
    Reference(&'a str),
    /// A span or a block of code: what it holds, and the whole of it.
    Code(&'a str, &'a str),
    Link {
        is_picture: bool,
        caption: &'a str,
        target: &'a str,
    },
    /// A DOI that the model typed.
    Doi(&'a str),
    /// As it was typed, and each value that it may mean.
    Number(&'a str, Vec<f64>),
}

static PIECES: LazyLock<Regex> = LazyLock::new(|| {
    let doi = format!("(?<doi>{})", papers::doi::PATTERN);
    let kinds = [
        r"`?\{\{(?<reference>(?s:.+?))\}\}`?",
        r"```[^\n`]*\n(?<block>(?s:.*?))```",
        r"`(?<span>[^`\n]+)`",
        r"(?<picture>!?)\[(?<caption>(?:[^\[\]]|\[[^\[\]]*\])*)\]\(<?(?<target>[^()<>\n]+)>?\)",
        &doi,
        // The number of an item or a heading, an address, and a name such as CO2 or IL-6.
        r"(?<words>(?m:^[ \t>#*]*\d{1,2}[.)]\s)|https?://\S+|[\p{Cased}_][\p{Cased}_\d]*(?:-\d+\b)?[\p{Cased}_\d]*)",
        r"(?<number>(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+−]?\d+)?)",
    ];
    Regex::new(&kinds.join("|")).expect("the pattern is valid")
});

/// Digits of any script come in runs of ten, from zero.
fn ascii_digit(character: char) -> char {
    let is_digit = |code: &u32| char::from_u32(*code).is_some_and(char::is_numeric);
    match character {
        '−' => '-',
        other if other.is_ascii() => other,
        other => char::from(b'0' + ((0..other as u32).rev().take_while(is_digit).count() % 10) as u8),
    }
}

fn readings(typed: &str) -> Vec<f64> {
    let plain: String = typed.chars().map(ascii_digit).collect();
    let has_thousands = plain.split(',').skip(1).all(|group| group.split('.').next().is_some_and(|it| it.len() == 3));
    let [with_point, with_comma] = [plain.replace(',', ""), plain.replace('.', "").replace(',', ".")];
    let spellings =
        if has_thousands && !plain.starts_with("0,") { vec![with_point, with_comma] } else { vec![with_comma] };
    let spellings = spellings.into_iter().take(if plain.contains(',') { 2 } else { 1 });
    let mut values: Vec<f64> = spellings.filter_map(|it| it.parse().ok()).filter(|it: &f64| it.is_finite()).collect();
    // A date or a version is read by its first part.
    values.extend(
        plain
            .split(['.', ',', 'e', 'E'])
            .find_map(|it| it.parse::<f64>().ok())
            .filter(|it| values.is_empty() && it.is_finite()),
    );
    values
}

pub(crate) fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for found in PIECES.captures_iter(text).filter(|found| found.name("words").is_none()) {
        let (whole, part) = (found.get_match(), |name: &str| found.name(name).map(|it| it.as_str()));
        pieces.push(Piece::Words(&text[end..whole.start()]));
        end = whole.end();
        if let Some(doi) = part("doi").map(papers::doi::trimmed) {
            end = whole.start() + doi.len();
            pieces.push(if papers::doi::parse(doi).is_some() { Piece::Doi(doi) } else { Piece::Words(doi) });
            continue;
        }
        pieces.push(match (part("reference"), part("block").or(part("span")), part("target")) {
            (Some(reference), ..) => Piece::Reference(reference.trim()),
            (_, Some(code), _) => Piece::Code(code, whole.as_str()),
            (.., Some(target)) => Piece::Link {
                is_picture: part("picture") == Some("!"),
                caption: part("caption").unwrap_or_default(),
                target: target.trim(),
            },
            _ => Piece::Number(whole.as_str(), readings(whole.as_str())),
        });
    }
    pieces.push(Piece::Words(&text[end..]));
    pieces.retain(|piece| *piece != Piece::Words(""));
    pieces
}

/// Every value that the numbers of a text may mean, those within names and code too.
pub(crate) fn numbers_in(text: &str) -> impl Iterator<Item = f64> {
    let pieces = text
        .split(|it: char| !(it.is_numeric() || ".,".contains(it)))
        .map(|it| it.trim_matches(',').trim_end_matches('.'));
    let whole = self::pieces(text)
        .into_iter()
        .flat_map(|piece| if let Piece::Number(_, values) = piece { values } else { Vec::new() });
    pieces
        .flat_map(|piece| std::iter::once(piece).chain(piece.split(',').filter(|_| piece.matches(',').count() > 1)))
        .flat_map(readings)
        .chain(whole)
}
