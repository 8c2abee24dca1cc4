//! `inspect`: what the product makes of a file or a folder. It starts no runtime, and writes nothing.

use std::path::PathBuf;

use attachments::Recipes;
use clap::Args;
use indicatif::BinaryBytes;
use study::{BundleProfile, ColumnProfile, Failure, Profile, Result, TableOptions, rounded};

use crate::session::Session;
use crate::{Exit, show};

#[derive(Args)]
pub struct Inspect {
    /// A file or a folder
    path: PathBuf,
    /// How to read a table, such as '{decimal: comma}'
    #[arg(long, value_name = "OPTIONS")]
    table: Option<String>,
    /// Profile it as linked data, to which a folder's limits do not apply
    #[arg(long)]
    link: bool,
    /// Show its raw grid and the blocks in it, from the first line or from this one, to choose a range
    #[arg(long, value_name = "LINE", num_args = 0..=1, require_equals = true, default_missing_value = "1", conflicts_with = "link")]
    grid: Option<u64>,
}

impl Inspect {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let options = self.table.as_deref().map(parse_table_options).transpose()?.unwrap_or_default();
        if let Some(from) = self.grid {
            let grid = attachments::raw_grid(&self.path, &options, from)?;
            session.output.result(&grid, || show::grid(&grid));
            return Ok(Exit::Done);
        }
        let (name, mut recipe) = (self.path.file_name().unwrap_or_default().to_string_lossy(), None);
        if options == TableOptions::default() && self.path.is_file() && self.path.to_str().is_some() {
            recipe = Recipes::new(&session.folders).fitting(&self.path, &name)?;
        }
        if let Some(scripted) = recipe.take_if(|recipe| recipe.script.is_some()) {
            session.output.note(&format!(
                "A study reads it by the script of the recipe {:?}, which is not run here.",
                scripted.name
            ));
        }
        let profile = if self.link { attachments::profile_linked } else { attachments::profile };
        let mut profile = profile(&self.path, recipe.as_ref().map_or(&options, |recipe| &recipe.options))?;
        profile.notes.splice(..0, recipe.map(|recipe| recipe.note()));
        session.output.result(&profile, || in_words(&profile));
        Ok(Exit::Done)
    }
}

/// The options as a contract has them under `tables`, in YAML.
pub fn parse_table_options(text: &str) -> Result<TableOptions> {
    serde_saphyr::from_str(text).map_err(|cause| {
        let hint = "Write them like '{decimal: comma, header_row: 3}'. A name before = must be that of an attachment.";
        Failure::invalid_request(format!("The options of --table cannot be read: {cause}"), hint)
    })
}

/// The serialised name of a variant, which is also the one that scripts see.
fn name_of(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn headline(profile: &Profile) -> String {
    let counts = match (&profile.table, &profile.bundle) {
        (Some(table), _) => format!("{}, {}, ", count(table.rows, "row"), count(table.columns.len() as u64, "column")),
        (_, Some(bundle)) => format!("{}, ", count(bundle.files, "file")),
        _ => String::new(),
    };
    format!("{} ({}), {counts}{}", name_of(profile.kind), profile.format, BinaryBytes(profile.size))
}

fn in_words(profile: &Profile) -> String {
    let mut parts = vec![format!("{}\nSHA-256 {}", headline(profile), profile.sha256)];
    let headings = ["Column", "Type", "Missing", "Distinct", "Mean", "Values"];
    parts.extend(profile.table.as_ref().map(|table| show::table(headings, table.columns.iter().map(column_row))));
    let described = profile.table.iter().flat_map(|table| &table.columns);
    let meanings: Vec<_> = described.filter_map(|column| column.meaning.as_ref()?.in_words(&column.name)).collect();
    parts.extend((!meanings.is_empty()).then(|| meanings.join("\n")));
    let variables = profile.variables.iter().map(variable_row);
    parts.extend((!profile.variables.is_empty()).then(|| show::table(["Variable", "Shape", ""], variables)));
    parts.extend(profile.bundle.as_ref().map(contents));
    parts.push(profile.notes.join("\n"));
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}

fn column_row(column: &ColumnProfile) -> [String; 6] {
    let quoted = |value: &String| format!("{:?}", console::truncate_str(value, 24, "…"));
    let values = match column.min.zip(column.max) {
        Some((min, max)) => format!("{} {} to {}", bars(&column.histogram), rounded(min), rounded(max)),
        None if column.not_numbers.is_empty() => {
            column.commonest.iter().take(3).map(|common| quoted(&common.value)).collect::<Vec<_>>().join(", ")
        }
        None => format!("not numbers: {}", column.not_numbers.iter().map(quoted).collect::<Vec<_>>().join(", ")),
    };
    [
        column.name.clone(),
        name_of(column.kind),
        column.missing.to_string(),
        column.distinct.map_or("many".to_owned(), |distinct| distinct.to_string()),
        column.mean.map(rounded).unwrap_or_default(),
        values,
    ]
}

fn variable_row(variable: &study::FileVariable) -> [String; 3] {
    let lengths: Vec<_> = variable.shape.iter().map(u64::to_string).collect();
    [variable.name.clone(), lengths.join(" × "), if variable.is_tabular { "can be a table" } else { "" }.to_owned()]
}

fn bars(histogram: &[u64]) -> String {
    const HEIGHTS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let tallest = histogram.iter().fold(1, |tallest, &count| count.max(tallest));
    histogram.iter().map(|count| HEIGHTS[(8 * count).div_ceil(tallest) as usize]).collect()
}

fn contents(bundle: &BundleProfile) -> String {
    let rows = bundle.listing.iter().map(|file| {
        let remark = if bundle.executables.contains(&file.path) { "executable" } else { "" };
        [file.path.clone(), BinaryBytes(file.size).to_string(), remark.to_owned()]
    });
    let mut text = show::table(["File", "Size", ""], rows);
    if bundle.files > bundle.listing.len() as u64 {
        text += &format!("and {} more\n", bundle.files - bundle.listing.len() as u64);
    }
    if !bundle.not_a_solver.is_empty() {
        text += &format!("\nNot a solver. {}", bundle.not_a_solver.join(" "));
    }
    text
}
