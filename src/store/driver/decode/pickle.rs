//! Reads a Python pickle as the data that it holds. `serde-pickle` can read instances of classes, but drops the class
//! name, which a stored error needs.

mod machine;

use self::machine::{Container, Handle, Item, Pickle, Shape};
use super::writer::{JsonWriter, SHORT_BYTES};
use crate::model::ARGUMENTS_MEMBER;

/// Shared keys up to this size are always written out, since the rules for noise go by a member's name.
const KEY_BYTES: usize = 64;
const LONGEST_CLASS_NAME: usize = 256;
/// The entries of a Pydantic model's state that hold its fields. The few others are its own bookkeeping.
const PYDANTIC_FIELDS: [&[u8]; 2] = [b"__dict__", b"__pydantic_extra__"];
const MOST_PYDANTIC_ENTRIES: usize = 6;

/// Reads a pickle of protocol 4 or 5. An exception becomes `Name: message`, and any other instance an object with its
/// class, its constructor's arguments and its fields.
pub fn read(bytes: &[u8], out: &mut JsonWriter) -> Option<()> {
    let (pickle, root) = Pickle::load(bytes)?;
    Reader { is_open: vec![false; pickle.containers.len()], pickle: &pickle, out }
        .value(root, SHORT_BYTES)
}

/// Walks a loaded pickle, and writes its values.
struct Reader<'a> {
    pickle: &'a Pickle<'a>,
    /// For each container, whether it is being written.
    is_open: Vec<bool>,
    out: &'a mut JsonWriter,
}

impl<'a> Reader<'a> {
    /// A shared string of up to `free_bytes` is written out however much has been copied.
    fn value(&mut self, handle: Handle, free_bytes: usize) -> Option<()> {
        let item = self.pickle.resolved(handle)?;
        let Item::Shared(number) = self.pickle.item(handle)? else { return self.item(item) };
        match item {
            Item::Text(text) if text.len() <= free_bytes => self.item(item),
            Item::Container(index) if self.is_open[index] => self.out.reference(number),
            _ => {
                let Some(copy) = self.out.begin_copy() else { return self.out.reference(number) };
                self.item(item).map(|()| self.out.end_copy(copy))
            }
        }
    }

    fn item(&mut self, item: Item) -> Option<()> {
        match item {
            Item::None => self.out.scalar(()),
            Item::Bool(value) => self.out.scalar(value),
            Item::Int(number) => self.out.scalar(number),
            Item::Long(bytes) => match long_integer(bytes) {
                Some(digits) => self.out.literal(&digits),
                None => self.out.string(bytes),
            },
            Item::Float(number) => self.out.scalar(number),
            Item::Text(text) => self.out.string(text),
            Item::Shared(number) => self.out.reference(number),
            Item::Container(index) => {
                let pickle = self.pickle;
                self.is_open[index] = true;
                self.container(&pickle.containers[index])?;
                self.is_open[index] = false;
                Some(())
            }
        }
    }

    fn container(&mut self, container: &Container) -> Option<()> {
        match container.shape {
            Shape::List => self.items(None, &container.members),
            Shape::Dict => {
                self.out.begin_object()?;
                self.entries(&container.members)?;
                self.out.end_object()
            }
            Shape::Global(name) => self.out.string(self.pickle.text(name)?),
            Shape::Instance { class, arguments } => {
                let pickle = self.pickle;
                self.instance(
                    self.class_name(class),
                    &pickle.container(arguments)?.members,
                    container,
                )
            }
        }
    }

    /// Writes an array of `first`, if there is one, and `items`.
    fn items(&mut self, first: Option<&str>, items: &[Handle]) -> Option<()> {
        let mut array = self.out.begin_array()?;
        if let Some(first) = first {
            self.out.string(first)?;
            self.out.end_item(&mut array)?;
        }
        for item in items {
            self.value(*item, SHORT_BYTES)?;
            self.out.end_item(&mut array)?;
        }
        self.out.end_array(array)
    }

    fn entries(&mut self, entries: &[Handle]) -> Option<()> {
        for entry in entries.chunks_exact(2) {
            let start = self.out.place();
            self.value(entry[0], KEY_BYTES)?;
            self.out.end_name(start)?;
            self.value(entry[1], SHORT_BYTES)?;
            self.out.end_member()?;
        }
        Some(())
    }

