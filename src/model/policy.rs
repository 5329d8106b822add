//! The thresholds by which runs are judged, stored in the database so that every reader agrees.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::{Code, Error, Patterns, Queue, Row, Span, State, did_you_mean};

/// A type that a policy key can have, which converts to and from the stored text.
trait PolicyValue: Sized {
    fn read(text: &str) -> Result<Self, String>;
    fn write(&self) -> String;
}

macro_rules! policy {
    ($($key:ident: $type:ty = $default:expr, $about:literal;)*) => {
        /// The thresholds and switches that apply to one run, such as `stall_after`.
        #[derive(Clone, Debug)]
        pub struct Policy {
            $(pub $key: $type,)*
            /// Whether someone has set `stall_after`. If not, a job type's usual time can raise it.
            pub is_stall_after_set: bool,
        }

        impl Default for Policy {
            fn default() -> Self {
                // Every transaction starts from the default, and its patterns are slow to compile.
                static DEFAULT: LazyLock<Policy> = LazyLock::new(|| Policy { $($key: $default,)* is_stall_after_set: false });
                DEFAULT.clone()
            }
        }

        impl Policy {
            /// Every key, with its description.
            pub const KEYS: &[(&str, &str)] = &[$((stringify!($key), $about),)*];

            pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
                match key {
                    $(stringify!($key) => self.$key = PolicyValue::read(text.trim()).map_err(|why| format!("{key}: {why}"))?,)*
                    _ => return Err(unknown_key(key)),
                }
                self.is_stall_after_set |= key == "stall_after";
                Ok(())
            }

            /// The value of `key`, as text that `set` accepts.
            pub fn get(&self, key: &str) -> Result<String, String> {
                match key {
                    $(stringify!($key) => Ok(self.$key.write()),)*
                    _ => Err(unknown_key(key)),
                }
            }
        }
    };
}

policy! {
    stall_after: Span = Span::minutes(10), "time without progress until a run is stalled; while this is unset, slow job types get more";
    beat_every: Span = Span::seconds(60), "the heartbeat interval of a worker that declared none";
    down_after: u32 = 4, "missed heartbeats until a worker is down";
    wait_after: Span = Span::hours(4), "time BLOCKED or PAUSED until a run is overdue";
    max_claims: u32 = 5, "claims with no progress until a run is churning";
    loop_window: u32 = 8, "repeats in a row that make a loop";
    max_deadline: Span = Span::hours(6), "the longest time without progress that a worker's own deadline can excuse";
    ignore_kinds: Patterns = Patterns::ignore_list(IGNORED_KINDS.split(',')), "kinds of event in your own log that are not progress";
    ignore_keys: Patterns = Patterns::ignore_list(IGNORED_KEYS.split(',')), "fields that are ignored when steps are compared";
    max_failures: u32 = 5, "failed runs in a row until a queue is failing";
    expect_every: Option<Span> = None, "time with no new run until a queue is silent";
    max_age: Option<Span> = None, "an older run is over budget";
    max_steps: Option<u64> = None, "a run with more steps is over budget";
    max_tokens: Option<u64> = None, "a run that has spent more tokens is over budget";
    max_subruns: Option<u64> = None, "a run with more descendants is over budget";
    hold: bool = false, "workers may not claim runs";
    nudge: bool = true, "the hook tells a looping agent that it loops";
    trust_row_security: bool = false, "a read is complete even if row security hides rows";
    retry_safe: bool = false, "interrupted runs are requeued without being reconciled";
    retry_budget: u32 = 3, "retries of a stalled step until the watchdog parks it";
    park_after: Option<Span> = None, "time without progress until the watchdog parks a run";
    max_recoveries: u32 = 3, "recoveries with no progress until the watchdog parks a run";
    max_probes: u32 = 3, "times that the watchdog probes one unknown effect";
    recoveries_per_pass: u32 = 10, "the most leases that the watchdog revokes in one pass";
    recovery_backoff: Span = Span::seconds(30), "delay before a recovered run is due; it doubles each time";
    silence_hold: Span = Span::minutes(10), "how long recoveries wait after many workers go silent together";
    watch_probe: bool = true, "the watchdog probes suspect workers";
    watch_revoke: bool = true, "the watchdog revokes the leases of dead runs";
    watch_mark: bool = true, "the watchdog records that a run is stalled";
    watch_repoll: bool = true, "the watchdog runs `repoll` for stalled runs";
    watch_park: bool = true, "the watchdog parks runs that keep retrying, looping or dying";
    watch_terminate: bool = true, "the watchdog ends processes that lost their lease";
    watch_reconcile: bool = true, "the watchdog runs `probe_effect` for unknown effects";
}

const IGNORED_KINDS: &str =
    "word:heartbeat,word:token,word:retry,word:error,word:fail,waiting,queued,claimed,released";
const IGNORED_KEYS: &str = "*duration*,*elapsed*,*latency*,nonnumeric:request_id,trace_id,span_id";
const LARGEST_COUNT: u32 = 10_000;
/// One or two repeats in a row are ordinary.
const SMALLEST_LOOP_WINDOW: u32 = 3;
/// The value of a threshold that is not set.
pub const OFF: &str = "off";

