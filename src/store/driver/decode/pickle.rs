//! Reads a Python pickle as the data that it holds. `serde-pickle` can read instances of classes,
//! but drops the class name, which a stored error needs.

use serde_json::{Map, Value as Json};

use super::bytes::lossless;
use crate::model::{JSON_DEPTH, digest};

/// A pickle can refer to one value many times. Such copies may take this many times its own size.
const MOST_EXPANSION: usize = 8;

/// Decodes a complete pickle of protocol 4 or 5. An exception becomes `Name: message`, and any other
/// instance an object with its fields, its `__class__` and its constructor's `__args__`.
pub fn json(bytes: &[u8]) -> Option<Json> {
    let rest = bytes.strip_prefix(b"\x80\x04").or(bytes.strip_prefix(b"\x80\x05"))?;
    let mut machine = Machine { rest, ..Machine::default() };
    let root = machine.run()?;
    let (nodes, spare_bytes) = (machine.nodes.as_slice(), bytes.len() * MOST_EXPANSION);
    Writer { nodes, visits: vec![Visit::Never; nodes.len()], spare_bytes }.json(root, 0)
}

/// One value of a pickle. Containers hold indexes of other nodes, since values may be shared or
/// contain themselves.
enum Node {
    Plain(Json),
    /// A list, tuple or set, a dict, or an instance of a class.
    Container(Box<Container>),
}

/// The contents of a Python container or instance, as indexes of nodes.
#[derive(Default)]
struct Container {
    is_dict: bool,
    class: Option<usize>,
    items: Vec<usize>,
    /// Keys and values in turn.
    entries: Vec<usize>,
    state: Option<usize>,
}

/// Runs a pickle's opcodes, which are those of Python's `pickletools`, without calling anything.
#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    nodes: Vec<Node>,
    stack: Vec<usize>,
    marks: Vec<usize>,
    memo: Vec<usize>,
}

impl Machine<'_> {
    /// Returns the index of the pickled value.
    fn run(&mut self) -> Option<usize> {
        loop {
            match *self.rest.split_off_first()? {
                b'.' => return self.stack.pop(),
                0x95 => drop(self.number(8)?),
                b'(' => self.marks.push(self.stack.len()),
                0x94 => self.memo.push(*self.stack.last()?),
                code @ (b'h' | b'j') => {
                    let place = self.number(if code == b'h' { 1 } else { 4 })?;
                    self.stack.push(*self.memo.get(place as usize)?);
                }
                code @ (b'a' | b'e' | 0x90) => {
                    let items = if code == b'a' { self.pop(1) } else { self.pop_to_mark() }?;
                    self.top()?.items.extend(items);
                }
                code @ (b's' | b'u') => {
                    let entries = if code == b's' { self.pop(2) } else { self.pop_to_mark() }?;
                    self.top()?.entries.extend(entries);
                }
                b'b' => {
                    let state = self.stack.pop();
                    self.top()?.state = state;
                }
                code => {
                    let node = self.new_node(code)?;
                    self.stack.push(self.nodes.len());
                    self.nodes.push(node);
                }
            }
        }
    }

    fn new_node(&mut self, code: u8) -> Option<Node> {
        let plain = |json: Json| Some(Node::Plain(json));
        let container = match code {
            b'N' => return plain(Json::Null),
            0x88 | 0x89 => return plain((code == 0x88).into()),
            b'K' => return plain(self.number(1)?.into()),
            b'M' => return plain(self.number(2)?.into()),
            b'J' => return plain((self.number(4)? as i32).into()),
            b'G' => return plain(f64::from_bits(self.number(8)?.swap_bytes()).into()),
            0x8c | b'C' => return plain(lossless(self.bytes(1)?)),
            b'X' | b'B' => return plain(lossless(self.bytes(4)?)),
            0x8a => return plain(long_integer(self.bytes(1)?)),
            // STACK_GLOBAL takes a module and a name. The name alone stands for the class.
            0x93 => match &self.pop(2).map(|both| &self.nodes[both[1]])? {
                Node::Plain(name) if name.as_str()?.len() <= 256 => return plain(name.clone()),
                _ => return None,
            },
            b']' | b')' | 0x8f => Container::default(),
            b'}' => Container { is_dict: true, ..Container::default() },
            b't' | 0x91 => Container { items: self.pop_to_mark()?, ..Container::default() },
            0x85..=0x87 => {
                Container { items: self.pop((code - 0x84).into())?, ..Container::default() }
            }
            // REDUCE, NEWOBJ and NEWOBJ_EX take a class and its arguments.
            b'R' | 0x81 | 0x92 => {
                let items = self.pop(if code == 0x92 { 2 } else { 1 })?;
                Container { class: Some(self.stack.pop()?), items, ..Container::default() }
            }
            _ => return None,
        };
        Some(Node::Container(Box::new(container)))
    }

    fn number(&mut self, width: usize) -> Option<u64> {
        let little_endian = self.rest.split_off(..width)?;
        Some(little_endian.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    /// Reads bytes that follow their length, which is `width` bytes wide.
    fn bytes(&mut self, width: usize) -> Option<&[u8]> {
        let length = self.number(width)?;
        self.rest.split_off(..length.try_into().ok()?)
    }

    fn pop(&mut self, count: usize) -> Option<Vec<usize>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<usize>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    fn top(&mut self) -> Option<&mut Container> {
        match &mut self.nodes[*self.stack.last()?] {
            Node::Container(container) => Some(container),
            Node::Plain(_) => None,
        }
    }
}

/// An integer in two's complement, least significant byte first.
fn long_integer(bytes: &[u8]) -> Json {
    let Some((sign, lower)) = bytes.split_last() else { return 0.into() };
    let push = |sum: i128, byte: &u8| sum.checked_mul(256)?.checked_add((*byte).into());
    match lower.iter().rev().try_fold(i128::from(*sign as i8), push) {
        Some(number) => {
            i64::try_from(number).map_or_else(|_| number.to_string().into(), Json::from)
        }
        None => lossless(bytes),
    }
}

/// How far the [`Writer`] has come with one node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Never,
    Open,
    Done,
}

