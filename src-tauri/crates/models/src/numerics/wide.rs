//! Numbers of about 32 digits, as the sum of two floats (Dekker 1971). Least squares needs them to keep ten digits where
//! columns are nearly collinear, or where values share their leading digits.

use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Wide {
    /// The nearest float.
    pub high: f64,
    low: f64,
}

/// Every power of ten that a float holds exactly.
const POWERS: [f64; 23] = {
    let (mut powers, mut at) = ([1.0; 23], 1);
    while at < powers.len() {
        powers[at] = 10.0 * powers[at - 1];
        at += 1;
    }
    powers
};

impl Wide {
    pub const ONE: Self = Self { high: 1.0, low: 0.0 };

    /// The decimal of up to 15 digits that was read as this float, if there is one: 0.1, and not 0.1000000000000000055.
    pub fn written(value: f64) -> Self {
        let exponent = ((value.to_bits() >> 52) & 0x7ff) as i64 - 1023;
        let decimals = 14 - (exponent * 30_103).div_euclid(100_000);
        let Some(&power) = POWERS.get(decimals as usize) else { return value.into() };
        let digits = (value * power + 0.5f64.copysign(value)) as i64 as f64;
        if digits / power != value {
            return value.into();
        }
        let product = Self::product(value, power);
        Self { high: value, low: ((digits - product.high) - product.low) / power }
    }

    fn joined(large: f64, small: f64) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    fn product(left: f64, right: f64) -> Self {
        let halves = |value: f64| {
            let spread = 134_217_729.0 * value;
            let upper = spread - (spread - value);
            (upper, value - upper)
        };
        let (high, (a, b), (c, d)) = (left * right, halves(left), halves(right));
        Self { high, low: ((a * c - high) + a * d + b * c) + b * d }
    }

    pub fn sqrt(self) -> Self {
        let rough = self.high.sqrt();
        if rough == 0.0 { self } else { Self::joined(rough, (self - Self::product(rough, rough)).high / (2.0 * rough)) }
    }

    pub fn power(self, exponent: f64) -> Self {
        match exponent.fract() == 0.0 && (1.0..=30.0).contains(&exponent) {
            true => (1..exponent as usize).fold(self, |product, _| product * self),
            false => self.high.powf(exponent).into(),
        }
    }
}

impl From<f64> for Wide {
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let high = self.high + other.high;
        let taken = high - self.high;
        Self::joined(high, (self.high - (high - taken)) + (other.high - taken) + (self.low + other.low))
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = Self::product(self.high, other.high);
        Self::joined(product.high, product.low + (self.high * other.low + self.low * other.high))
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let rough = self.high / other.high;
        Self::joined(rough, (self - other * rough.into()).high / other.high)
    }
}
