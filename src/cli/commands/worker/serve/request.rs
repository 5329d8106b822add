//! The protocol of `worker serve`: one JSON request a line, and one reply to each.
//!
//! A request's members are validated like the command-line flags of the same names.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use strum::{EnumString, VariantNames};

use crate::cli::flags::choice::Choice;
use crate::host::clock;
use crate::model::*;
use crate::ops::worker::serve::Server;
use crate::ops::write;

/// The size limit of a request, in bytes: a full detail, a full result, and room for the rest.
pub const MAX_LINE_BYTES: usize = 3 * JSON_BYTES;

/// Which operation a client asks of `worker serve`, such as claim or finish: the `command` member of its JSON request.
#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
enum RequestKind {
    Claim,
    Progress,
    Step,
    #[strum(serialize = "effect begin")]
    BeginEffect,
    #[strum(serialize = "effect end")]
    EndEffect,
    Block,
    Unblock,
    Release,
    Finish,
    /// Gives up work that was stopped in mid-call.
    Abandon,
    Check,
    /// Resumes the heartbeats of a lease that was claimed through an earlier server.
    Attach,
    Enqueue,
    Status,
}

/// One request to `worker serve`, not yet validated. Which members it needs depends on `command`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    id: Option<Detail>,
    command: String,
    run: Option<String>,
    token: Option<Token>,
    parent: Option<String>,
    queue: Option<String>,
    not_before: Option<String>,
    kind: Option<String>,
    key: Option<String>,
    to: Option<String>,
    tool: Option<String>,
    retry: Option<bool>,
    deadline: Option<String>,
    outcome: Option<String>,
    #[serde(rename = "try")]
    of_try: Option<Try>,
    reason: Option<String>,
    next_action: Option<String>,
    on: Option<String>,
    needs_answer: Option<bool>,
    retry_in: Option<String>,
    #[serde(borrow)]
    detail: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

/// One line of output from `worker serve`: a reply, with the `id` of its request.
#[derive(Serialize)]
struct ReplyLine {
    id: Option<Detail>,
    #[serde(flatten)]
    reply: Reply,
}

/// What `worker serve` replies to one request.
#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Claimed(Box<ClaimAnswer>),
    Written {
        changed: bool,
        message: String,
        skip: Option<bool>,
        result: Option<Detail>,
        #[serde(rename = "try", skip_serializing_if = "Option::is_none")]
        begun: Option<Try>,
    },
    Enqueued {
        changed: bool,
        run_id: RunId,
    },
    Found {
        run: Box<RunReport>,
    },
    Failed {
        error: Error,
        exit: u8,
    },
}

impl From<CommandReply> for Reply {
    fn from(CommandReply { changed, skip, result, begun, message }: CommandReply) -> Self {
        Self::Written { changed, message, skip, result, begun }
    }
}

/// Executes one request line, and returns the reply line.
pub fn answer(server: &mut Server, line: &[u8]) -> String {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let (id, outcome) = match serde_json::from_slice::<Request>(line) {
        Ok(request) => (request.id.clone(), request.execute(server)),
        Err(error) => {
            let why = excerpt(&error.to_string(), 400);
            (id_of(line), Err(usage(format!("this line is no command: {why}"))))
        }
    };
    reply(id, outcome)
}

/// The reply to a line over the size limit. It has the request's `id` if that was the first member.
pub fn refuse_as_too_long(start: &[u8]) -> String {
    let first_member = start.split(|byte| *byte == b',').next().unwrap_or_default();
    let error = Error::usage(format!("this line is too long: the limit is {MAX_LINE_BYTES} bytes"))
        .hint("nothing was written; store large data elsewhere, and send a reference to it");
    reply(id_of(&[first_member, b"}"].concat()), Err(error))
}

fn id_of(object: &[u8]) -> Option<Detail> {
    serde_json::from_slice::<BTreeMap<String, Detail>>(object).ok()?.remove("id")
}

fn reply(id: Option<Detail>, outcome: Result<Reply>) -> String {
    let reply =
        outcome.unwrap_or_else(|error| Reply::Failed { exit: error.code.exit() as u8, error });
    redact_answer(&serde_json::to_string(&ReplyLine { id, reply }).unwrap_or_default()).into_owned()
}

fn usage(message: String) -> Error {
    Error::usage(message).hint("`runwatch worker serve --help` tells what a line holds")
}

fn read<T>(
    name: &str,
    text: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>> {
    text.as_deref().map(parse).transpose().map_err(|why| usage(format!("{name}: {why}")))
}

fn optional<T: FromStr<Err = String>>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    read(name, text, str::parse)
}

