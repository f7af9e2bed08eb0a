//! The vector API. Each test is a table of calls, compiled together and run one at a time.

mod arithmetic;
mod casts;
mod masks;
mod moves;
mod reductions;
mod selection;
mod sorting;

use bytemuck::Pod;
use gemm_sim::FaultKind;

use crate::support::{Kernel, VECTOR};

/// The bytes of each of `x`, `y` and `z`.
const BYTES: usize = 4096;

enum Outcome {
    /// `z` starts with these bytes, and still has zeros after them.
    Gives(Vec<u8>),
    Fails(FaultKind, &'static str),
}
use Outcome::Fails;

fn gives<T: Pod>(values: impl IntoIterator<Item = T>) -> Outcome {
    Outcome::Gives(bytemuck::cast_slice(&values.into_iter().collect::<Vec<_>>()).to_vec())
}

/// `count` floats, as a function of their index.
fn floats(count: u16, value: impl Fn(u16) -> u16) -> Outcome {
    gives((0..count).map(|index| f32::from(value(index))))
}

const DIRTY: Outcome = Fails(FaultKind::Uninitialized, "DataCopy stores");
const RACES: Outcome = Fails(FaultKind::Race, "nothing orders");

/// Runs each case with the inputs in `x` and `y`, zeros in `z`, and nothing defined in `junk`. These have type `T`, and
/// `as<U>` gives them another. `poke` stores a zero from the scalar unit, to show by a race which bytes are in use.
#[track_caller]
fn check<X: Pod, Y: Pod>(element: &str, x: &[X], y: &[Y], cases: &[(&str, Outcome)]) {
    let mut input = bytemuck::cast_slice::<_, u8>(x).to_vec();
    input.resize(BYTES, 0);
    input.extend(bytemuck::cast_slice::<_, u8>(y));
    input.resize(3 * BYTES, 0);
    let arms: String =
        cases.iter().enumerate().map(|(bug, (code, _))| format!("case {bug}: {{ {code}; break; }}\n")).collect();
    let body = format!(
        "using T = {element};
        TPipe pipe;
        LocalTensor<T> x = ub<T>(0), y = ub<T>({BYTES}), z = ub<T>(2 * {BYTES}), junk = ub<T>(4 * {BYTES});
        const auto poke = [](auto tensor, int index) {{
            tensor.SetValue(index, typename decltype(tensor)::PrimType());
        }};
        DataCopy(ub<uint8_t>(), gm<uint8_t>(in), 3 * {BYTES});
        drain();
        switch (bug) {{ {arms} }}
        drain();
        DataCopy(gm<uint8_t>(out), as<uint8_t>(z), {BYTES});"
    );
    let kernel = Kernel::new(VECTOR, &body).input(&input);
    for (bug, (code, outcome)) in (0..).zip(cases) {
        println!("case {bug}: {code}");
        match outcome {
            Outcome::Gives(expected) => {
                let found = kernel.passes(bug).output::<u8>(BYTES);
                let wrong = (0..BYTES).find(|&at| found[at] != expected.get(at).copied().unwrap_or(0));
                assert_eq!(wrong, None, "{code} gives {:?}", &found[..expected.len() + 8]);
            }
            Fails(kind, words) => drop(kernel.fails(bug, *kind, words)),
        }
    }
}
