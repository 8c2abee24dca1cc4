//! The minimum of a smooth function whose gradient is known, and the root of a function of one number.

use study::Result;

use super::matrix::{Matrix, add_scaled, dot};

/// A value and its gradient, or None where the function has none.
type Objective<'a> = &'a mut dyn FnMut(&[f64]) -> Result<Option<(f64, Vec<f64>)>>;

pub struct Minimum {
    pub place: Vec<f64>,
    /// Its product with its transpose is the inverse of the curvature, in the directions that have any.
    pub spread: Matrix,
    pub converged: bool,
}

struct Point {
    place: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
}

fn step(objective: Objective, from: &[f64], length: f64, direction: &[f64]) -> Result<Option<Point>> {
    let mut place = from.to_vec();
    add_scaled(&mut place, length, direction);
    let found = objective(&place)?.filter(|(value, gradient)| (value + dot(gradient, gradient)).is_finite());
    Ok(found.map(|(value, gradient)| Point { place, value, gradient }))
}

/// The function should be a deviance, in coordinates that give it a curvature near 1. None if it has no value at `start`.
pub fn minimise(start: &[f64], objective: Objective) -> Result<Option<Minimum>> {
    const FLAT: f64 = 1e-6;
    let Some(mut point) = step(objective, start, 0.0, start)? else { return Ok(None) };
    let mut rounds = 0;
    loop {
        point = descend(point, objective)?;
        let Some(curvature) = curvature(&point, objective)? else {
            return Ok(Some(Minimum { place: point.place, spread: Matrix::zeros(start.len(), 0), converged: false }));
        };
        let (values, vectors) = curvature.eigen();
        let mut spread = Matrix::zeros(start.len(), 0);
        for (value, vector) in values.iter().zip(vectors.each_column()).filter(|(value, _)| **value > FLAT) {
            spread.push_column(&vector.iter().map(|part| part / value.sqrt()).collect::<Vec<_>>());
        }
        // A variance of zero is level by symmetry, and may be a saddle.
        let downhill = values.iter().position(|&value| value < -1e-4).map(|at| vectors.column(at));
        let escape = downhill.map(|direction| step(objective, &point.place, 0.05, direction)).transpose()?.flatten();
        let pull = spread.apply_transposed(&point.gradient);
        let is_level = dot(&pull, &pull) < 1e-6 && dot(&point.gradient, &point.gradient) < 1e-4;
        rounds += 1;
        match escape.filter(|lower| lower.value < point.value) {
            Some(lower) if rounds < 4 => point = lower,
            None if !is_level && rounds < 4 => {}
            lower => {
                let converged = is_level && lower.is_none();
                add_scaled(&mut point.place, -f64::from(converged), &spread.apply(&pull));
                return Ok(Some(Minimum { place: point.place, spread, converged }));
            }
        }
    }
}

/// By the method of Broyden, Fletcher, Goldfarb and Shanno.
fn descend(mut point: Point, objective: Objective) -> Result<Point> {
    let mut inverse = Matrix::identity(point.place.len());
    for _ in 0..300 {
        let direction = inverse.apply(&point.gradient);
        let fall = dot(&direction, &point.gradient);
        if fall < 1e-11 + 1e-14 * point.value.abs() {
            break;
        }
        let Some(next) = along(&point, &direction, objective)? else { break };
        let less = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a - b).collect::<Vec<_>>();
        let (mut moved, turned) = (less(&next.place, &point.place), less(&next.gradient, &point.gradient));
        let (bend, expected) = (dot(&moved, &turned), inverse.apply(&turned));
        if bend > 0.0 {
            let total = bend + dot(&turned, &expected);
            add_scaled(&mut moved, -bend / total, &expected);
            inverse.add_square(total / (bend * bend), &moved);
            inverse.add_square(-1.0 / total, &expected);
        }
        point = next;
    }
    Ok(point)
}

/// A point against `direction` that is lower, and less steep (Wolfe's conditions).
fn along(from: &Point, direction: &[f64], objective: Objective) -> Result<Option<Point>> {
    let fall = dot(direction, &from.gradient);
    let (mut short, mut long, mut length, mut best) = (0.0, f64::INFINITY, 1.0, None);
    for _ in 0..30 {
        let allowed = from.value - 1e-4 * length * fall + 1e-14 * from.value.abs();
        match step(objective, &from.place, -length, direction)?.filter(|next| next.value <= allowed) {
            Some(next) if dot(direction, &next.gradient) < 0.9 * fall => return Ok(Some(next)),
            Some(next) => (short, best) = (length, Some(next)),
            None => long = length,
        }
        length = if long.is_finite() { short + 0.35 * (long - short) } else { 3.0 * length };
    }
    Ok(best)
}

fn curvature(point: &Point, objective: Objective) -> Result<Option<Matrix>> {
    const STEP: f64 = 5e-4;
    let mut slopes = Matrix::zeros(point.place.len(), point.place.len());
    for (axis, direction) in Matrix::identity(point.place.len()).each_column().enumerate() {
        for length in [STEP, -STEP] {
            let Some(beside) = step(objective, &point.place, length, direction)? else { return Ok(None) };
            add_scaled(slopes.column_mut(axis), 0.25 / length, &beside.gradient);
        }
    }
    slopes.add_scaled(1.0, &slopes.transposed());
    Ok(Some(slopes))
}

/// Where a monotone function is zero or, if that is not between the ends, the end that is nearer to it.
pub fn root(function: &dyn Fn(f64) -> f64, mut ends: [f64; 2]) -> f64 {
    let mut values = ends.map(function);
    if (values[0] > 0.0) == (values[1] > 0.0) {
        return ends[usize::from(values[1].abs() < values[0].abs())];
    }
    let mut last = 2;
    // False position, which halves the value at an end that stays (the Illinois rule), with a bisection now and then.
    for round in 1..200 {
        let share = values[0] / (values[0] - values[1]);
        let place = ends[0] + (ends[1] - ends[0]) * if round % 4 == 0 || !share.is_normal() { 0.5 } else { share };
        let value = function(place);
        if value == 0.0 || (ends[1] - ends[0]).abs() < 1e-12 * (1.0 + place.abs()) {
            return place;
        }
        let side = usize::from((value > 0.0) == (values[1] > 0.0));
        if side == last {
            values[1 - side] /= 2.0;
        }
        (ends[side], values[side], last) = (place, value, side);
    }
    ends[0].midpoint(ends[1])
}