impl Policy {
    /// How long a worker that sends a heartbeat every `interval`, or else every `beat_every`, must be silent to be down.
    pub fn down_window(&self, interval: Option<Span>) -> Span {
        interval.unwrap_or(self.beat_every).times(self.down_after)
    }

    /// The stored spelling of a typed key: `stall-after` becomes `stall_after`.
    pub fn key(typed: &str) -> String {
        typed.trim().replace('-', "_")
    }

    /// Whether a key applies to a queue as a whole, and so cannot be set for one state.
    pub fn applies_to_whole_queue(key: &str) -> bool {
        matches!(key, "max_failures" | "expect_every" | "hold")
    }

    pub fn knows(key: &str) -> bool {
        Self::KEYS.iter().any(|(known, _)| *known == key)
    }
}

fn unknown_key(key: &str) -> String {
    let suggestion = did_you_mean(key, Policy::KEYS.iter().map(|(key, _)| *key));
    format!("the policy has no key `{key}`{suggestion}")
}

impl PolicyValue for Span {
    fn read(text: &str) -> Result<Self, String> {
        Self::parse_positive(text)
    }

    fn write(&self) -> String {
        self.exact()
    }
}

impl PolicyValue for u32 {
    fn read(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count| (1..=LARGEST_COUNT).contains(count));
        count.ok_or_else(|| format!("expected a whole number from 1 to {LARGEST_COUNT}"))
    }

    fn write(&self) -> String {
        self.to_string()
    }
}

impl PolicyValue for u64 {
    fn read(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count| *count > 0);
        count.ok_or_else(|| "expected a whole number above 0".to_owned())
    }

    fn write(&self) -> String {
        self.to_string()
    }
}

impl<T: PolicyValue> PolicyValue for Option<T> {
    fn read(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            OFF | "none" | "never" => Ok(None),
            _ => T::read(text).map(Some).map_err(|why| format!("{why}; or `{OFF}`")),
        }
    }

    fn write(&self) -> String {
        self.as_ref().map_or_else(|| OFF.to_owned(), T::write)
    }
}

impl PolicyValue for bool {
    fn read(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("expected true or false".to_owned()),
        }
    }

    fn write(&self) -> String {
        self.to_string()
    }
}

/// A comma-separated list, matched in any letter case.
impl PolicyValue for Patterns {
    fn read(text: &str) -> Result<Self, String> {
        // A configuration file may have the list as an array. Any other bracket belongs to a pattern.
        let is_array = text.starts_with('[') && !Self::starts_with_escape(text);
        let list = if is_array { text[1..].strip_suffix(']').unwrap_or(&text[1..]) } else { text };
        let patterns = list.split(',').map(|pattern| pattern.trim_matches([' ', '"', '\'']));
        Ok(Self::ignore_list(patterns.filter(|pattern| !pattern.is_empty())))
    }

    fn write(&self) -> String {
        self.texts().join(",")
    }
}

/// One validated policy key and value, such as `stall_after=20m`, from a flag, the configuration or the database.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    key: String,
    value: String,
}

impl Setting {
    pub fn new(key: &str, value: &str) -> Result<Self, String> {
        let key = Policy::key(key);
        let mut policy = Policy::default();
        policy.set(&key, value)?;
        Ok(Self { value: policy.get(&key)?, key })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// Fails if the setting asks for something that never happens on a source that an engine runs.
    pub fn check_for_engine(&self) -> super::Result<()> {
        let Self { key, value } = self;
        let (why, instead) = match key.as_str() {
            _ if [OFF, "false"].contains(&value.as_str()) => return Ok(()),
            "hold" => (
                "its workers do not read runwatch's policy, and would go on taking runs",
                "stop the queue's workers; or, if the engine can hold a run, `runwatch pause --queue QUEUE --state queued`",
            ),
            "park_after"
            | "retry_budget"
            | "max_recoveries"
            | "recoveries_per_pass"
            | "silence_hold"
            | "watch_revoke"
            | "watch_mark"
            | "watch_park"
            | "watch_terminate" => (
                "the watchdog changes no run there",
                "the watchdog pages, and `runwatch status RUN` then shows what to do",
            ),
            _ => return Ok(()),
        };
        let message = format!("a mapped source cannot obey {key}={value}: {why}");
        Err(Error::new(Code::Config, message).hint(format!("leave that setting out; {instead}")))
    }

    fn apply(&self, policy: &mut Policy) {
        // Checked in `new`, so this cannot fail.
        let _ = policy.set(&self.key, &self.value);
        policy.loop_window = policy.loop_window.max(SMALLEST_LOOP_WINDOW);
    }

    /// A message for the user, if the value is out of range and another is used instead.
    fn note(&self) -> Option<String> {
        let (Self { key, value }, mut policy) = (self, Policy::default());
        self.apply(&mut policy);
        let read = policy.get(key).ok().filter(|read| read != value)?;
        Some(format!("{key}={value} is read as {read}, since one or two repeats are ordinary"))
    }
}

impl std::str::FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) =
            text.split_once('=').ok_or("expected KEY=VALUE, such as stall_after=20m")?;
        Self::new(key, value)
    }
}

