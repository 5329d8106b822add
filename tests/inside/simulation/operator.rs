//! People who read the board, act on it some time later, and are sometimes wrong.

use runwatch::inside::model::{RunFilter, *};
use runwatch::inside::ops::board::{Listing, board};
use runwatch::inside::ops::read::view::ReadOptions;

use super::faults;
use super::model::Writer;
use super::worker::{MAIL, PAY, Worker};
use super::world::{Reached, Request, World};

impl World {
    pub fn look(&mut self) {
        let Some(board) = self.read_board() else { return };
        for run in &board.runs {
            if self.model.waits_for_a_person(run.run_id.as_str()) || self.goes_wrong(45) {
                let order = self.order(&board, run);
                if self.rng.bool() {
                    self.delayed.push(order);
                } else {
                    self.send(order);
                }
            }
        }
    }

    /// Acts on the runs that wait for a person, and returns whether there were any. The other runs must finish
    /// without help.
    pub fn help_those_waiting(&mut self) -> bool {
        if !self.model.runs.keys().any(|id| self.model.waits_for_a_person(id)) {
            return false;
        }
        let board = self.read_board().unwrap();
        for run in &board.runs {
            if self.model.waits_for_a_person(run.run_id.as_str()) {
                let order = self.order(&board, run);
                self.deliver(&order).expect("a person can move a run that waits");
            }
        }
        true
    }

    fn read_board(&mut self) -> Option<FleetAnswer> {
        let plan = self.fault_plan(30, 0);
        let read = || {
            board(
                &self.setup.sources,
                &ReadOptions::default(),
                None,
                Listing::NotDone,
                &RunFilter::default(),
                false,
            )
        };
        let (board, has_failed) = faults::with_plan(plan, read);
        let board = board.expect("with no filter, no name can be refused");
        let exit = board.read_status.exit(board.needs_attention());
        self.trace(format_args!("board: {exit:?}, {}", board.fleet.summary));
        self.check(&Writer::Nobody);
        self.reach(Reached::FailedRead, has_failed);
        if has_failed {
            assert!(
                exit == Exit::CouldNotSee && !board.fleet.complete,
                "a failed read exits 3: {exit:?}"
            );
            return None;
        }
        for (id, run) in &self.model.runs {
            let shown = board.runs.iter().find(|shown| shown.run_id.as_str() == id);
            let is_in_doubt =
                run.state == "UNKNOWN" || (run.is_final() && run.effects.contains("=open"));
            assert!(
                shown.is_some() || (run.is_final() && !is_in_doubt),
                "the board hides no run: {id}"
            );
            let is_in_doubt = is_in_doubt || self.model.disputed.contains(id);
            assert!(!is_in_doubt || exit != Exit::Done, "an unknown effect is never green: {id}");
        }
        Some(board)
    }

    fn order(&mut self, board: &FleetAnswer, run: &RunReport) -> Request {
        let id = run.run_id.to_string();
        let saw = self.model.runs[&id].clone();
        let conflict = board.findings.iter().find_map(|finding| match &finding.numbers {
            FindingNumbers::Conflict { run_id, key } if *run_id == run.run_id => Some(key),
            _ => None,
        });
        let open = run.open_effects.iter().find(|effect| !effect.in_flight);
        let mut denies = Vec::new();
        let act = match conflict.or(open.map(|effect| &effect.key)) {
            _ if self.goes_wrong(20) => match self.rng.u8(..6) {
                0 => OperatorAct::Cancel,
                1 => OperatorAct::Resume { answer: None, retry_safe: false },
                2 => OperatorAct::Extend(Span::minutes(5)),
                _ => OperatorAct::Pause { retry_safe: false },
            },
            Some(key) => {
                let finding = self.search_outside_world(&id, key.clone(), conflict.is_some());
                if finding.conclusion == Conclusion::NotApplied {
                    let key = if key.is_some() { PAY } else { MAIL };
                    let coming = self.workers.iter().filter_map(Worker::call_on_its_way);
                    denies.extend(coming.filter(|call| call.key == key && call.lease.run == id));
                    let is_known = key == MAIL && self.is_mail_logged(&id);
                    denies.extend(self.model.calls_of(&id, key).filter(|_| !is_known).cloned());
                }
                OperatorAct::Reconcile(finding)
            }
            None if self.model.waits_for_a_person(&id) && run.lease_owner.is_none() => {
                OperatorAct::Resume { answer: None, retry_safe: false }
            }
            None => OperatorAct::Revoke { retry_safe: false },
        };
        let (actor, reason) = (Actor::new("operator"), Note::new("simulated"));
        let order = Operator {
            actor,
            reason,
            expect: run.fence,
            force: !self.goes_wrong(20),
            owner_stopped: false,
            verdicts: Vec::new(),
        };
        Request::Order { run: id, command: Command::Operator(order, act), saw, denies }
    }

    /// Searches the outside world for an effect. The search can miss a call, but never invents one.
    fn search_outside_world(
        &mut self,
        run: &str,
        key: Option<EffectKey>,
        amend: bool,
    ) -> Reconciliation {
        let has_happened = match key {
            Some(_) => self.model.calls_of(run, PAY).next().is_some(),
            None => self.model.calls_of(run, MAIL).next().is_some() && !self.is_mail_logged(run),
        };
        let conclusion = if !amend && self.goes_wrong(10) {
            Conclusion::Inconclusive
        } else if has_happened && !self.goes_wrong(40) {
            Conclusion::Applied
        } else {
            Conclusion::NotApplied
        };
        Reconciliation {
            then: (key.is_none() && conclusion == Conclusion::Applied).then_some(Then::Succeed),
            effect: key.into(),
            conclusion,
            evidence: None,
            owner_stopped: !self.goes_wrong(25),
            amend,
            found_by: FoundBy::Person,
        }
    }
}
