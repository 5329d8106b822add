use super::*;

#[test]
fn only_a_clean_exit_or_a_named_code_proves_an_effect() {
    let exit = |code, left_work| outcome(CommandEnd::Exited(code), left_work, &[7]);
    assert_eq!([exit(0, false), exit(0, true)], [Some(Outcome::Applied), None]);
    assert_eq!([exit(7, false), exit(1, false)], [Some(Outcome::NotApplied), None]);
    assert_eq!(outcome(CommandEnd::Signalled("SIGKILL"), false, &[9]), None);
}