/// The runs that a policy setting applies to. `None` means any queue, or any state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    pub queue: Option<Queue>,
    pub state: Option<State>,
}

impl Scope {
    /// Orders scopes from weakest to strongest: all runs, a state, a queue, both.
    fn rank(&self) -> (bool, bool) {
        (self.queue.is_some(), self.state.is_some())
    }
}

/// All of a database's policy settings and one command's overrides, from which each run's `Policy` is resolved.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    base: Policy,
    /// The stored settings. A later one overrides an earlier one.
    rules: Arc<[(Scope, Setting)]>,
    /// The same settings by scope, so that a run's policy is found without a look at other queues'.
    by_scope: Arc<HashMap<Scope, Vec<Setting>>>,
    overrides: Vec<Setting>,
}

impl Policies {
    pub fn new(mut rules: Vec<(Scope, Setting)>, overrides: &[Setting]) -> Self {
        rules.sort_by_key(|(scope, _)| scope.rank());
        let mut by_scope = HashMap::<_, Vec<_>>::new();
        for (scope, setting) in &rules {
            by_scope.entry(scope.clone()).or_default().push(setting.clone());
        }
        Self { rules: rules.into(), by_scope: by_scope.into(), ..Self::default() }
            .with_overrides(overrides)
    }

    /// The same stored settings, under these overrides alone.
    pub fn with_overrides(&self, overrides: &[Setting]) -> Self {
        let mut base = Policy::default();
        let for_all = self.by_scope.get(&Scope::default()).into_iter().flatten();
        for_all.chain(overrides).for_each(|setting| setting.apply(&mut base));
        let (rules, by_scope) = (self.rules.clone(), self.by_scope.clone());
        Self { base, rules, by_scope, overrides: overrides.to_vec() }
    }

    /// The stored policy alone. `None` if there are no overrides.
    pub fn stored(&self) -> Option<Self> {
        (!self.overrides.is_empty()).then(|| self.with_overrides(&[]))
    }

    pub fn base(&self) -> &Policy {
        &self.base
    }

    /// A message for each setting whose value is out of range.
    pub fn notes(&self) -> Vec<String> {
        let settings = self.rules.iter().map(|(_, setting)| setting).chain(&self.overrides);
        let mut notes: Vec<_> = settings.filter_map(Setting::note).collect();
        notes.dedup();
        notes
    }

    /// The queues whose claims are on hold. A `None` item is a hold on all queues.
    pub fn holds(&self) -> Vec<Option<&Queue>> {
        let scopes = self.rules.iter().filter(|(_, setting)| setting.key == "hold");
        let queues = scopes.map(|(scope, _)| scope.queue.as_ref());
        queues.filter(|queue| self.get(*queue, Some(State::Queued)).hold).collect()
    }

    /// The items of `holds` that keep the runs of `queue` from being claimed.
    pub fn holds_on(&self, queue: Option<&Queue>) -> Vec<Option<&Queue>> {
        let is_held = self.get(queue, Some(State::Queued)).hold;
        let applies = |held: &Option<&Queue>| is_held && (held.is_none() || *held == queue);
        self.holds().into_iter().filter(applies).collect()
    }

    pub fn rules(&self) -> &[(Scope, Setting)] {
        &self.rules
    }

    pub fn get(&self, queue: Option<&Queue>, state: Option<State>) -> Cow<'_, Policy> {
        let mut policy = Cow::Borrowed(&self.base);
        if self.rules.last().is_none_or(|(strongest, _)| *strongest == Scope::default()) {
            return policy;
        }
        // Weakest first. The settings for all runs are in `base` already.
        let scopes = [
            state.map(|_| (None, state)),
            queue.map(|_| (queue, None)),
            queue.and(state).map(|_| (queue, state)),
        ];
        for (queue, state) in scopes.into_iter().flatten() {
            let settings = self.by_scope.get(&Scope { queue: queue.cloned(), state });
            settings.into_iter().flatten().for_each(|setting| setting.apply(policy.to_mut()));
        }
        if let Cow::Owned(policy) = &mut policy {
            self.overrides.iter().for_each(|setting| setting.apply(policy));
        }
        policy
    }

    /// The largest value that `read` gives for the policy of any queue or state.
    pub fn largest<T: Ord>(&self, read: fn(&Policy) -> T) -> T {
        let scoped = self.by_scope.keys().map(|scope| self.get(scope.queue.as_ref(), scope.state));
        scoped.map(|policy| read(&policy)).fold(read(&self.base), T::max)
    }

    /// The policy for one run, by its queue and state.
    pub fn of(&self, row: &Row) -> Cow<'_, Policy> {
        self.get(row.queue.as_ref(), row.state.valid())
    }
}
