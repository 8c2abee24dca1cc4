//! What a model or a test found, and its paragraph on methods.

use models::{CountsResult, Curves, Interval, ModelFit, Power, Robustness, Screen, Survival, ValuesResult};
use report::numbers::{counted, estimate, listed, p_is, plain};
use report::{Account, cited};
use study::{
    Adjustment, CountsInputs, CurvesInputs, ModelInputs, PowerInputs, ScreenInputs, SurvivalInputs, ValuesInputs,
    ValuesTest,
};
use verdict::Table;

use super::tables::{differences, freedom};
use super::terms::{Terms, level, title};
use super::words::family_in_words;
use crate::method::lacking;

/// The tables have the others.
const MOST_STATED: usize = 8;

fn account(
    findings: impl IntoIterator<Item = String>,
    sentences: impl IntoIterator<Item = Option<String>>,
    notes: &[String],
) -> Account {
    let methods: Vec<_> = sentences.into_iter().flatten().collect();
    Account {
        findings: findings.into_iter().take(MOST_STATED).collect(),
        methods: vec![methods.join(" ")],
        remarks: notes.to_vec(),
        limits: Vec::new(),
    }
}

/// Such as "0.58 (95% interval 0.41 to 0.80; p = 0.001)".
fn stated(found: &Interval, p: Option<f64>) -> String {
    let Some(value) = found.value else { return "not determined".to_owned() };
    let [value, interval] = estimate(value, found.low, found.high);
    let details: Vec<_> =
        found.low.or(found.high).map(|_| format!("95% interval {interval}")).into_iter().chain(p.map(p_is)).collect();
    if details.is_empty() { value } else { format!("{value} ({})", details.join("; ")) }
}

fn sample(rows: usize, units: usize, unit: Option<&String>) -> String {
    format!(
        "n = {}{}",
        counted(rows, "row"),
        unit.map(|unit| format!(" from {units} independent units ({unit})")).unwrap_or_default()
    )
}

fn evidence(p: f64) -> &'static str {
    if p < 0.05 { "There was evidence" } else { "There was no clear evidence" }
}

pub(super) fn adjustment_in_words(adjustment: Adjustment) -> &'static str {
    match adjustment {
        Adjustment::Tukey => "Tukey's method",
        Adjustment::Dunnett => "Dunnett's method",
        Adjustment::Holm => "Holm's method",
    }
}

