//! Prints the TOML that `map` and `policy suggest` propose, ready to save in a configuration file.

use std::collections::BTreeMap;

use crate::model::*;

const COMMENT_WIDTH: usize = 98;

pub fn configuration(proposals: &[MappingProposal]) -> String {
    proposals.iter().map(source).collect::<Vec<_>>().join("\n")
}

/// `name` as a TOML key, quoted if necessary.
fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}

fn source(MappingProposal { name, comments, mapping, guessed_states }: &MappingProposal) -> String {
    let mut text = String::new();
    for comment in comments {
        for line in textwrap::wrap(&escape(comment), COMMENT_WIDTH) {
            text += &format!("# {line}\n");
        }
    }
    text +=
        &toml::to_string_pretty(&BTreeMap::from([("sources", BTreeMap::from([(name, mapping)]))]))
            .unwrap_or_default();
    if !guessed_states.is_empty() {
        text += &format!("\n[sources.{}.states]\n", key(name));
    }
    for (theirs, ours) in guessed_states {
        text += &match ours {
            Some(ours) => format!("{} = \"{ours}\"  # guess\n", key(theirs)),
            None => format!(
                "# {} = \"?\"  # FILL IN: QUEUED, EXECUTING, BLOCKED, SUCCEEDED, FAILED or CANCELLED\n",
                escape(&key(theirs))
            ),
        };
    }
    text
}

/// The suggested settings as TOML, for a source that keeps its policy in the configuration.
pub fn policy(source: &str, queues: &[QueueSuggestions]) -> String {
    let table = |QueueSuggestions { queue, suggestions, .. }: &QueueSuggestions| {
        let within = prefixed(".queues.", queue.as_ref().map(|name| key(name.as_str())));
        let setting = |it: &Suggestion| format!("{} = \"{}\"\n", it.key, it.suggested.value);
        let settings: String = suggestions.iter().map(setting).collect();
        format!("[sources.{}.policy{within}]\n{settings}", key(source))
    };
    let tables = queues.iter().filter(|queue| !queue.suggestions.is_empty()).map(table);
    tables.collect::<Vec<_>>().join("\n")
}
