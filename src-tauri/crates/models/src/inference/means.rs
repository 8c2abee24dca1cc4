//! Marginal means, and the contrasts between them.

use indexmap::IndexMap;
use serde::Serialize;
use study::{Adjustment, Correction, Label, MeansInputs, ModelFamily, Result, rounded, suggestion};

use super::estimate::{Estimate, Interval, Reading};
use super::model::Model;
use crate::design::Grid;
use crate::frame::{Frame, Source};
use crate::numerics::chance::multiple;
use crate::numerics::simultaneous::Largest;
use crate::numerics::{Matrix, add_scaled, distinct, logistic};
use crate::words::{ALPHA, MayGoOn, refusal};

const MOST_LEVELS: usize = 50;
const MOST_CONTRASTS: usize = 5000;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Means {
    pub of: String,
    /// It covers the contrasts of one of the `groups` at a time.
    pub adjustment: Adjustment,
    /// One for each combination of the levels of `within`.
    pub groups: Vec<MeansAt>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MeansAt {
    /// The levels of `within`.
    pub at: IndexMap<String, String>,
    /// By the level as the table has it.
    pub means: IndexMap<String, MarginalMean>,
    /// By names such as `B - A`.
    pub contrasts: IndexMap<String, MeanContrast>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MarginalMean {
    /// As the codebook shows it.
    pub label: String,
    /// On the scale of the link. It has no p.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// As a probability, a rate or a relative hazard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<Interval>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MeanContrast {
    /// As the codebook shows it.
    pub label: String,
    /// Its interval allows for the other contrasts, and its p does not.
    #[serde(flatten)]
    pub estimate: Estimate,
    pub adjusted_p: Option<f64>,
    /// Of odds, rates or hazards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<Interval>,
    /// For a gaussian model: in standard deviations of one observation, as Cohen's d.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standardised: Option<f64>,
}

/// From the link to what is observed.
pub fn response_scale(family: ModelFamily) -> Option<fn(f64) -> f64> {
    match family {
        ModelFamily::Gaussian | ModelFamily::Ordinal => None,
        ModelFamily::Binomial => Some(logistic),
        ModelFamily::Poisson | ModelFamily::NegativeBinomial | ModelFamily::Cox => Some(f64::exp),
    }
}

fn predictor(frame: &Frame, name: &str) -> Result<usize> {
    let sources = frame.predictor_sources();
    sources.iter().copied().find(|&source| frame.sources[source].name == name).ok_or_else(|| {
        let hint = suggestion(name, sources.iter().map(|&source| frame.sources[source].name.as_str()));
        refusal(format!("The means name \"{name}\", which is in no fixed term of the formula."), hint)
    })
}

fn value_of(source: &Source, label: &Label) -> Result<f64> {
    match label {
        Label::Number(number) if !source.is_label() => Ok(*number),
        _ => source.value_of(label),
    }
}

/// `deviation` is that of one observation, if it has one.
pub fn marginal_means(
    model: &Model,
    inputs: &MeansInputs,
    deviation: Option<f64>,
    may_go_on: MayGoOn,
) -> Result<Means> {
    let frame = &model.setup.frame;
    let mut grid = Grid::new(frame, &model.setup.coding);
    let named = [&inputs.of]
        .into_iter()
        .chain(&inputs.within)
        .map(|name| predictor(frame, name))
        .collect::<Result<Vec<_>>>()?;
    for &source in &named {
        if grid.values[source].len() == 1 {
            grid.values[source] = distinct(frame.values_of(source));
        }
    }
    for (name, labels) in inputs.at.iter().filter(|(_, labels)| !labels.is_empty()) {
        let source = predictor(frame, name)?;
        grid.values[source] =
            labels.iter().map(|label| value_of(&frame.sources[source], label)).collect::<Result<_>>()?;
    }
    let (of, levels) = (&frame.sources[named[0]], grid.values[named[0]].clone());
    let contrasts = named.iter().map(|&source| grid.values[source].len()).fold(levels.len() / 2, usize::saturating_mul);
    if levels.len() > MOST_LEVELS || contrasts > MOST_CONTRASTS || inputs.within.contains(&inputs.of) {
        return Err(refusal(
            format!("The {} values of \"{}\" give no usable set of contrasts.", levels.len(), inputs.of),
            format!(
                "Choose up to {MOST_LEVELS} values under at, and name other columns, with few values, under within."
            ),
        ));
    }
    let control = inputs.control.as_ref().map(|label| value_of(of, label)).transpose()?;
    let adjustment =
        inputs.adjustment.unwrap_or(if control.is_some() { Adjustment::Dunnett } else { Adjustment::Tukey });
    if control.map_or(adjustment == Adjustment::Dunnett, |it| adjustment == Adjustment::Tukey || !levels.contains(&it))
    {
        return Err(refusal(
            format!("The control and the adjustment of the means of \"{}\" do not fit together.", inputs.of),
            "Dunnett's needs a control among the compared levels, Tukey's takes none, and Holm's does with either.",
        ));
    }

    let mut notes = Vec::new();
    for source in frame.predictor_sources().into_iter().filter(|source| !named.contains(source)) {
        let own = &frame.sources[source];
        notes.push(match grid.values[source][..] {
            [value] => format!(
                "\"{}\" is held at {}.",
                own.name,
                if own.is_label() { own.shown(value) } else { rounded(value) }
            ),
            _ => format!("The means are averaged evenly over the values of \"{}\".", own.name),
        });
    }
    if frame.offset.iter().any(|&offset| offset != 0.0) {
        notes.push("The means are for an offset of 0, which makes a rate one per unit of exposure.".into());
    }
    let mut grids = vec![(IndexMap::new(), grid)];
    for &source in &named[1..] {
        let own = &frame.sources[source];
        let split = |(at, grid): &(IndexMap<String, String>, Grid<'_>)| {
            let held =
                |&value: &f64| (at.clone().into_iter().chain([(own.name.clone(), own.text(value))]).collect(), value);
            grid.values[source].iter().map(held).collect::<Vec<_>>()
        };
        grids = grids
            .iter()
            .flat_map(|it| split(it).into_iter().map(|(at, value)| (at, it.1.holding(source, value))))
            .collect();
    }
    let comparer = Comparer { model, source: named[0], control, adjustment, deviation, may_go_on };
    let groups = grids.into_iter().map(|(at, grid)| comparer.compare(at, &grid)).collect::<Result<Vec<_>>>()?;
    if groups.iter().any(|group| group.means.len() < levels.len()) {
        notes.push("A mean that needs a combination of levels which no row has is left out.".into());
    }
    Ok(Means { of: inputs.of.clone(), adjustment, groups, notes })
}

struct Comparer<'a> {
    model: &'a Model<'a>,
    source: usize,
    control: Option<f64>,
    adjustment: Adjustment,
    deviation: Option<f64>,
    may_go_on: MayGoOn<'a>,
}

fn difference(first: &[f64], second: &[f64]) -> Vec<f64> {
    let mut difference = first.to_vec();
    add_scaled(&mut difference, -1.0, second);
    difference
}

impl Comparer<'_> {
    fn compare(&self, at: IndexMap<String, String>, grid: &Grid) -> Result<MeansAt> {
        let (model, levels) = (self.model, &grid.values[self.source]);
        let (family, basis, source) =
            (model.setup.frame.family, &model.setup.basis, &model.setup.frame.sources[self.source]);
        let mut functions =
            levels.iter().map(|&it| grid.holding(self.source, it).function()).collect::<Result<Vec<_>>>()?;
        // A hazard is known only relative to another: here the control's, or the first level's.
        if family == ModelFamily::Cox {
            let origin = functions[levels.iter().position(|&level| Some(level) == self.control).unwrap_or(0)].clone();
            functions.iter_mut().for_each(|function| add_scaled(function, -1.0, &origin));
        }
        let mean = |(&level, function): (&f64, &Vec<f64>)| {
            let estimate = Estimate { p: None, ..model.estimate(function) };
            let response = response_scale(family).map(|scale| estimate.mapped(scale));
            (source.text(level), MarginalMean { label: source.shown(level), estimate, response })
        };
        let means = levels.iter().zip(&functions).filter(|(_, it)| basis.can_estimate(it)).map(mean).collect();

        let all = (0..levels.len()).flat_map(|second| (0..levels.len()).map(move |first| (first, second)));
        let is_wanted = |&(first, second): &(usize, usize)| {
            self.control.map_or(first > second, |it| levels[second] == it && first != second)
        };
        let pairs = all
            .filter(is_wanted)
            .map(|(first, second)| (levels[first], levels[second], difference(&functions[first], &functions[second])));
        let pairs: Vec<_> = pairs.filter(|(.., function)| basis.can_estimate(function)).collect();
        let in_basis: Vec<Vec<f64>> = pairs.iter().map(|(.., function)| model.in_basis(function)).collect();
        let largest = match self.adjustment {
            Adjustment::Tukey => Some(Largest::Range(levels.len())),
            Adjustment::Dunnett => {
                let functions = Matrix::of_columns(model.solution.parameters.len(), &in_basis);
                Some(Largest::against_control(&model.solution.covariance.matrix.between(&functions)))
            }
            Adjustment::Holm => None,
        };
        let mut latest = (f64::NAN, f64::NAN);
        let mut margin = |&Reading { stderr, freedom }: &Reading| {
            if freedom != latest.0 {
                let by_bonferroni = || multiple(ALPHA / pairs.len() as f64, freedom);
                latest = (freedom, largest.as_ref().map_or_else(by_bonferroni, |it| it.multiple(ALPHA, freedom)));
            }
            stderr * latest.1
        };
        let mut contrasts = IndexMap::new();
        for ((first, second, function), in_basis) in pairs.iter().zip(&in_basis) {
            (self.may_go_on)()?;
            let (alone, readings) = (model.estimate(function), model.readings(in_basis));
            let (value, margin) = (alone.value, readings.iter().map(&mut margin).fold(0.0, f64::max));
            let estimate =
                Estimate { low: alone.low.map(|_| value - margin), high: alone.high.map(|_| value + margin), ..alone };
            let adjusted = |largest: &Largest| {
                readings.iter().map(|it| largest.chance(value / it.stderr, it.freedom)).fold(0.0, f64::max)
            };
            let contrast = MeanContrast {
                label: format!("{} - {}", source.shown(*first), source.shown(*second)),
                estimate,
                adjusted_p: alone.p.and(largest.as_ref().map(adjusted)),
                ratio: (family != ModelFamily::Gaussian).then(|| estimate.mapped(f64::exp)),
                standardised: self.deviation.map(|deviation| value / deviation),
            };
            contrasts.insert(format!("{} - {}", source.text(*first), source.text(*second)), contrast);
        }
        if largest.is_none() {
            let chances: Vec<f64> = contrasts.values().map(|contrast| contrast.estimate.p.unwrap_or(1.0)).collect();
            let adjusted = contrasts.values_mut().zip(verdict::adjusted(&chances, Correction::Holm));
            adjusted.for_each(|(contrast, adjusted)| contrast.adjusted_p = contrast.estimate.p.map(|_| adjusted));
        }
        Ok(MeansAt { at, means, contrasts })
    }
}
