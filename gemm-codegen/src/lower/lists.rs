//! Reads group lists and tensor lists, which live on the device.

use gemm_dsl::internal::{Extent, LIST_ENTRY, Number};
use gemm_dsl::{ElementType, ListKind, Role};

use super::context::{Context, params, takes_params};
use crate::ir::{Block, Call, Function, Index, IndexKind, Kernel, Kind, Node, Pointer, Record, Type};

const ITEM: &str = "ListItem";
const ITEM_OF: &str = "ItemOf";
const CLAMPED_ENTRY: &str = "ClampedEntry";
const WORDS: u64 = LIST_ENTRY.len() as u64;
const WORD: ElementType = ElementType::I64;

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) {
    if context.design.has_lists() {
        let mut item = Record::new("One tensor of a list.", ITEM);
        item.members(Kind::Address, LIST_ENTRY[..1].iter().copied());
        item.members(Kind::Index, LIST_ENTRY[1..].iter().copied());
        kernel.add_record(item);
        kernel.add_function(item_of());
    }
    if let Some((list, _)) = group_list(context) {
        kernel.add_function(clamped(list));
    }
}

/// The address and the extent of a list's tensor, which is given this name.
pub(super) fn item(code: &mut Block, name: &str, list: Index, index: Index) -> (Index, Extent<Index>) {
    let item = code.define_object(name, ITEM, Call::new(ITEM_OF, [list.into(), index.into()]).index());
    Extent::from_list_entry(LIST_ENTRY.map(|word| item.index(word)))
}

pub(super) fn clamped_entry(index: Index, low: impl Into<Index>, high: Index) -> Index {
    Call::new(CLAMPED_ENTRY, [params(), index.into(), low.into().into(), high.into()]).index()
}

pub(super) fn refresh(context: &Context<'_>, code: &mut Block) {
    let tensors = context.design.spec.arguments().iter().zip(context.launch.arguments);
    let mut lists: Vec<_> = (tensors.filter(|(argument, _)| argument.is_list()))
        .map(|(_, list)| {
            (list.address, context.launch.sizes.listed(context.design) * Type::from(WORD).bytes(Index::from(WORDS)))
        })
        .collect();
    lists.extend(group_list(context).map(|(list, entries)| (list.base, list.element.bytes(entries))));
    if !lists.is_empty() {
        code.comment("Scalar reads go through a cache that sees no other core's writes.");
    }
    for (address, bytes) in lists {
        code.push(Node::Refresh { address, bytes });
    }
}

/// With the number of its entries.
fn group_list(context: &Context<'_>) -> Option<(Pointer, Index)> {
    let position = context.design.position(|role| matches!(role, Role::Groups(..)))?;
    let (list, sizes) = (&context.design.spec.arguments()[position], context.launch.sizes);
    let entries = if matches!(list.role(), Role::Groups(_, ListKind::Sparse)) { 2 * sizes.pairs } else { sizes.count };
    Some((Pointer::at(context.launch.arguments[position].address, list.element()), entries))
}

fn item_of() -> Function {
    let mut function = Function::new("", ITEM_OF).returning(Kind::Record(ITEM));
    let (list, index) = (function.takes("list", Kind::Address), function.takes("index", Kind::Index));
    let code = &mut function.body;
    let words = code.define_pointer("words", Pointer::at(list, WORD) + WORDS * index);
    let item = code.object("item", ITEM);
    for (position, member) in (0u64..).zip(LIST_ENTRY) {
        let word = words.load(position);
        code.set(item.index(member), if position == 0 { IndexKind::Address(word).into() } else { word });
    }
    code.give(item);
    function
}

fn clamped(list: Pointer) -> Function {
    let comment = "The host cannot see the group list, so every entry is clamped before it is used.";
    let mut function = Function::new(comment, CLAMPED_ENTRY).returning(Kind::Index);
    takes_params(&mut function);
    let [index, low, high] = function.takes_indices(["index", "low", "high"]);
    let entry = function.body.define_as(Kind::Signed, "entry", list.load(index));
    function.body.give(Index::select(entry.below(0), low, entry.max(low).min(high)));
    function
}
