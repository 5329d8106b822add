use super::*;
use crate::store::driver::sqlite::Sqlite;
use crate::store::schema::columns;

#[test]
fn the_steps_make_the_listed_tables_with_a_stand_in_for_each_optional_column() {
    let clock: Clock = std::sync::Arc::new(|| Time::MIN);
    let driver: &dyn Driver = &Sqlite::scratch(&clock).unwrap();
    create(driver, CURRENT).unwrap();
    let sql = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid";
    assert_eq!(driver.all(sql, &[], |[name]| name.string()).unwrap(), TABLES);
    let tracking = driver.describe("runwatch_runs").unwrap();
    tracking.require("runwatch_runs", &columns::optional()).unwrap();
}
