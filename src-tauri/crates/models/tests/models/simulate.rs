//! Seeded tables with a known truth. The calibration uses these too.

use verdict::Random;

/// A CSV text.
pub fn csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    rows.into_iter().fold(format!("{header}\n"), |text, row| text + &row + "\n")
}

pub fn exponential(random: &mut Random) -> f64 {
    -random.uniform().ln()
}

pub fn logistic(random: &mut Random) -> f64 {
    (random.uniform().recip() - 1.0).ln()
}

pub fn poisson(random: &mut Random, mean: f64) -> f64 {
    let (mut count, mut time) = (0.0, exponential(random));
    while time < mean {
        (count, time) = (count + 1.0, time + exponential(random));
    }
    count
}

/// The cells `y,event` of an outcome, from its linear predictor.
pub type Draw = fn(&mut Random, f64) -> String;

pub const GAUSSIAN: Draw = |random, linear| format!("{},1", linear + random.normal());
pub const BINARY: Draw = |random, linear| format!("{},1", u8::from(logistic(random) < linear));
pub const POISSON: Draw = |random, linear| format!("{},1", poisson(random, linear.exp()));
/// With a theta of 2.
pub const OVERDISPERSED: Draw = |random, linear| {
    let mean = linear.exp() * exponential(random).midpoint(exponential(random));
    format!("{},1", poisson(random, mean))
};
pub const ORDINAL: Draw = |random, linear| format!("{},1", (linear + logistic(random)).clamp(-1.5, 1.5).floor());
/// Censored at a time between 0 and 2.
pub const SURVIVAL: Draw = |random, linear| {
    let (time, end) = (exponential(random) / linear.exp(), 2.0 * random.uniform());
    format!("{},{}", time.min(end), u8::from(time < end))
};

/// Independent rows in two groups `g`, which do not differ, with a covariate `x` whose coefficient is 0.5.
pub fn rows(random: &mut Random, [first, second]: [usize; 2], intercept: f64, draw: Draw) -> String {
    let row = |row: usize| {
        let x = random.normal();
        format!("{},{x},{}", u8::from(row >= first), draw(random, intercept + 0.5 * x))
    };
    csv("g,x,y,event", (0..first + second).map(row))
}

/// Units `u` in two groups `g`, which do not differ, each measured along `x` from -1 to 1.
#[derive(Clone, Copy)]
pub struct Units {
    pub count: usize,
    /// The fewest and the most rows of a unit.
    pub rows: [usize; 2],
    /// The mean and the standard deviation between units of the intercept, and of the slope.
    pub intercept: [f64; 2],
    pub slope: [f64; 2],
}

impl Units {
    pub fn draw(self, random: &mut Random, draw: Draw) -> String {
        let mut rows = Vec::new();
        for unit in 0..self.count {
            let [intercept, slope] = [self.intercept, self.slope].map(|[mean, sd]| mean + sd * random.normal());
            let count = self.rows[0] + random.below(self.rows[1] - self.rows[0] + 1);
            for x in (0..count).map(|row| 2.0 * row as f64 / (count - 1) as f64 - 1.0) {
                rows.push(format!("{},{},{x},{}", unit + 1, unit % 2, draw(random, intercept + slope * x)));
            }
        }
        csv("u,g,x,y,event", rows)
    }
}

/// A stationary series of variance 1, in which each value keeps `memory` of the one before.
pub fn series(random: &mut Random, length: usize, memory: f64) -> Vec<f64> {
    let mut value = random.normal();
    let next = |_| {
        value = memory * value + (1.0 - memory * memory).sqrt() * random.normal();
        value
    };
    (0..length).map(next).collect()
}
