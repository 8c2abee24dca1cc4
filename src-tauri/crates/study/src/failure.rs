//! The one error type that crosses crates, the API and the command line.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A stable name for a kind of failure. Scripts may branch on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    // Planning
    AutonomousPlannerUnavailable,
    AutonomousPlanStuck,
    DraftChanged,
    AutonomousPlanNeedsClarification,
    PlanNotFound,

    // Contracts
    MetricHasNoProducer,
    ConflictingCriteria,
    InvalidConstraint,
    InvalidContract,

    // Attachments
    AttachmentLimit,
    AttachmentUnsafe,
    AttachmentUnreadable,
    TableAmbiguous,

    // Providers
    CredentialNotFound,
    KeyringUnavailable,
    ProviderAuth,
    ProviderQuota,
    ProviderRateLimited,
    ModelNotFound,
    ProviderUnreachable,
    ProviderTls,
    ProviderTimeout,
    ProviderError,
    ProviderNotConfigured,
    ContextTooLong,
    OutputTruncated,
    OutputRefused,
    StreamIncomplete,
    StructuredOutputInvalid,
    ProxyInvalid,

    // Papers
    LiteratureUnavailable,

    // Jobs
    CommandNotFound,
    OutputMissing,
    NonzeroExit,
    MemoryError,
    JobTimeout,
    JobSilent,
    JobStopped,
    JobLimit,
    JobEvicted,
    ExecutorUnavailable,
    PathRejected,
    SandboxUnavailable,
    EnvironmentUnavailable,
    PackageNotApproved,

    // Plugins and solvers
    PluginInvalid,
    PluginUnavailable,
    EvaluatorFailed,
    AdapterInvalid,
    SolverFailed,
    DesignInvalid,

    // Connectors
    ConnectorFailed,
    CallNotApproved,

    // Runs
    AcceptanceNotMet,
    PredictorInvalid,
    DeliveryInvalid,
    BudgetExhausted,
    ContextExhausted,
    OutcomeUnknown,
    ArtifactCorrupt,
    CrateInvalid,
    NotResumable,
    RunNotFound,

    // Benchmarks
    InvalidBenchmark,
    BenchmarkChanged,
    DependencyMissing,

    // The runtime
    InvalidRequest,
    InvalidSettings,
    NotFound,
    Unauthorized,
    Forbidden,
    ConfirmationRequired,
    RuntimeUnavailable,
    Draining,
    TooManyRequests,
    RequestTooLarge,
    Busy,
    NewerFormat,
    UpdateCheckFailed,
    StorageError,
    Internal,
}

impl std::fmt::Display for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// What went wrong (`message`) and what to try (`hint`). A hint may end with a part that begins "In a terminal:" or
/// "In YAML:", which the window leaves out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub hint: String,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }

    /// A fault of the program, not of its input.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string(), "This is a fault in Scientific Agent. Please report it.")
    }

    pub fn stopped_on_request() -> Self {
        Self::new(Code::JobStopped, "The job was stopped on request.", "Nothing needs fixing.")
    }

    pub fn invalid_request(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, message, hint)
    }
}

/// Names what was being done when the runtime's own files failed.
pub trait StorageContext<T> {
    /// `action` completes "Could not ...".
    fn storage(self, action: &str) -> Result<T>;
}

impl<T, E: std::error::Error> StorageContext<T> for Result<T, E> {
    fn storage(self, action: &str) -> Result<T> {
        self.map_err(|cause| {
            Failure::new(
                Code::StorageError,
                format!("Could not {action}: {cause}"),
                "Check that the disk has free space and that the data directory is writable.",
            )
        })
    }
}

/// A refusal of a contract, which names the field.
pub fn invalid_field(field: &str, cause: impl std::fmt::Display, hint: impl Into<String>) -> Failure {
    Failure::new(Code::InvalidContract, format!("{field}: {cause}"), hint)
}
