//! A run's live family as a tree that fits a screen.

use std::collections::{HashMap, HashSet};

use crate::decide::run::verdict::judge;
use crate::model::*;

/// How many of the run's ancestors are shown.
const LEVELS_ABOVE: usize = 3;
/// The deepest level that is shown, so that a UUID there still fits 80 columns.
const DEEPEST: usize = 4;
/// How many subruns of one run are shown, worst first.
const WIDEST: usize = 6;
const MOST_LINES: usize = 24;

/// The tree around `runs[own]`. It is empty if that run has no live relative.
pub fn draw(runs: &[&Facts], own: usize, now: Time, policies: &Policies) -> Vec<FamilyLine> {
    let indexes: HashMap<_, _> = runs.iter().map(|run| &run.row.id).zip(0_usize..).collect();
    // The nearest ancestor among `runs`, which passes over those that have finished.
    let parent = |index: usize| {
        let family = runs[index].family.as_ref();
        let family = family.filter(|it| it.parent_fault != Some(ParentFault::OwnAncestor))?;
        runs[index].row.parent.iter().chain(&family.above).find_map(|id| indexes.get(id).copied())
    };
    let above = |start| std::iter::successors(Some(start), |index| parent(*index));
    let path: Vec<_> = above(own).take(LEVELS_ABOVE + 1).collect();
    let mut below = vec![Vec::new(); runs.len()];
    for index in (0..runs.len()).filter(|index| *index != path[path.len() - 1]) {
        if let Some(parent) = parent(index) {
            below[parent].push(index);
        }
    }
    let judged = |index: usize| judge(runs[index], now, &policies.of(&runs[index].row));
    let size = |index: usize| {
        let (mut rest, mut seen) = (vec![index], HashSet::new());
        while let Some(index) = rest.pop() {
            if seen.insert(index) {
                rest.extend(&below[index]);
            }
        }
        seen.len()
    };
    let line = |index: usize, depth| {
        let (judged, run_id) = (judged(index), runs[index].row.id.clone());
        let age_s = judged.waited.or(judged.progress_age).map(Span::whole_seconds);
        let (label, verdict) = (runs[index].label().cloned(), judged.verdict);
        FamilyLine { depth, run_id, label, verdict, age_s, folded: 0, skipped: 0 }
    };
    let culprit = runs[own].waits_on().and_then(|end| indexes.get(&end.run_id).copied());
    let (mut lines, mut rest) = (Vec::new(), vec![(path[path.len() - 1], 0)]);
    while let Some((index, depth)) = rest.pop() {
        let mut subruns = below[index].clone();
        subruns.sort_by_cached_key(|index| {
            let verdict =
                runs[*index].waits_on().map_or_else(|| judged(*index).verdict, |end| end.verdict);
            (!path.contains(index), verdict, &runs[*index].row.id)
        });
        let lines_left = MOST_LINES.saturating_sub(lines.len() + rest.len() + 1);
        let room = if depth < DEEPEST { WIDEST.min(lines_left) } else { 0 };
        let hidden = subruns.split_off(room.min(subruns.len()));
        // The run to blame is always shown.
        let far =
            culprit.and_then(|end| Some((end, above(end).position(|it| hidden.contains(&it))?)));
        let folded = hidden.into_iter().map(size).sum::<usize>() - usize::from(far.is_some());
        lines.push(FamilyLine { folded, ..line(index, depth) });
        lines.extend(far.map(|(end, skipped)| FamilyLine { skipped, ..line(end, depth + 1) }));
        rest.extend(subruns.into_iter().rev().map(|index| (index, depth + 1)));
    }
    if lines.len() == 1 { Vec::new() } else { lines }
}
