use super::data::{data_checks, schema_check};
use super::questions::questions;
use super::storage::storage_checks;
use crate::decide::fleet::view::SourceView;
use crate::decide::scene::*;
use crate::model::Question::*;
use crate::model::QuestionAnswer::*;
use crate::model::*;

/// The facts of a healthy database, to which each test adds one fault.
struct Fixture {
    file: FileFacts,
    server: Option<ServerFacts>,
    evidence: DoctorFacts,
    view: SourceView,
}

/// A change that gives the fixture one fault.
type Fault = fn(&mut Fixture);

fn fixture(add_fault: Fault) -> Fixture {
    let file = FileFacts {
        is_checked: true,
        bytes: 3 << 19,
        damage: FaultCases::default(),
        wal_bytes: Some(256 << 20),
        owner: 1,
        foreign_files: FaultCases::default(),
        is_world_writable: false,
        medium: FileSystemKind::Disk,
        lock: None,
    };
    let keeps = RecordedTables { log: true, beats: true };
    let evidence = DoctorFacts {
        schema: SchemaFacts { keeps, ..SchemaFacts::default() },
        counts: RowCounts { runs: 1, events: 1, ..RowCounts::default() },
        tokens: TokenHistory { claims: 1, ..TokenHistory::default() },
        sample: RecentSample { events: 1, ..RecentSample::default() },
    };
    let view = SourceView { ticks: vec![tick(at(-30))], ..view(&Scene::executing(), "") };
    let mut fixture = Fixture { file, server: None, evidence, view };
    add_fault(&mut fixture);
    fixture
}

impl Fixture {
    fn on_server(&mut self) -> &mut ServerFacts {
        let version = "15".to_owned();
        self.server.insert(ServerFacts { version, volatile: FaultCases::default(), lock: None })
    }

    fn storage(&self) -> Storage {
        self.server.clone().map_or(Storage::File(self.file.clone()), Storage::Server)
    }

    fn checks(&self) -> Vec<Check> {
        let Self { evidence, view, .. } = self;
        let mut checks = storage_checks(&self.storage(), view.capabilities);
        checks.push(schema_check(&evidence.schema, &view.source, view.capabilities));
        checks.extend(data_checks(evidence, view));
        checks
    }

    fn subjects_with(&self, status: CheckStatus) -> String {
        let checks = self.checks().into_iter().filter(|check| check.status == status);
        checks.map(|check| check.check.to_string()).collect::<Vec<_>>().join(" ")
    }

    fn asked(&self, question: Question) -> AnsweredQuestion {
        let answers = questions(&self.storage(), &self.evidence, &self.view);
        answers.into_iter().find(|answered| answered.question == question).unwrap()
    }
}

#[test]
fn each_fault_is_a_problem_of_its_own_subject_with_a_fix() {
    let cases: &[(Fault, &str)] = &[
        (|_| {}, ""),
        (|it| it.file.damage.add("x"), "file"),
        (|it| it.file.wal_bytes = Some((256 << 20) + 1), "wal"),
        (|it| it.file.medium = FileSystemKind::Network, "wal"),
        (|it| it.file.foreign_files.add("x"), "ownership"),
        (|it| it.file.lock = Some(HeldLock { pid: 1, held: Span::ZERO }), "lock"),
        (|it| (it.file.medium, it.view.capabilities) = (FileSystemKind::Network, SNAPSHOT), ""),
        (|it| it.on_server().volatile.add("x"), "durability"),
        (|it| it.evidence.schema.dropped.add("x"), "schema"),
        (|it| it.evidence.counts.duplicate_ids.add("x"), "rows"),
        (|it| it.evidence.counts.log_ahead.add("x"), "log"),
        (|it| it.evidence.counts.gaps.add("x"), "gaps"),
        (|it| it.evidence.tokens.went_back.add("x"), "tokens"),
        (|it| it.evidence.sample.bad_times.add("x"), "clocks"),
        (|it| it.view = view(&Scene::at(State::Unknown), ""), "effects"),
        (|it| it.view.ticks = vec![tick(at(-31))], "watchdog"),
    ];
    for (index, (add_fault, expected)) in cases.iter().enumerate() {
        let fixture = fixture(*add_fault);
        assert_eq!(fixture.subjects_with(CheckStatus::Problem), *expected, "case {index}");
        let has_fix = |it: &Check| it.status != CheckStatus::Problem || it.fix.is_some();
        assert!(fixture.checks().iter().all(has_fix));
    }
}

