//! JSON given as an argument, as `@FILE`, or as `-` for standard input.

use crate::host::text_file;
use crate::model::*;

/// Reads and parses the JSON argument of `flag`. This is not a clap value parser, because clap
/// would print the whole of a large value that it refuses.
pub fn json(flag: &str, argument: Option<&str>) -> Result<Option<Detail>> {
    let Some(argument) = argument else { return Ok(None) };
    let (origin, text) = if argument == "-" {
        (format!("{flag} on standard input"), text_file::read(std::io::stdin().lock(), JSON_BYTES))
    } else if let Some(path) = argument.strip_prefix('@') {
        (format!("{flag} file {path}"), text_file::read_path(path.as_ref(), JSON_BYTES))
    } else {
        (flag.to_owned(), Ok(argument.to_owned()))
    };
    let refuse = |message: String| {
        Error::usage(message).hint(
            "give one JSON value, such as '{\"step\": 3}' or '\"text\"', or @FILE, or -; nothing was written",
        )
    };
    let text = text.map_err(|why| refuse(format!("{origin} {why}")))?;
    Detail::parse(&text).map(Some).map_err(|why| refuse(format!("{origin}: {why}")))
}
