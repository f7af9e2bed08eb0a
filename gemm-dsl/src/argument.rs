//! What a kernel expects of one launch argument.

use std::fmt;

use crate::name::Name;
use crate::{ElementType, LayoutKind, ListKind, Operand, Split};

/// What an argument is for. Each role has a field type of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// `a` or `b`, or the second weight of a gated kernel.
    In,
    /// `a` or `b`, as a tensor for each group.
    InList,
    /// `c`, or a further output with a value for each element.
    Out,
    /// `c`, as a tensor for each group.
    OutList,
    /// `c`, which the epilogue also reads.
    InOut,
    /// One number for the whole launch.
    Scalar,
    /// An epilogue input with a value for each row of `c`.
    PerRow,
    /// An epilogue input with a value for each column of `b`.
    PerColumn,
    /// An epilogue input with a value for each element of the product.
    PerElement,
    /// The second output of per-row requantisation.
    RowScales,
    /// A group list.
    Groups(Split, ListKind),
    /// A prologue input with a value for each column of `a`.
    PerDepth,
    /// An input with a value for each group or product.
    PerGroup,
    /// A further output with a value for each row.
    OutPerRow,
    /// A factor for each [block](Argument::with_block) of an operand.
    Scales(Operand),
    /// What is first taken from each [block](Argument::with_block) of an operand.
    Zeros(Operand),
    /// The second output of requantisation in blocks: a scale for each [block](Argument::with_block) of `c`.
    BlockScales,
}

/// The name, role, element type and layout of one launch argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    pub(crate) name: Name,
    role: Role,
    element: ElementType,
    layout: LayoutKind,
    block: [u16; 2],
}

impl Argument {
    /// A row-major argument. The matrices must be named `a`, `b` and `c`.
    pub const fn new(name: &str, role: Role, element: ElementType) -> Self {
        Self { name: Name::new(name), role, element, layout: LayoutKind::RowMajor, block: [0; 2] }
    }

    /// Sets the layout of a matrix.
    pub const fn with_layout(self, layout: LayoutKind) -> Self {
        Self { layout, ..self }
    }

    /// Sets the rows and columns of the logical operand that share one scale or zero point. 0 is the whole axis.
    pub const fn with_block(self, rows: u32, columns: u32) -> Self {
        // The validator refuses the largest.
        const fn capped(side: u32) -> u16 {
            if side > u16::MAX as u32 { u16::MAX } else { side as u16 }
        }
        Self { block: [capped(rows), capped(columns)], ..self }
    }

    /// See [`with_block`](Self::with_block).
    pub const fn block(&self) -> [u32; 2] {
        [self.block[0] as u32, self.block[1] as u32]
    }

    /// Gives the argument another name.
    pub const fn with_name(self, name: &str) -> Self {
        Self { name: Name::new(name), ..self }
    }

    /// The field's name.
    pub const fn name(&self) -> &str {
        self.name.as_str()
    }

    /// What the argument is for.
    pub const fn role(&self) -> Role {
        self.role
    }

    /// The element type.
    pub const fn element(&self) -> ElementType {
        self.element
    }

    /// The layout; row-major for anything that is not a matrix.
    pub const fn layout(&self) -> LayoutKind {
        self.layout
    }

    /// Whether the kernel writes to it.
    pub const fn is_written(&self) -> bool {
        matches!(
            self.role,
            Role::Out | Role::OutList | Role::InOut | Role::RowScales | Role::OutPerRow | Role::BlockScales
        )
    }

    /// Whether it is a tensor for each group.
    pub const fn is_list(&self) -> bool {
        matches!(self.role, Role::InList | Role::OutList)
    }

    /// Whether it is `b`, or the second weight of a gated kernel.
    #[doc(hidden)]
    pub const fn is_weight(&self) -> bool {
        matches!(self.role, Role::In | Role::InList) && !matches!(self.name().as_bytes(), b"a")
    }

    /// Whether it is a plain run of elements.
    #[doc(hidden)]
    pub const fn is_vector(&self) -> bool {
        !self.is_matrix() && !matches!(self.role, Role::Scalar | Role::Groups(..))
    }

    /// Whether it is an i64 for each row or column. Such an input holds scales in Fixpipe's format: the bits of an f32,
    /// of which the low 13 are ignored.
    pub const fn holds_fixpipe_scales(&self) -> bool {
        self.element.is(ElementType::I64) && matches!(self.role, Role::PerRow | Role::PerColumn)
    }

    /// Whether it has rows and columns, and so a layout.
    pub const fn is_matrix(&self) -> bool {
        self.is_list()
            || self.has_blocks()
            || matches!(self.role, Role::In | Role::Out | Role::InOut | Role::PerElement)
    }
}

/// Prints the argument as a field, such as `b: In<f16, ColumnMajor>`.
impl fmt::Display for Argument {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { role, element, layout, block: [rows, columns], .. } = self;
        let of = |operand: &Operand| if *operand == Operand::A { ", OfA" } else { "" };
        write!(formatter, "{}: ", self.name())?;
        match role {
            Role::Scalar => write!(formatter, "{element}"),
            Role::Groups(split, kind) => write!(formatter, "Groups<{element}, Split{split:?}, {kind:?}>"),
            Role::BlockScales => write!(formatter, "BlockScales<{element}, {rows}, {columns}>"),
            Role::Scales(operand) if *layout != LayoutKind::RowMajor => {
                write!(formatter, "Scales<{element}, {rows}, {columns}, Of{operand:?}, {layout:?}>")
            }
            Role::Scales(operand) => write!(formatter, "Scales<{element}, {rows}, {columns}{}>", of(operand)),
            Role::Zeros(operand) => write!(formatter, "Zeros<{element}, {rows}, {columns}{}>", of(operand)),
            _ if *layout == LayoutKind::RowMajor => write!(formatter, "{role:?}<{element}>"),
            _ => write!(formatter, "{role:?}<{element}, {layout:?}>"),
        }
    }
}
