//! The tests of a study are one family. Together with all later studies of the table, they leave noise a chance of
//! under 6% to give a verified finding.

use indexmap::IndexMap;
use methods::{Chance, chances_in};
use serde_json::Value;
use study::Test;

const LEVEL: f64 = 0.05;
/// Tests that a study was not declared for, and all later studies, each share this part of the level. So the one test
/// of a second study needs a p below 0.001.
const AFTERTHOUGHT: f64 = 25.0;
/// One analysis with no more terms than this is one question. Once one of its terms has passed the correction, the others
/// need not, as in Fisher's protected test. They are still shown with their adjusted p.
const TERMS_OF_ONE_QUESTION: usize = 8;

/// Tests that their evaluator has corrected together, or a single one.
struct Unit<'a> {
    analysis: &'a String,
    /// The list in the result that holds it.
    list: Vec<String>,
    members: Vec<Chance>,
    is_declared: bool,
}

impl Unit<'_> {
    fn least(&self) -> f64 {
        self.members.iter().map(|member| member.adjusted_p.unwrap_or(member.p)).fold(1.0, f64::min)
    }

    /// The other's test that it only puts in other words, as a table of variance does with a term.
    fn echoed<'o>(&self, other: &'o Self) -> Option<&'o Chance> {
        let [own] = &self.members[..] else { return None };
        let is_the_same = |member: &&Chance| {
            (own.p - member.p).abs() <= 1e-7 * own.p
                || (own.coefficient.is_some() && own.coefficient == member.coefficient)
        };
        other.members.iter().filter(|_| self.analysis == other.analysis).find(is_the_same)
    }
}

fn is_named(analysis: &str, path: &[String], declared: &str) -> bool {
    let declared = declared.replace('[', ".").replace(']', "");
    let whole = [".p", ".adjusted_p", ".family_p", ".value"].iter().find_map(|field| declared.strip_suffix(field));
    let with_analysis = path.iter().fold(analysis.to_owned(), |all, step| format!("{all}.{step}"));
    // A factor's name stands for its levels' terms, and not for its interactions.
    let begins_so = |path: &str| {
        let (own, named) = (path.split(':'), declared.split(':'));
        path.starts_with(&format!("{declared}."))
            || (own.clone().count() == named.clone().count()
                && own.zip(named).all(|(own, named)| own.starts_with(named)))
    };
    [with_analysis, path.join(".")].iter().any(|path| match whole {
        Some(whole) => path == whole,
        None if declared == "p" => path.is_empty(),
        None => !declared.is_empty() && begins_so(path),
    })
}

/// The units of all analyses, and those that only echo one of them.
fn units_of<'a>(analyses: &'a IndexMap<String, Value>, declared: &[String]) -> [Vec<Unit<'a>>; 2] {
    let mut all = Vec::<Unit>::new();
    for (analysis, result) in analyses {
        let mut is_open = false;
        for chance in chances_in(result) {
            let list = chance.path[..chance.path.len().saturating_sub(1)].to_vec();
            let is_declared = declared.iter().any(|name| is_named(analysis, &chance.path, name));
            let was_open = std::mem::replace(&mut is_open, chance.adjusted_p.is_some());
            match all.last_mut().filter(|last| was_open && is_open && last.list == list) {
                Some(last) => {
                    last.is_declared |= is_declared;
                    last.members.push(chance);
                }
                None => all.push(Unit { analysis, list, members: vec![chance], is_declared }),
            }
        }
    }
    all.sort_by_key(|unit| !unit.is_declared);
    let (mut units, mut echoes) = (Vec::new(), Vec::new());
    for unit in all {
        if units.iter().any(|other| unit.echoed(other).is_some()) { &mut echoes } else { &mut units }.push(unit);
    }
    [units, echoes]
}

