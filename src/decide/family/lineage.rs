//! Follows the links between parents and their subruns.

use std::collections::{HashMap, HashSet};

use crate::model::*;

/// A run with this many ancestors is taken for a mistake.
const DEEPEST: usize = 1000;
/// How many finished ancestors are followed in search of a live one.
pub const ENDED_ANCESTORS: usize = DEEPEST;

/// The finished ancestors and awaited runs of live runs, and when subruns last ended, loaded to judge the live runs.
#[derive(Default)]
pub struct Relatives {
    /// The finished runs that are ancestors of live runs, or that live runs are blocked on.
    pub ended: HashMap<RunId, FinishedRun>,
    /// For each parent, when a subrun last ended.
    pub subrun_ends: HashMap<RunId, Time>,
}

impl Relatives {
    /// `parent` and its ancestors, up to the first that has not finished.
    pub fn above(&self, parent: RunId) -> Vec<RunId> {
        let next = |id: &RunId| self.ended.get(id)?.parent.clone();
        std::iter::successors(Some(parent), next).take(ENDED_ANCESTORS).collect()
    }
}

/// For each run, whether it is its own ancestor or has too many ancestors.
pub fn faults(runs: &[&mut Facts], indexes: &HashMap<RunId, usize>) -> Vec<Option<ParentFault>> {
    let parent = |index: usize| indexes.get(runs[index].row.parent.as_ref()?).copied();
    let (mut faults, mut depths) = (vec![None; runs.len()], vec![0; runs.len()]);
    let mut walked_from = vec![None; runs.len()];
    for start in 0..runs.len() {
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(index) = next.filter(|index| walked_from[*index].is_none()) {
            walked_from[index] = Some(start);
            path.push(index);
            next = parent(index);
        }
        if let Some(met) = next.and_then(|met| path.iter().position(|index| *index == met)) {
            path.drain(met..).for_each(|index| faults[index] = Some(ParentFault::OwnAncestor));
        }
        for index in path.into_iter().rev() {
            depths[index] = parent(index).map_or(0, |parent| depths[parent] + 1);
            faults[index] = (depths[index] >= DEEPEST).then_some(ParentFault::TooDeep);
        }
    }
    faults
}

/// The `(run, parent)` pairs of `runs` and of their finished ancestors.
pub fn links<'a>(runs: impl Iterator<Item = &'a Facts>) -> Vec<(RunId, RunId)> {
    let mut links = HashMap::new();
    for run in runs {
        links.extend(run.row.parent.clone().map(|parent| (run.row.id.clone(), parent)));
        let above = run.family.as_ref().map_or(&[][..], |family| &family.above);
        links.extend(above.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())));
    }
    let mut links = Vec::from_iter(links);
    links.sort();
    links
}

/// The ids of each parent run's direct subruns, used to walk down a tree of runs.
pub type SubrunsByParent<'a> = HashMap<&'a RunId, Vec<&'a RunId>>;

pub fn subruns(links: &[(RunId, RunId)]) -> SubrunsByParent<'_> {
    let (mut subruns, mut seen) = (SubrunsByParent::new(), HashSet::new());
    // Two rows may have one id.
    for (run, parent) in links.iter().filter(|(run, _)| seen.insert(run)) {
        subruns.entry(parent).or_default().push(run);
    }
    subruns
}

/// `root` and all below it, each after its parent.
pub fn descendants<'a>(subruns: &SubrunsByParent<'a>, root: &'a RunId) -> Vec<&'a RunId> {
    let (mut found, mut index) = (vec![root], 0);
    while let Some(run) = found.get(index) {
        // Each run has one parent, so only the root can be met twice.
        found.extend(subruns.get(*run).into_iter().flatten().filter(|run| **run != root));
        index += 1;
    }
    found
}

/// The number of descendants of each run that has any.
pub fn count_descendants(links: &[(RunId, RunId)]) -> HashMap<RunId, u64> {
    let (subruns, parents): (_, HashMap<_, _>) =
        (subruns(links), links.iter().map(|(run, parent)| (run, parent)).collect());
    let roots: HashSet<_> =
        links.iter().map(|(_, parent)| parent).filter(|run| !parents.contains_key(run)).collect();
    let mut counts: HashMap<RunId, u64> = HashMap::new();
    for run in roots.into_iter().flat_map(|root| descendants(&subruns, root).into_iter().rev()) {
        let own = counts.get(run).copied().unwrap_or(0);
        if let Some(parent) = parents.get(run) {
            *counts.entry(RunId::clone(parent)).or_default() += own + 1;
        }
    }
    counts
}
