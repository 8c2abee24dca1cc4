//! The sandbox, Python environments and executors, the kernel, and the reader of documents.
//!
//! A job is a folder. The runtime lays it out and starts a supervisor, which runs the job in a sandbox and leaves
//! the outcome there. The runtime keeps nothing about a job in memory, so a restarted one carries on where it was.

mod access;
mod builtins;
mod cells;
mod control;
mod diagnosis;
mod documents;
mod embedding;
mod entry;
mod environment;
mod executor;
mod files;
mod folder;
mod inputs;
mod kernel;
mod language;
mod limits;
mod logs;
mod orders;
mod outcome;
mod picture;
mod policy;
mod sample_data;
mod sandbox;
mod slurm;
mod spec;
mod staging;
mod supervisor;
mod system;
mod trial;

pub use access::{Access, has_gpu};
pub use builtins::predict::{Predict, Prediction, Probabilities, pandas_dtype, pandas_misreads, read_predictions};
pub use builtins::train::{Task, Train};
pub use builtins::{PREDICTOR_FILE, predict_table_source};
pub use cells::kept::{Kept, KeptNumber, KeptValue};
pub use cells::uses::{CellUses, cells_needed};
pub use cells::{
    Cell, CellEnding, CellError, CellPreview, CellResult, CellTable, Figure, TableColumn, TableColumnKind,
};
pub use documents::{
    Document, DocumentContent, DocumentKind, DocumentPage, DocumentRequest, DocumentView, read_document,
};
pub use embedding::{EMBEDDING_SIZE, Embedding, embed};
pub use entry::run_if_supervisor;
pub use environment::{BASE_PACKAGES, Environment, Environments, OwnEnvironment, check_installer, check_package};
pub use executor::Executor;
pub use folder::remove_workspace;
pub use inputs::Input;
pub use kernel::{CellRun, Kernel, KernelAbsence, KernelSpec, KernelState};
pub use language::{Language, R_VERSIONS_FILE};
pub use limits::ResourceLimits;
pub use logs::{ProgressBatch, ProgressLine, Stream, log_path, log_tail, read_progress};
pub use orders::SandboxSettings;
pub use outcome::{JobOutcome, JobState, OutputFile, Usage};
pub use picture::Picture;
pub use slurm::{SlurmSettings, find_slurm};
pub use spec::{JobSpec, Program, hash_work};
pub use staging::remove_jobs;
pub use system::program_folders;
pub use trial::try_sandbox;
