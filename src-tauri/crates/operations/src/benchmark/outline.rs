//! What a benchmark would run, and the most that it could spend, before anything starts.

use serde::{Deserialize, Serialize};
use study::{Budget, Result};
use utoipa::ToSchema;

use super::BenchmarkRequest;
use super::spec::{Difficulty, Spec, Task, Terms};
use crate::Operations;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = BenchmarkOutline)]
pub struct Outline {
    /// All that the spec has, asked for or not.
    pub tasks: Vec<OutlinedTask>,
    /// How many were asked for, with any that have ended already.
    pub trials: usize,
    /// The sum of their budgets, where a model is asked.
    pub most_usd: f64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OutlinedTask {
    pub name: String,
    pub difficulty: Difficulty,
    pub seeds: Vec<u32>,
}

fn most_usd_of_a_trial(spec: &Spec, task: &Task) -> f64 {
    match &task.terms {
        _ if spec.routes.is_empty() => 0.0,
        Terms::Contract(contract) if !contract.steps.is_empty() => 0.0,
        Terms::Contract(contract) => contract.budget.cost_usd,
        Terms::Request(request) => Budget::of_a_request().with(request.budget).cost_usd,
    }
}

impl Operations {
    pub fn outline_benchmark(&self, request: &BenchmarkRequest) -> Result<Outline> {
        let spec = Spec::read(&self.services, request)?;
        let mut outline = Outline { tasks: Vec::new(), trials: 0, most_usd: 0.0 };
        for task @ Task { name, difficulty, seeds, .. } in &spec.tasks {
            let trials = seeds.iter().filter(|&&seed| request.selects_trial(name, seed)).count();
            outline.trials += trials;
            outline.most_usd += trials as f64 * most_usd_of_a_trial(&spec, task);
            outline.tasks.push(OutlinedTask { name: name.clone(), difficulty: *difficulty, seeds: seeds.clone() });
        }
        Ok(outline)
    }
}
