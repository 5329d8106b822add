use super::*;

#[test]
fn a_time_is_written_in_the_form_of_its_sample() {
    let texts = [
        "2026-08-18 03:12:00",
        "2026-08-18T03:12:00Z",
        "2026-08-18T03:12:00.250Z",
        "2026-08-18T03:12:00.250000+00:00",
        "2026-08-17T22:12:00-05:00",
        "1787022720",
        "1787022720250",
    ];
    let numbers =
        [Value::Int(1_787_022_720), Value::Int(1_787_022_720_250), Value::Real(1_787_022_720.25)];
    for sample in texts.into_iter().map(Value::from).chain(numbers) {
        assert_eq!(TimeFormat::of(&sample).unwrap().write(sample.time().unwrap()), sample);
    }
}
