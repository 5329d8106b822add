#[test]
fn no_part_of_a_password_is_printed() {
    for (url, shown) in [
        ("postgres://ann:se/cr@et@db:5/runs", "postgres://ann@db:5/runs"),
        (
            "postgres://ann:se?cr=et@db/runs?sslmode=require",
            "postgres://ann@db/runs?sslmode=require",
        ),
        ("postgres://db:5/runs?user=a@b&password=se@cr&et", "postgres://db:5/runs?user=a@b"),
        ("postgres:///runs?pass%77ord=secret&host=/run", "postgres:///runs?host=/run"),
        ("d1://account/runs?api_token=secret", "d1://account/runs"),
        ("Server=db;Password=secret", "Server=db;Password=***"),
    ] {
        assert_eq!(super::without_password(url), shown);
    }
}
