//! Writing a number with as many digits as its interval bears.

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

fn magnitude(value: f64) -> i32 {
    value.abs().log10().floor() as i32
}

/// The place of the last digit that is worth writing, as a power of ten.
pub(super) fn last_place(value: f64, interval: Option<(f64, f64)>, digits: i32) -> i32 {
    match interval.map(|(low, high)| (high - low) / 2.0).filter(|half| half.is_normal()) {
        // Two digits of the half-width, and a third if the value would have fewer than three.
        Some(half) => (magnitude(half) - 1).min(if value.abs() > half { magnitude(value) - 2 } else { i32::MAX }),
        None if value == 0.0 || (value.fract() == 0.0 && value.abs() < 1e9) => 0,
        // A value that was rounded already has no further digits to show.
        None => {
            let decimals = format!("{value:.*e}", 11).parse::<f64>().unwrap_or(value).to_string();
            let decimals = decimals.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32);
            (magnitude(value) + 1 - digits).max(-decimals)
        }
    }
}

pub(super) fn written(value: f64, last_place: i32) -> String {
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
pub(super) fn chance(p: f64) -> String {
    if p < 1e-300 { "< 10⁻³⁰⁰".to_owned() } else { written(p, (magnitude(p) - 1).min(-2)) }
}
