//! Stopping a family whose runs move between the preview and the write.

use runwatch::inside::host::sources::SourceList;
use runwatch::inside::model::*;
use runwatch::inside::ops::bulk::{self, Batch};
use runwatch::inside::ops::read::sources::Sources;
use runwatch::inside::store::Intent;
use runwatch::{Progress, Worker};

#[test]
fn a_tree_is_stopped_though_its_runs_move_and_other_bulk_writes_are_fenced() {
    use BulkOutcome::*;
    for (is_tree, expected) in [(true, [Changed, Unchanged]), (false, [Failed, Failed])] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("runs.db");
        runwatch::init(&file).unwrap();
        let parent = Worker::connect(&file, "w1").unwrap().claim_run("parent").unwrap();
        let mut helper = Worker::connect(&file, "w2").unwrap().parent("parent").unwrap();
        let subrun = helper.claim_run("subrun").unwrap();
        let list = SourceList { found: vec![Source::at(file.to_str().unwrap())], problems: vec![] };
        let clock = runwatch::inside::host::clock::clock();
        let sources = Sources { list, clock, timeout: Span::hours(1) };
        let operator = Operator {
            actor: Actor::new("oncall"),
            reason: Note::new("runaway"),
            expect: None,
            force: false,
            owner_stopped: false,
            verdicts: Vec::new(),
        };
        let (root, act) = (RunId::new("parent"), OperatorAct::Cancel);
        let (_, runs) = bulk::select_tree(&sources, &root, &act).unwrap();
        let batch = Batch::new(&sources, operator, Intent::Write);
        let mut batch = if is_tree { batch.for_tree() } else { batch };
        let previews = runs.iter().map(|run| batch.preview(run.into(), &act)).collect();

        parent.progress(Progress::ToolOutcomeConfirmed, &1).unwrap();
        subrun.succeed().unwrap();
        let mut results = batch.write_previewed(&runs, previews, &act);
        batch.write_new_subruns(&root, &act, &mut results).unwrap();
        assert_eq!(results.iter().map(|it| it.result).collect::<Vec<_>>(), expected);
    }
}
