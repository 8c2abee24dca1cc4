//! `executor`: where jobs run and what they may use, for a machine with no window.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use study::{ExecutorName, Failure, Result};

use crate::session::Session;
use crate::{Exit, show};

const SETTINGS: &str = "/settings/execution";

#[derive(Subcommand)]
pub enum Command {
    /// Show the execution settings
    Show,
    /// Change the settings that are given. An empty value clears one
    Set(Box<Changes>),
    /// Try the sandbox with a real job, on this machine or on a compute node
    Test {
        /// In place of what the settings say
        #[arg(value_parser = names())]
        name: Option<ExecutorName>,
        /// Ask for a GPU
        #[arg(long)]
        gpu: bool,
        /// How long the job may wait in the queue [default: 120]
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u32>,
    },
}

#[derive(Args)]
pub struct Changes {
    /// Where the jobs of new studies run
    #[arg(value_parser = names())]
    name: Option<ExecutorName>,
    /// How many jobs run at once
    #[arg(long, value_name = "COUNT")]
    jobs: Option<String>,
    /// Your own virtual or conda environment
    #[arg(long, value_name = "FOLDER")]
    python: Option<String>,
    /// A path that jobs may read. Repeat it for several; together they replace the list
    #[arg(long, value_name = "PATH")]
    read_only: Option<Vec<String>>,
    /// A variable for jobs. Repeat it for several; together they replace the list
    #[arg(long, value_name = "NAME[=VALUE]")]
    variable: Option<Vec<String>>,

    /// A folder that the compute nodes share with this machine
    #[arg(long, value_name = "FOLDER", help_heading = "Slurm")]
    work_folder: Option<String>,
    /// One of the site's other clusters
    #[arg(long, help_heading = "Slurm")]
    cluster: Option<String>,
    #[arg(long, help_heading = "Slurm")]
    partition: Option<String>,
    #[arg(long, help_heading = "Slurm")]
    account: Option<String>,
    /// The time for each job
    #[arg(long, help_heading = "Slurm")]
    minutes: Option<String>,
    /// For each job
    #[arg(long, value_name = "COUNT", help_heading = "Slurm")]
    cpus: Option<String>,
    /// For each job
    #[arg(long, value_name = "MIB", help_heading = "Slurm")]
    memory_mib: Option<String>,
    /// For a contract that asks for a GPU
    #[arg(long, value_name = "[TYPE:]COUNT", help_heading = "Slurm")]
    gpus: Option<String>,
    /// For a contract that asks for a GPU
    #[arg(long, value_name = "PARTITION", help_heading = "Slurm")]
    gpu_partition: Option<String>,
    /// Commands for bash that run on the node before each job
    #[arg(long, value_name = "COMMANDS", help_heading = "Slurm")]
    prologue: Option<String>,
    /// A further option of sbatch, such as --qos=short. Repeat it for several; together they replace the list
    #[arg(long, allow_hyphen_values = true, help_heading = "Slurm")]
    option: Option<Vec<String>>,
    /// The least time between two calls of squeue
    #[arg(long, value_name = "SECONDS", help_heading = "Slurm")]
    poll_seconds: Option<String>,
}

pub fn names() -> impl TypedValueParser<Value = ExecutorName> {
    PossibleValuesParser::new(["local", "slurm"]).try_map(|name| serde_json::from_value(json!(name)))
}

fn text(given: &str) -> Result<Value> {
    Ok(json!(given))
}

fn number(given: &str) -> Result<Value> {
    let refusal = |_| Failure::invalid_request(format!("{given:?} is not a whole number."), "Give digits alone.");
    given.parse::<u32>().map(Value::from).map_err(refusal)
}

fn path(given: &str) -> Result<Value> {
    let absolute: PathBuf = std::path::absolute(given).map_err(Failure::internal)?;
    Ok(json!(absolute.to_string_lossy()))
}

impl Changes {
    fn apply(self, settings: &mut Value) -> Result<()> {
        type Reader = fn(&str) -> Result<Value>;
        let single: [(_, _, Reader); _] = [
            ("/parallel_jobs", self.jobs, number),
            ("/python_environment", self.python, path),
            ("/slurm/work_folder", self.work_folder, path),
            ("/slurm/cluster", self.cluster, text),
            ("/slurm/partition", self.partition, text),
            ("/slurm/account", self.account, text),
            ("/slurm/time_minutes", self.minutes, number),
            ("/slurm/cpus", self.cpus, number),
            ("/slurm/memory_mib", self.memory_mib, number),
            ("/slurm/gpus", self.gpus, text),
            ("/slurm/gpu_partition", self.gpu_partition, text),
            ("/slurm/prologue", self.prologue, text),
            ("/slurm/poll_seconds", self.poll_seconds, number),
        ];
        let lists: [(_, _, Reader); _] = [
            ("/read_only_paths", self.read_only, path),
            ("/variables", self.variable, text),
            ("/slurm/options", self.option, text),
        ];
        let mut changes = Vec::from_iter(self.name.map(|name| ("/executor", json!(name))));
        for (field, given, read) in single {
            let value = given.map(|given| if given.is_empty() { Ok(Value::Null) } else { read(&given) });
            changes.extend(value.transpose()?.map(|value| (field, value)));
        }
        for (field, given, read) in lists {
            let items: Option<Result<Value>> =
                given.map(|given| given.iter().filter(|it| !it.is_empty()).map(|it| read(it)).collect());
            changes.extend(items.transpose()?.map(|items| (field, items)));
        }
        for (field, value) in changes {
            *settings.pointer_mut(field).ok_or_else(|| Failure::internal(format!("The settings lack {field}.")))? =
                value;
        }
        Ok(())
    }
}

fn rows(prefix: &str, settings: &Value) -> Vec<[String; 2]> {
    let row = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => rows(&format!("{name}."), value),
        Value::Null => vec![[format!("{prefix}{name}"), "(default)".to_owned()]],
        _ => vec![[format!("{prefix}{name}"), value.to_string()]],
    };
    settings.as_object().into_iter().flatten().flat_map(row).collect()
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let mut settings: Value = client.get(SETTINGS)?;
        match self {
            Self::Show => {}
            Self::Set(changes) => {
                changes.apply(&mut settings)?;
                settings = client.put(SETTINGS, &settings)?;
                let missing: Value = client.get(&format!("{SETTINGS}/missing-paths"))?;
                for path in missing["paths"].as_array().into_iter().flatten() {
                    session.output.note(&format!("{path} is saved, but does not exist on this machine."));
                }
            }
            Self::Test { name, gpu, wait } => {
                settings["executor"] = name.map_or(settings["executor"].clone(), |name| json!(name));
                session.output.note("Running a trial job.");
                let trial = json!({"settings": settings, "gpu": gpu, "queue_seconds": wait});
                let test: Value = client.post(&format!("{SETTINGS}/test"), &trial)?;
                let failure: Option<Failure> = serde_json::from_value(test["failure"].clone()).ok();
                let findings = test["findings"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let verdict = failure.as_ref().map_or("It works.".to_owned(), |it| format!("{it}\n{}", it.hint));
                session.output.result(&test, || findings.chain([verdict.as_str()]).collect::<Vec<_>>().join("\n"));
                return Ok(if failure.is_none() { Exit::Done } else { Exit::Otherwise });
            }
        }
        session.output.result(&settings, || show::table(["Setting", "Value"], rows("", &settings)));
        Ok(Exit::Done)
    }
}
