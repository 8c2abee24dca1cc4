//! What an editor may offer for a contract. Each choice is tried against the contract's own check, so the two agree.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Capability, Contract, Deliverable, Search, Split};
use crate::{Comparison, Criterion};

/// Within the range of every metric.
const ANY_THRESHOLD: f64 = 0.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ContractChoices {
    /// The metrics that a criterion can name, each with the comparisons that it takes.
    pub metrics: IndexMap<String, Vec<Comparison>>,
    pub needs_a_criterion: bool,
    pub deliverables: Vec<Deliverable>,
    pub splits: Vec<SplitChoice>,
    /// The number of candidates can be set.
    pub has_a_search: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SplitChoice {
    /// `null` leaves it to the runtime.
    pub split: Option<Split>,
    pub needs_a_column: bool,
}

impl Contract {
    pub fn choices(&self) -> ContractChoices {
        use Deliverable::*;
        let deliverables = [Report, Predictor, PredictorOnAllRows, MinimalExample, UsageGuide, Figure, Table];
        let splits = [None, Some(Split::Random), Some(Split::Group), Some(Split::Time), Some(Split::Replicates)];
        ContractChoices {
            metrics: self.metric_choices(),
            needs_a_criterion: !self.allows(|it| (it.acceptance, it.acceptance_criteria) = (None, Vec::new())),
            deliverables: deliverables
                .into_iter()
                .filter(|&one| self.allows(|it| it.deliverables = vec![one]))
                .collect(),
            splits: splits.into_iter().filter_map(|split| self.split_choice(split)).collect(),
            has_a_search: self.allows(|it| it.search = Some(Search { candidates: 1 })),
        }
    }

    /// Whether it is still a sound contract of its kind after the change.
    fn allows(&self, change: impl FnOnce(&mut Self)) -> bool {
        let mut changed = self.clone();
        change(&mut changed);
        changed.checked().is_ok_and(|changed| changed.kind().ok() == self.kind().ok())
    }

    fn metric_choices(&self) -> IndexMap<String, Vec<Comparison>> {
        use Comparison::*;
        let built_in = self.capabilities.iter().filter_map(|id| Capability::named(id)).flat_map(|it| it.metrics);
        let of_plugins =
            self.capabilities.iter().filter_map(|id| self.plugin_capability(id)).flat_map(|it| &it.metrics);
        let named = self.criteria().iter().map(|criterion| criterion.metric.clone());
        let choice = |metric: String| {
            let takes = |&op: &Comparison| {
                let criterion = Criterion { metric: metric.clone(), op, value: ANY_THRESHOLD };
                self.allows(|it| {
                    (it.acceptance, it.acceptance_criteria, it.optimise) = (Some(criterion), Vec::new(), None)
                })
            };
            let comparisons: Vec<_> = [AtLeast, Above, AtMost, Below].into_iter().filter(takes).collect();
            (!comparisons.is_empty()).then_some((metric, comparisons))
        };
        named.chain(built_in.map(|&metric| metric.to_owned())).chain(of_plugins.cloned()).filter_map(choice).collect()
    }

    fn split_choice(&self, split: Option<Split>) -> Option<SplitChoice> {
        let column = self.holdout.as_ref()?.by.clone().unwrap_or_default();
        let allows = |&needs_a_column: &bool| {
            let by = needs_a_column.then(|| column.clone());
            self.allows(|it| {
                it.holdout.iter_mut().for_each(|holdout| (holdout.split, holdout.by) = (split, by.clone()))
            })
        };
        [false, true].into_iter().find(allows).map(|needs_a_column| SplitChoice { split, needs_a_column })
    }
}
