//! Random values of the distributions that simulations need, from the project's seeded stream.

use verdict::Random;

/// A position, with these chances.
pub fn class(random: &mut Random, shares: &[f64]) -> usize {
    let mut left = random.uniform();
    let is_reached = |share: &f64| {
        left -= share;
        left < 0.0
    };
    shares.iter().position(is_reached).unwrap_or(shares.len() - 1)
}

/// With a scale of 1, by Marsaglia and Tsang's method.
pub fn gamma(random: &mut Random, shape: f64) -> f64 {
    if shape < 1.0 {
        return gamma(random, shape + 1.0) * random.uniform().powf(shape.recip());
    }
    let size = shape - 1.0 / 3.0;
    loop {
        let normal = random.normal();
        let cube = (1.0 + normal / (9.0 * size).sqrt()).powi(3);
        if cube > 0.0 && random.uniform().ln() < normal * normal / 2.0 + size * (1.0 - cube + cube.ln()) {
            return size * cube;
        }
    }
}

/// The arrivals of a process of rate 1 up to the mean. A long wait is crossed in a few leaps.
pub fn poisson(random: &mut Random, mean: f64) -> f64 {
    let (mut count, mut left) = (0.0, mean.min(1e12));
    loop {
        // These many arrivals lie more than seven standard deviations short of the end.
        let leap = (left - 8.0 * left.sqrt()).floor().max(1.0);
        left -= if leap > 1.0 { gamma(random, leap) } else { -random.uniform().ln() };
        if left <= 0.0 {
            return count + leap - 1.0;
        }
        count += leap;
    }
}
