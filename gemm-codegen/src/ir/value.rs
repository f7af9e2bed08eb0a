//! What scalar code handles besides integers: element types, pointers into GM, objects and calls.

use std::ops;

use gemm_dsl::ElementType;
use gemm_dsl::internal::Number;

use super::{Condition, ConditionKind, Index, IndexKind, RingId};

/// An element type, perhaps under the name that the kernel gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub element: ElementType,
    pub alias: Option<&'static str>,
}

impl Type {
    /// Of `count` elements, which must fill whole bytes.
    pub fn bytes<N: Number>(self, count: N) -> N {
        match u64::from(self.element.format().bits) {
            bits @ ..8 => count / (8 / bits),
            bits => N::from(bits / 8) * count,
        }
    }
}

impl From<ElementType> for Type {
    fn from(element: ElementType) -> Self {
        Self { element, alias: None }
    }
}

/// An operand of a vector operation that is the same for all elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    /// The bits of an f32.
    Float(u32),
    Integer(i32),
    /// An f32 parameter of the kernel.
    Parameter {
        name: Index,
        negated: bool,
    },
    /// A size, as an f32.
    Length(Index),
}

impl From<f32> for Scalar {
    fn from(value: f32) -> Self {
        Self::Float(value.to_bits())
    }
}

impl ops::Neg for Scalar {
    type Output = Self;

    fn neg(self) -> Self {
        match self {
            Self::Float(bits) => (-f32::from_bits(bits)).into(),
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Parameter { name, negated } => Self::Parameter { name, negated: !negated },
            Self::Length(_) => unreachable!("a length only divides"),
        }
    }
}

/// The address of an element in GM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pointer {
    pub base: Index,
    /// Whether `base` is a plain address, and not yet a pointer to this type.
    pub is_raw: bool,
    pub element: Type,
    pub offset: Index,
    pub owner: Owner,
}

/// Whose memory a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    /// A tensor of the launch, which no two cores hand to each other.
    Launch,
    /// A stretch of the workspace that this ring guards.
    Ring(RingId),
    /// Whatever the function's parameter at this position leads to.
    Parameter(usize),
}

impl Pointer {
    pub fn at(address: Index, element: impl Into<Type>) -> Self {
        Self { base: address, is_raw: true, element: element.into(), offset: 0.into(), owner: Owner::Launch }
    }

    pub fn named(name: Index, element: impl Into<Type>) -> Self {
        Self { is_raw: false, ..Self::at(name, element) }
    }

    pub fn owned_by(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }

    pub fn load(self, index: impl Into<Index>) -> Index {
        IndexKind::Load(self, index.into()).into()
    }
}

impl<T: Into<Index>> ops::Add<T> for Pointer {
    type Output = Self;

    fn add(self, elements: T) -> Self {
        Self { offset: self.offset + elements, ..self }
    }
}

/// A variable whose type is one of the kernel's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Object {
    /// `None` inside its own methods.
    pub path: Option<Index>,
}

impl Object {
    pub const THIS: Self = Self { path: None };

    pub fn named(name: impl Into<String>) -> Self {
        Self { path: Some(Index::named(name)) }
    }

    pub fn index(self, member: &str) -> Index {
        Index::named(self.path_to(member))
    }

    pub fn flag(self, member: &str) -> Condition {
        Condition::named(self.path_to(member))
    }

    pub fn object(self, member: &str) -> Self {
        Self::named(self.path_to(member))
    }

    pub fn call<const N: usize>(self, method: &str, arguments: [Value; N]) -> Call {
        Call::new(self.path_to(method), arguments)
    }

    fn path_to(self, member: &str) -> String {
        match self.path.map(Index::kind) {
            Some(IndexKind::Name(path)) => format!("{path}.{member}"),
            _ => member.into(),
        }
    }
}

/// A call of one of the kernel's own functions or methods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub function: String,
    pub arguments: Vec<Value>,
}

impl Call {
    pub fn new(function: impl Into<String>, arguments: impl Into<Vec<Value>>) -> Self {
        Self { function: function.into(), arguments: arguments.into() }
    }

    pub fn index(self) -> Index {
        IndexKind::Call(self).into()
    }

    pub fn condition(self) -> Condition {
        ConditionKind::Call(self).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Index(Index),
    Condition(Condition),
    Pointer(Pointer),
    Object(Object),
}

macro_rules! values {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

values!(Index => Index, u64 => Index, Condition => Condition, bool => Condition, Pointer => Pointer, Object => Object);

/// The type of a variable, a member or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Index,
    /// For what never leaves 32 bits, such as the number of a stage.
    Narrow,
    Signed,
    Flag,
    Float,
    Address,
    Pointer(Type),
    Record(&'static str),
}
