//! Property tests of the parsers. The seed is fixed, so a failure repeats.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::model::*;

/// Arbitrary text seldom gets past a parser's first check, so most of the input is nearly valid.
fn near_misses() -> impl Strategy<Value = String> {
    prop_oneof![
        any::<String>(),
        "(in |today |yesterday )?([0-9]{1,21}(\\.[0-9]{1,21})? ?(ns|us|µs|ms|s|m|h|d|w|y|months)){1,3}( ago)?",
        "(1844674407370955161[4-6]s)?( (999999999|1000000000)ns| 1000ms| 0.5s){1,2}",
        "[0-9]{4}-[01][0-9]-[0-3][0-9][T t][0-2][0-9]:[0-6][0-9](:[0-6][0-9](\\.[0-9]{0,12})?)? ?(Z|UTC|[-+−][0-9]{2}:?[0-9]{0,2})?",
        "[-+ 0-9:.eETZİ時\\x00]{0,24}",
        "[\\[\\]{}\",:\\\\ 0-9ud]{0,16}",
    ]
}

fn times() -> impl Strategy<Value = Time> {
    let any = (Time::MIN.as_millis()..=Time::MAX.as_millis()).prop_map(Time::from_millis);
    prop_oneof![Just(Time::MIN), Just(Time::MAX), any]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_time_that_is_accepted_prints_as_itself(text in near_misses(), now in times()) {
        let typed = [Direction::Past, Direction::Future].map(|bare| Time::parse_typed(&text, now, bare).ok());
        for time in typed.into_iter().chain([Time::parse_stored(&text)]).flatten() {
            prop_assert_eq!(Time::parse_stored(&time.to_string()), Some(time));
        }
    }

    #[test]
    fn every_stored_form_is_one_instant(millis in 947_000_000_000_i64..7_258_000_000_000, minutes in -840_i64..=840) {
        let local = Time::from_millis(millis + minutes * 60_000).format("%F %T%.3f");
        let (sign, hours, rest) = (if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60);
        for text in [
            format!("{local}{sign}{hours:02}:{rest:02}"),
            format!("{local} {sign}{hours:02}{rest:02}"),
            millis.to_string(),
            format!("{}.{:03}", millis / 1000, millis % 1000),
        ] {
            prop_assert_eq!(Time::parse_stored(&text), Some(Time::from_millis(millis)), "{}", text);
        }
    }

    #[test]
    fn a_duration_that_is_accepted_prints_as_itself(text in near_misses()) {
        if let Ok(span) = text.parse::<Span>() {
            prop_assert_eq!(span.exact().parse(), Ok(span));
            prop_assert!(span.to_string().parse::<Span>().unwrap() <= span);
        }
    }

    #[test]
    fn the_units_of_a_duration_add_up(hours in 0_i64..9999, minutes in 0_i64..999, seconds in 0_i64..999) {
        let expected = Span::seconds(hours * 3600 + minutes * 60 + seconds);
        prop_assert_eq!(format!("{hours}h {minutes}M{seconds}s").parse(), Ok(expected));
    }

    #[test]
    fn a_fence_survives_being_typed(token: i64, seq: i64, revision in prop_oneof![Just(0), any::<u32>()]) {
        let fence = Fence { token: Token(token), seq: Seq(seq), revision };
        prop_assert_eq!(fence.to_string().parse(), Ok(fence));
    }

    #[test]
    fn a_fence_needs_both_its_numbers(text in prop_oneof![near_misses(), "[-0-9:. ]{0,8}"]) {
        if text.parse::<Fence>().is_ok() {
            let numbers: Vec<_> = text.split([':', '.']).collect();
            prop_assert!(matches!(numbers.len(), 2 | 3));
            prop_assert!(numbers.iter().all(|number| number.trim().parse::<i64>().is_ok()));
        }
    }

    #[test]
    fn any_text_is_safe_to_show(text in near_misses()) {
        prop_assert!(!escape(&text).contains(is_unsafe));
        let detail = Detail::from_stored(&text);
        prop_assert!(!detail.as_json().contains('\n'));
        prop_assert!(Detail::parse(detail.as_json()).is_ok());
    }
}

#[test]
fn an_ignore_list_keeps_its_escapes_and_may_be_an_array() {
    let stored = |typed| Setting::new("ignore_kinds", typed).unwrap().value().to_owned();
    for list in ["ready[?],x", "[*]", "[[]a,b[*]", "[?]x"] {
        assert_eq!(stored(list), list);
    }
    assert_eq!(stored(r#"["[*]", 'ready[?]']"#), "[*],ready[?]");
    assert_eq!([stored("[a, b]"), stored("[]")], ["a,b", ""]);

    let mut policy = Policy::default();
    policy.set("ignore_kinds", "[*]").unwrap();
    assert!(policy.ignore_kinds.matches("*") && !policy.ignore_kinds.matches("work"));
}
