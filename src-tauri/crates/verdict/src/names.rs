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
    "batch",
    "lot",
    "plate",
    "dish",
    "flask",
    "site",
    "plot",
    "cage",
    "tank",
    "litter",
    "family",
    "household",
    "school",
    "hospital",
    "clinic",
    "centre",
    "center",
    "station",
    "device",
    "machine",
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
const LABELS: &[&str] = &["id", "no", "nr", "num", "number", "code", "name", "label", "key", "index", "identifier"];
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
    &["t", "time", "timestamp", "date", "datetime", "year", "month", "week", "day", "hour", "minute", "step", "epoch"];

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

/// `patient` and `Patient No` name a patient; `patient_age` does not.
fn names_one_of(name: &str, things: &[&str]) -> bool {
    let is_thing = |word: &str| [word, word.trim_end_matches("id")].iter().any(|word| things.contains(word));
    words(name)
        .iter()
        .rfind(|word| is_thing(word) || !LABELS.contains(&word.as_str()))
        .is_some_and(|word| is_thing(word))
}

pub fn is_subject(name: &str) -> bool {
    names_one_of(name, SUBJECTS)
}

pub fn is_cluster(name: &str) -> bool {
    names_one_of(name, CLUSTERS)
}

/// Numbers the readings of one sample.
pub fn is_counter(name: &str) -> bool {
    names_one_of(name, COUNTERS)
}

pub fn is_setting(name: &str) -> bool {
    words(name).iter().any(|word| SETTINGS.contains(&word.as_str()))
}

pub fn is_time(name: &str) -> bool {
    words(name).iter().any(|word| TIMES.contains(&word.as_str()))
}
