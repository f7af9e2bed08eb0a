//! Evidence from outside the project. The generator and the simulator could share a misreading of an instruction, so
//! CATLASS's tile layer, which runs on silicon, is run on the simulator and compared with the generated copies.

mod ascend_950;
mod catlass;
mod epilogue;
mod int4;

use std::sync::LazyLock;

use gemm_codegen::Request;
use gemm_dsl::LayoutKind::{ColumnMajor, FractalNz, FractalNzTransposed, RowMajor};
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_dsl::{ElementType, KernelSpec, LayoutKind, bf16, f16, pack_nz};
use gemm_sim::{Compiler, Launch, Memory, Program, Report, Soc, Source};

/// In the order of `tile.cpp`.
const TYPES: [(ElementType, ElementType); 4] = [
    (ElementType::F16, ElementType::F16),
    (ElementType::Bf16, ElementType::Bf16),
    (ElementType::F32, ElementType::F32),
    (ElementType::I8, ElementType::I32),
];

/// A's and B's, in the order of `tile.cpp`.
const LAYOUTS: [[LayoutKind; 2]; 6] = [
    [RowMajor, RowMajor],
    [ColumnMajor, RowMajor],
    [RowMajor, ColumnMajor],
    [ColumnMajor, ColumnMajor],
    [RowMajor, FractalNz],
    [RowMajor, FractalNzTransposed],
];

/// Indices into `TYPES` and `LAYOUTS`. There are no fractal weights of f32.
fn cases() -> impl Iterator<Item = (usize, usize)> {
    let all = (0..TYPES.len()).flat_map(|types| (0..LAYOUTS.len()).map(move |layouts| (types, layouts)));
    all.filter(|&(types, layouts)| TYPES[types].0 != ElementType::F32 || !LAYOUTS[layouts][1].is_fractal())
}

/// Whole and ragged in every axis, with each remainder class of the 8-, 16- and 32-element blocks.
const SHAPES: [[usize; 3]; 9] = [
    [64, 64, 64],
    [16, 16, 16],
    [1, 1, 1],
    [1, 33, 64],
    [17, 33, 40],
    [33, 17, 15],
    [48, 40, 24],
    [63, 7, 33],
    [40, 63, 56],
];

static CATLASS: LazyLock<Program> = LazyLock::new(|| catlass::compile(include_str!("tile.cpp"), "tile"));

fn encode(element: ElementType, value: i32) -> Vec<u8> {
    match element {
        ElementType::F16 => f16::from_f32(value as f32).to_le_bytes().into(),
        ElementType::Bf16 => bf16::from_f32(value as f32).to_le_bytes().into(),
        ElementType::F32 => (value as f32).to_le_bytes().into(),
        _ => value.to_le_bytes()[..element.size()].into(),
    }
}

/// Packs with the library's own packer, so that CATLASS vouches for that too.
fn packed(bytes: &[u8], element: ElementType, (rows, columns): (usize, usize)) -> Vec<u8> {
    if element.size() == 1 {
        let plain: Vec<_> = bytes.iter().map(|&byte| byte as i8).collect();
        return pack_nz(&plain, rows, columns).unwrap().into_iter().map(|value| value as u8).collect();
    }
    let plain: Vec<_> = bytes.as_chunks().0.iter().copied().map(f16::from_le_bytes).collect();
    pack_nz(&plain, rows, columns).unwrap().into_iter().flat_map(f16::to_le_bytes).collect()
}

/// One problem, with small whole numbers, whose sums are exact in any order.
struct Tile {
    types: usize,
    layouts: usize,
    shape: [usize; 3],
    a: Vec<u8>,
    b: Vec<u8>,
    c: Vec<u8>,
}

impl Tile {
    fn new(types: usize, layouts: usize, shape @ [m, n, k]: [usize; 3]) -> Self {
        let ((input, output), [a_layout, b_layout]) = (TYPES[types], LAYOUTS[layouts]);
        let mut rng = fastrand::Rng::with_seed((m * n * k + layouts) as u64);
        let [a, b] = [m * k, k * n].map(|len| (0..len).map(|_| rng.i32(-20..=20)).collect::<Vec<_>>());
        let left = |i: usize, p: usize| if a_layout.is_transposed() { a[p * m + i] } else { a[i * k + p] };
        let right = |p: usize, j: usize| if b_layout.is_transposed() { b[j * k + p] } else { b[p * n + j] };
        let c = (0..m * n)
            .flat_map(|at| encode(output, (0..k).map(|p| left(at / n, p) * right(p, at % n)).sum()))
            .collect();
        let [a, b]: [Vec<_>; 2] =
            [a, b].map(|values| values.into_iter().flat_map(|value| encode(input, value)).collect());
        let b = if b_layout.is_fractal() { packed(&b, input, b_layout.stored(k, n)) } else { b };
        Self { types, layouts, shape, a, b, c }
    }

