//! Stand-ins for what const code lacks: `?`, `for`, `Option::unwrap_or`, `Ord` and string equality.

macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

macro_rules! or {
    ($option:expr, $default:expr) => {
        match $option {
            Some(value) => value,
            None => $default,
        }
    };
}

/// `for item in slice`, which const code cannot write.
macro_rules! for_each {
    ($item:pat in $slice:expr => $body:block) => {
        let mut rest = $slice;
        while let [$item, tail @ ..] = rest {
            rest = tail;
            $body
        }
    };
}

/// `for formula in spec.formulas()`.
macro_rules! for_each_formula {
    ($formula:ident in $spec:expr => $body:block) => {
        let slots = $spec.formula_slots();
        for_each!(slot in slots.as_slice() => {
            if let Some($formula) = slot $body
        });
    };
}

pub(crate) const fn min(left: u32, right: u32) -> u32 {
    if left < right { left } else { right }
}

pub(crate) const fn max(left: u32, right: u32) -> u32 {
    if left > right { left } else { right }
}

pub(crate) const fn same_text(left: &str, right: &str) -> bool {
    !sorts_before(left, right) && !sorts_before(right, left)
}

pub(crate) const fn sorts_before(left: &str, right: &str) -> bool {
    let (left, right) = (left.as_bytes(), right.as_bytes());
    let mut index = 0;
    while index < left.len() && index < right.len() {
        if left[index] != right[index] {
            return left[index] < right[index];
        }
        index += 1;
    }
    left.len() < right.len()
}
