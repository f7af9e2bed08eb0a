//! Checks one expression by itself: its size, and that numbers, conditions and pairs each stand where they may.

use crate::SpecError;
use crate::expr::{MAX_NODES, Node, Terms};
use crate::formula::Formula;

/// Each takes one more pass over the row.
const MAX_REDUCTION_DEPTH: u8 = 8;
/// Constants are kept as f32, which holds every whole number below this.
const WHOLE_LIMIT: u32 = 1 << 24;

#[derive(Clone, Copy)]
enum Kind {
    Number,
    Condition,
    Pair,
}

const NOT_A_NUMBER: &str = "`$` uses a condition as a number; write `if .. { 1.0 } else { 0.0 }`";
const NOT_A_CONDITION: &str = "`$` uses a number as a condition; compare it, as in `x != 0.0`";
const PAIR: &str = "`$` must end in `(row, column)`, which only a swizzle does, and has no pair anywhere else";

/// Returns the message about the first node that is of the wrong kind.
const fn misuse(expression: Terms<'_>, result: Kind) -> Option<&'static str> {
    const fn mismatch(found: Kind, wanted: Kind) -> Option<&'static str> {
        match (found, wanted) {
            _ if found as u8 == wanted as u8 => None,
            (Kind::Pair, _) | (_, Kind::Pair) => Some(PAIR),
            (Kind::Condition, _) => Some(NOT_A_NUMBER),
            _ => Some(NOT_A_CONDITION),
        }
    }
    let (mut kinds, mut index) = ([Kind::Number; MAX_NODES], 0);
    for_each!(node in expression.nodes() => {
        let (wanted, kind) = match *node {
            Node::Logic(..) | Node::Not(_) => ([Kind::Condition; 3], Kind::Condition),
            Node::Compare(..) => ([Kind::Number; 3], Kind::Condition),
            Node::Pair(..) => ([Kind::Number; 3], Kind::Pair),
            Node::Select(_, then, _) => {
                let branch = if let Kind::Pair = kinds[then as usize] { Kind::Pair } else { Kind::Number };
                ([Kind::Condition, branch, branch], branch)
            }
            _ => ([Kind::Number; 3], Kind::Number),
        };
        let (operands, mut count) = node.operand_list();
        while count > 0 {
            count -= 1;
            if let Some(message) = mismatch(kinds[operands[count] as usize], wanted[count]) {
                return Some(message);
            }
        }
        kinds[index] = kind;
        index += 1;
    });
    mismatch(kinds[index - 1], result)
}

pub(super) const fn check(formula: &Formula<'_>) -> Result<(), SpecError> {
    let expression = formula.expression;
    if expression.too_large {
        refuse_at!(formula, "", "`$` has more than # distinct terms, or more inputs than a kernel can have"; MAX_NODES);
    }
    let (mut depths, mut index) = ([0; MAX_NODES], 0);
    for_each!(node in expression.nodes() => {
        match *node {
            Node::Constant(literal) if !literal.value().is_finite() => {
                refuse_at!(formula, "", "`$` has a constant that is not a finite f32");
            }
            Node::Whole(..) => refuse_at!(formula, "", "`$` computes in f32, and only a swizzle has `$`", node.spelling()),
            _ => {}
        }
        let (operands, count) = node.operand_list();
        for_each!(operand in operands.split_at(count).0 => {
            if depths[*operand as usize] > depths[index] {
                depths[index] = depths[*operand as usize];
            }
        });
        depths[index] += matches!(node, Node::Reduce(..)) as u8;
        if depths[index] > MAX_REDUCTION_DEPTH {
            refuse_at!(formula, "", "`$` has more than # row reductions, one after another"; MAX_REDUCTION_DEPTH);
        }
        index += 1;
    });
    match misuse(expression, Kind::Number) {
        Some(message) => refuse_at!(formula, "", message),
        None => Ok(()),
    }
}

pub(super) const fn check_swizzle(pair: Terms<'_>) -> Result<(), SpecError> {
    if pair.too_large {
        refuse!(Setting "swizzle", "the swizzle has more than # distinct terms"; MAX_NODES);
    }
    for_each!(node in pair.nodes() => {
        match *node {
            Node::Input(3..) => refuse!(Setting "swizzle", "a swizzle reads only the tile's number, the rows and the columns"),
            Node::Constant(literal) => {
                let value = literal.value();
                if value as u32 >= WHOLE_LIMIT || value as u32 as f32 != value {
                    refuse!(Setting "swizzle", "a swizzle's numbers are whole, from 0 to #"; WHOLE_LIMIT - 1);
                }
            }
            Node::Unary(..) | Node::Reduce(..) => {
                let template = "a swizzle computes in whole numbers, so it has no `$`; it has + - * / % & | ^, min, max and if";
                let error = SpecError::new(crate::error::Culprit::Setting("swizzle"), template, &[node.spelling()], &[]);
                return Err(error.at_token(node.spelling()));
            }
            _ => {}
        }
    });
    match misuse(pair, Kind::Pair) {
        Some(message) => refuse!(Setting "swizzle", message, "swizzle"),
        None => Ok(()),
    }
}
