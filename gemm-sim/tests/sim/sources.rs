//! Kernels as others write them: types left unsaid, global variables, and scalar code that the device forgives.

use gemm_sim::{Compiler, EstimateOptions, FaultKind, KernelType, Launch, Memory, Parameter, Program, Soc, Source};
use tempfile::TempDir;

use crate::support::{Kernel, VECTOR};

fn compile(source: &Source<'_>) -> (Program, TempDir) {
    let dir = TempDir::new().unwrap();
    let source = source.clone().include_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sim/kernels"));
    (Compiler::find().unwrap().compile(&source, dir.path()).unwrap_or_else(|error| panic!("{error}")), dir)
}

#[test]
fn a_type_is_read_from_the_source_or_inferred_from_its_calls() {
    let text = r#"#include "prelude.h"
        __global__ __aicore__ void vector() { Duplicate(ub(), 0.0f, 8); }
        __global__ __aicore__ void meeting() { SyncAll(); }
        __global__ __aicore__ void cube() { Mmad(l0c(), l0a(), l0b(), shape(16, 16, 16)); }
        __global__ __aicore__ void both() { if ASCEND_IS_AIC { cube(); } else { vector(); } }
        template <int n> __global__ __mix__(1, 1) void generic() {}
        __global__ __aicore__ void keyed() {
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
            KERNEL_TASK_TYPE(1, KERNEL_TYPE_MIX_AIC_1_1);
            KERNEL_TASK_TYPE(2, KERNEL_TYPE_AIC_ONLY);
        }"#;
    for (entry, key, expected) in [
        ("vector", "0", KernelType::VectorOnly),
        ("meeting", "0", KernelType::Mix0To1),
        ("cube", "0", KernelType::CubeOnly),
        ("both", "0", KernelType::Mix1To2),
        ("generic<3>", "0", KernelType::Mix1To1),
        ("keyed", "2", KernelType::CubeOnly),
        ("keyed", "3", KernelType::VectorOnly),
    ] {
        let source = Source::new(text, "k.cpp", entry).define("TILING_KEY_VAR", key).infer_kernel_type();
        assert_eq!(compile(&source).0.kernel_type(), expected, "{entry} with the key {key}");
    }
}

#[test]
fn a_lenient_build_takes_what_bisheng_does() {
    let text = "__global__ __vector__ void k() { AscendC::LocalTensor<float> x; Duplicate<float>(x, 0, 8); }";
    let (source, dir) = (Source::new(text, "k.cpp", "k").lenient(), TempDir::new().unwrap());
    Compiler::new("g++").unwrap().compile(&source, dir.path()).unwrap();

    let text = "struct S { template <int> void f() {} template <> void f<1>() {} }; __global__ __cube__ void k() {}";
    let source = Source::new(text, "k.cpp", "k").lenient();
    assert!(
        Compiler::new("g++").unwrap().compile(&source, dir.path()).unwrap_err().to_string().contains("install clang")
    );
    assert_eq!(compile(&source).0.kernel_type(), KernelType::CubeOnly);
}

#[test]
fn parameters_of_every_size_arrive() {
    let text = r#"#include "prelude.h"
        struct Pair { Pair(int) {} int64_t first, second; };
        __global__ __vector__ void k(GM_ADDR out, int8_t a, bool b, uint16_t c, half d, double e, Pair f) {
            Duplicate(ub(), a + b + c + float(d) + float(e) + f.first * f.second, 8);
            drain(), DataCopy(gm(out), ub(), 8), drain();
        }"#;
    let (program, _dir) = compile(&Source::new(text, "k.cpp", "k"));
    use Parameter::{Address, F16, F64, Struct, U8, U16};
    assert_eq!(program.parameters(), [Address, U8, U8, U16, F16, F64, Struct(16)]);
    let memory = Memory::new().unwrap();
    let (out, pair) = (memory.allocate(32).unwrap(), memory.allocate(16).unwrap());
    pair.write(0, bytemuck::cast_slice(&[100i64, 1000])).unwrap();
    let slots = [out.address(), -4i64 as u64, 1, 40_000, 0x3800, 0.25f64.to_bits(), pair.address()];
    Launch::new(&program, &memory, Soc::default(), 1, &slots).run().unwrap();
    let mut bytes = [0; 4];
    out.read(0, &mut bytes).unwrap();
    assert_eq!(f32::from_le_bytes(bytes), 139_997.75);
}

