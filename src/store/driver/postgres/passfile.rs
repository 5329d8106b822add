//! `.pgpass`: lines of `host:port:database:user:password`, where `*` matches anything.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The password for `[host, port, database, user]`. Like psql, it ignores a file that others can
/// read.
pub fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    if std::fs::metadata(file).ok()?.permissions().mode() & 0o077 != 0 {
        return None;
    }
    find(String::from_utf8_lossy(&std::fs::read(file).ok()?).trim_start_matches('\u{feff}'), wanted)
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).map(fields).find_map(|fields| {
        let fits = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| fits)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests;
