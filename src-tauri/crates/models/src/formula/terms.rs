//! Expands a formula into its terms, in the order that R gives them.

use study::Result;

use super::parse::parse;
use super::syntax::Expression;
use crate::words::refusal;

const MOST_TERMS: usize = 300;

/// Each term lists its variables' positions, in ascending order.
type List = Vec<Vec<usize>>;

#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub variables: Vec<Expression>,
    pub list: List,
    pub intercept: bool,
}

/// Terms whose coefficients vary between the levels of a grouping.
#[derive(Debug, Clone)]
pub struct Varying {
    pub terms: Terms,
    pub grouping: Vec<Expression>,
}

#[derive(Debug, Clone)]
pub struct ModelFormula {
    pub outcome: Expression,
    pub fixed: Terms,
    pub random: Vec<Varying>,
    pub offsets: Vec<Expression>,
    pub strata: Vec<Expression>,
    pub clusters: Vec<Expression>,
}

impl ModelFormula {
    pub fn parse(text: &str) -> Result<Self> {
        let (outcome, predictors) = parse(text)?;
        Self::of(outcome, &predictors)
    }

    pub fn of(outcome: Expression, predictors: &Expression) -> Result<Self> {
        let (random, offsets, strata, clusters) = Default::default();
        let mut formula = Self { outcome, fixed: Terms::default(), random, offsets, strata, clusters };
        let mut fixed = Terms { intercept: true, ..Terms::default() };
        fixed.list = fixed.expand(predictors, Some(&mut formula), true)?;
        fixed.list.sort_by_key(Vec::len);
        Ok(Self { fixed, ..formula })
    }

    /// The names that it uses, other than in the outcome.
    pub fn predictor_names(&self) -> Vec<&str> {
        let varying = self.random.iter().flat_map(|it| it.terms.used().chain(&it.grouping));
        let all = self.fixed.used().chain(varying).chain(&self.offsets).chain(&self.strata).chain(&self.clusters);
        all.flat_map(Expression::names).collect()
    }

    fn add_random(&mut self, is_correlated: bool, varying: &Expression, grouping: &Expression) -> Result<()> {
        let expanded = |expression| {
            let mut terms = Terms { intercept: true, ..Terms::default() };
            terms.list = terms.expand(expression, None, true)?;
            terms.list.sort_by_key(Vec::len);
            Ok(terms)
        };
        let (terms, groupings) = (expanded(varying)?, expanded(grouping)?);
        if groupings.list.is_empty() || (terms.list.is_empty() && !terms.intercept) {
            return Err(refusal(format!("({varying} | {grouping}) is empty."), "Write it as (1 | subject)."));
        }
        let mut parts = vec![terms.clone()];
        if !is_correlated {
            parts = Vec::from_iter(terms.intercept.then(|| Terms { list: Vec::new(), ..terms.clone() }));
            parts.extend(terms.list.iter().map(|term| Terms {
                list: vec![term.clone()],
                intercept: false,
                ..terms.clone()
            }));
        }
        for crossing in &groupings.list {
            let mut grouping: Vec<Expression> = crossing.iter().map(|&at| groupings.variables[at].clone()).collect();
            // lme4 names the inner level of a/b as b:a.
            if groupings.list.len() > 1 {
                grouping.reverse();
            }
            self.random.extend(parts.iter().map(|terms| Varying { terms: terms.clone(), grouping: grouping.clone() }));
        }
        Ok(())
    }
}

impl Terms {
    fn used(&self) -> impl Iterator<Item = &Expression> {
        self.list.iter().flatten().map(|&at| &self.variables[at])
    }

