use super::*;

#[test]
fn the_url_outranks_the_variables() {
    let url = "postgres://ann:p%40ss/w@[::1]:6000,db2/runs?sslmode=require&dbname=other";
    let Location::Postgres(url) = Location::parse(url) else { panic!("not a URL") };
    let variable = |name: &str| ["PGUSER", "PGAPPNAME"].contains(&name).then(|| "set".to_owned());
    let settings = ConnectionSettings::resolve(&url, variable).unwrap();
    let keys = ["user", "password", "host", "port", "dbname", "sslmode", "application_name"];
    let expected = ["ann", "p@ss/w", "::1,db2", "6000,", "other", "require", "set"];
    assert_eq!(keys.map(|key| settings.get(key).unwrap()), expected);
}

fn url(text: &str) -> ServerUrl {
    let Location::Postgres(url) = Location::parse(text) else { panic!("not a URL") };
    url
}

#[test]
fn another_drivers_setting_never_weakens_the_connection() {
    let mode = |text: &str, variable: Option<&str>| {
        let variable = |name: &str| variable.filter(|_| name == "PGSSLMODE").map(str::to_owned);
        let settings = ConnectionSettings::resolve(&url(text), variable).ok()?;
        Some(settings.get("sslmode").unwrap_or("unset").to_owned())
    };
    for (query, expected) in [
        ("sslmode=require&supa=base-pooler.x&pgbouncer=true", Some("require")),
        ("uselibpqcompat=true&sslmode=require", Some("require")),
        ("uselibpqcompat=false&sslmode=require", Some("verify-full")),
        ("uselibpqcompat=false&sslmode=no-verify", Some("require")),
        ("sslaccept=strict", Some("verify-full")),
        ("sslaccept=strict&sslmode=require", Some("verify-full")),
        ("sslaccept=strict&sslmode=disable", Some("disable")),
        ("sslaccept=accept_invalid_certs&sslmode=verify-full", Some("verify-full")),
        ("sslaccept=accept_invalid_certs", Some("unset")),
        ("sslmode=verify-full&ssl=true", Some("verify-full")),
        ("sslmode=verify-full&ssl=require", Some("verify-full")),
        ("sslmode=require&ssl=false", Some("require")),
        ("sslmode=disable&ssl=true", Some("require")),
        ("sslmode=require&ssl=verify-full", Some("verify-full")),
        ("requiressl=0&sslmode=verify-full", Some("verify-full")),
        ("ssl=verify-ca", Some("verify-ca")),
        ("sslrootcert=ca.pem", Some("verify-ca")),
        ("sslaccept=sometimes", None),
        ("sslidentity=client.p12", None),
        ("sslfactory=com.example.Pinned", None),
    ] {
        assert_eq!(
            mode(&format!("postgres://db/app?{query}"), None).as_deref(),
            expected,
            "{query}"
        );
    }
    assert_eq!(mode("postgres://db/app?ssl=true", Some("verify-full")).unwrap(), "verify-full");
    assert_eq!(mode("postgres://db/app?ssl=true", Some("disable")).unwrap(), "require");
    assert_eq!(mode("postgres://db/app", Some("no-verify")).unwrap(), "require");
    assert_eq!(mode("jdbc:postgresql://db/app?ssl=true", None).unwrap(), "verify-full");
    assert_eq!(mode("jdbc:postgresql://db/app?ssl=true&sslmode=require", None).unwrap(), "require");
}

#[test]
fn an_engines_command_gets_a_url_that_psql_takes() {
    let given = "postgres://ann:secret@db/app?schema=Jobs&supa=x&sslaccept=strict&sslcert=/ca.pem";
    let expected = "postgres://ann@db/app?sslmode=verify-full&sslrootcert=%2Fca.pem";
    let printed = |text, mode: &str| {
        let variable = |name: &str| (name == "PGSSLMODE").then(|| mode.to_owned());
        for_other_programs(&url(text), &ConnectionSettings::resolve(&url(text), variable).unwrap())
    };
    assert_eq!(printed(given, "").unwrap(), expected);
    assert_eq!(
        printed("postgres://ann@db/app?sslrootcert=/ca.pem", "verify-full").unwrap(),
        expected
    );
}

#[test]
fn a_service_may_have_other_drivers_settings() {
    let resolved = |query: &str, lines: &str, key: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("[app]\n{lines}")).unwrap();
        let variable =
            |name: &str| (name == "PGSERVICEFILE").then(|| file.path().display().to_string());
        let url = url(&format!("postgres://db?service=app&{query}"));
        ConnectionSettings::resolve(&url, variable).unwrap().get(key).map(str::to_owned)
    };
    for (query, lines, key, expected) in [
        ("", "pgbouncer=true\nApplicationName=x", "application_name", Some("x")),
        ("", "currentSchema=jobs", SEARCH_PATH, Some("jobs")),
        ("", "user=first\nuser=second", "user", Some("first")),
        ("", "ssl=true", "sslmode", Some("require")),
        ("", "sslmode=no-verify", "sslmode", Some("require")),
        ("", "sslaccept=strict\nsslmode=require", "sslmode", Some("verify-full")),
        ("", "sslrootcert=ca.pem", "sslmode", None),
        ("sslmode=disable", "ssl=true", "sslmode", Some("disable")),
        ("ssl=true", "sslmode=verify-ca", "sslmode", Some("verify-ca")),
    ] {
        assert_eq!(resolved(query, lines, key).as_deref(), expected, "{query} {lines}");
    }
}

#[test]
fn a_service_file_is_read_whole_or_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mode = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        let variable =
            |name: &str| (name == "PGSERVICEFILE").then(|| file.path().display().to_string());
        let settings = ConnectionSettings::resolve(&url("postgres://db?service=app"), variable)?;
        Ok::<_, Error>(settings.get("sslmode").unwrap().to_owned())
    };
    let text = "\u{feff}[app]\r\n\r\n# note\r\n; note\r\nsslmode=verify-full\r\n[other]\r\nodd";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(mode(text.as_bytes()).unwrap(), "verify-full");
    assert_eq!(mode(&utf16).unwrap(), "verify-full");
    let error = mode(text.replace('=', ": ").as_bytes()).unwrap_err();
    assert!(error.message.ends_with(":5: the line has no `=`"), "{error}");
}
