//! The terminal output for coding agents' sessions, which a person knows by their folder and not by their id.

use unicode_width::UnicodeWidthStr;

use super::screen::{Cell, RUN_HEADER, Screen, Tone, column_width};
use super::value;
use crate::model::*;

/// How much of a session's id a terminal shows, unless two ids need more to tell them apart.
const ID_CHARACTERS: usize = 8;
const FOLDER_CHARACTERS: usize = 22;
const DOING_CHARACTERS: usize = 100;
/// A table is printed as paragraphs if it has less room than this for what each session is doing.
const LEAST_DOING_CHARACTERS: usize = 16;
/// How much `stalled` shows of a call's input, and of its output or error.
const EVIDENCE_CHARACTERS: usize = 120;
/// The members of a call's input that say best what it does.
const SUBJECTS: [&str; 9] =
    ["command", "cmd", "file_path", "path", "pattern", "url", "query", "description", "prompt"];

/// The session that `run` is. A task that a session works on is not one.
pub fn own(run: &RunReport) -> Option<&SessionReport> {
    run.session.as_ref().filter(|session| run.run_id.as_str().starts_with(&session.id))
}

pub fn is_imported(run: &RunReport) -> bool {
    run.session.as_ref().is_some_and(|session| session.is_imported)
}

/// A call in few words, such as `Bash: cargo test`, and how it ended. Each part has about `most` characters.
pub fn call(call: &RecordedCall, most: usize) -> String {
    let input = call.input.as_ref().map_or("", Detail::as_json);
    let subject = SUBJECTS.into_iter().find_map(|name| json_string(json_member(input, name)?));
    let subject = subject
        .or_else(|| Some(value::standalone(call.input.as_ref().filter(|_| input != "{}")?, most)));
    let shortened = |text: String| excerpt(&one_line(&text), most);
    let output = call
        .output
        .as_ref()
        .map(|output| json_string(output.as_json()).unwrap_or(output.as_json().to_owned()));
    format!(
        "{}{}{}{}",
        excerpt(call.name.as_deref().unwrap_or_default(), most),
        prefixed(": ", subject.map(shortened)),
        prefixed(" -> ", output.map(shortened).filter(|output| !output.is_empty())),
        prefixed(" -> failed: ", call.error.clone().map(shortened)),
    )
}

/// What a session is doing, for its row of the board.
fn doing(run: &RunReport, session: &SessionReport, now: Time) -> Cell {
    let work = run.work.as_deref();
    let brief = |it: &RecordedCall| {
        call(&RecordedCall { output: None, error: None, ..it.clone() }, DOING_CHARACTERS)
    };
    let in_flight = work.and_then(|work| work.call.as_ref()).map(brief);
    let in_flight = in_flight.or_else(|| session.calls.last().map(|call| call.tool.to_string()));
    let last = work.and_then(|work| work.last_call.as_ref()).map(brief);
    let text = match (run.verdict, session.waits_for, &session.failure) {
        (Verdict::Unreadable, ..) => None,
        (Verdict::Done, ..) => {
            run.failure.clone().or(run.state.text().map(|state| state.to_lowercase()))
        }
        (Verdict::Dead, ..) => Some(format!("died{}", prefixed(" in ", in_flight))),
        (Verdict::Looping, ..) => {
            last.or(run.repeats.as_ref().map(|repeats| repeats.cycle.join(", ")))
        }
        (_, Some(PersonWait::Answer), _) => {
            let lead = if session.is_question_certain { "asks" } else { "asked, or running" };
            return Cell(Tone::Warning, format!("{lead}{}", prefixed(": ", in_flight)));
        }
        (_, Some(PersonWait::Prompt), _) => {
            return Cell(Tone::Quiet, "idle at its prompt".to_owned());
        }
        (.., Some(TurnFailure::UsageLimit { resets_at })) => Some(match *resets_at {
            Some(at) if at > now => format!("usage limit resets in {}", at.since(now)),
            Some(_) => "usage limit has reset".to_owned(),
            None => "usage limit".to_owned(),
        }),
        (.., Some(TurnFailure::LoginExpired)) => Some("must log in again".to_owned()),
        (.., Some(TurnFailure::Other(error))) => Some(format!("turn failed: {error}")),
        _ => in_flight.or_else(|| run.lease.as_ref().map(|_| "waits for its model".to_owned())),
    };
    Cell::or_none(text)
}

/// The end of a folder's path, which tells one working tree from another.
fn folder(session: &SessionReport) -> Option<String> {
    let path = redact(session.folder.as_ref()?.as_str());
    let fits = |part: &&str| part.chars().count() <= FOLDER_CHARACTERS;
    let mut ends: Vec<_> =
        path.rmatch_indices('/').take(2).map(|(at, _)| &path[at + 1..]).collect();
    ends.reverse();
    let whole_folders =
        std::iter::once(&*path).chain(ends).find(fits).filter(|part| !part.is_empty());
    Some(whole_folders.map(str::to_owned).unwrap_or_else(|| {
        let left_out = path.chars().count().saturating_sub(FOLDER_CHARACTERS - "...".len());
        format!("...{}", String::from_iter(path.chars().skip(left_out)))
    }))
}