    /// `formula` takes the parts that are no terms, where the expression may have any. `is_added` is false after a minus.
    fn expand(&mut self, part: &Expression, mut formula: Option<&mut ModelFormula>, is_added: bool) -> Result<List> {
        let misplaced = || refusal(format!("{part} cannot stand there."), "Add it to the other terms with +.");
        let list = match part {
            Expression::Number(number @ (0.0 | 1.0)) => {
                self.intercept = (*number == 1.0) == is_added;
                Vec::new()
            }
            Expression::Brackets(inner) | Expression::Unary("+", inner) => self.expand(inner, formula, is_added)?,
            Expression::Unary("-", inner) => self.expand(inner, None, !is_added).map(|_| Vec::new())?,
            Expression::Binary(bar @ ("|" | "||"), varying, grouping) => {
                formula.ok_or_else(misplaced)?.add_random(*bar == "|", varying, grouping).map(|()| Vec::new())?
            }
            Expression::Binary("+", left, right) => {
                [self.expand(left, formula.as_deref_mut(), is_added)?, self.expand(right, formula, is_added)?].concat()
            }
            Expression::Binary("-", left, right) => {
                let (kept, removed) = (self.expand(left, formula, is_added)?, self.expand(right, None, !is_added)?);
                kept.into_iter().filter(|term| !removed.contains(term)).collect()
            }
            Expression::Binary(operator @ ("*" | ":" | "/" | "%in%"), left, right) => {
                let (left, right) = (self.expand(left, None, is_added)?, self.expand(right, None, is_added)?);
                match *operator {
                    "*" => [left.clone(), right.clone(), crossed(&left, &right)].concat(),
                    ":" => crossed(&left, &right),
                    "/" => [left.clone(), crossed(&[left.concat()], &right)].concat(),
                    _ => crossed(&left, &[right.concat()]),
                }
            }
            Expression::Binary("^", base, exponent) => match **exponent {
                Expression::Number(power) if power.fract() == 0.0 && (1.0..=12.0).contains(&power) => {
                    let terms = self.expand(base, None, is_added)?;
                    if terms.len() == 1 {
                        return Err(refusal(
                            format!("In a formula, {part} is only {base}."),
                            format!("Write I({part})."),
                        ));
                    }
                    (1..power as usize).try_fold(terms.clone(), |so_far, _| unique(crossed(&terms, &so_far)))?
                }
                _ => return Err(refusal(format!("{part} is no term."), format!("For a power, write I({part})."))),
            },
            Expression::Number(_) | Expression::Text(_) => {
                return Err(refusal(
                    format!("{part} is no term."),
                    "Arithmetic goes inside I(), and names in backticks.",
                ));
            }
            _ => match part.as_call() {
                Some((special @ ("offset" | "strata" | "cluster"), arguments)) => {
                    let formula = formula.ok_or_else(misplaced)?;
                    let list = match special {
                        "offset" => &mut formula.offsets,
                        "strata" => &mut formula.strata,
                        _ => &mut formula.clusters,
                    };
                    list.extend(arguments.iter().map(|argument| argument.value.clone()));
                    Vec::new()
                }
                _ => vec![vec![self.position(part)]],
            },
        };
        unique(list)
    }

    fn position(&mut self, variable: &Expression) -> usize {
        self.variables.iter().position(|known| known == variable).unwrap_or_else(|| {
            self.variables.push(variable.clone());
            self.variables.len() - 1
        })
    }
}

fn crossed(left: &[Vec<usize>], right: &[Vec<usize>]) -> List {
    let joined = |one: &[usize], other: &[usize]| {
        let mut term = [one, other].concat();
        term.sort_unstable();
        term.dedup();
        term
    };
    left.iter().flat_map(|one| right.iter().map(|other| joined(one, other))).collect()
}

fn unique(list: List) -> Result<List> {
    let mut kept = List::new();
    for term in list {
        if !kept.contains(&term) {
            kept.push(term);
        }
        if kept.len() > MOST_TERMS {
            return Err(refusal(format!("The formula has more than {MOST_TERMS} terms."), "Use fewer interactions."));
        }
    }
    Ok(kept)
}
