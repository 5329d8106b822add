//! `.pgpass`: lines of `host:port:database:user:password`, where `*` matches anything.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::text_file;

/// The password for `[host, port, database, user]`. An error is a phrase that follows the file's name.
pub fn password(file: &Path, wanted: [&str; 4]) -> Result<String, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    // psql ignores such a file too.
    if file.metadata().map_err(unreadable)?.permissions().mode() & 0o077 != 0 {
        return Err("is ignored, since other users have access to it".to_owned());
    }
    let text = text_file::read(file).map_err(unreadable)?;
    find(&text, wanted).ok_or_else(|| format!("has no line for {}", wanted.join(":")))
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
