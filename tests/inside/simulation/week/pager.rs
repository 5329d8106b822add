//! The real watchdog with its default policy, and the pages that it sends.

use std::collections::BTreeSet;
use std::path::Path;

use runwatch::inside::host::sources::SourceList;
use runwatch::inside::model::*;
use runwatch::inside::ops::read::sources::Sources;
use runwatch::inside::ops::watchdog::Watchdog;
use runwatch::inside::ops::watchdog::pass::WatchdogOptions;

use super::fleet::{Fleet, TICK};

pub struct Pager {
    watchdog: Watchdog,
    sources: Sources,
    pub passes: usize,
    /// The keys of the incidents that are open.
    pub open: BTreeSet<String>,
}

impl Pager {
    pub fn new(file: &Path, clock: Clock) -> Self {
        let file = file.to_str().unwrap();
        let list = SourceList { found: vec![Source::at(file)], problems: Vec::new() };
        let watchdog = Watchdog::new(WatchdogOptions {
            name: "pager".to_owned(),
            // Seeds share a state folder, and must not see each other's incidents.
            scope: WatchScope(digest(file)[..6].to_owned()),
            interval: Span::seconds(TICK),
            slots: None,
            learns_interval: true,
            dry_run: false,
            forget: Vec::new(),
            config: Default::default(),
        });
        let sources = Sources { list, clock, timeout: Span::hours(1) };
        Self { watchdog, sources, passes: 0, open: BTreeSet::new() }
    }

    /// Makes one pass, and returns the notices of the incidents that it opened.
    pub fn look(&mut self, fleet: &mut Fleet) -> Vec<Notice> {
        fleet.send_heartbeats();
        self.passes += 1;
        let mut answer = self.watchdog.pass(&self.sources, &Default::default());
        assert!(answer.read_status.is_complete(), "{:?}", answer.read_status);
        for notice in &answer.notices {
            match notice.event {
                NoticeKind::Opened => drop(self.open.insert(notice.key.clone())),
                NoticeKind::Resolved => drop(self.open.remove(&notice.key)),
                NoticeKind::Escalated | NoticeKind::Acted => {}
            }
        }
        answer.notices.retain(|notice| notice.event == NoticeKind::Opened);
        answer.notices
    }
}

pub fn describe(page: &Notice) -> String {
    let Condition { code, run_id, message, .. } = &page.condition;
    let run = run_id.as_ref().map_or("", RunId::as_str);
    format!("{} {code} {run}: {message}", page.at.to_second())
}
