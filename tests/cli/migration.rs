//! Databases and ledgers that version 0.1 wrote, before, during and after their migration.
#![cfg(feature = "postgres")]

/// Makes a test of each function for each of the kinds of fixture, on SQLite and on PostgreSQL.
macro_rules! test_each {
    ($($test:ident: $($kind:ident)|+;)*) => {
        $(mod $test {
            test_each!(@store $test, sqlite, Sqlite, $($kind)+);
            test_each!(@store $test, postgres, Postgres, $($kind)+);
        })*
    };
    (@store $test:ident, $module:ident, $store:ident, $($kind:ident)+) => {
        mod $module {
            use crate::migration::fixture::{Case, Kind};
            use crate::support::Store;
            $(#[test]
            #[allow(non_snake_case)]
            fn $kind() {
                if Store::$store.is_installed() {
                    super::super::$test(Case { store: Store::$store, kind: Kind::$kind });
                }
            })+
        }
    };
}

mod answers;
mod concurrent;
mod damaged;
mod fixture;
#[cfg(target_os = "linux")]
mod killed;
mod reads;
mod snapshots;
mod writes;
