use std::io::Write;

use proptest::prelude::*;

use super::*;

fn file_of(bytes: &[u8]) -> (tempfile::NamedTempFile, TranscriptFile) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let opened = TranscriptFile::open(file.path()).unwrap();
    (file, opened)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn lines_are_the_same_in_both_directions_wherever_a_chunk_ends(
        lengths in prop::collection::vec(
            prop_oneof![1..4_usize, CHUNK_BYTES - 3..CHUNK_BYTES + 3, Just(2 * CHUNK_BYTES + 7)], 1..6),
        ends_in_line_break: bool,
    ) {
        let lines: Vec<_> = lengths.iter().zip(b'a'..).map(|(length, byte)| vec![byte; *length]).collect();
        let mut bytes = lines.join(&b'\n');
        bytes.extend(ends_in_line_break.then_some(b'\n'));
        let (_kept, file) = file_of(&bytes);
        let (mut forwards, mut backwards) = (Vec::new(), Vec::new());
        file.forwards(0..file.length, |line| {
            forwards.push(line.unwrap().to_vec());
            ControlFlow::Continue(())
        }).unwrap();
        file.backwards(|offset, line| {
            assert!(bytes[offset as usize..].starts_with(line.unwrap()));
            backwards.splice(..0, line.filter(|line| !line.is_empty()).map(<[u8]>::to_vec));
            ControlFlow::Continue(())
        }).unwrap();
        prop_assert!(forwards == lines && backwards == lines);
    }
}

#[test]
fn a_file_that_shrinks_after_it_was_opened_is_an_error() {
    let (kept, file) = file_of(b"one\ntwo\n");
    kept.as_file().set_len(4).unwrap();
    let forwards = file.forwards(0..file.length, |_| ControlFlow::Continue(()));
    let backwards = file.backwards(|_, _| ControlFlow::Continue(()));
    for outcome in [forwards, backwards] {
        assert_eq!(outcome.unwrap_err().to_string(), "it shrank while it was being read");
    }
}