pub(super) fn of_model(table: &Table, inputs: &ModelInputs, fit: &ModelFit, robustness: &Robustness) -> Account {
    let (terms, response) = (Terms { table, fit }, fit.formula.split('~').next().unwrap_or_default().trim());
    let outcome = if fit.events.is_some() { "the hazard".to_owned() } else { title(table, response.trim_matches('`')) };
    let finding = |(effect, test): (&String, &models::EffectTest)| {
        let Some(name) = terms.sole_coefficient(effect).filter(|name| !name.contains(':')) else {
            let df =
                test.denominator_df.map_or(test.df.to_string(), |below| format!("{}, {}", test.df, freedom(below)));
            let (symbol, kind) = (
                if fit.anova.test == "F" { "F" } else { "χ²" },
                if effect.contains(':') { "an interaction" } else { "an effect of" },
            );
            return format!(
                "{} of {kind} {} on {outcome} ({symbol}({df}) = {}; {}).",
                evidence(test.p),
                terms.effect(effect),
                plain(test.statistic),
                p_is(test.p)
            );
        };
        let (term, named) = (&fit.terms[name], terms.coefficient(name));
        let whose = if terms.is_a_slope(name) { format!("for each unit of {named}") } else { format!("for {named}") };
        match fit.ratio_of.zip(fit.ratios.get(name)) {
            Some((of, ratio)) => format!("The {of} ratio {whose} was {}.", stated(ratio, term.p)),
            None => format!("The difference in {outcome} {whose} was {}.", stated(&term.mapped(|value| value), term.p)),
        }
    };
    let effects = &fit.anova.type_2;
    let mut findings: Vec<_> = effects.iter().take(MOST_STATED - 1).map(finding).collect();
    findings.extend((effects.len() > 1).then(|| "Each of these is adjusted for the model's other terms.".to_owned()));
    if effects.is_empty() {
        findings.extend(fit.terms.iter().map(|(name, it)| {
            format!("The coefficient {name} of {} was {}.", fit.formula, stated(&it.mapped(|value| value), None))
        }));
    }
    let contrasts = fit.means.iter().zip(&inputs.means).map(|(means, asked)| {
        let within: String = asked.within.iter().map(|it| format!(" for each {}", title(table, it))).collect();
        let is_adjusted = means.groups.iter().any(|group| group.contrasts.len() > 1);
        let method = match is_adjusted {
            true => {
                format!(", adjusted for the number of comparisons by {}", cited(adjustment_in_words(means.adjustment)))
            }
            false => String::new(),
        };
        Some(format!(
            "The model's means were compared between the levels of {}{within}{method}.",
            title(table, &means.of)
        ))
    });
    let sentences = [
        Some(format!(
            "The formula {} was analysed by {}, on {}{}{}.",
            fit.formula,
            cited(fit.method),
            sample(fit.rows, fit.units, fit.unit.as_ref()),
            fit.events.map(|events| format!(" with {}", counted(events, "event"))).unwrap_or_default(),
            inputs.weights.as_ref().map(|name| format!(", weighted by {name}")).unwrap_or_default()
        )),
        lacking(fit.rows_set_aside, "a value"),
        (!effects.is_empty()).then(|| {
            format!(
                "Each effect was tested after all that do not contain it (type II; {}). Tests are two-sided, and intervals are at 95%.",
                fit.anova.test
            )
        }),
        (!fit.proportional_hazards.is_empty())
            .then(|| format!("Proportional hazards were checked by {}.", cited("scaled Schoenfeld residuals"))),
    ];
    let refitted = (!robustness.alternatives.is_empty())
        .then(|| format!("To check its robustness, the model was fitted again {}.", listed(&robustness.alternatives)));
    let significant = || robustness.effects.iter().filter(|(_, it)| it.p < 0.05 && it.tried > 0);
    let fragile = significant().filter_map(|(effect, it)| {
        let (name, example) = (terms.effect(effect), &it.overturned_by.first()?.name);
        Some(format!(
            "The effect of {name} is not significant in {} of {} alternative analyses, for example {example}.",
            it.overturned, it.tried
        ))
    });
    let held = listed(significant().filter(|(_, it)| it.holds).map(|(effect, _)| terms.effect(effect)));
    let held = (!held.is_empty())
        .then(|| format!("These effects held in every alternative analysis that the methods list: {held}."));
    let sentences = sentences.into_iter().chain(contrasts).chain([refitted]);
    Account { limits: fragile.chain(held).collect(), ..account([findings.join(" ")], sentences, &fit.notes) }
}

pub(super) fn of_survival(inputs: &SurvivalInputs, found: &Survival) -> Account {
    let test = found.log_rank.as_ref().map(|it| {
        format!("{} of a difference in survival between the groups (log-rank test, {}).", evidence(it.p), p_is(it.p))
    });
    let medians = found.curves.values().map(|it| match it.median.value {
        Some(_) => format!("The median time to the event for {} was {}.", it.label, stated(&it.median, None)),
        None => format!("The median time to the event for {} was not reached.", it.label),
    });
    let (events, compared) = (
        found.curves.values().map(|it| it.events).sum(),
        test.as_ref().map(|_| format!(", and compared by {}", cited("the log-rank test"))),
    );
    let estimated = format!(
        "The curves of {} were estimated by {} from n = {} with {}{}.",
        inputs.formula,
        cited("the Kaplan-Meier method"),
        counted(found.rows, "subject"),
        counted(events, "event"),
        compared.unwrap_or_default()
    );
    let findings: Vec<_> = test.into_iter().chain(medians).take(MOST_STATED).collect();
    account([findings.join(" ")], [Some(estimated), lacking(found.rows_set_aside, "a value")], &found.notes)
}

