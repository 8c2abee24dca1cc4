//! What a column's name suggests about its role.

/// Things that are measured, so that rows which share one are not independent.
const SUBJECTS: &[&str] = &[
    "subject",
    "subj",
    "patient",
    "participant",
    "individual",
    "person",
    "donor",
    "volunteer",
    "animal",
    "mouse",
    "rat",
    "chick",
    "specimen",
    "culture",
];
/// Words for a unit when there are many of them, and for a plain category or a quantity otherwise.
const CLUSTERS: &[&str] = &[
    "id",
    "pid",
    "uid",
    "uuid",
    "sample",
    "plate",
    "dish",
    "flask",
    "plot",
    "cage",
    "tank",
    "litter",
    "family",
    "household",
    "engine",
    "unit",
    "run",
    "session",
    "experiment",
    "group",
    "cluster",
    "user",
    "customer",
    "student",
    "speaker",
    "tree",
    "plant",
    "colony",
    "cell",
    "compound",
    "molecule",
    "wafer",
    "well",
];
/// Clusters that keep their labels throughout a study, whereas each group may number its own cages from 1.
const BLOCKS: &[&str] =
    &["batch", "lot", "site", "school", "hospital", "clinic", "centre", "center", "station", "device", "machine"];
const LABELS: &[&str] =
    &["id", "no", "nr", "num", "number", "code", "name", "label", "key", "index", "identifier", "tag"];
/// What follows one of these only qualifies what comes before.
const PREPOSITIONS: &[&str] = &["per", "of", "in", "at", "to", "from", "for", "by"];
const COUNTERS: &[&str] = &[
    "rep",
    "replicate",
    "replica",
    "repeat",
    "repetition",
    "trial",
    "reading",
    "measurement",
    "scan",
    "technical",
    "tech",
];
/// What an experimenter sets, and not what is sampled.
const SETTINGS: &[&str] = &[
    "dose",
    "level",
    "concentration",
    "conc",
    "temperature",
    "temp",
    "treatment",
    "condition",
    "age",
    "stage",
    "grade",
];
const TIMES: &[&str] =
    &["time", "timestamp", "date", "datetime", "year", "month", "week", "day", "hour", "minute", "step", "epoch"];
/// These are as often an amount, such as an age, as a place in a series.
const DURATIONS: &[&str] = &[
    "times",
    "years",
    "months",
    "weeks",
    "days",
    "hours",
    "hrs",
    "hr",
    "minutes",
    "mins",
    "seconds",
    "second",
    "secs",
    "sec",
    "steps",
    "epochs",
    "elapsed",
    "cycle",
    "cycles",
    "frame",
    "iteration",
    "generation",
];
const SHORT_DURATIONS: &[&str] = &["ns", "us", "µs", "ms", "s", "min", "h", "d"];
const TEMPERATURES: &[&str] = &["k", "c", "f", "deg", "degc", "degf", "kelvin", "celsius", "fahrenheit"];

/// Lower-case words, divided at punctuation and at the humps of `camelCase`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.contains(&word)
}

/// The words that say what a column holds: those before a bracket or a preposition.
fn head(name: &str) -> Vec<String> {
    let mut head = name.split(['(', '[', '/']).map(words).find(|words| !words.is_empty()).unwrap_or_default();
    // `name_of_patient` still names a patient.
    let qualifies =
        |at: usize| is_one_of(&head[at], PREPOSITIONS) && !(head[at] == "of" && is_one_of(&head[at - 1], LABELS));
    head.truncate((1..head.len()).find(|&at| qualifies(at)).unwrap_or(head.len()));
    head
}

/// `patient`, `Patient No` and `patient_id_2020` name a patient; `patient_age` and `visits_per_patient` do not.
fn names_one_of(name: &str, things: &[&str]) -> bool {
    let is_thing = |word: &str| [word, word.trim_end_matches("id")].iter().any(|word| things.contains(word));
    let head = head(name);
    let Some(last) = head.iter().rposition(|word| is_thing(word) || !is_one_of(word, LABELS)) else { return false };
    // An `age_group` is a category, and a `family_group` a family.
    let last = if head[last] == "group" { last.saturating_sub(1) } else { last };
    is_thing(&head[last]) || words(name).windows(2).any(|two| is_thing(&two[0]) && two[1] == "id")
}

pub fn is_subject(name: &str) -> bool {
    names_one_of(name, SUBJECTS)
}

pub fn is_cluster(name: &str) -> bool {
    names_one_of(name, CLUSTERS) || names_one_of(name, BLOCKS)
}

pub fn is_unit(name: &str) -> bool {
    is_subject(name) || is_cluster(name)
}

/// Most often the arms of a study.
pub fn is_plain_group(name: &str) -> bool {
    head(name) == ["group"]
}

pub fn is_block(name: &str) -> bool {
    names_one_of(name, BLOCKS) || is_plain_group(name)
}

/// Such as `vial_id`, `Sample No`, `Name` or `Unnamed: 0`.
pub fn is_label(name: &str) -> bool {
    let head = head(name);
    head.iter().any(|word| word == "unnamed")
        || head.last().is_none_or(|word| word == "row" || word == "id")
        || head.iter().all(|word| is_one_of(word, LABELS))
        || (is_unit(name) && head.iter().any(|word| is_one_of(word, LABELS)))
}

/// Numbers the readings of one sample.
pub fn is_counter(name: &str) -> bool {
    names_one_of(name, COUNTERS)
}

pub fn is_setting(name: &str) -> bool {
    words(name).iter().any(|word| SETTINGS.contains(&word.as_str()))
}

/// Without the divisor of a rate: `steps_per_day` and `mg/day` name no day.
fn has_word(name: &str, list: &[&str]) -> bool {
    let words = words(&name.replace('/', " per "));
    (0..words.len()).any(|at| is_one_of(&words[at], list) && (at == 0 || words[at - 1] != "per"))
}

/// `t` is a time alone or with a unit of time, whereas `T` and `t_air` may be temperatures.
pub fn is_time(name: &str) -> bool {
    let is_unit = |word: &String| is_one_of(word, DURATIONS) || is_one_of(word, SHORT_DURATIONS);
    has_word(name, TIMES) || name.trim() == "t" || matches!(&words(name)[..], [t, unit] if t == "t" && is_unit(unit))
}

pub fn may_be_time(name: &str) -> bool {
    let is_temperature = words(name).iter().any(|word| is_one_of(word, TEMPERATURES));
    is_time(name) || has_word(name, DURATIONS) || (has_word(name, &["t"]) && !is_temperature)
}