/// Turns a pickle's nodes into JSON.
struct Writer<'a> {
    nodes: &'a [Node],
    visits: Vec<Visit>,
    /// How much more may be spent on copies of shared values.
    spare_bytes: usize,
}

impl Writer<'_> {
    /// `None` if the value is nested too deeply. A value inside itself, or a copy that cannot be
    /// afforded, is written as `#INDEX`.
    fn json(&mut self, index: usize, depth: usize) -> Option<Json> {
        let node = self.nodes.get(index).filter(|_| depth < JSON_DEPTH / 2)?;
        let size = match node {
            Node::Plain(json) => 1 + json.as_str().map_or(0, str::len),
            Node::Container(it) => 1 + it.items.len() + it.entries.len(),
        };
        match (self.visits[index], self.spare_bytes.checked_sub(size)) {
            (Visit::Never, _) => {}
            (Visit::Done, Some(left)) => self.spare_bytes = left,
            (Visit::Open | Visit::Done, _) => return Some(format!("#{index}").into()),
        }
        self.visits[index] = Visit::Open;
        let json = match node {
            Node::Plain(json) => json.clone(),
            Node::Container(container) => self.container(container, depth + 1)?,
        };
        self.visits[index] = Visit::Done;
        Some(json)
    }

    fn container(&mut self, container: &Container, depth: usize) -> Option<Json> {
        let items = container.items.iter().map(|item| self.json(*item, depth));
        let items: Vec<_> = items.collect::<Option<_>>()?;
        let mut members = Map::new();
        for entry in container.entries.chunks_exact(2) {
            let key = match self.json(entry[0], depth)? {
                Json::String(key) => key,
                // An object as a key would be escaped again at each level, and grow without bound.
                key if key.is_array() || key.is_object() => digest(key.to_string()),
                key => key.to_string(),
            };
            members.insert(key, self.json(entry[1], depth)?);
        }
        let Some(class) = container.class else {
            return Some(if container.is_dict { members.into() } else { items.into() });
        };
        let class = self.json(class, depth)?;
        let is_error = |name: &&str| name.ends_with("Error") || name.ends_with("Exception");
        let message = items.first().and_then(|values| values.get(0)?.as_str());
        if let Some((name, message)) = class.as_str().filter(is_error).zip(message) {
            return Some(format!("{name}: {message}").into());
        }
        if let Some(state) = container.state {
            members.extend(fields(self.json(state, depth)?));
        }
        if items.iter().any(|values| values.as_array().is_none_or(|values| !values.is_empty())) {
            members.insert("__args__".into(), items.into());
        }
        members.insert("__class__".into(), class);
        Some(members.into())
    }
}

/// The fields of an instance, from its pickled state.
fn fields(state: Json) -> Map<String, Json> {
    let Json::Object(mut fields) = state else {
        return Map::from_iter([("__state__".to_owned(), state)]);
    };
    // Pydantic keeps a model's fields in two dicts, beside its own bookkeeping.
    if fields.contains_key("__pydantic_fields_set__") {
        let dicts = ["__dict__", "__pydantic_extra__"].map(|name| fields.remove(name));
        let as_object = |dict| if let Json::Object(dict) = dict { Some(dict) } else { None };
        return dicts.into_iter().flatten().filter_map(as_object).flatten().collect();
    }
    fields
}
