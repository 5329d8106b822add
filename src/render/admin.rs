//! The terminal output of `init`, `policy`, `snapshot` and `prune`.

use indicatif::HumanBytes;

use super::screen::{Cell, Screen, Tone};
use crate::model::*;

pub fn init(screen: &mut Screen, answer: &InitAnswer) {
    let adoption = &answer.adoption;
    let is_migrated = adoption.migrated_from.is_some();
    let what = match (adoption.added.is_empty(), answer.dry_run, adoption.created) {
        (true, ..) => "is ready; there is nothing to add",
        (false, true, _) if is_migrated => "would be migrated; nothing was changed",
        (false, false, _) if is_migrated => "is migrated",
        (false, true, true) => "would be created; nothing was changed",
        (false, true, false) => "would be adopted, with no table altered; nothing was changed",
        (false, false, true) => "is created",
        (false, false, false) => "is adopted, with no table altered",
    };
    let (source, version) = (&answer.source, adoption.schema_version);
    screen.line(Tone::Strong, &format!("{source} {what} (schema version {version})"));
    let older = adoption.migrated_from.map(|version| {
        format!("version {version}; releases that use it cannot open the migrated database")
    });
    screen.field_if("from", Tone::Plain, older);
    screen.field_if("loaded", Tone::Plain, answer.loaded_from.as_ref());
    let accepted = answer.accepted.map(|count| counted(count, "deleted run"));
    screen.field_if("accepted", Tone::Plain, accepted);
    answer.warnings.iter().for_each(|warning| screen.field("warning", Tone::Warning, warning));
    if !adoption.added.is_empty() && !is_migrated && (answer.dry_run || !adoption.created) {
        let label = if answer.dry_run { "would add" } else { "added" };
        screen.field(label, Tone::Plain, &adoption.added.join(", "));
    }
    let heading = "Stop the old workers, and cancel each live run that they have already done. Then lift the hold:";
    screen.advice(heading, None, &answer.next);
    if answer.dry_run && !adoption.added.is_empty() {
        screen.line(Tone::Quiet, "-o json gives the statements");
    }
}

/// Prints what someone has set, and then the value of every key.
pub fn policy(screen: &mut Screen, values: &PolicyValues) {
    stored_settings(screen, values);
    screen.gap();
    Policy::KEYS.iter().for_each(|(key, about)| policy_value(screen, values, key, about));
}

/// Prints the values that the changed `keys` now have, and then everything that is set.
pub fn policy_change(screen: &mut Screen, values: &PolicyValues, keys: &[&str]) {
    for (key, about) in Policy::KEYS.iter().filter(|(key, _)| keys.contains(key)) {
        policy_value(screen, values, key, about);
    }
    stored_settings(screen, values);
}

fn policy_value(screen: &mut Screen, values: &PolicyValues, key: &str, about: &str) {
    const COLUMN: usize = 26;
    let value = values.policy.get(key).cloned().unwrap_or_default();
    let is_default = Policy::default().get(key).is_ok_and(|default| default == value);
    let tone = if is_default { Tone::Plain } else { Tone::Strong };
    let setting = format!("{key}={value}");
    if setting.len() < COLUMN {
        screen.hanging(Cell(tone, setting), COLUMN, Tone::Quiet, about);
    } else {
        screen.line(tone, &setting);
        screen.hanging(Cell::plain(""), COLUMN, Tone::Quiet, about);
    }
}

fn stored_settings(screen: &mut Screen, values: &PolicyValues) {
    values.corrections.iter().for_each(|note| screen.line(Tone::Warning, note));
    let rows = values.rules.iter().map(|rule| {
        let any = |value: Option<String>| Cell::plain(value.unwrap_or_else(|| "any".to_owned()));
        let setting = Cell::plain(format!("{}={}", rule.key, rule.value));
        let queue = any(rule.queue.as_ref().map(ToString::to_string));
        vec![setting, queue, any(rule.state.map(|state| state.to_string()))]
    });
    screen.table(&["STORED SETTING", "QUEUE", "STATE"], 3, rows.collect());
}

pub fn prune(screen: &mut Screen, answer: &PruneAnswer) {
    let PruneCounts { runs, events, audit_events, beats } = answer.removed;
    let what = match (answer.removed == PruneCounts::default(), answer.dry_run) {
        (true, _) => "no runs or heartbeats to remove",
        (false, true) => "would remove records",
        (false, false) => "removed records",
    };
    let before = answer.before.to_second();
    screen.line(Tone::Strong, &format!("{}: {what} from before {before}", answer.source));
    if runs > 0 {
        let (events, audit) =
            (counted(events, "progress event"), counted(audit_events, "audit event"));
        screen.field("runs", Tone::Plain, &format!("{runs} finished, with {events} and {audit}"));
    }
    if beats > 0 {
        screen.field(
            "heartbeats",
            Tone::Plain,
            &format!("{beats}, from inside unbroken stretches"),
        );
    }
    let kept =
        [(answer.kept_unsettled, "an unsettled effect"), (answer.kept_undated, "no readable time")];
    for (count, why) in kept.into_iter().filter(|(count, _)| *count > 0) {
        let runs = counted(count, "finished run");
        screen.field("kept", Tone::Warning, &format!("{runs} with {why}"));
    }
    screen.field_if("archive", Tone::Plain, answer.archive.as_ref());
    answer.notes.iter().for_each(|note| screen.line(Tone::Warning, note));
    screen.advice("This was a preview, and nothing was changed. To go ahead:", None, &answer.next);
}

pub fn snapshot(screen: &mut Screen, answer: &SnapshotAnswer) {
    answer.notes.iter().for_each(|note| screen.line(Tone::Warning, note));
    let SnapshotAnswer { file, source, .. } = answer;
    let (size, taken_at) = (HumanBytes(answer.bytes), answer.taken_at.to_second());
    screen.line(Tone::Strong, &format!("{file} is a snapshot of {source} ({size})"));
    screen.line(Tone::Plain, &format!("Every read of it is judged as of {taken_at}."));
    answer.next.iter().for_each(|command| screen.command(command));
}
