//! The manual's Rust, as doctests. The other tests that span the crates are in the folders beside this one.

macro_rules! pages {
    ($($module:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $module {}
        )*

        #[cfg(test)]
        const TESTED: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    ascend_950: "docs/ascend-950.md",
    checkpoints: "docs/checkpoints.md",
    dsl: "docs/dsl.md",
    epilogues: "docs/epilogues.md",
    prologues: "docs/prologues.md",
    integration: "docs/integration.md",
    kernel_families: "docs/kernel-families.md",
    low_bit: "docs/low-bit.md",
    numerics: "docs/numerics.md",
    runtime: "docs/runtime.md",
    spec_file: "docs/spec-file.md",
    time_estimates: "docs/time-estimates.md",
    tuning: "docs/tuning.md",
    tutorial: "docs/tutorial.md",
    your_own_kernel: "docs/your-own-kernel.md",
}

#[cfg(test)]
mod manual;
