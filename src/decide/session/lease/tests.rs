use super::*;
use crate::decide::scene::*;

#[test]
fn plain_sql_gives_a_lease_up_only_as_its_worker_would() {
    let lease = LeaseId { run: RunId::new("r"), token: Token(1) };
    let after = |state, token, was_given_up| {
        let mut facts = Scene::executing().facts;
        (facts.row.state, facts.row.token) = (Stored::Valid(state), Stored::Valid(Token(token)));
        status(&lease, &facts, was_given_up)
    };
    assert_eq!(after(State::Executing, 1, false), LeaseStatus::Held);
    for (state, token, on_record) in [
        (State::Failed, 1, false),
        (State::Failed, 2, false),
        (State::Queued, 1, false),
        (State::Queued, 2, true),
    ] {
        assert_eq!(after(state, token, on_record), LeaseStatus::GivenUp, "{state} {token}");
    }
    for (state, token) in
        [(State::Failed, 3), (State::Queued, 2), (State::Cancelled, 1), (State::Executing, 2)]
    {
        assert!(matches!(after(state, token, false), LeaseStatus::Lost(_)), "{state} {token}");
    }
}