#[test]
fn each_core_has_its_own_global_variables() {
    // Enough instructions that the cores take many turns.
    let body = "static int count = 5;
        for (int step = 0; step < 9000; ++step) count += GetBlockIdx(), drain();
        Duplicate(ub<int32_t>(), count, 8), drain(), DataCopy(gm<int32_t>(out)[8 * GetBlockIdx()], ub<int32_t>(), 8);";
    let counts: Vec<i32> = Kernel::new(VECTOR, body).blocks(3).passes(0).output(24);
    assert_eq!([counts[0], counts[8], counts[16]], [5, 9005, 18005]);
}

#[test]
fn a_division_by_zero_matters_only_if_its_result_is_used() {
    let body = "volatile int64_t wide = 0; volatile uint32_t narrow = 0; volatile uint8_t byte = 0;
        volatile int64_t unused = 7 % wide + 7 / narrow + uint8_t(bug) % byte;
        for (int step = 0; step < 9000; ++step) drain();
        int32_t value = 3;
        if (bug == 1) value = unused;
        if (bug == 2) for (uint32_t step = 0; step < 9 % narrow; ++step) drain();
        Duplicate(ub<int32_t>(), value, 8), drain(), DataCopy(gm<int32_t>(out)[8 * GetBlockIdx()], ub<int32_t>(), 8);";
    let kernel = Kernel::new(VECTOR, body).blocks(2);
    if cfg!(target_arch = "x86_64") {
        assert_eq!(kernel.passes(0).output::<i32>(16), [3; 16]);
    }
    for bug in [1, 2] {
        kernel.fails(bug, FaultKind::Crash, "divided by zero");
    }
}

#[test]
fn the_estimate_of_a_run_is_of_the_branches_that_it_took() {
    let text = r#"#include "prelude.h"
        __global__ __vector__ void k(GM_ADDR data) {
            DataCopy(ub(), gm(data), 8), drain(), Muls(ub(), ub(), 100.0f, 8), drain();
            for (int step = ub().GetValue(0); step > 0; --step) Duplicate(ub(4096), 0.0f, 4096), drain();
            DataCopy(gm(data), ub(), 8), drain();
        }"#;
    let (program, _dir) = compile(&Source::new(text, "k.cpp", "k"));
    let run = |value: f32| {
        let memory = Memory::new().unwrap();
        let data = memory.allocate(32).unwrap();
        data.write(0, bytemuck::cast_slice(&[value; 8])).unwrap();
        let slots = [data.address()];
        let launch = Launch::new(&program, &memory, Soc::default(), 1, &slots);
        let (report, estimate) = launch.run_and_estimate(EstimateOptions::new().warm(true)).unwrap();
        let estimate = estimate.unwrap();
        assert_eq!(estimate.instructions(), report.instructions());
        estimate.total_us()
    };
    let [none, some, twice] = [0.0, 1.0, 2.0].map(run);
    assert!(some > none + 1.0 && ((twice - some) / (some - none) - 1.0).abs() < 0.05, "{none} {some} {twice}");
}

#[test]
fn any_number_of_regions_may_take_dirt() {
    let text = r#"#include "prelude.h"
        __global__ __vector__ void k(GM_ADDR first, GM_ADDR second) {
            DataCopy(gm(first), ub(), 8), DataCopy(gm(second), ub(), 8), drain();
        }"#;
    let (program, _dir) = compile(&Source::new(text, "k.cpp", "k"));
    let memory = Memory::new().unwrap();
    let buffers = [32, 32].map(|bytes| memory.allocate(bytes).unwrap());
    let slots = buffers.each_ref().map(|buffer| buffer.address());
    let [first, second] = slots.map(|address| gemm_sim::Region::contiguous(address, 32));
    let launch = Launch::new(&program, &memory, Soc::default(), 1, &slots).workspace(first);
    assert!(launch.run().is_err_and(|error| error.to_string().contains("uninitialised")));
    launch.workspace(second).run().unwrap();
}

#[test]
fn a_header_beside_the_kernel_hides_the_stand_in_of_the_same_name() {
    let (beside, toolkit) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    std::fs::write(beside.path().join("kernel_utils.h"), "using Count = uint32_t;").unwrap();
    std::fs::write(toolkit.path().join("kernel_common.h"), "#error only bisheng can read this").unwrap();
    let text = r#"#include "kernel_utils.h"
        #include "kernel_common.h"
        __global__ __aicore__ void counted(Count count) {}"#;
    let source = Source::new(text, "counted.cpp", "counted").own_dir(beside.path()).include_dir(toolkit.path());
    assert_eq!(compile(&source).0.parameters().len(), 1);
}
