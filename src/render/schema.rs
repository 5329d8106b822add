//! The JSON Schema of every answer, generated from the types that are printed.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::json::{Envelope, Failure, ManPages, SCHEMA};
use super::jsonl::LineType as Is;
use crate::model::*;

/// Builds the published JSON Schema, which has a definition for each answer and each kind of JSON line.
pub struct Contract {
    generator: SchemaGenerator,
    answers: Map<String, Value>,
}

impl Contract {
    pub fn new() -> Self {
        let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let mut all = Self { generator, answers: Map::new() };
        all.add::<Failure>("error", "Any command that fails");
        all.read::<FleetAnswer>("fleet", "`status`, `stalled` and `lease show` with no run");
        all.read::<RunAnswer>("run", "`status RUN` and `lease show RUN`");
        all.read::<HistoryAnswer>("history", "`history`");
        all.read::<OutageAnswer>("report", "`history --report`");
        all.read::<EffectsAnswer>("effects", "`reconcile` when it lists");
        all.read::<BulkAnswer>("bulk", "A write with selectors, and a probe of many effects");
        all.read::<DoctorAnswer>("doctor", "`doctor`");
        let writes = "`enqueue`, and an operator's or a worker's write to one run";
        all.add::<WriteAnswer>("write", writes);
        all.add::<ClaimAnswer>("claim", "`worker claim`");
        all.add::<BeatAnswer>("beat", "`worker beat`");
        all.add::<PassAnswer>("watch", "Each pass of `watch`");
        all.add::<RetireAnswer>("retire", "`watch --retire`");
        all.add::<ReceiverTestAnswer>("watch_test", "`watch --test`");
        all.add::<BacklogAnswer>("watch_backlog", "`watch --backlog`");
        all.add::<IncidentsAnswer>("incidents", "`ack` when it lists");
        all.add::<AckAnswer>("ack", "`ack INCIDENT`");
        all.add::<InitAnswer>("init", "`init`");
        all.add::<MapAnswer>("map", "`map`");
        all.add::<PolicyAnswer>("policy", "`policy show`");
        all.add::<SuggestAnswer>("policy_suggest", "`policy suggest`");
        all.add::<PolicyChange>("policy_change", "`policy set` and `policy unset`");
        all.add::<SnapshotAnswer>("snapshot", "`snapshot`");
        all.add::<PruneAnswer>("prune", "`prune`");
        all.add::<DemoAnswer>("demo", "`demo`");
        all.add::<ManPages>("man_pages", "`completions --man`");
        all.add_lines();
        all
    }

    fn add_lines(&mut self) {
        self.line::<Finding>("finding_line", Is::Finding, "A finding of `status` or `stalled`");
        self.line::<RunReport>("run_line", Is::Run, "A run of `status` or `stalled`");
        let fleet = self.generator.subschema_for::<Fleet>();
        let last = "The last of `status` or `stalled`";
        let end = self.line::<ReadStatus>("fleet_end_line", Is::Summary, last);
        require(end, "fleet", fleet.into());
        self.add::<TimelineEntry>("event_line", "An event of `history`, with -o jsonl");
        let error = self.generator.subschema_for::<Error>();
        let end =
            self.line::<HistorySummary>("history_end_line", Is::Summary, "The last of `history`");
        end["properties"]["error"] = error.into();
        self.line::<EffectReport>("effect_line", Is::Effect, "An effect that `reconcile` lists");
        self.line::<ReadStatus>("effects_end_line", Is::Summary, "The last of that list");
        self.line::<BulkResult>("result_line", Is::Result, "One run of a write with selectors");
        let end = self.line::<BulkAnswer>("bulk_end_line", Is::Summary, "The last of such a write");
        remove_member(end, "results");
        self.line::<ActionReport>("action_line", Is::Action, "What `watch` did");
        self.line::<Notice>("notice_line", Is::Notice, "What `watch` told of");
        self.line::<PassAnswer>("watch_end_line", Is::Summary, "The last of a pass of `watch`");
    }

    fn add<T: JsonSchema>(&mut self, name: &str, of: &str) -> &mut Value {
        let mut definition = Envelope::<T>::json_schema(&mut self.generator).to_value();
        definition["description"] = format!("{of}.").into();
        definition["properties"]["schema"] = json!({"const": SCHEMA});
        self.answers.entry(name).or_insert(definition)
    }

    /// Adds the answer of a read, which also has `error` if nothing at all could be read.
    fn read<T: JsonSchema>(&mut self, name: &str, of: &str) {
        let error = self.generator.subschema_for::<Error>();
        self.add::<T>(name, of)["properties"]["error"] = error.into();
    }

    fn line<T: JsonSchema>(&mut self, name: &str, kind: Is, of: &str) -> &mut Value {
        let definition = self.add::<T>(name, &format!("{of}, with -o jsonl"));
        require(definition, "type", json!({"const": kind}));
        definition
    }

    pub fn names(&self) -> Vec<String> {
        self.answers.keys().cloned().collect()
    }

    /// The schema that every answer fits, or the schema of the answer that `only` names.
    pub fn document(mut self, only: Option<&str>) -> Value {
        let named = self.answers.keys().filter(|name| only.is_none_or(|only| only == *name));
        let choices: Vec<_> =
            named.map(|name| json!({"$ref": format!("#/$defs/{name}")})).collect();
        let mut definitions = self.generator.take_definitions(true);
        definitions.extend(self.answers);
        json!({
            "$schema": self.generator.settings().meta_schema,
            "title": "runwatch output",
            "anyOf": choices,
            "$defs": definitions,
        })
    }
}

fn require(definition: &mut Value, key: &str, schema: Value) {
    definition["properties"][key] = schema;
    if let Some(required) = definition["required"].as_array_mut() {
        required.push(key.into());
    }
}

fn remove_member(definition: &mut Value, key: &str) {
    if let Some(properties) = definition["properties"].as_object_mut() {
        properties.remove(key);
    }
    if let Some(required) = definition["required"].as_array_mut() {
        required.retain(|name| name != key);
    }
}