/// The start of `run`'s id, if that is enough to type. Only a terminal accepts that, so a pipe gets all of it.
fn short_id(screen: &Screen, run: &RunReport, all: &[RunReport]) -> String {
    let id = run.run_id.as_str();
    let others = || all.iter().map(|other| other.run_id.as_str()).filter(|other| *other != id);
    let prefixes = id.char_indices().skip(ID_CHARACTERS).map(|(end, _)| &id[..end]);
    let mut unique = prefixes.filter(|prefix| !others().any(|other| other.starts_with(prefix)));
    // A later part of a conversation begins with the id of the first.
    let may_shorten =
        screen.style.width.is_some() && own(run).is_some_and(|session| session.id == id);
    let is_typable = |prefix: &&str| prefix.parse::<u64>().is_err() && !prefix.ends_with('-');
    unique.find(is_typable).filter(|_| may_shorten).unwrap_or(id).to_owned()
}

/// Prints a row for each session of `runs`, with how long its verdict has `lasted`. Those that ask a person come
/// before the others that need no attention.
pub fn table(
    screen: &mut Screen,
    answer: &FleetAnswer,
    mut runs: Vec<&RunReport>,
    most: usize,
    lasted: impl Fn(&RunReport) -> Option<Span>,
) {
    let waits_for = |run: &RunReport| own(run).and_then(|session| session.waits_for);
    runs.sort_by_key(|run| match waits_for(run) {
        _ if run.verdict.needs_attention() => 0,
        Some(PersonWait::Answer) => 1,
        None => 2,
        Some(PersonWait::Prompt) => 3,
    });
    let now = answer.read_status.moment();
    let row = |run: &RunReport| {
        let session = own(run)?;
        let waited = session.waiting_since.map(|at| now.since(at).whole_seconds());
        Some(vec![
            Cell::or_none(folder(session)),
            Cell::plain(session.agent.program()),
            Cell(run.verdict.into(), run.verdict.to_string()),
            Cell::or_none(waited.or(lasted(run))),
            doing(run, session, now),
            Cell::plain(short_id(screen, run, &answer.runs)),
        ])
    };
    let mut rows: Vec<_> = runs.iter().copied().take(most).filter_map(row).collect();
    let (headers, doing_column) = (["FOLDER", "AGENT", "VERDICT", "FOR", "DOING", RUN_HEADER], 4);
    let others = (0..headers.len()).filter(|column| *column != doing_column);
    let taken: usize = others.map(|column| column_width(&headers, &rows, column)).sum();
    let room = screen.style.width.map(|width| width.saturating_sub(taken));
    if let Some(room) = room.filter(|room| *room >= LEAST_DOING_CHARACTERS) {
        rows.iter_mut().for_each(|row| cut(&mut row[doing_column].1, room));
    }
    screen.table(&headers, headers.len(), rows);
    screen.left_out(runs.len(), most, "session");
}

/// Shortens `text` so that it takes at most `room` columns once it is escaped.
fn cut(text: &mut String, room: usize) {
    *text = escape(text).into_owned();
    if text.width() > room {
        while text.width() + "...".len() > room {
            text.pop();
        }
        *text += "...";
    }
}

/// A session as a list of problems names it: `/home/ann/api (Claude Code 3cd43a3a)`.
pub fn name(screen: &Screen, run: &RunReport, all: &[RunReport]) -> Option<String> {
    let (session, id) = (own(run)?, short_id(screen, run, all));
    let title = session.agent.title();
    Some(match &session.folder {
        Some(folder) => format!("{} ({title} {id})", redact(folder.as_str())),
        None => format!("{title} {id}"),
    })
}

/// Prints the calls and the error that show why a session is stuck.
pub fn evidence(screen: &mut Screen, run: &RunReport, work: &WorkReport) {
    let in_flight = work.call.iter().filter(|_| run.verdict != Verdict::Looping);
    let label = if run.verdict == Verdict::Dead { "was doing" } else { "doing" };
    let mut lines: Vec<_> = in_flight.map(|it| (label, call(it, EVIDENCE_CHARACTERS))).collect();
    lines.extend(
        work.agent_error.iter().map(|error| ("error", excerpt(error, 2 * EVIDENCE_CHARACTERS))),
    );
    if lines.is_empty() {
        let label = if run.verdict == Verdict::Looping { "repeats" } else { "last call" };
        let ended = work.earlier_calls.iter().rev().chain(&work.last_call);
        lines.extend(ended.map(|it| (label, call(it, EVIDENCE_CHARACTERS))));
    }
    for (label, text) in lines {
        screen.data(&format!("  {label} "), Tone::Plain, Some(text));
    }
}

/// Prints how a person gets to the session.
pub fn reach(screen: &mut Screen, run: &RunReport, session: &SessionReport) {
    let process = session.process.as_ref();
    if let Some(process) = process.filter(|process| process.status.is_present()) {
        let stopped =
            if process.status == ProcessStatus::Stopped { ", and is stopped" } else { "" };
        let place = prefixed(" on ", session.terminal.as_ref())
            + &prefixed(", in tmux pane ", session.tmux_pane.as_ref());
        screen.heading("To reach the session");
        screen.indented(Tone::Plain, &format!("It runs as pid {}{place}{stopped}.", process.pid));
    } else if session.command.is_some() {
        let has_ended = matches!(run.verdict, Verdict::Dead | Verdict::Done)
            || process.is_some_and(|it| it.status.has_ended());
        let elsewhere = process.filter(|it| it.status == ProcessStatus::CannotTell);
        let host = prefixed(" on ", elsewhere.and_then(|it| it.host.as_ref()));
        let condition = if has_ended { "" } else { ", if it is no longer open" };
        screen.heading(&format!("To resume the session{host}{condition}"));
    }
    session.command.iter().for_each(|command| screen.command(command));
}
