use Verdict::{Looping, Ok, Stalled};
use serde_json::{Value, json};

use super::*;
use crate::decide::run::progress;
use crate::decide::run::scan::{NextRead, ReverseScan};
use crate::decide::scene::*;

const QUICK: Span = Span::seconds(1);

fn cycling(details: &[&str], count: usize, every: Span) -> Scene {
    let mut scene = Scene::executing();
    scene.steps(details.iter().cycle().take(count), every);
    scene
}

fn last_new(scene: &Scene) -> i64 {
    progress::new_seq(&scene.facts, &scene.policy).0
}

#[test]
fn eight_repeats_are_a_loop_and_one_of_the_step_before_counts_double() {
    let verdict = |details: &[&str], count| cycling(details, count, QUICK).verdict();
    assert_eq!([10, 11, 12].map(|count| verdict(&["1", "2", "3"], count)), [Ok, Looping, Looping]);
    assert_eq!([4, 5, 6].map(|count| verdict(&["1"], count)), [Ok, Looping, Looping]);
    assert_eq!([[""], ["{}"]].map(|bare| verdict(&bare, 40)), [Ok, Ok]);
    let scene = cycling(&["1"], 9, QUICK).after([confirmed("2")]);
    assert_eq!((scene.verdict(), last_new(&scene)), (Ok, 10));
}

#[test]
fn a_third_repeat_in_a_row_takes_back_the_two_before_it() {
    let scenes = [3, 4, 5].map(|count| cycling(&["1", "2"], count, Span::minutes(3)));
    assert_eq!(scenes.each_ref().map(last_new), [3, 4, 2]);
    let [.., mut third] = scenes;
    assert_eq!(progress::boundary(&third.facts).unwrap().seq, Seq(5));
    assert_eq!(progress::moved_at(&third.facts, third.now, &third.policy), Some(at(360)));
    third.wait_beating(Span::minutes(1));
    assert_eq!(third.verdict(), Ok);
    third.wait_beating(TICK);
    assert_eq!(third.verdict(), Stalled);
}

/// A run whose steps have these numbers as their details.
fn numbered(numbers: impl IntoIterator<Item = usize>) -> Scene {
    let mut scene = Scene::executing();
    scene.steps(numbers.into_iter().map(|number| number.to_string()), QUICK);
    scene
}

#[test]
fn a_step_is_compared_with_the_thirty_two_before_it() {
    let verdict = |length: usize| numbered((0..2 * length).map(|n| n % length)).verdict();
    assert_eq!([31, 32, 33].map(verdict), [Looping, Looping, Ok]);
}

#[test]
fn a_long_cycle_is_a_loop_on_its_third_round() {
    for length in [33, 100, LONGEST_CYCLE] {
        let mut scene = numbered((0..2 * length + 7).map(|n| n % length));
        assert_eq!(scene.verdict(), Ok, "{length}");
        scene.steps(["7"], QUICK);
        assert_eq!((scene.verdict(), last_new(&scene)), (Looping, length as i64));
        let counted = counting(&scene.facts.log.steps).into_iter().filter(|counts| *counts);
        assert_eq!(counted.count(), length);
        scene.steps(["999", "8"], QUICK);
        assert_eq!(scene.verdict(), Ok, "{length}");
    }
    let length = LONGEST_CYCLE + 1;
    assert_eq!(numbered((0..3 * length).map(|n| n % length)).verdict(), Ok);
}

#[test]
fn a_long_cycle_is_found_in_any_order_and_keeps_its_count() {
    let scene = numbered((0..1000).map(|n| (n % 50) ^ ((n / 50) % 2)));
    let expected = "(50 different), 20 times; nothing new since #50";
    assert!(scene.summary().contains(expected), "{}", scene.summary());
}

#[test]
fn long_rounds_with_new_work_between_them_are_no_loop() {
    let mut scene = Scene::executing();
    for n in 0..400 {
        scene.steps([(if n % 50 == 49 { 1000 + n } else { n % 50 }).to_string()], QUICK);
        assert_eq!(scene.verdict(), Ok, "{n}");
    }
}

#[test]
fn a_run_that_repeats_nothing_never_has_its_log_read_far_back() {
    let scene = numbered(0..400);
    let samples = scene.facts.record.cycle_samples.as_ref().unwrap();
    assert_eq!((samples.hashes.len(), samples.is_suspected), (9, false));
}

