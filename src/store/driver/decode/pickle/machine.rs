//! Runs a pickle's opcodes, which are those of Python's `pickletools`, without calling anything.
//!
//! Only containers are built. Any other value stays in the pickle, and is read from there when it is written.

/// A pickle with more containers is not decoded, since each takes many times the byte or two that it is stored in.
const MOST_CONTAINERS: usize = 500_000;

/// A value of a pickle, as the offset of the opcode that pushed it.
pub type Handle = u32;

/// What a [`Handle`] stands for.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    None,
    Bool(bool),
    Int(i64),
    /// An integer in two's complement, least significant byte first.
    Long(&'a [u8]),
    Float(f64),
    /// A `str` or `bytes`.
    Text(&'a [u8]),
    /// The value with this number in the pickle's memo.
    Shared(usize),
    /// The container with this index.
    Container(usize),
}

/// Which Python type a [`Container`] is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A list, tuple or set.
    List,
    Dict,
    /// A class or function, by the handle of its name.
    Global(Handle),
    Instance {
        class: Handle,
        arguments: Handle,
    },
}

/// A Python container or instance. Values may be shared or contain themselves, so it holds handles.
pub struct Container {
    at: Handle,
    pub shape: Shape,
    pub state: Option<Handle>,
    /// Whether `members` holds keys and values in turn.
    pub has_keys: bool,
    pub members: Vec<Handle>,
}

/// A pickle whose opcodes have been run.
#[derive(Default)]
pub struct Pickle<'a> {
    bytes: &'a [u8],
    /// In the order of their opcodes.
    pub containers: Vec<Container>,
    memo: Vec<Handle>,
    stack: Vec<Handle>,
    marks: Vec<usize>,
}

impl<'a> Pickle<'a> {
    /// Loads a complete pickle of protocol 4 or 5, and gives the handle of the pickled value.
    pub fn load(bytes: &'a [u8]) -> Option<(Self, Handle)> {
        let mut rest = bytes.strip_prefix(b"\x80\x04").or(bytes.strip_prefix(b"\x80\x05"))?;
        let mut pickle = Self { bytes, ..Self::default() };
        while rest != b"." {
            let at = Handle::try_from(bytes.len() - rest.len()).ok()?;
            let code = *rest.split_off_first()?;
            if inline_item(code, &mut rest).is_some() {
                pickle.stack.push(at);
            } else if code == 0x95 {
                // FRAME says only how to buffer what follows.
                rest.split_off(..8)?;
            } else {
                pickle.run(code, at)?;
            }
        }
        let root = std::mem::take(&mut pickle.stack).pop()?;
        Some((pickle, root))
    }

    pub fn item(&self, handle: Handle) -> Option<Item<'a>> {
        let (code, mut rest) = self.bytes.get(handle as usize..)?.split_first()?;
        let container = || self.containers.binary_search_by_key(&handle, |it| it.at).ok();
        inline_item(*code, &mut rest).or_else(|| container().map(Item::Container))
    }

    /// The value that `handle` stands for, or that it shares.
    pub fn resolved(&self, handle: Handle) -> Option<Item<'a>> {
        self.item(self.original(handle)?)
    }

    fn original(&self, handle: Handle) -> Option<Handle> {
        match self.item(handle)? {
            Item::Shared(number) => self.memo.get(number).copied(),
            _ => Some(handle),
        }
    }

    pub fn container(&self, handle: Handle) -> Option<&Container> {
        let Item::Container(index) = self.resolved(handle)? else { return None };
        self.containers.get(index)
    }

    pub fn text(&self, handle: Handle) -> Option<&'a [u8]> {
        let Item::Text(text) = self.resolved(handle)? else { return None };
        Some(text)
    }

    /// Runs an opcode that has no argument of its own.
    fn run(&mut self, code: u8, at: Handle) -> Option<()> {
        match code {
            b'(' => self.marks.push(self.stack.len()),
            0x94 => self.memo.push(self.original(*self.stack.last()?)?),
            b'a' | b'e' | 0x90 | b's' | b'u' => {
                let members = match code {
                    b'a' => self.pop(1),
                    b's' => self.pop(2),
                    _ => self.pop_to_mark(),
                }?;
                let top = self.top()?;
                top.has_keys |= matches!(code, b's' | b'u');
                top.members.extend(members);
            }
            b'b' => {
                let state = self.stack.pop();
                self.top()?.state = state;
            }
            _ => {
                let (shape, members) =
                    self.new_container(code).filter(|_| self.containers.len() < MOST_CONTAINERS)?;
                self.containers.push(Container {
                    at,
                    shape,
                    state: None,
                    has_keys: false,
                    members,
                });
                self.stack.push(at);
            }
        }
        Some(())
    }

    fn new_container(&mut self, code: u8) -> Option<(Shape, Vec<Handle>)> {
        Some(match code {
            b']' | b')' | 0x8f => (Shape::List, Vec::new()),
            b'}' => (Shape::Dict, Vec::new()),
            b't' | 0x91 => (Shape::List, self.pop_to_mark()?),
            0x85..=0x87 => (Shape::List, self.pop((code - 0x84).into())?),
            // STACK_GLOBAL takes a module and a name.
            0x93 => (Shape::Global(self.pop(2)?[1]), Vec::new()),
            // REDUCE and NEWOBJ take a class and its arguments, and NEWOBJ_EX its keyword arguments too.
            b'R' | 0x81 | 0x92 => {
                let mut taken = self.pop(if code == 0x92 { 3 } else { 2 })?;
                (Shape::Instance { class: taken[0], arguments: taken[1] }, taken.split_off(2))
            }
            _ => return None,
        })
    }

    fn pop(&mut self, count: usize) -> Option<Vec<Handle>> {
        let start = self.stack.len().checked_sub(count)?;
        Some(self.stack.drain(start..).collect())
    }

    fn pop_to_mark(&mut self) -> Option<Vec<Handle>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    fn top(&mut self) -> Option<&mut Container> {
        let Item::Container(index) = self.resolved(*self.stack.last()?)? else { return None };
        self.containers.get_mut(index)
    }
}

/// Reads the value of an opcode that holds it in its own argument. `None` for any other opcode.
fn inline_item<'a>(code: u8, rest: &mut &'a [u8]) -> Option<Item<'a>> {
    Some(match code {
        b'N' => Item::None,
        0x88 | 0x89 => Item::Bool(code == 0x88),
        b'K' => Item::Int(number(rest, 1)? as i64),
        b'M' => Item::Int(number(rest, 2)? as i64),
        b'J' => Item::Int((number(rest, 4)? as i32).into()),
        b'G' => Item::Float(f64::from_bits(number(rest, 8)?.swap_bytes())),
        0x8a => Item::Long(sized(rest, 1)?),
        0x8c | b'C' => Item::Text(sized(rest, 1)?),
        b'X' | b'B' => Item::Text(sized(rest, 4)?),
        0x8d | 0x8e | 0x96 => Item::Text(sized(rest, 8)?),
        b'h' => Item::Shared(number(rest, 1)? as usize),
        b'j' => Item::Shared(number(rest, 4)? as usize),
        _ => return None,
    })
}

fn number(rest: &mut &[u8], width: usize) -> Option<u64> {
    let little_endian = rest.split_off(..width)?;
    Some(little_endian.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

/// Reads bytes that follow their length, which is `width` bytes wide.
fn sized<'a>(rest: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length: usize = number(rest, width)?.try_into().ok()?;
    rest.split_off(..length)
}