#[test]
fn what_cannot_be_checked_is_a_note() {
    let cases: &[(Fault, &str)] = &[
        (|_| {}, "wal"),
        (|it| it.file.is_world_writable = true, "wal ownership"),
        (|it| it.evidence.schema.keeps.log = false, "wal schema log"),
        (|it| it.evidence.schema.lacking_columns = vec!["queue"], "wal"),
        (|it| it.view.capabilities = PLAIN, "wal schema tokens"),
        (|it| it.view.capabilities = MAPPED, "wal schema tokens"),
        (|it| it.view.ticks.clear(), "wal watchdog"),
    ];
    for (index, (add_fault, expected)) in cases.iter().enumerate() {
        assert_eq!(fixture(*add_fault).subjects_with(CheckStatus::Note), *expected, "case {index}");
    }
    assert!(fixture(|_| {}).checks()[0].message.starts_with("1.5 MiB"));
    let unwatched = fixture(|it| it.view.ticks.clear()).checks().pop().unwrap();
    assert_eq!(unwatched.next[0].to_string(), "runwatch watch --db d");
}

#[test]
fn a_lack_of_evidence_never_gives_a_reassuring_answer() {
    let cases: &[(Question, Fault, QuestionAnswer)] = &[
        (ProgressKinds, |it| it.evidence.schema.keeps.log = false, CannotTell),
        (ProgressKinds, |it| it.evidence.sample.events = 0, CannotTell),
        (Durable, |_| {}, Yes),
        (Durable, |it| it.evidence.counts.log_behind.add("x"), No),
        (Durable, |it| it.evidence.tokens.claims = 0, CannotTell),
        (Durable, |it| it.evidence.tokens.plain_claims = 1, CannotTell),
        (Durable, |it| it.view.capabilities = PLAIN, CannotTell),
        (Durable, |it| it.view.capabilities = SNAPSHOT, CannotTell),
        (Durable, |it| it.file.medium = FileSystemKind::Memory, No),
        (Durable, |it| _ = it.on_server(), Yes),
        (Durable, |it| it.on_server().volatile.add("x"), No),
        (Fenced, |_| {}, Yes),
        (Fenced, |it| it.evidence.counts.no_token.add("x"), No),
        (Fenced, |it| it.view.capabilities = MAPPED, CannotTell),
        (Fenced, |it| it.view.capabilities = PLAIN, CannotTell),
        (Fenced, |it| it.evidence.tokens.plain_claims = 1, CannotTell),
        (Fenced, |it| it.evidence.tokens.claims = 0, CannotTell),
        (RetryLoop, |_| {}, No),
        (RetryLoop, |it| it.evidence.schema.keeps.log = false, Yes),
        (RetryLoop, |it| it.evidence.sample.events_without_detail = 1, Yes),
        (RetryLoop, |it| it.evidence.sample.events = 0, CannotTell),
        (RestartSafe, |_| {}, Yes),
        (RestartSafe, |it| it.view.capabilities = PLAIN, CannotTell),
        (RestartSafe, |it| it.evidence.tokens.claims_with_old_token.add("x"), No),
        (RestartSafe, |it| it.evidence.schema.dropped.add("x"), CannotTell),
        (Boundaries, |_| {}, Yes),
        (Boundaries, |it| it.evidence.schema.keeps.log = false, No),
        (Boundaries, |it| it.evidence.counts.gaps.add("x"), No),
        (Boundaries, |it| it.evidence.counts.events = 0, CannotTell),
    ];
    for (index, (question, add_fault, reply)) in cases.iter().enumerate() {
        assert_eq!(fixture(*add_fault).asked(*question).answer, *reply, "case {index}");
    }
}

#[test]
fn an_answer_names_its_evidence() {
    fn kinds(it: &mut Fixture, count: usize) {
        it.evidence.sample.kinds.extend((0..count).map(|kind| (format!("k{kind:02}"), 1)));
    }
    let cases: &[(Question, Fault, &str)] = &[
        (
            ProgressKinds,
            |it| it.evidence.sample.kinds = [("retry".into(), 1)].into(),
            "event. Ignored: retry (1).",
        ),
        (ProgressKinds, |it| kinds(it, 12), "k11 (1)."),
        (ProgressKinds, |it| kinds(it, 14), "k11 (1), 2 more."),
        (RetryLoop, |it| it.view = view(&repeating(), ""), "Looping now: r."),
        (StallResponse, |_| {}, "and leaves it its lease."),
        (StallResponse, |it| it.view = view(&beating(601), ""), "In that state now: r."),
        (NeedsReconcile, |it| it.view = view(&Scene::at(State::Unknown), ""), "1 run: r."),
    ];
    for (question, add_fault, ending) in cases {
        let evidence = fixture(*add_fault).asked(*question).evidence;
        assert!(evidence.ends_with(ending), "{evidence}");
    }
}
