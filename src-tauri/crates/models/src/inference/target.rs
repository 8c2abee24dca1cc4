//! The one coefficient or effect that a screen or a power analysis tests.

use study::{Result, suggestion};

use super::anova::effect_test;
use super::estimate::Estimate;
use super::model::Model;
use crate::design::Coding;
use crate::words::{MayGoOn, refusal};

#[derive(Clone, Copy)]
pub enum Target {
    Coefficient(usize),
    /// By its position among the terms. Its test is of type II.
    Effect(usize),
}

impl Target {
    /// With no name it is the first effect. One that is a single coefficient, in no interaction, is that coefficient.
    pub fn named(coding: &Coding, name: Option<&str>) -> Result<Self> {
        let term = coding.blocks.iter().position(|block| name.is_none_or(|name| name == block.name));
        let coefficient = coding.names.iter().position(|own| name.is_none_or(|name| name == own));
        match (term.map(|at| (at, &coding.blocks[at])), coefficient) {
            (Some((_, block)), _) if block.columns.len() == 1 && coding.containing(block).next().is_none() => {
                Ok(Self::Coefficient(block.columns.start))
            }
            (Some((term, _)), _) => Ok(Self::Effect(term)),
            (None, Some(coefficient)) => Ok(Self::Coefficient(coefficient)),
            (None, None) => {
                let (name, known) =
                    (name.unwrap_or_default(), coding.blocks.iter().map(|block| &block.name).chain(&coding.names));
                Err(refusal(format!("The model has no term \"{name}\"."), suggestion(name, known.map(String::as_str))))
            }
        }
    }

    pub fn name(self, coding: &Coding) -> &str {
        match self {
            Self::Coefficient(at) => &coding.names[at],
            Self::Effect(at) => &coding.blocks[at].name,
        }
    }

    /// Its p, and its estimate if it is a coefficient. Both are None if the data cannot determine it.
    pub fn test(self, model: &Model, may_go_on: MayGoOn) -> Result<(Option<f64>, Option<Estimate>)> {
        let basis = &model.setup.basis;
        Ok(match self {
            Self::Coefficient(at) => {
                let estimate = basis.can_estimate(&basis.unit(at)).then(|| model.coefficient(at));
                (estimate.and_then(|estimate| estimate.p), estimate)
            }
            Self::Effect(at) => (effect_test(model, at, may_go_on)?.map(|test| test.p), None),
        })
    }
}
