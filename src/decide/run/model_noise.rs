//! Recognises what a model's provider adds to each reply: token counts, and ids for the reply and
//! its calls. They differ even when the model says the same thing again.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::model::is_plain_number;

/// A numeric member whose name ends so, in any letter case, counts tokens.
const COUNT_ENDINGS: [&str; 10] = [
    "tokens",
    "token_count",
    "tokencount",
    "tokens_used",
    "tokensused",
    "tokens_in",
    "tokensin",
    "tokens_out",
    "tokensout",
    "eval_count",
];
/// An object whose name ends so, and which mentions tokens, holds only a reply's usage and cost.
const USAGE_ENDINGS: [&str; 4] = ["usage", "usage_metadata", "usagemetadata", "tokens"];
/// Members that only a provider fills in.
const PROVIDER_IDS: [&str; 7] = [
    "tool_call_id",
    "toolCallId",
    "tool_use_id",
    "toolUseId",
    "system_fingerprint",
    "thought_signature",
    "thoughtSignature",
];
/// Only a model's reply, or the answer to one of its calls, has one of these members.
const REPLY_MEMBERS: [&str; 5] =
    ["tool_calls", "toolCalls", "tool_call_id", "finish_reason", "stop_reason"];
/// The values of `role`, `type` and `object` that mark a model's reply or a part of one.
const REPLY_LABELS: [&str; 10] = [
    "assistant",
    "ai",
    "chat.completion",
    "function",
    "function_call",
    "function_call_output",
    "reasoning",
    "thinking",
    "tool_call",
    "tool_use",
];
/// Ids that can only be a provider's.
const ID_PREFIXES: [&str; 2] = ["chatcmpl-", "toolu_"];
/// Ids that other services give to their own records too, so that only a result may have made them up.
const RESULT_ID_PREFIXES: [&str; 5] = ["call_", "cmpl-", "gen-", "msg_", "resp_"];
const SHORTEST_ID: usize = 16;

/// Whether the member `name`, whose value is `json`, is a count of tokens or an object of such counts.
pub fn is_token_count(name: &str, json: &str) -> bool {
    let ends_with = |ending: &&str| {
        let start = name.len().checked_sub(ending.len());
        start.is_some_and(|start| name.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes()))
    };
    match json.as_bytes().first() {
        Some(b'0'..=b'9') => COUNT_ENDINGS.iter().any(ends_with),
        Some(b'{') => {
            USAGE_ENDINGS.iter().any(ends_with)
                && (name == "tokens" || json.contains("tokens") || json.contains("Token"))
        }
        _ => false,
    }
}

/// Whether the member `name` of an object is the id of a model's reply or call. `is_in_result` says
/// that the object is part of a step's output. Elsewhere an id may name the item in hand.
pub fn is_made_up_id(
    name: &str,
    members: &BTreeMap<String, &RawValue>,
    is_in_result: bool,
) -> bool {
    if !matches!(name, "id" | "call_id" | "signature") {
        return PROVIDER_IDS.contains(&name);
    }
    let text = |name: &str| members.get(name).map(|json| json.get().trim_matches('"'));
    let has = |name: &&str| members.contains_key(*name);
    let Some(id) = text(name).filter(|id| !is_plain_number(id)) else { return false };
    let has_prefix = |prefix: &&str| id.starts_with(prefix) && id.len() >= SHORTEST_ID;
    let is_label = |name| text(name).is_some_and(|label| REPLY_LABELS.contains(&label));
    let is_call = has(&"name") && ["args", "arguments"].iter().any(has);
    REPLY_MEMBERS.iter().any(has)
        || ["role", "type", "object"].into_iter().any(is_label)
        || (is_call && (is_in_result || id.starts_with("call_")))
        || (is_in_result && ID_PREFIXES.iter().chain(&RESULT_ID_PREFIXES).any(has_prefix))
        || (has(&"content") || has(&"choices")) && ID_PREFIXES.iter().any(has_prefix)
}
