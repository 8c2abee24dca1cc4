//! The columns that a model or a test names.

use indexmap::IndexMap;
use study::{ColumnType, INDEPENDENT_ROWS, ModelFamily, Modelling, Result, Role, ValuesTest, invalid_field};
use verdict::{Column, Table};

use crate::method::Involved;
use crate::tables::Names;

struct Speller<'a> {
    names: &'a Names<'a>,
    field: &'a dyn Fn(&str) -> String,
}

impl Speller<'_> {
    fn each<'a>(&self, field: &str, columns: impl IntoIterator<Item = &'a mut String>) -> Result<()> {
        columns.into_iter().try_for_each(|name| self.names.respell(&(self.field)(field), name).map(drop))
    }

    fn unit(&self, unit: &mut Option<String>) -> Result<()> {
        self.each("unit", unit.iter_mut().filter(|unit| *unit != INDEPENDENT_ROWS))
    }

    fn keys<T>(&self, field: &str, by_column: &mut IndexMap<String, T>) -> Result<()> {
        let mut entries = Vec::from_iter(std::mem::take(by_column));
        self.each(field, entries.iter_mut().map(|(name, _)| name))?;
        by_column.extend(entries);
        Ok(())
    }

    /// A name that is no column may be a constant, such as `TRUE`, so its refusal is left to the evaluator.
    fn formula(&self, formula: &mut String) -> Result<()> {
        let renamed = models::renamed(formula, &|name| drop(self.names.respell("", name)));
        *formula = renamed.map_err(|failure| invalid_field(&(self.field)("formula"), failure.message, failure.hint))?;
        Ok(())
    }
}

/// Gives each column the table's own spelling.
pub(crate) fn respell(inputs: &mut Modelling, names: &Names, field: &dyn Fn(&str) -> String) -> Result<()> {
    let spell = Speller { names, field };
    match inputs {
        Modelling::Fit(inputs) => {
            spell.formula(&mut inputs.formula)?;
            spell.keys("reference", &mut inputs.reference)?;
            spell.each("weights", &mut inputs.weights)?;
            for means in &mut inputs.means {
                spell.each("means", means.within.iter_mut().chain([&mut means.of]))?;
                spell.keys("means", &mut means.at)?;
            }
            spell.unit(&mut inputs.unit)
        }
        Modelling::Survival(inputs) => spell.formula(&mut inputs.formula),
        Modelling::Counts(inputs) => {
            spell.each("outcome", [&mut inputs.outcome])?;
            spell.each("group", &mut inputs.group)?;
            spell.each("strata", &mut inputs.strata)?;
            spell.each("count", &mut inputs.count)?;
            spell.keys("reference", &mut inputs.reference)
        }
        Modelling::Values(inputs) => {
            spell.each("y", [&mut inputs.y])?;
            spell.each("x", &mut inputs.x)?;
            spell.each("group", &mut inputs.group)?;
            spell.unit(&mut inputs.unit)
        }
        Modelling::Curves(inputs) => {
            spell.each("y", [&mut inputs.y])?;
            spell.each("group", [&mut inputs.group])?;
            spell.each("sigma", &mut inputs.sigma)?;
            spell.unit(&mut inputs.unit)
        }
        Modelling::Screen(inputs) => {
            spell.formula(&mut inputs.formula)?;
            spell.each("outcomes", &mut inputs.outcomes)?;
            spell.each("by", &mut inputs.by)?;
            spell.keys("reference", &mut inputs.reference)?;
            spell.unit(&mut inputs.unit)
        }
        Modelling::Power(_) => Ok(()),
    }
}

/// The outcomes that are measured quantities, and so may have a detection limit.
pub(crate) fn measured(inputs: &Modelling) -> Result<Vec<String>> {
    Ok(match inputs {
        Modelling::Fit(inputs) if inputs.family == ModelFamily::Gaussian => {
            let [outcomes, _] = models::names_in(&inputs.formula)?;
            outcomes
        }
        Modelling::Values(inputs) => [&inputs.y].into_iter().chain(&inputs.x).cloned().collect(),
        Modelling::Curves(inputs) => vec![inputs.y.clone()],
        _ => Vec::new(),
    })
}

pub(crate) fn involved(table: &Table, inputs: &Modelling) -> Result<Involved> {
    let listed = |names: &[Option<&String>]| names.iter().flatten().copied().cloned().collect::<Vec<_>>();
    let [outcomes, predictors] = match inputs {
        Modelling::Fit(inputs) => models::names_in(&inputs.formula)?,
        Modelling::Survival(inputs) => models::names_in(&inputs.formula)?,
        Modelling::Counts(inputs) => [vec![inputs.outcome.clone()], listed(&[inputs.group.as_ref()])],
        Modelling::Values(inputs) => match inputs.test {
            ValuesTest::Pearson | ValuesTest::Spearman | ValuesTest::Kendall => {
                [vec![inputs.y.clone()], listed(&[inputs.x.as_ref()])]
            }
            _ => [listed(&[Some(&inputs.y), inputs.x.as_ref()]), listed(&[inputs.group.as_ref()])],
        },
        Modelling::Curves(inputs) => {
            let columns = verdict::checked_formula(&inputs.single(), |name| table.column(name).is_ok())?.columns;
            [vec![inputs.y.clone()], [columns, vec![inputs.group.clone()]].concat()]
        }
        Modelling::Screen(inputs) => {
            let [named, predictors] = models::names_in(&inputs.formula)?;
            let could_be = |it: &&Column| {
                it.kind == ColumnType::Number
                    && it.role().is_none_or(|role| role == Role::Measure)
                    && !predictors.contains(&it.name)
            };
            let outcomes = match &inputs.by {
                Some(_) => named,
                None if inputs.outcomes.is_empty() => {
                    table.columns().iter().filter(could_be).map(|it| it.name.clone()).collect()
                }
                None => inputs.outcomes.clone(),
            };
            [outcomes, predictors]
        }
        Modelling::Power(_) => Default::default(),
    };
    let counts = match inputs {
        Modelling::Fit(inputs) => inputs.weights.clone(),
        Modelling::Counts(inputs) => inputs.count.clone(),
        _ => None,
    };
    Ok(Involved { outcomes, predictors, counts })
}
