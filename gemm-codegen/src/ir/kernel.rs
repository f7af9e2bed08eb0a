//! A whole kernel: its parameters, records and functions in the order of the text, and its buffers and rings.

use std::ops;

use gemm_dsl::ElementType;

use super::{
    Block, Buffer, BufferId, Core, Index, Kind, Layout, Memory, Object, Owner, Place, Pointer, Ring, RingId, Type, View,
};

#[derive(Debug, Default)]
pub(crate) struct Kernel {
    /// The stem of its symbols.
    pub name: String,
    /// The lines of the opening comment.
    pub summary: Vec<String>,
    /// The element types that it has names of its own for.
    pub aliases: Vec<(&'static str, ElementType)>,
    pub constants: Vec<Constant>,
    /// Further constants, as the sets of values to choose from. The first with which every buffer fits is taken.
    pub choices: Vec<Vec<Constant>>,
    /// Each arrives as a member of the record [`Kernel::PARAMS`], beside those of `derived`.
    pub parameters: Vec<Field>,
    pub derived: Vec<Field>,
    /// The last is the function that every core starts in.
    pub items: Vec<Item>,
    pub buffers: Vec<Buffer>,
    pub rings: Vec<Ring>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Constant {
    pub name: Index,
    pub value: u64,
}

#[derive(Debug)]
pub(crate) enum Item {
    Record(Record),
    Function(Function),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub kind: Kind,
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }
}

/// A struct. If it has methods or a constructor its members start at 0, and otherwise they have no value until they are set.
#[derive(Debug)]
pub(crate) struct Record {
    pub comment: &'static str,
    pub name: &'static str,
    /// A row holds members of one kind that belong together.
    pub fields: Vec<Vec<Field>>,
    /// A record that has one is made from the kernel's parameters, and its methods can read them.
    pub constructor: Option<Block>,
    pub methods: Vec<Function>,
}

impl Record {
    pub fn new(comment: &'static str, name: &'static str) -> Self {
        Self { comment, name, fields: Vec::new(), constructor: None, methods: Vec::new() }
    }

    /// One that is made from the kernel's parameters.
    pub fn constructed(comment: &'static str, name: &'static str) -> Self {
        Self { constructor: Some(Block::default()), ..Self::new(comment, name) }
    }

    pub fn indices<const N: usize>(&mut self, names: [&str; N]) -> [Index; N] {
        self.members(Kind::Index, names);
        names.map(Index::named)
    }

    pub fn object(&mut self, name: &str, record: &'static str) -> Object {
        self.members(Kind::Record(record), [name]);
        Object::named(name)
    }

    pub fn members<'a>(&mut self, kind: Kind, names: impl IntoIterator<Item = &'a str>) {
        let row: Vec<_> = names.into_iter().map(|name| Field::new(name, kind)).collect();
        self.fields.extend((!row.is_empty()).then_some(row));
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub comment: &'static str,
    pub name: String,
    /// Each with whether the function may change the caller's variable.
    pub parameters: Vec<(Field, bool)>,
    pub result: Option<Kind>,
    pub body: Block,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Any core may call it.
    Scalar,
    /// The whole program of a kind of core.
    Main(Core),
    /// A part of that, which shares its memories and stages.
    Part(Core),
}

impl Function {
    pub fn new(comment: &'static str, name: impl Into<String>) -> Self {
        let (parameters, body) = (Vec::new(), Block::default());
        Self { comment, name: name.into(), parameters, result: None, body, role: Role::Scalar }
    }

    pub fn returning(self, kind: Kind) -> Self {
        Self { result: Some(kind), ..self }
    }

