//! A model or a test in plain words.

use models::{ModelFit, Robustness};
use study::{CountsTest, ModelFamily, Modelling, ValuesTest};

pub(super) fn family_in_words(family: ModelFamily) -> &'static str {
    match family {
        ModelFamily::Gaussian => "linear",
        ModelFamily::Binomial => "logistic",
        ModelFamily::Poisson => "Poisson",
        ModelFamily::NegativeBinomial => "negative binomial",
        ModelFamily::Ordinal => "proportional odds",
        ModelFamily::Cox => "proportional hazards",
    }
}

/// `lead` and the quoted name, or nothing.
fn with(lead: &str, name: Option<&impl std::fmt::Display>) -> String {
    name.map(|name| format!("{lead} \"{name}\"")).unwrap_or_default()
}

/// From the contract alone.
pub(super) fn describe(inputs: &Modelling) -> Vec<String> {
    let sentence = match inputs {
        Modelling::Fit(inputs) => {
            let mixed = if models::has_random_effects(&inputs.formula) { "mixed " } else { "" };
            let weights = with(", weighted by", inputs.weights.as_ref());
            let mut words =
                vec![format!("Fit the {} {mixed}model {}{weights}.", family_in_words(inputs.family), inputs.formula)];
            words.extend(inputs.means.iter().map(|means| {
                let within: String = means.within.iter().map(|name| with(" for each", Some(name))).collect();
                let against = with(", each against", means.control.as_ref());
                format!("Compare its means between the levels of \"{}\"{within}{against}.", means.of)
            }));
            return words;
        }
        Modelling::Survival(inputs) => {
            format!("Estimate the Kaplan-Meier curves of {}, with the log-rank test between them.", inputs.formula)
        }
        Modelling::Counts(inputs) => match (&inputs.group, inputs.test) {
            (None, _) => format!("Test whether the proportions of \"{}\" are as expected.", inputs.outcome),
            (Some(earlier), Some(CountsTest::Mcnemar)) => {
                format!("Test whether the same subjects changed from \"{earlier}\" to \"{}\".", inputs.outcome)
            }
            (Some(group), _) => {
                let within = with(", within each", inputs.strata.as_ref());
                format!("Test whether \"{}\" differs between the groups of \"{group}\"{within}.", inputs.outcome)
            }
        },
        Modelling::Values(inputs) => {
            let (y, x) = (&inputs.y, inputs.x.as_ref());
            let against = match &inputs.group {
                Some(group) => format!("between the groups of \"{group}\""),
                None => format!("with {}", inputs.constant.unwrap_or(0.0)),
            };
            let compare = |how: &str| format!("Compare \"{y}\"{} {against}, {how}.", with(" minus", x));
            let correlate = |whose: &str| format!("Estimate {whose} correlation of \"{y}\"{}.", with(" with", x));
            match inputs.test {
                ValuesTest::Mean => compare("by a t-test"),
                ValuesTest::Ranks => compare("by ranks"),
                ValuesTest::Equivalence => {
                    compare(&format!("to see whether they lie within {} of each other", inputs.margin.unwrap_or(0.0)))
                }
                ValuesTest::Pearson => correlate("Pearson's"),
                ValuesTest::Spearman => correlate("Spearman's"),
                ValuesTest::Kendall => correlate("Kendall's"),
            }
        }
        Modelling::Curves(inputs) => {
            let shared = if inputs.shared.is_empty() {
                String::new()
            } else {
                format!(" All groups share {}.", inputs.shared.join(", "))
            };
            format!(
                "Fit \"{}\" = {} to each group of \"{}\", and compare their parameters.{shared}",
                inputs.y, inputs.formula, inputs.group
            )
        }
        Modelling::Screen(inputs) => format!(
            "Fit the {} model {} to each outcome{}, and hold the false discovery rate at {}.",
            family_in_words(inputs.family),
            inputs.formula,
            with(" of", inputs.by.as_ref()),
            inputs.false_discovery_rate.unwrap_or(0.05)
        ),
        Modelling::Power(inputs) => {
            let effects: Vec<_> = inputs.coefficients.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            format!(
                "Simulate experiments that are analysed by the {} model {}, if the truth is {}.",
                family_in_words(inputs.family),
                inputs.formula,
                effects.join(", ")
            )
        }
    };
    vec![sentence]
}

pub(super) fn of_model(fit: &ModelFit) -> Vec<String> {
    let units = fit.unit.as_ref().map(|unit| format!(" of {} units (\"{unit}\")", fit.units)).unwrap_or_default();
    let events = fit.events.map(|events| format!(", with {events} events")).unwrap_or_default();
    vec![format!("The method is {}, on {} rows{units}{events}.", fit.method, fit.rows)]
}

pub(super) fn of_robustness(found: &Robustness) -> Vec<String> {
    let outcome = match found.terms.values().chain(found.effects.values()).all(|finding| finding.holds) {
        true => " Each conclusion at the 5% level held in all of them.",
        false if found.doubts.is_empty() => " Only a test that is not significant changed, under some of them.",
        false => "",
    };
    let tried = format!("The model was fitted again: {}.{outcome}", found.alternatives.join("; "));
    let tried = (!found.alternatives.is_empty()).then_some(tried);
    tried.into_iter().chain(found.doubts.iter().chain(&found.notes).cloned()).collect()
}
