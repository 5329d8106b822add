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
