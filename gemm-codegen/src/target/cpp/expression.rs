//! Expressions, with only the brackets that they need.

use crate::ir::{
    Arithmetic, Call, Comparison, Condition, ConditionKind, CoreQuery, Index, IndexKind, Kernel, Pointer, Scalar, Type,
    Value, View,
};

/// How tightly an expression holds together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    /// Also of the operators on bits, which always get brackets.
    Choice,
    Sum,
    Product,
    Atom,
}

/// `None` for what is written as a call.
fn operator(operation: Arithmetic) -> Option<(&'static str, Binding)> {
    match operation {
        Arithmetic::Add => Some(("+", Binding::Sum)),
        Arithmetic::Sub => Some(("-", Binding::Sum)),
        Arithmetic::Mul => Some(("*", Binding::Product)),
        Arithmetic::Div => Some(("/", Binding::Product)),
        Arithmetic::Rem => Some(("%", Binding::Product)),
        Arithmetic::BitAnd => Some(("&", Binding::Choice)),
        Arithmetic::BitOr => Some(("|", Binding::Choice)),
        Arithmetic::BitXor => Some(("^", Binding::Choice)),
        Arithmetic::Min | Arithmetic::Max | Arithmetic::DivideUp | Arithmetic::RoundUp => None,
    }
}

fn binding(value: Index) -> Binding {
    match *value.kind() {
        IndexKind::Binary(operation, ..) => operator(operation).map_or(Binding::Atom, |(_, binding)| binding),
        IndexKind::Select(..) => Binding::Choice,
        _ => Binding::Atom,
    }
}

fn bracketed_if(needs_brackets: bool, text: String) -> String {
    if needs_brackets { format!("({text})") } else { text }
}

fn at_least(least: Binding, value: Index) -> String {
    bracketed_if(binding(value) < least, index(value))
}

/// Whether `x + value` or `x * value` means the same without brackets round a `value` that binds no tighter.
fn continues(operation: Arithmetic, level: Binding, value: Index) -> bool {
    match *value.kind() {
        IndexKind::Binary(inner, left, _) if binding(value) == level => {
            inner == operation && matches!(inner, Arithmetic::Add | Arithmetic::Mul) && continues(inner, level, left)
        }
        _ => binding(value) > level,
    }
}

pub(crate) fn index(value: Index) -> String {
    match value.kind() {
        IndexKind::Number(u64::MAX) => "~0ull".into(),
        IndexKind::Number(number) => format!("{number}{}", if i32::try_from(*number).is_ok() { "" } else { "ull" }),
        IndexKind::Name(name) => name.clone(),
        &IndexKind::Binary(operation, x, y) => match operator(operation) {
            Some((sign, Binding::Choice)) => {
                format!("{} {sign} {}", at_least(Binding::Atom, x), at_least(Binding::Atom, y))
            }
            Some((sign, level)) => {
                format!("{} {sign} {}", at_least(level, x), bracketed_if(!continues(operation, level, y), index(y)))
            }
            None => format!("{}({}, {})", function_name(operation), index(x), index(y)),
        },
        &IndexKind::Select(choice, then, otherwise) => {
            format!("{} ? {} : {}", condition(choice), at_least(Binding::Sum, then), index(otherwise))
        }
        IndexKind::Call(called) => call(called),
        IndexKind::Load(array, position) => format!("Global({}).GetValue({})", pointer(*array), index(*position)),
        IndexKind::Address(number) => format!("reinterpret_cast<GM_ADDR>({})", index(*number)),
        IndexKind::Core(CoreQuery::Blocks) => "GetBlockNum()".into(),
        IndexKind::Core(CoreQuery::InLaunch) => "GetBlockIdx()".into(),
        IndexKind::Core(CoreQuery::InBlock) => "GetSubBlockIdx()".into(),
        IndexKind::Core(CoreQuery::PerBlock) => "GetSubBlockNum()".into(),
    }
}

fn function_name(operation: Arithmetic) -> &'static str {
    match operation {
        Arithmetic::Min => "MinOf",
        Arithmetic::Max => "MaxOf",
        Arithmetic::DivideUp => "DivideUp",
        _ => "RoundUpTo",
    }
}

