//! Writing a number with as many digits as its interval bears.

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

fn magnitude(value: f64) -> i32 {
    value.abs().log10().floor() as i32
}

/// The place of the last digit that is worth writing, as a power of ten.
pub fn last_place(value: f64, interval: Option<(f64, f64)>, digits: i32) -> i32 {
    match interval.map(|(low, high)| (high - low) / 2.0).filter(|half| half.is_normal()) {
        // Two digits of the half-width, and a third if the value would have fewer than three.
        Some(half) if value.abs() > half => (magnitude(half) - 1).min(magnitude(value) - 2),
        // The interval of a ratio can be wider than its value, and still exclude zero.
        Some(half) if value != 0.0 && interval.is_some_and(|(low, high)| low * high > 0.0) => {
            (magnitude(half) - 1).min(magnitude(value) - 1)
        }
        Some(half) => magnitude(half) - 1,
        None if value == 0.0 || (value.fract() == 0.0 && value.abs() < 1e9) => 0,
        // A value that was rounded already has no further digits to show.
        None => {
            let decimals = format!("{value:.*e}", 11).parse::<f64>().unwrap_or(value).to_string();
            let decimals = decimals.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32);
            (magnitude(value) + 1 - digits).max(-decimals)
        }
    }
}

pub fn written(value: f64, last_place: i32) -> String {
    let text = if value == 0.0
        || ((-4..7).contains(&magnitude(value)) && last_place >= -12)
        || magnitude(value) < last_place
    {
        format!("{value:.*}", (-last_place).clamp(0, 12) as usize)
    } else {
        let text = format!("{value:.*e}", (magnitude(value) - last_place).clamp(0, 12) as usize);
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        let raised = exponent.chars().map(|it| it.to_digit(10).map_or('⁻', |digit| SUPERSCRIPTS[digit as usize]));
        format!("{mantissa} × 10{}", raised.collect::<String>())
    };
    let is_zero = text.chars().all(|character| "-0.".contains(character));
    if is_zero { text.replace('-', "") } else { text.replace('-', "−") }
}

/// A p-value, with two digits.
pub fn chance(p: f64) -> String {
    if p < 1e-300 { "< 10⁻³⁰⁰".to_owned() } else { written(p, (magnitude(p) - 1).min(-2)) }
}

/// A number that has no interval.
pub fn plain(value: f64) -> String {
    written(value, last_place(value, None, 4))
}

/// An estimate and its interval, such as "2.36" and "0.65 to 4.07".
pub fn estimate(value: f64, low: Option<f64>, high: Option<f64>) -> [String; 2] {
    let place = last_place(value, low.zip(high), 3);
    // The lower end of a ratio may be far smaller than its interval is wide.
    let own = |end: f64| {
        if end > 0.0 && high > Some(20.0 * end) { place.min(magnitude(end) - 1).max(place - 2) } else { place }
    };
    let end = |end: Option<f64>| end.map_or("no limit".to_owned(), |end| written(end, own(end)));
    [written(value, place), format!("{} to {}", end(low), end(high))]
}

/// As a sentence has it, such as "p = 0.0092".
pub fn p_is(p: f64) -> String {
    let shown = chance(p);
    if shown.starts_with('<') { format!("p {shown}") } else { format!("p = {shown}") }
}

/// Such as "1 row" or "12 rows".
pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Such as "a, b and c".
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
