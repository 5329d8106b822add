//! Compares steps that write out a growing history, such as a conversation, by what each added.
//!
//! No two such steps are equal. But if a step only appended the items with which an earlier version
//! of the same history ended, it has done the same thing again.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::noise::{Cleaned, CleanedItem};
use super::output::is_acknowledgement;
use crate::model::*;

/// A step that adds more items than this to a list is new.
const MOST_ADDED: usize = 128;

/// Hashes the lists in the `parts` of a step's detail. `None` if there are none.
pub fn lists(kind: &Kind, parts: &[Cleaned]) -> Option<StepLists> {
    if parts.iter().all(|part| part.lists.is_empty()) {
        return None;
    }
    let (mut rest, mut lists) = (DefaultHasher::new(), Vec::new());
    kind.hash(&mut rest);
    for part in parts {
        let mut from = 0;
        for items in &part.lists {
            part.text[from..items.first()?.range.start].hash(&mut rest);
            from = items.last()?.range.end;
            lists.push(list_end(&part.text, items));
        }
        part.text[from..].hash(&mut rest);
    }
    Some(StepLists { rest: rest.finish(), lists })
}

fn list_end(text: &[u8], items: &[CleanedItem]) -> ListEnd {
    let (mut prefix, mut hashes) = (DefaultHasher::new(), Vec::new());
    for (index, item) in items.iter().enumerate() {
        let mut own = DefaultHasher::new();
        own.write(&text[item.range.clone()]);
        let own = own.finish();
        prefix.write_u64(own);
        // The item before the added ones is kept too, since its prefix identifies the history.
        if items.len() - index <= MOST_ADDED + 1 {
            hashes.push(ListItem { own, prefix: prefix.finish() });
        }
    }
    let says_nothing =
        |item: &&CleanedItem| is_acknowledgement(&text[item.range.clone()], item.had_fresh_id);
    let acknowledgements = items.iter().rev().take(MOST_ADDED).take_while(says_nothing).count();
    ListEnd { length: items.len(), items: hashes, acknowledgements }
}

/// The index of the first of the `earlier` steps that added what `step` added. They are newest first.
pub fn position_of_same_addition(step: &StepSignature, earlier: &[StepSignature]) -> Option<usize> {
    let own = step.lists.as_deref()?;
    let mut versions = earlier.iter().enumerate().filter_map(|(index, other)| {
        let other = other.lists.as_deref()?;
        Some((index, other, additions(own, other)?))
    });
    let (_, _, added) = versions.clone().next()?;
    if own.lists.iter().zip(&added).all(|(list, added)| added.len() <= list.acknowledgements) {
        return None;
    }
    let ends_alike = |other: &StepLists| {
        other.lists.iter().zip(&added).all(|(list, added)| {
            let ending = list.items.iter().rev().take(added.len());
            ending.map(|item| item.own).eq(added.iter().rev().map(|item| item.own))
        })
    };
    versions.find(|(_, other, _)| ends_alike(other)).map(|(index, ..)| index)
}

/// Whether `step` is the step `earlier` with more items in its lists.
pub fn extends(step: &StepSignature, earlier: &StepSignature) -> bool {
    let both = step.lists.as_deref().zip(earlier.lists.as_deref());
    both.is_some_and(|(own, other)| additions(own, other).is_some())
}

/// What each list of `newer` has gained since `older`. `None` if the steps differ in any other way.
fn additions<'a>(newer: &'a StepLists, older: &StepLists) -> Option<Vec<&'a [ListItem]>> {
    if newer.rest != older.rest {
        return None;
    }
    let gained = |(newer, older): (&'a ListEnd, &ListEnd)| {
        let count = newer.length.checked_sub(older.length)?;
        let (kept, added) = newer.items.split_at(newer.items.len().checked_sub(count)?);
        (kept.last()? == older.items.last()?).then_some(added)
    };
    newer.lists.iter().zip(&older.lists).map(gained).collect()
}
