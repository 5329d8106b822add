//! `map`: the configuration by which a database is read, or a draft of one.

use crate::decide::guess_mapping::{self, Draft};
use crate::host::home::absolute;
use crate::model::*;
use crate::render;
use crate::store::explore::Explorer;

/// How many of the likeliest tables have their states read from all rows, to find those with working runs.
const COMPARED_TABLES: usize = 8;

/// With `table`, drafts a mapping for that table even if the database matches a preset.
pub fn map(source: &Source, table: Option<&str>, clock: &Clock) -> Result<MapAnswer> {
    let proposals = Explorer::open(source, clock).and_then(|explorer| {
        let known = if table.is_none() { known(&explorer, source)? } else { Vec::new() };
        let is_draft = known.is_empty();
        Ok((if is_draft { vec![drafted(&explorer, table)?] } else { known }, is_draft))
    });
    let (mut proposals, is_draft) = proposals.map_err(|error| error.at(&source.name))?;
    if let ([only], Some(_)) = (proposals.as_mut_slice(), &source.mapping) {
        only.name = source.name.to_string();
    }

    let has_password =
        matches!(&source.location, Location::Postgres(url) if url.secret() != url.to_string());
    let ledger = source.ledger.as_ref().filter(|ledger| ledger.is_configured);
    for MappingProposal { mapping, comments, .. } in &mut proposals {
        mapping.db = Some(absolute(&source.location));
        mapping.beats_from = source.beats_from.as_ref().map(absolute);
        mapping.ledger = ledger.map(|ledger| absolute(&ledger.location));
        if has_password {
            comments
                .push("The password is left out: put it in ~/.pgpass or PGPASSWORD.".to_owned());
        }
    }
    let configuration = render::mapping::configuration(&proposals);
    let unresolved = proposals.iter().flat_map(MappingProposal::unresolved).collect();
    Ok(MapAnswer { source: source.name.clone(), is_draft, unresolved, configuration })
}

/// The ways to read the database that need no guess: `agent_runs`, presets, or its configuration.
fn known(explorer: &Explorer, source: &Source) -> Result<Vec<MappingProposal>> {
    let (own, mut proposals) = (source.mapping.as_deref().cloned().unwrap_or_default(), Vec::new());
    let proposal = |name: String, comment: String, mapping| {
        let comments = vec![comment];
        MappingProposal { name, comments, mapping, ..MappingProposal::default() }
    };
    if explorer.has_run_table()? && !own.has_base() {
        let comment = "It has an agent_runs table, which needs no mapping.";
        proposals.push(proposal("runs".to_owned(), comment.to_owned(), own.clone()));
    }
    for mapping in explorer.mappings(&own)? {
        let mut name = mapping.preset.clone().unwrap_or_default();
        let comment = match &mapping.preset {
            Some(preset) => format!(
                "The {preset} preset. A key that is left out comes from it, so keep only those that you change."
            ),
            None => "As configured.".to_owned(),
        };
        if proposals.iter().any(|other| other.name == name) {
            name = format!("{name}-{}", mapping.schema.as_deref().unwrap_or_default());
        }
        // The keys that only serve to recognise a preset do not belong in a configuration.
        let mapping = Mapping { tables: Vec::new(), proved: Vec::new(), version: None, ..mapping };
        proposals.push(proposal(name, comment, mapping));
    }
    Ok(proposals)
}

/// Guesses a mapping for the table `wanted`, or else for the table most likely to hold runs.
fn drafted(explorer: &Explorer, wanted: Option<&str>) -> Result<MappingProposal> {
    let mut tables = explorer.catalog()?;
    tables.iter_mut().for_each(guess_mapping::expose_json_state);
    for position in guess_mapping::candidates(&tables, wanted)?.into_iter().take(COMPARED_TABLES) {
        if let Some(column) = guess_mapping::state_column(&tables[position]) {
            explorer.read_states(&mut tables[position], column)?;
        }
    }
    let candidates = guess_mapping::candidates(&tables, wanted)?;
    let survey = guess_mapping::survey(&tables[candidates[0]]);
    explorer.survey(&mut tables[candidates[0]], &survey)?;
    let candidates: Vec<_> = candidates.iter().map(|position| &tables[*position]).collect();
    let draft = Draft::new(candidates[0], &tables);
    let (state, tests) = draft.tests();
    let counts = explorer
        .try_queries(draft.mapping())
        .and_then(|()| explorer.count_states(candidates[0], state, &tests));
    let others = wanted.is_none().then_some(&candidates[1..]);
    Ok(guess_mapping::propose(draft, counts, others, explorer.now()?))
}