    /// Runs a program, given its slots for the three addresses, and checks C.
    fn run(&self, program: &Program, slots: impl FnOnce([u64; 3]) -> Vec<u64>) -> Report {
        let memory = Memory::new().unwrap();
        let [a, b, c] = [&self.a, &self.b, &self.c].map(|bytes| memory.allocate(bytes.len() as u64).unwrap());
        a.write(0, &self.a).unwrap();
        b.write(0, &self.b).unwrap();
        let slots = slots([a.address(), b.address(), c.address()]);
        let soc = Soc::default_for(program.architecture()).unwrap();
        let report = Launch::new(program, &memory, soc, 1, &slots).keep_l0().run();
        let report = report.unwrap_or_else(|error| panic!("{self}: {error}"));
        assert_eq!(report.warnings(), [], "{self}");
        let mut result = vec![0; self.c.len()];
        c.read(0, &mut result).unwrap();
        assert!(result == self.c, "{self}: wrong result");
        report
    }

    fn run_catlass(&self) -> Report {
        let [m, n, k] = self.shape;
        let scalars = [m, n, k, self.types, self.layouts].map(|scalar| scalar as u64);
        self.run(&CATLASS, |addresses| [&addresses[..], &scalars].concat())
    }

    fn run_generated(&self, source: &gemm_codegen::Source, program: &Program) -> Report {
        let ([m, n, k], (input, output)) = (self.shape.map(|side| side as u64), TYPES[self.types]);
        let extents = [
            Extent::dense(input, LAYOUTS[self.layouts][0], 1, m, k),
            Extent::dense(input, LAYOUTS[self.layouts][1], 1, k, n),
            Extent::dense(output, RowMajor, 1, m, n),
        ];
        self.run(program, |addresses| {
            let values =
                [0, 1, 2].map(|at| Value { owner: None, address: addresses[at], shape: Shape::Matrices(extents[at]) });
            let mut plan = source.plan(&values, Request { cores: 1, blocks: None, tile: None, choice: None }).unwrap();
            plan.bind(0, Launch::SYNC_ADDRESS).to_vec()
        })
    }
}

impl std::fmt::Display for Tile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [a, b] = LAYOUTS[self.layouts];
        write!(f, "{} {a:?} x {b:?}, {:?}", TYPES[self.types].0.name(), self.shape)
    }
}

#[test]
fn catlass_computes_right_results_on_the_simulator() {
    for (types, layouts) in cases() {
        for shape in SHAPES {
            Tile::new(types, layouts, shape).run_catlass();
        }
    }
}

#[test]
fn generated_copies_leave_the_same_bytes_in_l0() {
    for (types, layouts) in cases() {
        compare_l0(Soc::default(), types, layouts, Tile::run_catlass);
    }
}

/// Runs CATLASS and the generated kernel on each shape.
fn compare_l0(soc: Soc, types: usize, layouts: usize, run_catlass: fn(&Tile) -> Report) {
    let (input, output) = (TYPES[types].0.name(), TYPES[types].1.name());
    let [a, b] = LAYOUTS[layouts].map(LayoutKind::name);
    let spec = format!(
        "arch = '{}'\nl1 = [64, 64, 64]\nl0 = [64, 64, 64]\n[args]\n\
             a = {{ type = '{input}', layout = '{a}' }}\nb = {{ type = '{input}', layout = '{b}' }}\nc = {{ type = '{output}' }}",
        soc.architecture()
    );
    let source = gemm_codegen::generate(&KernelSpec::from_toml(&spec).unwrap()).unwrap();
    let (unit, dir) = (&source.units()[0], tempfile::tempdir().unwrap());
    let program = Compiler::find()
        .unwrap()
        .compile(&Source::new(unit.text(), "generated.cpp", unit.entry()).soc(soc), dir.path());
    let program = program.unwrap();
    for shape in SHAPES {
        let tile = Tile::new(types, layouts, shape);
        let (theirs, ours) = (run_catlass(&tile), tile.run_generated(&source, &program));
        for (side, name) in ["L0A", "L0B"].into_iter().enumerate() {
            let (theirs, ours) = (&theirs.l0()[side], &ours.l0()[side]);
            let matrix_bytes = shape[side] * shape[2] * TYPES[types].0.size();
            assert!(ours.iter().flatten().count() >= matrix_bytes, "{tile}: {name} lacks part of the matrix");
            // CATLASS also copies the rows that pad fractal weights, which no result depends on.
            let is_padding = |at: usize| LAYOUTS[layouts][side].is_fractal() && ours[at].is_none();
            let difference = (0..theirs.len()).find(|&at| theirs[at] != ours[at] && !is_padding(at));
            assert_eq!(difference.map(|at| (at, theirs[at], ours[at])), None, "{tile}: {name} differs");
        }
    }
}
