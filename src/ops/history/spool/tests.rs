use proptest::prelude::*;

use super::*;

proptest! {
    #[test]
    fn sorts_stably_however_little_it_holds(
        keys in prop::collection::vec(-5_i64..5, 0..200),
        limit in 1_usize..2000,
    ) {
        let mut lines: Vec<_> =
            keys.iter().zip(0..).map(|(key, place)| (*key, format!("{key} {place}\n"))).collect();
        let mut spool = Spool::holding(limit);
        for (key, line) in &lines {
            spool.push([0, *key, 0], |bytes| bytes.extend(line.as_bytes())).unwrap();
        }
        let mut sorted = Vec::new();
        spool.drain(|batch| Ok(sorted.write_all(batch).is_ok())).unwrap();
        lines.sort_by_key(|(key, _)| *key);
        let expected: String = lines.into_iter().map(|(_, line)| line).collect();
        prop_assert_eq!(String::from_utf8(sorted).unwrap(), expected);
    }
}
