//! The flags that change how one read judges runs: `--at`, and overrides of the policy.

use crate::host::clock;
use crate::model::*;
use crate::ops::read::view::ReadOptions;

fn past_moment(text: &str) -> Result<TypedTime, String> {
    let (when, now) = (text.parse::<TypedTime>()?, clock::clock()());
    let at = when.resolve(now, Direction::Past);
    if at.is_future(now) {
        let (at, ahead, now) = (at.to_second(), at.since(now), now.format("%R"));
        return Err(format!(
            "{at} is {ahead} in the future; a time with no zone is UTC, where it is now {now}"
        ));
    }
    Ok(when)
}

// Declares `ReadArgs`, with one flag for each policy key that a read may override.
macro_rules! overrides {
    ($($(#[$help:meta])* $key:ident: $value:literal,)*) => {
        /// The flags that make one read look at a past moment, or use other thresholds.
        #[derive(clap::Args, Clone, Default)]
        #[command(next_help_heading = "Thresholds for this read (default: the stored policy)", about = None, long_about = None)]
        pub struct ReadArgs {
            /// Look at a past moment, such as 03:12, "45m ago" or "2026-08-18 03:12" (UTC)
            #[arg(long, value_name = "TIME", value_parser = past_moment, help_heading = None)]
            at: Option<TypedTime>,
            $(
                $(#[$help])*
                #[arg(long, value_name = $value, hide_short_help = true, value_parser = |text: &str| Setting::new(stringify!($key), text))]
                $key: Option<Setting>,
            )*
        }

        impl ReadArgs {
            pub fn options(&self) -> ReadOptions {
                ReadOptions { overrides: [$(&self.$key),*].into_iter().flatten().cloned().collect(), at: self.at.clone(), finished: None }
            }
        }
    };
}

overrides! {
    /// No progress for longer than this is a stall
    stall_after: "DURATION",
    /// The heartbeat interval of a worker that declared none
    beat_every: "DURATION",
    /// Missed heartbeats until a worker is down
    down_after: "N",
    /// BLOCKED or PAUSED for longer than this is overdue
    wait_after: "DURATION",
    /// Claims with nothing new until a run is churning
    max_claims: "N",
    /// Repeats in a row that make a loop
    loop_window: "N",
    /// Cap on a worker's deadline, from its last progress
    max_deadline: "DURATION",
    /// Kinds in others' logs that are not progress, such as 'word:retry,ping*'
    ignore_kinds: "PATTERNS",
    /// Members of a detail that are noise, such as '*duration*,attempt'
    ignore_keys: "PATTERNS",
    /// Failed runs in a row until a queue is failing
    max_failures: "N",
    /// A run that has begun and is older than this is over budget
    max_age: "DURATION",
    /// A run with more steps is over budget
    max_steps: "N",
    /// A run that has spent more tokens is over budget
    max_tokens: "N",
    /// A run with more descendants is over budget
    max_subruns: "N",
}
