//! The steps that the runtime computes from the contract alone: fits, comparisons, models and tests.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    CURVE_COMPARE, CURVE_FIT, CompareInputs, Contract, CountsInputs, CurvesInputs, FitInputs, GROUPS_COMPARE,
    GROUPS_COUNTS, GROUPS_SURVIVAL, Kind, MODEL_FIT, MODEL_POWER, MODEL_SCREEN, ModelInputs, PowerInputs, ScreenInputs,
    Step, SurvivalInputs, TABLE_TEST, ValuesInputs, invalid_field, metric_of, plain_metric, suggestion,
};
use crate::{Code, Failure, Result};

const MOST_ANALYSES: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "a contract holds a few, and only while it is read")]
pub enum Analysis {
    Fit(FitInputs),
    Compare(CompareInputs),
    Model(Modelling),
}

/// The analyses of `evaluate.model`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "a contract holds a few, and only while it is read")]
pub enum Modelling {
    Fit(ModelInputs),
    Survival(SurvivalInputs),
    Counts(CountsInputs),
    Values(ValuesInputs),
    Curves(CurvesInputs),
    Screen(ScreenInputs),
    Power(PowerInputs),
}

/// An analysis in its place in a contract.
#[derive(Debug, Clone, PartialEq)]
pub struct Analysed {
    /// Its position among the steps.
    pub index: usize,
    /// Its step's own, or else such as `fit2`.
    pub id: String,
    /// The input that holds its table. A simulation of power has none.
    pub input: Option<String>,
    pub analysis: Analysis,
    /// The contract has no other of its kind, so its files and metrics go without the id.
    is_alone: bool,
}

impl Analysis {
    fn of(index: usize, step: &Step) -> Result<Option<Self>> {
        Ok(Some(match step.capability.as_deref() {
            Some(CURVE_FIT) => Self::Fit(inputs_of(index, step)?),
            Some(GROUPS_COMPARE) => Self::Compare(inputs_of(index, step)?),
            Some(MODEL_FIT) => Self::Model(Modelling::Fit(inputs_of(index, step)?)),
            Some(GROUPS_SURVIVAL) => Self::Model(Modelling::Survival(inputs_of(index, step)?)),
            Some(GROUPS_COUNTS) => Self::Model(Modelling::Counts(inputs_of(index, step)?)),
            Some(TABLE_TEST) => Self::Model(Modelling::Values(inputs_of(index, step)?)),
            Some(CURVE_COMPARE) => Self::Model(Modelling::Curves(inputs_of(index, step)?)),
            Some(MODEL_SCREEN) => Self::Model(Modelling::Screen(inputs_of(index, step)?)),
            Some(MODEL_POWER) => Self::Model(Modelling::Power(inputs_of(index, step)?)),
            _ => return Ok(None),
        }))
    }

    /// Its kind, its capability, and its name in words.
    fn names(&self) -> (Kind, &'static str, &'static str) {
        match self {
            Self::Fit(_) => (Kind::Fit, CURVE_FIT, "fit"),
            Self::Compare(_) => (Kind::Compare, GROUPS_COMPARE, "comparison"),
            Self::Model(Modelling::Fit(_)) => (Kind::Model, MODEL_FIT, "model"),
            Self::Model(Modelling::Survival(_)) => (Kind::Model, GROUPS_SURVIVAL, "survival"),
            Self::Model(Modelling::Counts(_)) => (Kind::Model, GROUPS_COUNTS, "counts"),
            Self::Model(Modelling::Values(_)) => (Kind::Model, TABLE_TEST, "test"),
            Self::Model(Modelling::Curves(_)) => (Kind::Model, CURVE_COMPARE, "curves"),
            Self::Model(Modelling::Screen(_)) => (Kind::Model, MODEL_SCREEN, "screen"),
            Self::Model(Modelling::Power(_)) => (Kind::Model, MODEL_POWER, "power"),
        }
    }

    /// Such as `fit` or `survival`. No other kind of analysis has it.
    pub fn name(&self) -> &'static str {
        self.names().2
    }

    pub fn kind(&self) -> Kind {
        self.names().0
    }

    /// The step that carries it out on the input named `table`.
    pub fn step(&self, table: Option<&str>) -> Step {
        let mut inputs = json!(self).as_object().cloned().unwrap_or_default();
        inputs.retain(|_, value| !value.is_null() && *value != json!({}) && *value != json!([]));
        let artifact_inputs = table.iter().map(|&table| ("table".to_owned(), table.to_owned())).collect();
        Step { capability: Some(self.names().1.to_owned()), inputs, artifact_inputs, ..Step::default() }
    }

    fn gives(&self, metric: &str) -> bool {
        match self {
            Self::Fit(fit) if metric == "fit.reduced_chi2" => fit.sigma.is_some(),
            Self::Model(modelling) if !matches!(modelling, Modelling::Fit(_)) => false,
            _ => self.kind().evaluator().metrics.contains(&metric),
        }
    }
}