pub(crate) fn condition(value: Condition) -> String {
    // An `&&` within an `||` gets brackets too, since compilers ask for them.
    let within = |outer: Condition, inner: Condition| {
        let is_compound = matches!(inner.kind(), ConditionKind::And(..) | ConditionKind::Or(..));
        let is_alike = std::mem::discriminant(outer.kind()) == std::mem::discriminant(inner.kind());
        bracketed_if(is_compound && !is_alike, condition(inner))
    };
    match value.kind() {
        ConditionKind::Constant(truth) => truth.to_string(),
        ConditionKind::Name(name) => name.clone(),
        &ConditionKind::Compare(comparison, x, y) => {
            let sign = match comparison {
                Comparison::Equal => "==",
                Comparison::Unequal => "!=",
                Comparison::Below => "<",
                Comparison::AtMost => "<=",
                Comparison::Above => ">",
                Comparison::AtLeast => ">=",
            };
            format!("{} {sign} {}", at_least(Binding::Sum, x), at_least(Binding::Sum, y))
        }
        ConditionKind::ScalarsEqual(x, y) => format!("{} == {}", scalar(*x), scalar(*y)),
        ConditionKind::Call(called) => call(called),
        ConditionKind::Not(inner) => {
            let is_atom = matches!(inner.kind(), ConditionKind::Name(_) | ConditionKind::Call(_));
            format!("!{}", bracketed_if(!is_atom, condition(*inner)))
        }
        ConditionKind::And(x, y) => format!("{} && {}", within(value, *x), within(value, *y)),
        ConditionKind::Or(x, y) => format!("{} || {}", within(value, *x), within(value, *y)),
    }
}

pub(crate) fn scalar(value: Scalar) -> String {
    match value {
        Scalar::Float(bits) => format!("{:?}f", f32::from_bits(bits)),
        Scalar::Integer(value) => value.to_string(),
        Scalar::Parameter { name, negated } => format!("{}{}", if negated { "-" } else { "" }, index(name)),
        // The scalar unit converts no unsigned integer.
        Scalar::Length(size) => format!("static_cast<float>(static_cast<int32_t>({}))", index(size)),
    }
}

pub(crate) fn element(value: Type) -> &'static str {
    value.alias.unwrap_or(value.element.format().cpp)
}

pub(crate) fn pointer(value: Pointer) -> String {
    let base = if value.is_raw {
        format!("Typed<{}>({})", element(value.element), index(value.base))
    } else {
        index(value.base)
    };
    index(Index::named(base) + steps(value))
}

/// Its offset in the units of C++, where a pointer to nibbles steps by bytes.
pub(super) fn steps(pointer: Pointer) -> Index {
    if pointer.element.element.is_nibble() { pointer.offset / 2 } else { pointer.offset }
}

/// A view's buffer, from this element on.
pub(crate) fn tensor(kernel: &Kernel, view: &View, start: Index) -> String {
    let buffer = &kernel[view.buffer().expect("only a view on the chip is a local tensor")];
    let mut text = buffer.name.clone();
    if view.element.element != buffer.element.element {
        text += &format!(".ReinterpretCast<{}>()", element(view.element));
    }
    let start = view.offset + start;
    if start.as_number() == Some(0) { text } else { format!("{text}[{}]", index(start)) }
}

pub(super) fn value(value: Value) -> String {
    match value {
        Value::Index(number) => index(number),
        Value::Condition(truth) => condition(truth),
        Value::Pointer(address) => pointer(address),
        Value::Object(object) => object.path.map_or("*this".into(), index),
    }
}

pub(super) fn call(call: &Call) -> String {
    format!(
        "{}({})",
        call.function,
        call.arguments.iter().map(|argument| value(*argument)).collect::<Vec<_>>().join(", ")
    )
}

#[cfg(test)]
mod tests {
    use gemm_dsl::internal::Number;

    use super::*;

    #[test]
    fn brackets_are_left_out_only_where_the_value_stays() {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(Index::named);
        for (built, text) in [
            (a + (b + c), "a + b + c"),
            (a * (b * c), "a * b * c"),
            (a - (b + c), "a - (b + c)"),
            // The host's subtraction stops at 0.
            (a + (b - c + d), "a + (b - c + d)"),
            (a * (b / c * d), "a * (b / c * d)"),
            (a / (b * c), "a / (b * c)"),
            ((a + b) % c * d, "(a + b) % c * d"),
            (a + Index::select(b.below(c), d, 1u64 << 31), "a + (b < c ? d : 2147483648ull)"),
        ] {
            assert_eq!(index(built), text);
        }
        let [x, y, z] = ["x", "y", "z"].map(Condition::named);
        assert_eq!(condition(!(x & y) | (x | y) & z | !a.below(b)), "!(x && y) || ((x || y) && z) || a >= b");
    }
}