/// Such as "of Outcome being yes, for drug against placebo".
pub(super) fn odds_in_words(table: &Table, inputs: &CountsInputs, found: &CountsResult) -> Option<String> {
    let group = inputs.group.as_ref().filter(|_| found.pooled.is_some())?;
    let ((first, outcomes), (second, _)) = (found.counts.first()?, found.counts.last()?);
    let (outcome, yes) = (title(table, &inputs.outcome), level(table, &inputs.outcome, outcomes.last()?.0));
    Some(format!(
        "of {outcome} being {yes}, for {} against {}",
        level(table, group, second),
        level(table, group, first)
    ))
}

pub(super) fn of_counts(table: &Table, inputs: &CountsInputs, found: &CountsResult) -> Account {
    let (outcome, group) = (title(table, &inputs.outcome), inputs.group.as_ref().map(|it| title(table, it)));
    let within =
        inputs.strata.as_ref().map(|it| format!(" within the levels of {}", title(table, it))).unwrap_or_default();
    let (claim, tested) = match &group {
        Some(group) => {
            (format!("{outcome} differs with {group}{within}"), format!("{outcome} was compared by {group}{within}"))
        }
        None => (
            format!("the proportions of {outcome} differ from those expected"),
            format!("The proportions of {outcome} were compared with those expected"),
        ),
    };
    let ratio = found.odds_ratio.as_ref().map(|ratio| {
        let whose = odds_in_words(table, inputs, found).map(|words| format!(" {words},")).unwrap_or_default();
        let pooled = found
            .pooled
            .as_ref()
            .filter(|_| !found.strata.is_empty())
            .map(|it| format!(" Ignoring the strata, it was {}.", stated(&it.odds_ratio, None)));
        format!(" The odds ratio{whose} was {}.{}", stated(ratio, None), pooled.unwrap_or_default())
    });
    let uneven = found.homogeneity.as_ref().filter(|it| it.p < 0.05).map(|it| {
        format!(" The odds ratio differs between the strata ({}), so the common one is only an average.", p_is(it.p))
    });
    let finding = format!(
        "{} that {claim} ({}).{}{}",
        evidence(found.p),
        p_is(found.p),
        ratio.unwrap_or_default(),
        uneven.unwrap_or_default()
    );
    let sentences = [
        Some(format!(
            "{tested}, in n = {}, by {}. Proportions have {}.",
            counted(found.cases as usize, "case"),
            cited(found.test),
            cited("Wilson's 95% intervals")
        )),
        lacking(found.rows_set_aside, "a value"),
    ];
    account([finding], sentences, &found.notes)
}

pub(super) fn of_values(table: &Table, inputs: &ValuesInputs, found: &ValuesResult) -> Account {
    let (y, x) = (title(table, &inputs.y), inputs.x.as_ref().map(|it| title(table, it)));
    let measured = x.as_ref().map_or(y.clone(), |x| format!("{y} minus {x}"));
    let against = match &inputs.group {
        Some(group) => format!("between the groups of {}", title(table, group)),
        None => format!("from {}", inputs.constant.unwrap_or(0.0)),
    };
    let size = found.estimate.as_ref().map(|it| stated(it, None));
    let (finding, subject) = match inputs.test {
        ValuesTest::Pearson | ValuesTest::Spearman | ValuesTest::Kendall => {
            let (pair, size) = (
                format!("{y} with {}", x.unwrap_or_default()),
                found.estimate.as_ref().map(|it| stated(it, Some(found.p))),
            );
            (
                format!("{} of {pair} was {}.", found.test, size.unwrap_or_default()),
                format!("The association of {pair}"),
            )
        }
        ValuesTest::Equivalence => (
            format!(
                "{} that {measured} differs {against} by less than {} ({}).",
                evidence(found.p),
                inputs.margin.unwrap_or(0.0),
                p_is(found.p)
            ),
            format!("The difference in {measured} {against}"),
        ),
        ValuesTest::Mean | ValuesTest::Ranks => {
            let name = match (found.contrasts.keys().next(), inputs.test) {
                (Some(contrast), _) => format!("shift, {contrast},"),
                (None, ValuesTest::Mean) => "mean".to_owned(),
                (None, _) => "pseudomedian".to_owned(),
            };
            let size = size.map(|size| format!(" The {name} was {size}.")).unwrap_or_default();
            (
                format!("{} that {measured} differs {against} ({}).{size}", evidence(found.p), p_is(found.p)),
                format!("The difference in {measured} {against}"),
            )
        }
    };
    let sentences = [
        Some(format!(
            "{subject} was tested by {}, on {}.",
            cited(found.test),
            sample(found.rows, found.units, found.unit.as_ref())
        )),
        lacking(found.rows_set_aside, "a value"),
        (found.contrasts.len() > 1).then(|| {
            format!(
                "The p values of the {} contrasts were adjusted by {}.",
                found.contrasts.len(),
                cited("Holm's method")
            )
        }),
    ];
    account([finding], sentences, &found.notes)
}

