//! What the validator refuses and in which words, what it fills in, and the vendor's packed layout.

mod ascend_950;
mod capacity;
mod expressions;
mod fractal;
mod rules;
mod settings;

use gemm_dsl::{Argument, ElementType, KernelSpec, Role};

fn gemm(operands: ElementType, result: ElementType) -> KernelSpec {
    KernelSpec::new("gemm")
        .with_argument(Argument::new("a", Role::In, operands))
        .with_argument(Argument::new("b", Role::In, operands))
        .with_argument(Argument::new("c", Role::Out, result))
}