/// The verdict on a run whose twenty steps have these details.
fn verdict_of(detail: impl Fn(usize) -> Value) -> Verdict {
    let mut scene = Scene::executing();
    scene.steps((0..20).map(|n| detail(n).to_string()), QUICK);
    scene.verdict()
}

#[test]
fn a_growing_history_is_compared_by_what_each_step_added() {
    let message = |role: &str, text: String| json!({"role": role, "content": text});
    let history = |length: usize, text: fn(usize) -> String| -> Vec<_> {
        (0..=length).map(|n| message("assistant", text(n))).collect()
    };
    let same = |n| format!("Over to desk {}", n % 2);
    let new = |n| format!("Chapter {n}");
    for (text, verdict) in [(same as fn(usize) -> String, Looping), (new, Ok)] {
        assert_eq!(
            verdict_of(|n| json!({"output": {"messages": history(n + 200, text)}})),
            verdict
        );
        let both = |n| json!({"input": history(n, text), "output": [history(n + 1, text), 0]});
        assert_eq!(verdict_of(both), verdict);
    }
    assert_eq!(verdict_of(|n| json!({"page": n, "output": history(n, same)})), Ok);
    // Separate conversations that end alike are no history.
    let labelled = |n| [message("user", format!("mail {n}")), message("assistant", "spam".into())];
    assert_eq!(verdict_of(|n| json!({"output": labelled(n)})), Ok);
    assert_eq!(verdict_of(|n| json!({"input": "a", "output": vec![json!({"sent": true}); n]})), Ok);
}

#[test]
fn with_no_input_an_equal_result_is_a_repeat_only_if_it_says_something() {
    let id = |n| format!("{n:08}-41aa-4c55-9e0d-5f1f2f3f4f5f");
    assert_eq!(verdict_of(|_| json!({"step": "mail", "output": true})), Ok);
    assert_eq!(verdict_of(|n| json!({"step": "mail", "output": id(n)})), Ok);
    assert_eq!(verdict_of(|n| json!({"step": "bill", "output": {"invoice": id(n)}})), Ok);
    assert_eq!(verdict_of(|n| json!({"step": "embed", "tokens": n})), Ok);
    assert_eq!(verdict_of(|_| json!({"step": "poll", "output": "not ready"})), Looping);
    assert_eq!(verdict_of(|_| json!({"step": "mail", "input": "ana", "output": true})), Looping);
    assert_eq!(verdict_of(|_| json!({"step": "mail", "to": "ana", "output": true})), Looping);
}

#[test]
fn a_note_that_was_stored_under_older_rules_is_not_trusted() {
    let policy = Policy::default();
    let older = policy.ignore_keys.hash().rotate_left(16) ^ policy.ignore_kinds.hash();
    assert_ne!(crate::decide::run::fingerprint::rules(&policy), older);
}

#[test]
fn slow_repeats_are_polling_until_nothing_new_has_come_for_too_long() {
    let pace =
        [14_999, 15_000, 15_001].map(|every| cycling(&["1"], 20, Span::millis(every)).verdict());
    assert_eq!(pace, [Looping, Ok, Ok]);
    let mut scene = cycling(&["1"], 21, Span::seconds(30));
    assert_eq!(scene.verdict(), Ok);
    scene.wait_beating(TICK);
    assert_eq!(scene.verdict(), Looping);
}

#[test]
fn a_declared_deadline_excuses_repeats_while_it_is_open() {
    let mut scene = cycling(&["1"], 9, QUICK).after([step(false, Some(Span::minutes(2)))]);
    scene.wait_beating(Span::minutes(2));
    assert_eq!(scene.verdict(), Ok);
    scene.wait_beating(TICK);
    assert_eq!(scene.verdict(), Looping);
}

#[test]
fn a_new_lease_loops_once_it_repeats_what_the_last_one_did() {
    let mut scene = cycling(&["1"], 9, QUICK).after([release()]);
    scene.claim();
    assert_eq!(scene.verdict(), Ok);
    scene.work(confirmed("1"));
    assert_eq!(scene.verdict(), Looping);
}

