use super::*;

#[test]
fn a_job_that_never_returns_hides_no_other() {
    let (_held, never) = mpsc::channel::<()>();
    let results = with_timeout(vec![Some(never), None], Duration::from_secs(2), |wait| {
        wait.map(|wait| wait.recv()).is_none()
    });
    assert_eq!(Vec::from_iter(results.into_iter().map(Result::ok)), [None, Some(true)]);
}

#[test]
fn waiting_jobs_make_room_for_the_rest() {
    let count = 2 * BUSY_JOBS;
    let all_started = std::sync::Barrier::new(count);
    let results = side_by_side((0..count).collect(), |number| (all_started.wait(), number).1);
    assert_eq!(results, Vec::from_iter(0..count));
}
