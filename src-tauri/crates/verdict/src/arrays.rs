//! NumPy arrays as data, and the scores of predictions whose targets are arrays.

use study::{Result, Score};

use crate::interval::{maximum_interval, ratio_interval, sums};
use crate::regression::{assembled, best_of};
use crate::{Units, invalid_predictor};

#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    /// In C order.
    pub values: Vec<f64>,
}

impl Array {
    /// Reads an `.npy` file of real numbers. Anything else, a pickle included, is None.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (header, data) = match *bytes.strip_prefix(b"\x93NUMPY")? {
            [1, _, a, b, ref rest @ ..] => rest.split_at_checked(usize::from(u16::from_le_bytes([a, b])))?,
            [2 | 3, _, a, b, c, d, ref rest @ ..] => rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?,
            _ => return None,
        };
        let header = std::str::from_utf8(header).ok()?.replace(' ', "");
        let field = |start: &str, end: char| header.split_once(start)?.1.split(end).next();
        let lengths = field("'shape':(", ')')?.split(',').filter(|length| !length.is_empty());
        let shape: Vec<usize> = lengths.map(|length| length.parse().ok()).collect::<Option<_>>()?;
        let (byte_order, kind) = field("'descr':'", '\'')?.split_at_checked(1)?;
        let widen: fn(u64) -> f64 = match kind {
            "f8" => f64::from_bits,
            "f4" => |bits| f32::from_bits(bits as u32).into(),
            "i8" => |bits| bits as i64 as f64,
            "i4" => |bits| (bits as i32).into(),
            "i2" => |bits| (bits as i16).into(),
            "i1" => |bits| (bits as i8).into(),
            "u8" | "u4" | "u2" | "u1" | "b1" => |bits| bits as f64,
            _ => return None,
        };
        let width: usize = kind[1..].parse().ok()?;
        shape.iter().try_fold(width, |size, &length| size.checked_mul(length)).filter(|&size| size == data.len())?;
        let in_fortran_order = header.contains("'fortran_order':True");
        let value = |index: usize| {
            let reverse =
                |(rest, reversed): (usize, usize), length: &usize| (rest / length, reversed * length + rest % length);
            let index = if in_fortran_order { shape.iter().rev().fold((index, 0), reverse).1 } else { index };
            let (bytes, push) = (data[index * width..][..width].iter(), |bits: u64, &byte| bits << 8 | u64::from(byte));
            widen(if byte_order == ">" { bytes.fold(0, push) } else { bytes.rfold(0, push) })
        };
        let values = (0..data.len() / width).map(value).collect();
        Some(Self { shape, values })
    }
}

/// The element-wise mean of equally long arrays.
pub fn mean_array(count: usize, array: impl Fn(usize) -> Result<Vec<f64>>) -> Result<Vec<f64>> {
    let mut mean = Vec::new();
    for index in 0..count {
        let values = array(index)?;
        mean.resize(values.len(), 0.0);
        mean.iter_mut().zip(values).for_each(|(mean, value)| *mean += value / count as f64);
    }
    Ok(mean)
}

/// The regression scores over all elements. R² is measured against the mean array, so a pattern that all samples
/// share earns nothing. Arrays are fetched one at a time, and `constants` holds each element's baselines.
pub fn array_scores(
    count: usize,
    observed: impl Fn(usize) -> Result<Vec<f64>>,
    predicted: impl Fn(usize) -> Result<Vec<f64>>,
    units: &Units,
    constants: &[[f64; 3]],
) -> Result<Vec<Score>> {
    let centre = mean_array(count, &observed)?;
    // The sums of squared and of absolute errors, and the largest.
    let errors = |observed: &[f64], predicted: &[f64]| {
        let errors = observed.iter().zip(predicted).map(|(observed, predicted)| (observed - predicted).abs());
        errors.fold([0.0; 3], |[squared, absolute, largest], error| {
            [squared + error * error, absolute + error, error.max(largest)]
        })
    };
    let trivial = [0, 1, 2].map(|kind| constants.iter().map(|constants| constants[kind]).collect::<Vec<_>>());
    let (mut own, mut baselines, mut scatters) = (Vec::new(), [(); 3].map(|()| Vec::new()), Vec::new());
    for index in 0..count {
        let (observed, predicted) = (observed(index)?, predicted(index)?);
        if predicted.len() != observed.len() || !predicted.iter().all(|value| value.is_finite()) {
            return Err(invalid_predictor(format!(
                "Each prediction must be an array of {} finite numbers.",
                observed.len()
            )));
        }
        own.push(errors(&observed, &predicted));
        baselines.iter_mut().zip(&trivial).for_each(|(baseline, trivial)| baseline.push(errors(&observed, trivial)));
        scatters.push(errors(&observed, &centre)[0]);
    }
    let (size, scatter) = (centre.len() as f64, scatters.iter().sum::<f64>());
    let values = |errors: &[[f64; 3]]| {
        let total = |index: usize| errors.iter().map(|errors| errors[index]).sum::<f64>();
        let elements = size * count as f64;
        let r2 = if scatter > 0.0 { 1.0 - total(0) / scatter } else { f64::from(total(0) == 0.0) };
        [
            r2,
            (total(0) / elements).sqrt(),
            total(1) / elements,
            errors.iter().map(|errors| errors[2]).fold(0.0, f64::max),
        ]
    };
    let batches = units.batches();
    let by_unit = [sums(&batches, |row| [own[row][0], own[row][1], scatters[row], size])];
    let intervals = [
        ratio_interval(&by_unit, 1.0, |unit, _| (unit[0], unit[2])).map(|(low, high)| (1.0 - high, 1.0 - low)),
        ratio_interval(&by_unit, 0.5, |unit, _| (unit[0], unit[3])),
        ratio_interval(&by_unit, 1.0, |unit, _| (unit[1], unit[3])),
        maximum_interval(&batches, |row| own[row][2]),
    ];
    assembled(values(&own), intervals, best_of(baselines.map(|baseline| values(&baseline))))
}