impl Analysed {
    /// The file that holds its result.
    pub fn result_file(&self) -> String {
        self.file(&format!("{}.json", self.analysis.names().2))
    }

    pub fn file(&self, name: &str) -> String {
        if self.is_alone { name.to_owned() } else { format!("{}.{name}", self.id) }
    }

    /// Among several, `fit.r2` becomes `fit.r2[ID]`, and `fit.parameter[a]` becomes `fit.parameter[ID: a]`.
    pub fn metric(&self, name: &str) -> String {
        match name.split_once('[') {
            _ if self.is_alone => name.to_owned(),
            Some((metric, rest)) => format!("{metric}[{}: {rest}", self.id),
            None => metric_of(name, &self.id),
        }
    }

    /// A sentence or a caption about it.
    pub fn says(&self, text: &str) -> String {
        if self.is_alone { text.to_owned() } else { format!("{}: {text}", self.id) }
    }
}

fn inputs_of<T: DeserializeOwned>(index: usize, step: &Step) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(step.inputs.clone())).map_err(|error| {
        let field = format!("steps[{index}].inputs.{}", error.path());
        let hint = "The manual's page on kinds of study lists every field.";
        invalid_field(field.trim_end_matches('.'), error.into_inner(), hint)
    })
}

impl Contract {
    pub fn analyses(&self) -> Result<Vec<Analysed>> {
        let mut found = Vec::<Analysed>::new();
        for (index, step) in self.steps.iter().enumerate() {
            let Some(analysis) = Analysis::of(index, step)? else { continue };
            let only_input = self.inputs.keys().next().filter(|_| self.inputs.len() == 1);
            let needs_a_table = !matches!(analysis, Analysis::Model(Modelling::Power(_)));
            let input = step.artifact_inputs.get("table").or(only_input).filter(|_| needs_a_table).cloned();
            if needs_a_table && input.is_none() {
                let field = format!("steps[{index}].artifact_inputs");
                return Err(invalid_field(&field, "it names no table", "Add artifact_inputs: {table: INPUT}."));
            }
            let is_alike = |other: &&Step| other.capability == step.capability;
            let number = self.steps[..=index].iter().filter(is_alike).count();
            let id = step.id.clone().unwrap_or_else(|| format!("{}{number}", analysis.names().2));
            let is_alone = self.steps.iter().filter(is_alike).count() == 1;
            found.push(Analysed { index, id, input, analysis, is_alone });
        }
        Ok(found)
    }

    /// Writes an analysis that was changed back into its step.
    pub fn rewrite(&mut self, analysed: &Analysed) {
        let step = &mut self.steps[analysed.index];
        *step = Step { id: step.id.take(), ..analysed.analysis.step(analysed.input.as_deref()) };
    }

    pub(super) fn check_analyses(&self) -> Result<()> {
        if self.steps.len() > MOST_ANALYSES {
            let cause = format!("there are more than {MOST_ANALYSES}");
            return Err(invalid_field("steps", cause, "Make several studies of them."));
        }
        let analyses = self.analyses()?;
        if analyses.is_empty() && self.leading_metric().is_none() {
            return Err(invalid_field("steps", "there is nothing to estimate", "Add a fit, a comparison or a model."));
        }
        for (position, own) in analyses.iter().enumerate() {
            // It becomes a part of files' names.
            let is_taken = analyses[..position].iter().any(|earlier| earlier.id.eq_ignore_ascii_case(&own.id));
            if is_taken || !super::check::is_plain_name(&own.id) {
                let hint = "Give each step an id of its own, of up to 64 letters, digits, underscores and hyphens.";
                return Err(invalid_field(&format!("steps[{}].id", own.index), "this cannot be its id", hint));
            }
        }
        Ok(())
    }

    /// Refuses a criterion's metric that none of the analyses gives.
    pub(super) fn check_estimated(&self, field: &str, metric: &str) -> Result<()> {
        let (plain, analyses) = (plain_metric(metric), self.analyses()?);
        let given: Vec<_> = analyses.iter().filter(|it| it.analysis.gives(plain)).map(|it| it.metric(plain)).collect();
        if given.is_empty() {
            let hint = format!(
                "fit metrics need a {CURVE_FIT} step, fit.reduced_chi2 its sigma too, compare metrics a {GROUPS_COMPARE} step, and model metrics a {MODEL_FIT} step."
            );
            let refusal = invalid_field(field, format!("no step produces {plain}"), hint);
            return Err(Failure { code: Code::MetricHasNoProducer, ..refusal });
        }
        if !given.iter().any(|name| name == metric) {
            let hint = suggestion(metric, given.iter().map(String::as_str));
            return Err(invalid_field(field, "the brackets must name one of several steps", hint));
        }
        Ok(())
    }
}
