//! How a table of the current schema is read from a database that is still at version 1.

/// A table that schema version 1 lacks or has in another shape.
pub struct MovedTable {
    pub name: &'static str,
    /// Yields the table's rows, with its columns in order, from a version 1 database.
    pub select: &'static str,
}