#[test]
fn a_failed_call_is_no_progress_and_is_a_step_of_a_loop() {
    let failing = |detail: fn(i32) -> i32| {
        let mut scene = cycling(&["1"], 1, QUICK);
        for n in 0..5 {
            let fingerprint = detail(n).to_string();
            scene.work(WorkerAct::FailCall { tool: Tool::new("Bash"), fingerprint });
        }
        (scene.verdict(), last_new(&scene), scene.facts.row.retry_count)
    };
    assert_eq!([failing(|_| 7), failing(|n| n)], [(Looping, 1, Some(5)), (Ok, 1, Some(5))]);
}

#[test]
fn a_failure_in_new_words_does_not_end_a_loop() {
    let mut scene = Scene::executing();
    for n in 0..9 {
        assert_eq!(scene.verdict(), Ok);
        scene.steps(["1"], QUICK);
        scene.work(WorkerAct::FailCall { tool: Tool::new("Bash"), fingerprint: n.to_string() });
    }
    assert_eq!(scene.verdict(), Looping);
}

#[test]
fn a_row_one_event_ahead_of_its_log_hides_no_loop() {
    let verdict = |seq| {
        let mut scene = cycling(&["1"], 9, QUICK);
        scene.facts.row.seq = Stored::Valid(Seq(seq));
        scene.verdict()
    };
    assert_eq!([9, 10, 11].map(verdict), [Looping, Looping, Ok]);
}

#[test]
fn reworded_calls_with_one_error_are_repeats_and_a_batch_is_not() {
    let verdict = |count: u8, input: fn(u8) -> String, output: &str| {
        let mut scene = Scene::executing();
        let call = |n| serde_json::json!({"input": input(n), "output": output}).to_string();
        scene.steps((0..count).map(call), QUICK);
        scene.verdict()
    };
    let reworded = |n| format!("patch {}", char::from(b'a' + n));
    let verdicts = [8, 9, 10].map(|count| verdict(count, reworded, "Error: no such hunk"));
    assert_eq!(verdicts, [Ok, Looping, Looping]);
    assert_eq!(verdict(20, |n| format!("fetch item-{n}"), "Error: not found"), Ok);
    for fine in
        ["", "errors.py was updated", "passed: 3, failed: 0", "failed: 0.", r#"{"error": null}"#]
    {
        assert_eq!(verdict(20, reworded, fine), Ok, "{fine}");
    }
}

#[test]
fn the_summary_names_the_cycle_from_its_start_however_long_it_has_run() {
    let tools = [r#"{"tool":"Read"}"#, r#"{"tool":"Edit"}"#, r#"{"tool":"Bash"}"#];
    for count in [42, 43, 44] {
        let ago = count - 3;
        let expected =
            format!("LOOPING: Read, Edit, Bash, 14 times; nothing new since #3 ({ago}s ago)");
        assert_eq!(cycling(&tools, count, QUICK).summary(), expected);
    }
}

#[test]
fn a_writers_note_changes_only_how_far_back_a_reader_looks() {
    for (count, is_cut) in [(1, false), (40, false), (400, false), (900, true)] {
        let scene = cycling(&["1", "2"], count, QUICK);
        let look = |record: &Record| {
            let mut look = ReverseScan::new(record, &scene.policy, false);
            let event = |seq: usize| {
                let detail = Some(Detail::of(&(2 - seq % 2)));
                let at = Stored::Valid(at(seq as i64));
                Event::new(Seq(seq as i64), Kind::ToolOutcomeConfirmed, at, detail)
            };
            let wants_older = |seq: &usize| look.push(Some(event(*seq))) == NextRead::Older;
            let read = (1..=count).rev().take_while(wants_older).count();
            (read, look.finish())
        };
        let ((short, noted), (long, alone)) = (look(&scene.facts.record), look(&Record::default()));
        assert!(short <= 2 * COMPARED_STEPS && long <= 512, "{short} {long}");
        let written = LogTail::clone(&scene.facts.log);
        let last_fresh = written.last_fresh.clone().filter(|_| written.repeats.is_some());
        assert_eq!(noted, LogTail { steps: Vec::new(), last_fresh, ..written });
        assert_eq!((alone.is_cut, alone == noted), (is_cut, !is_cut), "{count}");
    }
}
