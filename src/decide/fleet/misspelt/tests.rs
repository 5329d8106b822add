use super::near_miss;

#[test]
fn a_slip_in_letters_is_a_near_miss_and_a_sibling_is_not() {
    for (typed, known, is_near) in [
        ("invoice", "invoices", true),
        ("mial", "mail", true),
        ("Mail", "mail", true),
        ("long_jobs", "long-jobs", true),
        ("notifcatons", "notifications", true),
        ("shrad-1", "shard-1", true),
        ("shard-2", "shard-1", false),
        ("shard-11", "shard-1", false),
        ("shard", "shard-1", false),
        ("pool-b", "pool-a", false),
        ("gpu", "cpu", false),
        ("region-east", "region-west", false),
        ("mail", "mail-bulk", false),
        ("", "mail", false),
    ] {
        assert_eq!(near_miss(typed, [known]).is_some(), is_near, "{typed} beside {known}");
    }
}
