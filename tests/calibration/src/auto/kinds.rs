//! The signatures that layers are drawn for, on each architecture.

use gemm_dsl::KernelSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Numbers {
    Bf16,
    W8A8,
    /// The types of `a` and `b`.
    Mx(&'static str, &'static str),
    /// FP8 with f32 scales for each 128 of k.
    Blocks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
    numbers: Numbers,
    pub is_grouped: bool,
    /// Of `b`.
    layout: &'static str,
}

/// What the rule of one architecture is fitted to and judged on.
pub struct Kinds {
    pub architecture: &'static str,
    /// Of the rule's constants.
    pub file: &'static str,
    pub all: &'static [Kind],
    /// The kinds of successive layers. A linear layer as PyTorch stores it is the most common.
    pub turns: &'static [usize],
    /// How many layers the fit sees.
    pub fitted_layers: usize,
}

const fn dense(name: &'static str, numbers: Numbers, layout: &'static str) -> Kind {
    Kind { name, numbers, is_grouped: false, layout }
}

const fn experts(name: &'static str, numbers: Numbers, layout: &'static str) -> Kind {
    Kind { name, numbers, is_grouped: true, layout }
}

const MXFP8: Numbers = Numbers::Mx("f8e4m3", "f8e4m3");

pub const ARCHITECTURES: [Kinds; 2] = [
    Kinds {
        architecture: "atlas-a2",
        file: "a2_rule.rs",
        all: &[
            dense("bf16", Numbers::Bf16, "column-major"),
            dense("w8a8", Numbers::W8A8, "column-major"),
            experts("bf16 experts", Numbers::Bf16, "row-major"),
            experts("w8a8 experts, packed", Numbers::W8A8, "fractal-nz"),
            dense("bf16, b row-major", Numbers::Bf16, "row-major"),
            dense("w8a8, packed", Numbers::W8A8, "fractal-nz"),
            experts("bf16 experts, b column-major", Numbers::Bf16, "column-major"),
        ],
        turns: &[0, 1, 2, 0, 3, 4, 0, 5, 1, 6],
        fitted_layers: 1200,
    },
    Kinds {
        architecture: "ascend-950",
        file: "a950_rule.rs",
        all: &[
            dense("bf16", Numbers::Bf16, "column-major"),
            dense("mxfp8", MXFP8, "column-major"),
            dense("mxfp4", Numbers::Mx("f4e2m1", "f4e2m1"), "column-major"),
            dense("w8a8, packed", Numbers::W8A8, "fractal-nz"),
            experts("bf16 experts", Numbers::Bf16, "row-major"),
            experts("mxfp8 experts", MXFP8, "column-major"),
            dense("fp8 in blocks", Numbers::Blocks, "column-major"),
            dense("mxfp8 by mxfp4", Numbers::Mx("f8e4m3", "f4e2m1"), "column-major"),
        ],
        turns: &[0, 1, 4, 2, 3, 0, 5, 6, 1, 0, 2, 7],
        fitted_layers: 480,
    },
];

impl Kind {
    pub fn auto(&self, architecture: &str) -> KernelSpec {
        let Self { numbers, is_grouped, layout, .. } = *self;
        let (a, b, epilogue, scales) = match numbers {
            Numbers::Bf16 => ("bf16", "bf16", "acc", ""),
            Numbers::W8A8 => ("i8", "i8", "acc * channel * token", DEQUANTISING),
            Numbers::Mx(a, b) => (a, b, "acc", MX_SCALES),
            Numbers::Blocks => ("f8e4m3", "f8e4m3", "acc", BLOCK_SCALES),
        };
        let groups = if is_grouped { "groups = { type = 'i64', split = 'm', list = 'counts' }" } else { "" };
        let matrices = format!("a = '{a}'\nb = {{ type = '{b}', layout = '{layout}' }}\nc = 'bf16'");
        let top = format!("arch = '{architecture}'\npolicy = 'auto'\nepilogue = '{epilogue}'");
        KernelSpec::from_toml(&format!("{top}\n[args]\n{matrices}\n{scales}\n{groups}")).expect("every kind is valid")
    }
}

const DEQUANTISING: &str = "channel = { type = 'f32', per = 'column' }\ntoken = { type = 'f32', per = 'row' }";
const MX_SCALES: &str = "xs = { type = 'e8m0', scales = 'a', block = [1, 32] }
    ws = { type = 'e8m0', scales = 'b', block = [32, 1], layout = 'column-major' }";
const BLOCK_SCALES: &str = "xs = { type = 'f32', scales = 'a', block = [1, 128] }
    ws = { type = 'f32', scales = 'b', block = [128, 128] }";
