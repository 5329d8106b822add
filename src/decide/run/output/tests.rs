use super::*;

#[test]
fn the_errors_of_common_programs_are_errors() {
    for output in [
        "ERROR 1054 (42S22): Unknown column 'total'",
        "Error 1213: Deadlock found",
        "Error reading config: bad syntax",
        "fatal: bad revision 'main'",
        "zsh: command not found: rg",
        "bash: line 1: rg: command not found",
        "/bin/sh: 1: rg: not found\n",
        "   Compiling demo\nerror[E0432]: unresolved import",
        "src/a.ts(3,1): error TS2304: Cannot find name",
        "cat: notes.txt: No such file or directory",
        "npm ERR! missing script",
        "{stderr:fatal: no upstream,}",
    ] {
        assert!(is_error(output.as_bytes()), "{output}");
    }
}

#[test]
fn an_output_that_only_mentions_an_error_is_none() {
    let late = format!("{}\nfatal: quoted from a log", "a".repeat(ERROR_WITHIN));
    for output in [
        "Error handling added",
        "Error count: 0",
        "Errors fixed",
        "nonfatal: 3",
        "lookup: not found",
        "Documented what to do on command not found",
        &late,
    ] {
        assert!(!is_error(output.as_bytes()), "{output}");
    }
}

#[test]
fn an_acknowledgement_says_only_that_the_step_worked() {
    for output in [
        "",
        "true",
        "false",
        "250",
        "OK",
        "[]",
        "Welcome email sent",
        "{errors:[],ok:true,}",
        "{created:false,updated:true,}",
        "{rows:100,}",
        "{status:201,}",
    ] {
        assert!(is_acknowledgement(output.as_bytes(), false), "{output}");
    }
    for output in [
        "not ready",
        "page 7",
        "{ok:false,}",
        "{ready:false,}",
        "{ok:true,state:pending,}",
        "{status:503,}",
        "already sent",
        "Done. I will now look the order up once more",
    ] {
        assert!(!is_acknowledgement(output.as_bytes(), false), "{output}");
    }
    let with_id = |output: &str| is_acknowledgement(output.as_bytes(), true);
    assert_eq!(["s3://scans/.png", "job  refused"].map(with_id), [true, false]);
}
