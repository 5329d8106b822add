//! The answer of `doctor`.

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use crate::model::{CommandLine, FaultCases, ReadStatus, SourceName, WriteAccess};

/// The answer of `doctor`: one report for each database.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DoctorAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub databases: Vec<DoctorReport>,
}

impl DoctorAnswer {
    pub fn needs_attention(&self) -> bool {
        self.databases.iter().any(|database| database.problems() > 0)
    }
}

/// What `doctor` found in one database.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DoctorReport {
    pub source: SourceName,
    pub access: WriteAccess,
    pub checks: Vec<Check>,
    pub questions: Vec<AnsweredQuestion>,
}

impl DoctorReport {
    pub fn problems(&self) -> usize {
        self.checks.iter().filter(|check| check.status == CheckStatus::Problem).count()
    }
}

/// The result of one of `doctor`'s health checks.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Check {
    pub check: CheckSubject,
    pub status: CheckStatus,
    pub message: String,
    /// How to fix it. Never null for a problem.
    pub fix: Option<String>,
    pub next: Vec<CommandLine>,
}

/// Names a health check in `doctor`'s report by what it examines, such as the file, the schema or the clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum CheckSubject {
    File,
    Wal,
    Ownership,
    Durability,
    Lock,
    Schema,
    Rows,
    Log,
    Gaps,
    Tokens,
    Clocks,
    Effects,
    Watchdog,
}

/// How serious the result of a `doctor` check is. Only `problem` changes the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    Note,
    Problem,
}

/// One of `doctor`'s questions about whether the fleet can be trusted, with the answer that the data gives.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AnsweredQuestion {
    pub question: Question,
    pub text: String,
    pub answer: QuestionAnswer,
    pub evidence: String,
}

/// The questions that `doctor` answers about whether a fleet can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    #[strum(to_string = "Which events count as progress?")]
    ProgressKinds,
    #[strum(to_string = "Is progress durable?")]
    Durable,
    #[strum(to_string = "Are updates fenced?")]
    Fenced,
    #[strum(to_string = "Could a retry loop fake progress?")]
    RetryLoop,
    #[strum(to_string = "What happens when progress stops and heartbeats go on?")]
    StallResponse,
    #[strum(to_string = "Which runs need reconciling?")]
    NeedsReconcile,
    #[strum(to_string = "Is recovery safe to restart?")]
    RestartSafe,
    #[strum(to_string = "Can each boundary be rebuilt?")]
    Boundaries,
}

/// The short answer to one of `doctor`'s questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionAnswer {
    Yes,
    No,
    /// It is not a yes-or-no question. The answer is in `evidence`.
    Described,
    CannotTell,
}

impl CheckSubject {
    pub fn ok(self, message: impl Into<String>) -> Check {
        let (message, status) = (message.into(), CheckStatus::Ok);
        Check { check: self, status, message, fix: None, next: Vec::new() }
    }

    pub fn note(self, message: impl Into<String>) -> Check {
        Check { status: CheckStatus::Note, ..self.ok(message) }
    }

    pub fn problem(self, message: impl Into<String>, fix: impl Into<String>) -> Check {
        Check { status: CheckStatus::Problem, ..self.ok(message) }.fixed_by(fix)
    }

    /// A problem for each `(cases, description, fix)` that has any cases, or `otherwise` if none has.
    pub fn unless(self, faults: &[(&FaultCases, &str, &str)], otherwise: Check) -> Vec<Check> {
        let found = faults.iter().filter(|(cases, ..)| cases.any());
        let problems: Vec<_> = found
            .map(|(cases, what, fix)| self.problem(format!("{what}: {cases}"), *fix))
            .collect();
        if problems.is_empty() { vec![otherwise] } else { problems }
    }
}

impl Check {
    pub fn fixed_by(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub fn then(self, command: CommandLine) -> Self {
        Self { next: vec![command], ..self }
    }
}
