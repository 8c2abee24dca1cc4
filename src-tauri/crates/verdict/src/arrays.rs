//! NumPy arrays as data, and the scores of predictions whose targets are arrays.

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};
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
        check_header(bytes)?;
        let mut data = bytes;
        let header = NpyHeader::from_reader(&mut data).ok()?;
        let DType::Plain(kind) = header.dtype() else { return None };
        let shape: Vec<usize> = header.shape().iter().map(|&length| length.try_into().ok()).collect::<Option<_>>()?;
        let size = shape.iter().try_fold(kind.num_bytes()?, |size, &length| size.checked_mul(length));
        size.filter(|&size| size == data.len())?;
        let (order, file) = (header.order(), NpyFile::with_header(header, data));
        let stored = match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 8) => file.into_vec().ok(),
            (TypeChar::Float, 4) => widened::<f32>(file, f64::from),
            (TypeChar::Int, 8) => widened::<i64>(file, |value| value as f64),
            (TypeChar::Int, 4) => widened::<i32>(file, f64::from),
            (TypeChar::Int, 2) => widened::<i16>(file, f64::from),
            (TypeChar::Int, 1) => widened::<i8>(file, f64::from),
            (TypeChar::Uint, 8) => widened::<u64>(file, |value| value as f64),
            (TypeChar::Uint, 4) => widened::<u32>(file, f64::from),
            (TypeChar::Uint, 2) => widened::<u16>(file, f64::from),
            (TypeChar::Uint, 1) => widened::<u8>(file, f64::from),
            (TypeChar::Bool, 1) => widened::<bool>(file, f64::from),
            _ => None,
        }?;
        let reverse =
            |(rest, reversed): (usize, usize), length: &usize| (rest / length, reversed * length + rest % length);
        let values = match order {
            Order::C => stored,
            Order::Fortran => (0..stored.len()).map(|at| stored[shape.iter().rev().fold((at, 0), reverse).1]).collect(),
        };
        Some(Self { shape, values })
    }
}

/// The library's time doubles with each level of brackets in a header, and it multiplies the lengths unchecked. A plain
/// array's header has two opening brackets, and lengths whose product is far from the limit.
fn check_header(bytes: &[u8]) -> Option<()> {
    let header = match *bytes.strip_prefix(b"\x93NUMPY")? {
        [1, _, low, high, ref rest @ ..] | [2 | 3, _, low, high, 0, 0, ref rest @ ..] => {
            std::str::from_utf8(rest.get(..u16::from_le_bytes([low, high]).into())?).ok()?
        }
        _ => return None,
    };
    let numbers = header.split(|letter: char| !letter.is_ascii_digit()).flat_map(str::parse::<f64>);
    let size: f64 = numbers.map(|number| number.max(1.0)).product();
    (header.matches(['(', '[', '{']).count() == 2 && size < 1e15).then_some(())
}

fn widened<T: npyz::Deserialize>(file: NpyFile<&[u8]>, widen: fn(T) -> f64) -> Option<Vec<f64>> {
    file.data().ok()?.map(|value| value.ok().map(widen)).collect()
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