    pub fn playing(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn takes_object(&mut self, name: &str, record: &'static str) -> Object {
        Object { path: Some(self.takes(name, Kind::Record(record))) }
    }

    pub fn changes_object(&mut self, name: &str, record: &'static str) -> Object {
        Object { path: Some(self.changes(name, Kind::Record(record))) }
    }

    pub fn takes_pointer(&mut self, name: &str, element: Type) -> Pointer {
        let owner = Owner::Parameter(self.parameters.len());
        Pointer::named(self.takes(name, Kind::Pointer(element)), element).owned_by(owner)
    }

    pub fn takes(&mut self, name: &str, kind: Kind) -> Index {
        self.parameters.push((Field::new(name, kind), false));
        Index::named(name)
    }

    pub fn takes_indices<const N: usize>(&mut self, names: [&str; N]) -> [Index; N] {
        names.map(|name| self.takes(name, Kind::Index))
    }

    pub fn changes(&mut self, name: &str, kind: Kind) -> Index {
        self.parameters.push((Field::new(name, kind), true));
        Index::named(name)
    }

    pub fn core(&self) -> Option<Core> {
        match self.role {
            Role::Scalar => None,
            Role::Main(core) | Role::Part(core) => Some(core),
        }
    }
}

impl Kernel {
    pub const PARAMS: &str = "Params";
    /// The constant that holds the elements across a strip of the operands' fractals.
    pub const C0: &str = "C0";
    /// The constant that holds the 32-bit elements of one vector.
    pub const LANES: &str = "LANES";

    pub fn new(name: &str, summary: Vec<String>) -> Self {
        Self { name: name.into(), summary, ..Self::default() }
    }

    pub fn alias(&mut self, name: &'static str, element: ElementType) -> Type {
        self.aliases.push((name, element));
        Type { element, alias: Some(name) }
    }

    pub fn add_ring(&mut self, ring: Ring) -> RingId {
        self.rings.push(ring);
        RingId(self.rings.len() - 1)
    }

    /// Adds a buffer, and returns a view of it.
    pub fn add_view(&mut self, buffer: Buffer, layout: Layout, extent: [Index; 2]) -> View {
        let view = View::new(Place::Local(BufferId(self.buffers.len())), buffer.element, layout, extent);
        self.buffers.push(buffer);
        view
    }

    pub fn add_function(&mut self, function: Function) {
        self.items.push(Item::Function(function));
    }

    pub fn add_record(&mut self, record: Record) {
        self.items.push(Item::Record(record));
    }

    pub fn constant(&mut self, name: &str, value: impl Into<u64>) -> Index {
        let name = Index::named(name);
        if self.constants.iter().all(|known| known.name != name) {
            self.constants.push(Constant { name, value: value.into() });
        }
        name
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| if let Item::Function(function) = item { Some(function) } else { None })
    }

    /// Changes each function that belongs to a kind of core. Meanwhile the kernel has it as it was.
    pub fn rewrite_programs(&mut self, mut rewrite: impl FnMut(&Self, &mut Function)) {
        for position in 0..self.items.len() {
            if let Item::Function(function @ Function { role: Role::Main(_) | Role::Part(_), .. }) =
                &self.items[position]
            {
                let mut function = function.clone();
                rewrite(self, &mut function);
                self.items[position] = Item::Function(function);
            }
        }
    }

    pub fn buffers_of(&self, ring: RingId) -> impl Iterator<Item = BufferId> {
        (0..self.buffers.len()).map(BufferId).filter(move |&buffer| self[buffer].ring == Some(ring))
    }

    pub fn stages_of(&self, buffer: &Buffer) -> u64 {
        buffer.ring.map_or(1, |ring| self[ring].stages)
    }

    /// `None` for a view of GM.
    pub fn memory_of(&self, view: &View) -> Option<Memory> {
        view.buffer().map(|buffer| self[buffer].memory)
    }

    pub fn ring_of(&self, view: &View) -> Option<&Ring> {
        self[view.buffer()?].ring.map(|ring| &self[ring])
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions().find(|function| function.name == name)
    }

    pub fn record(&self, name: &str) -> Option<&Record> {
        let records =
            self.items.iter().filter_map(|item| if let Item::Record(record) = item { Some(record) } else { None });
        records.into_iter().find(|record| record.name == name)
    }

    pub fn is_mixed(&self) -> bool {
        self.functions().any(|function| function.core() == Some(Core::Vector))
    }

    /// Whether the cores of all blocks wait for each other.
    pub fn has_all_core_barrier(&self) -> bool {
        self.rings.iter().any(|ring| ring.among_all_blocks)
    }
}

impl ops::Index<BufferId> for Kernel {
    type Output = Buffer;

    fn index(&self, buffer: BufferId) -> &Buffer {
        &self.buffers[buffer.0]
    }
}

impl ops::Index<RingId> for Kernel {
    type Output = Ring;

    fn index(&self, ring: RingId) -> &Ring {
        &self.rings[ring.0]
    }
}