/// The first of the runtime's alternatives under which a test comes out otherwise.
fn overturning(result: &Value, path: &[String]) -> Option<String> {
    let steps: Vec<&str> = path.iter().map(String::as_str).collect();
    let found = match steps[..] {
        ["terms", term] => &result["robustness"]["terms"][term],
        ["anova", "type_2", effect] => &result["robustness"]["effects"][effect],
        _ => &result["robustness"]["tests"][path.join(".")],
    };
    found["overturned_by"][0]["name"].as_str().map(str::to_owned)
}

/// `analyses` holds each result by its step's id. `earlier` counts the studies of the table before this one.
pub(crate) fn tests_of(analyses: &IndexMap<String, Value>, declared: &[String], earlier: usize) -> Vec<Test> {
    let [units, echoes] = units_of(analyses, declared);
    let mut primary: Vec<f64> = units.iter().filter(|unit| unit.is_declared).map(Unit::least).collect();
    primary.sort_by(f64::total_cmp);
    // The lists of one analysis, such as its terms and its table of variance, ask much the same.
    let mut lists = IndexMap::<_, IndexMap<_, usize>>::new();
    for unit in units.iter().filter(|unit| !unit.is_declared) {
        *lists.entry(unit.analysis).or_default().entry(&unit.list).or_default() += 1;
    }
    let others: usize = lists.values().filter_map(|lists| lists.values().max()).sum();
    let later = if earlier == 0 { 1.0 } else { AFTERTHOUGHT * (earlier * (earlier + 1)) as f64 };
    let is_protected = units.iter().any(|unit| unit.least() * others as f64 * later < LEVEL);
    let is_one_question = primary.is_empty() && analyses.len() == 1 && others <= TERMS_OF_ONE_QUESTION && is_protected;
    let path_of = |unit: &Unit, chance: &Chance| [std::slice::from_ref(unit.analysis), &chance.path].concat();

    let mut tests = Vec::new();
    for unit in &units {
        let (is_primary, least) = (primary.is_empty() || unit.is_declared, unit.least());
        let among = if unit.is_declared { primary.len() } else { others };
        // Holm's steps: no test passes unless those with a smaller p have.
        let before = primary.iter().enumerate().take_while(|(_, p)| unit.is_declared && **p < least);
        let (rank, floor) =
            before.fold((0, 0.0), |(_, floor), (rank, p)| (rank + 1, f64::max(floor, p * (among - rank) as f64)));
        let factor = (among - rank) as f64 * if is_primary { 1.0 } else { AFTERTHOUGHT };
        for chance in &unit.members {
            let own = chance.adjusted_p.unwrap_or(chance.p);
            let adjusted_p = ((own * factor).max(floor) * later).min(1.0);
            let deciding = if is_one_question { own * later } else { adjusted_p };
            tests.push(Test {
                path: path_of(unit, chance),
                name: if analyses.len() > 1 {
                    format!("{}: {}", unit.analysis, chance.name)
                } else {
                    chance.name.clone()
                },
                p: chance.p,
                adjusted_p,
                among: among + unit.members.len() - 1,
                is_primary,
                is_a_fluke: chance.p < LEVEL && deciding >= LEVEL,
                overturned_by: overturning(&analyses[unit.analysis], &chance.path).filter(|_| chance.p < LEVEL),
            });
        }
    }
    for (unit, chance) in echoes.iter().map(|unit| (unit, &unit.members[0])) {
        let echoed = units.iter().find_map(|other| Some(path_of(other, unit.echoed(other)?)));
        let Some(original) = tests.iter().find(|test| Some(&test.path) == echoed.as_ref()).cloned() else { continue };
        // Of two statistics for one hypothesis, the luckier is not to be chosen afterwards.
        let is_a_fluke = chance.p < LEVEL && (original.is_a_fluke || original.p >= LEVEL);
        tests.push(Test { path: path_of(unit, chance), p: chance.p, is_primary: false, is_a_fluke, ..original });
    }
    tests
}