fn present<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| usage(format!("this command needs `{name}`")))
}

fn required<T: FromStr<Err = String>>(name: &str, text: &Option<String>) -> Result<T> {
    present(name, optional(name, text)?)
}

fn one_of<T: Choice>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    read(name, text, |text| {
        let words = || T::iter().map(|choice| choice.word()).collect::<Vec<_>>().join(", ");
        T::from_word(text).ok_or_else(|| format!("expected one of {}", words()))
    })
}

fn detail(name: &str, json: Option<&RawValue>) -> Result<Option<Detail>> {
    let parsed = json.map(|json| Detail::parse(json.get())).transpose();
    parsed.map_err(|why| usage(format!("{name}: {why}")))
}

impl Request<'_> {
    fn lease(&self, name: &str, run: &Option<String>) -> Result<LeaseId> {
        Ok(LeaseId { run: required(name, run)?, token: present("token", self.token)? })
    }

    fn execute(&self, server: &mut Server) -> Result<Reply> {
        let kind = self.command.parse().map_err(|_| {
            usage(format!("`command` is one of: {}", RequestKind::VARIANTS.join(", ")))
        })?;
        let detail = detail("detail", self.detail)?;
        let unchanged =
            |message: &str| CommandReply { message: message.to_owned(), ..CommandReply::default() };
        let act = match kind {
            RequestKind::Claim => {
                let claimed =
                    server.claim(optional("run", &self.run)?, optional("parent", &self.parent)?)?;
                return Ok(Reply::Claimed(claimed.into()));
            }
            RequestKind::Status => {
                let run = server.status(&required("run", &self.run)?)?.into();
                return Ok(Reply::Found { run });
            }
            RequestKind::Enqueue => return self.enqueue(server),
            RequestKind::Check => {
                server.check(&self.lease("run", &self.run)?)?;
                return Ok(unchanged("the lease holds").into());
            }
            RequestKind::Attach => {
                server.attach(self.lease("run", &self.run)?)?;
                return Ok(unchanged("heartbeats are sent for the lease").into());
            }
            RequestKind::Progress => WorkerAct::Progress {
                kind: present("kind", self.kind.as_deref().map(Kind::named))?,
                detail,
                key: optional("key", &self.key)?,
                to: one_of("to", &self.to)?,
            },
            RequestKind::Step => WorkerAct::Step {
                tool: required("tool", &self.tool)?,
                retry: self.retry == Some(true),
                deadline: read("deadline", &self.deadline, Span::parse_positive)?,
                child: None,
            },
            RequestKind::BeginEffect => {
                WorkerAct::BeginEffect { key: required("key", &self.key)?, detail, child: None }
            }
            RequestKind::EndEffect => WorkerAct::EndEffect(EffectEnd {
                key: required("key", &self.key)?,
                of_try: self.of_try,
                outcome: present("outcome", one_of("outcome", &self.outcome)?)?,
                detail,
                result: self::detail("result", self.result)?,
            }),
            RequestKind::Block => WorkerAct::Block {
                reason: required("reason", &self.reason)?,
                next_action: required("next_action", &self.next_action)?,
                on: optional("on", &self.on)?,
                needs_answer: self.needs_answer == Some(true),
            },
            RequestKind::Unblock => WorkerAct::Unblock,
            RequestKind::Release => WorkerAct::Release {
                reason: required("reason", &self.reason)?,
                retry_in: optional("retry_in", &self.retry_in)?,
            },
            RequestKind::Finish => WorkerAct::Finish {
                ending: present("outcome", one_of("outcome", &self.outcome)?)?,
                detail,
            },
            RequestKind::Abandon => {
                let detail =
                    Detail::of(&json!({ "reason": required::<Note>("reason", &self.reason)? }));
                WorkerAct::Halt { into: Halt::Unfinished, was_in_call: true, detail }
            }
        };
        server.act(&self.lease("run", &self.run)?, act).map(Reply::from)
    }

    fn enqueue(&self, server: &mut Server) -> Result<Reply> {
        let run_id = optional("run", &self.run)?.unwrap_or_else(write::fresh_id);
        let new = NewRun {
            queue: optional("queue", &self.queue)?,
            payload: detail("payload", self.payload)?,
            not_before: read("not_before", &self.not_before, clock::parse_schedule)?,
            parent: optional("parent", &self.parent)?,
            actor: server.actor(),
            inherits: None,
        };
        let parent_lease = self.token.map(|_| self.lease("parent", &self.parent)).transpose()?;
        let changed = server.enqueue(&run_id, new, parent_lease.as_ref())?.changed;
        Ok(Reply::Enqueued { changed, run_id })
    }
}