pub(super) fn of_curves(table: &Table, inputs: &CurvesInputs, found: &Curves) -> Account {
    let finding = |(name, difference, [p, adjusted]): (String, Interval, [Option<f64>; 2])| {
        let remark = if p == adjusted { "" } else { " That p is adjusted for the parameter's other contrasts." };
        let name = name.replacen(": ", ", ", 1);
        format!("The difference in {name}, was {}.{remark}", stated(&difference, adjusted))
    };
    let sentences = [
        Some(format!(
            "The formula {} = {} was fitted to each group of {} by {}, on {}. Parameters were compared by the extra sum of squares.",
            title(table, &inputs.y),
            inputs.formula,
            title(table, &inputs.group),
            cited("nonlinear least squares"),
            sample(found.rows, found.units, found.unit.as_ref())
        )),
        (!inputs.shared.is_empty()).then(|| format!("All groups shared {}.", listed(&inputs.shared))),
        lacking(found.rows_set_aside, "a value"),
        (found.groups.len() > 2).then(|| {
            format!("The p values of each parameter's contrasts were adjusted by {}.", cited("Holm's method"))
        }),
    ];
    account(differences(found).map(finding), sentences, &found.notes)
}

pub(super) fn of_screen(inputs: &ScreenInputs, found: &Screen) -> Account {
    let names = listed(found.outcomes.keys().take(found.discoveries.min(MOST_STATED)));
    let named = if names.is_empty() { names } else { format!(" The clearest: {names}.") };
    let (tested, rate) = (counted(found.tested, "outcome"), found.false_discovery_rate);
    let finding = format!(
        "Of {tested}, {} showed an effect of {} at a false discovery rate of {rate}.{named}",
        found.discoveries, found.term
    );
    let fitted = format!(
        "The {} model {} was fitted to each of {tested}, and {} was tested. The false discovery rate was held at {rate} by {}.",
        family_in_words(inputs.family),
        inputs.formula,
        found.term,
        cited("Benjamini and Hochberg's method")
    );
    account([finding], [Some(fitted)], &found.notes)
}

pub(super) fn of_power(inputs: &PowerInputs, found: &Power) -> Account {
    let shown = |size: &&String| found.units_needed.is_none_or(|needed| needed.to_string() == **size);
    let finding = |size: &String| {
        format!(
            "With {size} units in each group, the power to find {} is {}.",
            found.term,
            stated(&found.sizes[size].power, None)
        )
    };
    let simulated = format!(
        "Power was estimated from {} simulated experiments at each size, each analysed by the {} model {} at the level {}. The true coefficients were taken to be {}.",
        found.simulations,
        family_in_words(inputs.family),
        inputs.formula,
        found.alpha,
        listed(inputs.coefficients.iter().map(|(name, value)| format!("{name} = {value}")))
    );
    let limits =
        vec!["The power holds only if the effects and the variance are as they were assumed to be.".to_owned()];
    Account { limits, ..account(found.sizes.keys().filter(shown).map(finding), [Some(simulated)], &found.notes) }
}
