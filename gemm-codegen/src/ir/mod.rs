//! The typed IR of a kernel. It names no chip, no instruction and no C++.
//!
//! Parts in `lower` say what is copied and computed, and which buffers form rings. They give no address, flag or
//! barrier: `passes` derives those from what each [`Operation`] reads and writes.

mod index;
mod kernel;
mod node;
mod operation;
mod value;
mod view;

pub(crate) use index::{Arithmetic, Comparison, Condition, ConditionKind, CoreQuery, Index, IndexKind};
pub(crate) use kernel::{Constant, Field, Function, Item, Kernel, Record, Role};
pub(crate) use node::{Block, End, Flag, Naming, Node, Pipe, Reach, Step, Sync};
pub(crate) use operation::{
    BinaryOp, Elementwise, Map, Mmad, Operation, Reduce, Reduction, Relation, Transfer, UnaryOp,
};
pub(crate) use value::{Call, Kind, Object, Owner, Pointer, Scalar, Type, Value};
pub(crate) use view::{Buffer, BufferId, Core, Layout, Memory, Phase, Place, Ring, RingId, View};