    /// A value may also be built by the result of another call, which has no name.
    fn class_name(&self, class: Handle) -> &'a str {
        let name = match self.pickle.container(class).map(|class| class.shape) {
            Some(Shape::Global(name)) => self.pickle.text(name),
            _ => None,
        };
        let name = name.filter(|name| name.len() <= LONGEST_CLASS_NAME);
        name.and_then(|name| str::from_utf8(name).ok()).unwrap_or("object")
    }

    fn instance(&mut self, class: &str, arguments: &[Handle], instance: &Container) -> Option<()> {
        let first = arguments.first().and_then(|first| self.pickle.text(*first));
        // An exception with several arguments builds its message from all of them.
        let is_exception = class.ends_with("Error") || class.ends_with("Exception");
        if let Some(message) = first.filter(|_| is_exception && arguments.len() == 1) {
            return self.out.string([class.as_bytes(), b": ", message].concat());
        }
        self.out.begin_instance(class)?;
        if !arguments.is_empty() {
            let time = first.and_then(|packed| iso_time(class, packed));
            self.out.name(ARGUMENTS_MEMBER)?;
            self.items(time.as_deref(), &arguments[usize::from(time.is_some())..])?;
            self.out.end_member()?;
        }
        if instance.has_keys {
            self.entries(&instance.members)?;
        } else if !instance.members.is_empty() {
            self.out.name("__items__")?;
            self.items(None, &instance.members)?;
            self.out.end_member()?;
        }
        instance.state.map_or(Some(()), |state| self.fields(state))?;
        self.out.end_object()
    }

    /// Writes an instance's fields, from its pickled state.
    fn fields(&mut self, state: Handle) -> Option<()> {
        let Some(dicts) = self.dicts_of_fields(state) else {
            self.out.name("__state__")?;
            self.value(state, SHORT_BYTES)?;
            return self.out.end_member();
        };
        dicts.into_iter().try_for_each(|dict| self.entries(&dict.members))
    }

    /// The dicts that hold an instance's fields. `None` if its class keeps a state of its own making.
    fn dicts_of_fields(&self, state: Handle) -> Option<Vec<&'a Container>> {
        let pickle = self.pickle;
        let dict = |handle: &Handle| pickle.container(*handle).filter(|it| it.shape == Shape::Dict);
        let state = pickle.container(state)?;
        let entries = state.members.chunks_exact(2);
        let is_of_model = |entry: &&[Handle]| {
            pickle.text(entry[0]).is_some_and(|key| PYDANTIC_FIELDS.contains(&key))
        };
        match (state.shape, &state.members[..]) {
            (Shape::Dict, _)
                if entries.len() <= MOST_PYDANTIC_ENTRIES
                    && entries.clone().any(|it| is_of_model(&it)) =>
            {
                Some(entries.filter(is_of_model).filter_map(|entry| dict(&entry[1])).collect())
            }
            (Shape::Dict, _) => Some(vec![state]),
            // A class with `__slots__` has a pair: its other fields or None, and those in slots.
            (Shape::List, [others, slots])
                if matches!(pickle.resolved(*others)?, Item::None) || dict(others).is_some() =>
            {
                Some(dict(others).into_iter().chain([dict(slots)?]).collect())
            }
            _ => None,
        }
    }
}

/// The digits of an integer of up to 128 bits, such as a UUID's.
fn long_integer(bytes: &[u8]) -> Option<String> {
    let is_negative = bytes.last().is_some_and(|sign| *sign >= 0x80);
    let push = |sum: u128, byte: &u8| {
        Some(sum.checked_mul(256)? + u128::from(if is_negative { !*byte } else { *byte }))
    };
    let magnitude = bytes.iter().rev().try_fold(0, push)?;
    Some(if is_negative {
        format!("-{}", magnitude.checked_add(1)?)
    } else {
        magnitude.to_string()
    })
}

/// A `date` or `datetime` in ISO 8601, from the bytes in which Python packs it.
fn iso_time(class: &str, packed: &[u8]) -> Option<String> {
    let (&[high, low, month, day], time) = packed.split_first_chunk::<4>()?;
    // The month's top bit tells apart the two times of a repeated hour.
    let date = format!("{:04}-{:02}-{day:02}", u16::from_be_bytes([high, low]), month & 0x7f);
    match (class, time) {
        ("date", []) => Some(date),
        ("datetime", &[hour, minute, second, 0, 0, 0]) => {
            Some(format!("{date}T{hour:02}:{minute:02}:{second:02}"))
        }
        ("datetime", &[hour, minute, second, high, middle, low]) => {
            let micros = u32::from_be_bytes([0, high, middle, low]);
            Some(format!("{date}T{hour:02}:{minute:02}:{second:02}.{micros:06}"))
        }
        _ => None,
    }
}
