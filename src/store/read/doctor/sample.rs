//! Reads the newest events and beats one by one, for their kinds and their clocks.

use std::collections::HashMap;

use crate::model::Fingerprint;
use crate::model::Kind;
use crate::model::LISTED_DETAIL_BYTES;
use crate::model::Policy;
use crate::model::Result;
use crate::model::SAMPLE_ROWS;
use crate::model::Sample;
use crate::model::Seq;
use crate::model::Stamp;
use crate::model::Stored;
use crate::model::Time;
use crate::model::Weight;
use crate::store::Tx;
use crate::store::prune::shown;
use crate::store::read::log;

impl Tx<'_> {
    pub fn newest_rows(&self, policy: &Policy, now: Time) -> Result<Sample> {
        let mut sample = Sample::default();
        if let Some(table) = &self.schema.log {
            let sql = format!(
                "SELECT {}, p.run_id FROM {} p {} LIMIT {SAMPLE_ROWS}",
                self.event_columns(table, LISTED_DETAIL_BYTES),
                table.relation,
                self.newest_first(table, "p", "recorded_at"),
            );
            let mut times: HashMap<String, Vec<(Seq, Time)>> = HashMap::new();
            self.all(&sql, &[], |row| {
                let Some(event) = log::event(row) else { return };
                let run = shown(&row[5]);
                sample.events += 1;
                sample.count_kind(&event.kind.to_string());
                let is_bare = matches!(Fingerprint::of(&event), Fingerprint::Distinct(_));
                let is_work = event.kind.weight(policy) == Weight::Work;
                sample.bare_events +=
                    u64::from(is_bare && is_work && event.kind != Kind::RunSucceeded);
                note_time(&mut sample, &event.at, now, || format!("event {} of {run}", event.seq));
                times.entry(run).or_default().extend(event.at.valid().map(|at| (event.seq, at)));
            })?;
            let mut times: Vec<_> = times.into_iter().collect();
            times.sort();
            for (run, mut events) in times {
                events.sort();
                for pair in events.windows(2).filter(|pair| pair[0].1.is_future(pair[1].1)) {
                    let (seq, back) = (pair[1].0, pair[0].1.since(pair[1].1));
                    sample.backward_times.add(format_args!("event {seq} of {run} (by {back})"));
                }
            }
        }
        if let Some(table) = &self.schema.beats {
            let order = self.newest_first(table, "b", "ts");
            let sql = format!(
                "SELECT {} FROM {} b {order} LIMIT {SAMPLE_ROWS}",
                self.all_bounded(&["b.worker_id", "b.ts"]),
                table.relation
            );
            self.all(&sql, &[], |row| {
                sample.beats += 1;
                note_time(&mut sample, &row[1].stamp(), now, || {
                    format!("a beat of {}", shown(&row[0]))
                });
            })?;
        }
        Ok(sample)
    }
}

fn note_time(sample: &mut Sample, stamp: &Stamp, now: Time, what: impl Fn() -> String) {
    match stamp {
        Stored::Valid(at) if at.is_future(now) => {
            sample.future_times.add(format_args!("{} ({} ahead)", what(), at.since(now)));
        }
        Stored::Valid(_) => {}
        Stored::Invalid(text) => sample.bad_times.add(format_args!("{} ({text})", what())),
        Stored::Missing => sample.bad_times.add(format_args!("{} (NULL)", what())),
    }
}
