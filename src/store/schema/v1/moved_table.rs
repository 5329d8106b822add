//! How a table of the current schema is read from a database that is still at version 1.

/// One of runwatch's tables, with the SELECT that stands in for it in a database not yet upgraded from version 1.
pub struct MovedTable {
    pub name: &'static str,
    /// Yields the table's rows, with its columns in order, from a version 1 database.
    pub select: &'static str,
}
