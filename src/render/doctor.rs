//! The terminal output of `doctor`.

use super::screen::{Cell, Screen, Tone};
use crate::model::*;

/// The column at which a check's message starts.
const COLUMN: usize = 20;

pub fn doctor(screen: &mut Screen, answer: &DoctorAnswer) {
    for database in &answer.databases {
        screen.heading(&format!("{} ({})", database.source, database.access));
        database.checks.iter().for_each(|found| check(screen, found));
        screen.gap();
        database.questions.iter().for_each(|answered| question(screen, answered));
    }
    screen.gap();
    screen.caveats(&answer.read_status);
    let problems: usize = answer.databases.iter().map(|database| database.problems()).sum();
    let found = format!("{} found", counted(problems, "problem"));
    match (problems, answer.read_status.is_complete()) {
        (0, true) => screen.line(Tone::Good, "no problems found"),
        (0, false) => {}
        (_, true) => screen.line(Tone::Bad, &found),
        (_, false) => screen.line(Tone::Bad, &format!("at least {found}")),
    }
}

fn check(screen: &mut Screen, check: &Check) {
    let (tone, status) = match check.status {
        CheckStatus::Ok => (Tone::Good, "ok"),
        CheckStatus::Note => (Tone::Warning, "note"),
        CheckStatus::Problem => (Tone::Bad, "PROBLEM"),
    };
    let lead = Cell(tone, format!("{status:<9}{}", check.check));
    screen.hanging(lead, COLUMN, Tone::Plain, &check.message);
    if let Some(fix) = &check.fix {
        let lead = Cell(Tone::Quiet, format!("{:>1$}", "fix:", COLUMN - 1));
        screen.hanging(lead, COLUMN, Tone::Plain, fix);
    }
    check.next.iter().for_each(|command| screen.command(command));
}

fn question(screen: &mut Screen, answered: &AnsweredQuestion) {
    let answer = match answered.answer {
        QuestionAnswer::Yes => " Yes.",
        QuestionAnswer::No => " No.",
        QuestionAnswer::Described => "",
        QuestionAnswer::CannotTell => " Cannot tell.",
    };
    screen.line(Tone::Strong, &format!("{}{answer}", answered.text));
    screen.indented(Tone::Plain, &answered.evidence);
}
