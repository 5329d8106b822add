//! A version 1 database answers as it did under version 0.1, whether or not it has been migrated.

use std::os::unix::process::CommandExt;

use nix::unistd::geteuid;

use super::answers::{self, assert_kept, assert_same};
use super::fixture::{Case, MAPPED_SOURCES, PERSONAL_LEDGER};
use crate::common::cluster::Cluster;
use crate::common::database::{Database, changed_tables};
use crate::support::{CommandOutput, Store, binary};

test_each! {
    reads_keep_the_old_answers_and_change_nothing: Own | Adopted | DefaultLedger | NamedLedger;
    migrating_changes_no_answer: Own | Adopted | DefaultLedger | NamedLedger;
    a_user_who_may_not_write_gets_the_old_answers: Own | Adopted | DefaultLedger | NamedLedger;
    moved_records_no_longer_need_the_personal_ledger: DefaultLedger;
    a_write_to_one_source_leaves_the_other_its_records: DefaultLedger | NamedLedger;
}

fn reads_keep_the_old_answers_and_change_nothing(case: Case) {
    let fixture = case.load();
    // A read may leave a marker that it has seen a named ledger, so that its loss is noticed.
    let find = "find . -type f ! -name '*-wal' ! -name '*-shm' ! -name '.runwatch-ledger-*' | sort";
    let files = || fixture.shell(find).stdout;
    let (contents, files_before) = (fixture.contents(), files());
    assert_kept(&fixture.all_answers(), &answers::recorded(case));
    if case.is_mapped() {
        fixture.operate(0, "lease revoke j5 --db billing --dry-run");
    } else {
        fixture.operate(0, "cancel stalled --dry-run");
        fixture.ok("init --dry-run");
    }
    assert_eq!(changed_tables(&contents, &fixture.contents()), [""; 0]);
    assert_eq!(files(), files_before);
}

fn migrating_changes_no_answer(case: Case) {
    let fixture = case.load().with_spare_jobs();
    let before = fixture.all_answers();
    fixture.migrate();
    assert_same(&fixture.all_answers(), &before);
}

fn a_user_who_may_not_write_gets_the_old_answers(case: Case) {
    const OTHER_USER: u32 = 61_003;
    let role = format!("reader_{:?}", case.kind).to_lowercase();
    let fixture = case.load_for(&role);
    if case.store == Store::Postgres {
        Database::at(Cluster::shared().unwrap().url("admin", "postgres")).execute(&format!(
            "CREATE ROLE {role} LOGIN PASSWORD 'secret' IN ROLE pg_read_all_data"
        ));
    }
    let contents = fixture.contents();

    // No file is read-only to root. Another user may have no way into the build's folder.
    let programs = tempfile::tempdir().unwrap();
    let program = programs.path().join("runwatch");
    if std::fs::hard_link(binary(), &program).is_err() {
        fixture.program("cp").arg(binary()).arg(&program).status().unwrap();
    }
    fixture.shell(&format!("chmod -R a=rX . && chmod a+rx {}", programs.path().display())).exits(0);
    let as_reader = |line: &str| {
        let mut command = fixture.program(&program);
        command.args(shlex::split(line).unwrap()).env("PGPASSWORD", "secret");
        if geteuid().is_root() {
            command.uid(OTHER_USER).gid(OTHER_USER);
        }
        CommandOutput::of(command, "")
    };
    let recorded = answers::recorded(case);
    let actual = answers::collect(recorded.keys(), as_reader);
    let write = if case.is_mapped() { "lease revoke j5 --db billing" } else { "cancel stalled" };
    let write = as_reader(&format!("{write} --reason drill --yes"));
    fixture.shell("chmod -R u+w .").exits(0);

    assert_kept(&actual, &recorded);
    assert!(matches!(write.code, Some(3 | 6)), "{write:?}");
    assert_eq!(changed_tables(&contents, &fixture.contents()), [""; 0]);
}

fn moved_records_no_longer_need_the_personal_ledger(case: Case) {
    let fixture = case.load().with_spare_jobs();
    let mut commands = vec!["history".to_owned(), "reconcile".to_owned()];
    for source in MAPPED_SOURCES {
        commands.extend((1..=7).map(|job| format!("status j{job} --db {source}")));
    }
    let before = answers::collect(&commands, |line| fixture.run(line));
    fixture.migrate();
    fixture.shell(&format!("rm {PERSONAL_LEDGER}*")).exits(0);
    assert_same(&answers::collect(&commands, |line| fixture.run(line)), &before);
}

fn a_write_to_one_source_leaves_the_other_its_records(case: Case) {
    for index in 0..MAPPED_SOURCES.len() {
        let fixture = case.load().with_spare_jobs();
        let before = fixture.key_answers();
        fixture.ok(&fixture.harmless_writes()[index]);
        assert_same(&fixture.key_answers(), &before);
    }
}
