//! Compiling, device memory, a launch's options, and kernels that crash or never end.

use std::cell::Cell;
use std::fs;
use std::time::Duration;

use gemm_sim::FaultKind::*;
use gemm_sim::{Compiler, Error, KernelType, Launch, Memory, Parameter, Program, Region, Soc, Source};
use tempfile::TempDir;

use crate::support::*;

fn kind_of<T>(result: Result<T, Error>) -> gemm_sim::FaultKind {
    match result {
        Err(Error::Fault(fault)) => fault.kind(),
        Err(other) => panic!("{other}"),
        Ok(_) => panic!("no fault"),
    }
}

#[test]
fn crashes_and_endless_kernels_are_reported_and_leave_no_process() {
    let kernel = Kernel::new(
        MIXED,
        "PipeBarrier<PIPE_ALL>();
        volatile int32_t zero = 0, most = 2147483647;
        if (bug == 1) in[1 << 20] = 1;
        if (bug == 2 && most / zero == 0) drain();
        if (bug == 3) most = most + 1;
        if (bug == 4) entry(in, out, bug, sync), zero = 0;
        if (bug == 5) while (zero == 0) {}
        if (bug == 6) while (zero == 0) drain();",
    );
    kernel.passes(0);
    assert_eq!(kernel.fails(1, Crash, "plain pointer to GM at 0x1240").lines()[0].line(), 2);
    kernel.fails(2, Crash, "divided by zero");
    kernel.fails(3, Crash, "overflowed a signed integer");
    kernel.fails(4, Crash, "overflowed its stack");
    assert_eq!(kind_of(kernel.launch(5, |launch| launch.silence_limit(Duration::from_millis(50)))), Endless);
    assert_eq!(kind_of(kernel.launch(6, |launch| launch.instruction_limit(100_000))), Endless);
    assert_eq!(fs::read_to_string("/proc/thread-self/children").unwrap(), "");
}

#[test]
fn each_kernel_of_a_file_has_its_own_type() {
    let text = "__global__ __vector__ void first() {}
        __global__ __cube__ void second() {}
        __global__ __aicore__ void third() { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY); }
        __global__ __aicore__ void fourth() { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1); }";
    let types = [("first", KernelType::VectorOnly), ("third", KernelType::CubeOnly), ("fourth", KernelType::Mix1To1)];
    for (entry, kernel_type) in types {
        let dir = TempDir::new().unwrap();
        let program = Compiler::find().unwrap().compile(&Source::new(text, "four.cpp", entry), dir.path()).unwrap();
        assert_eq!(program.kernel_type(), kernel_type);
    }
}

#[test]
fn a_program_describes_its_entry_and_survives_a_move_but_not_damage() {
    let text = "\u{feff}#include \"kernel_operator.h\"\r\n\
        extern \"C\" __global__ __cube__ void k(GM_ADDR out, uint32_t a, float b, uint64_t c) {\r\n\
            if (a != 7 || b != 1.5f || c != 1ull << 40) AscendC::WaitFlag<AscendC::HardEvent::M_FIX>(0);\r\n}";
    let dir = TempDir::new().unwrap();
    let (first, second) = (dir.path().join("a b"), dir.path().join("moved"));
    Compiler::find().unwrap().compile(&Source::new(text, "d\u{e9}j\u{e0} \"vu\".cpp", "k"), &first).unwrap();
    fs::rename(&first, &second).unwrap();
    let program = Program::open(&second).unwrap();
    assert_eq!(program.kernel_type(), KernelType::CubeOnly);
    assert_eq!(program.parameters(), [Parameter::Address, Parameter::U32, Parameter::F32, Parameter::U64]);

    let memory = Memory::new().unwrap();
    let run = |blocks, slots: &[u64]| Launch::new(&program, &memory, Soc::default(), blocks, slots).run();
    let slots = [0, 7, 1.5f32.to_bits().into(), 1 << 40];
    run(1, &slots).unwrap();
    assert!(run(1, &[0; 4]).unwrap_err().to_string().contains("d\u{e9}j\u{e0} \"vu\".cpp:3\n      if (a != 7"));
    assert!(run(1, &slots[1..]).unwrap_err().to_string().contains("4 parameters, but the launch passes 3"));
    assert!(matches!(run(0, &slots), Err(Error::InvalidArgument(_))));

    fs::write(second.join("cube"), "cut short").unwrap();
    assert!(matches!(Program::open(&second), Err(Error::DamagedProgram(_))));
    assert!(matches!(Program::open(&first), Err(Error::DamagedProgram(_))));
}

#[test]
fn compile_errors_name_the_line_and_a_missing_compiler_says_what_to_install() {
    let dir = TempDir::new().unwrap();
    let compile =
        |text, entry| Compiler::find().unwrap().compile(&Source::new(text, "k.cpp", entry), dir.path()).unwrap_err();
    assert!(compile("\nvoid k() { AscendC::Conv9D(); }", "k").to_string().contains("k.cpp:2:"));
    assert!(compile("void k(int&) {}", "k").to_string().contains("cannot take a reference"));
    assert!(matches!(compile("", "k; int x"), Error::InvalidArgument(_)));
    assert!(Compiler::new("no-such-compiler").unwrap_err().to_string().contains("install g++ or clang"));
}

#[test]
fn only_the_outputs_may_be_written() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub(), 1.0f, 64);
        drain();
        DataCopyPad(gm(bug == 1 ? in : out), ub(), {4, bug == 2 ? 16 : 12, 0, bug == 2 ? 4 : 8, 0});",
    );
    let memory = Memory::new().unwrap();
    let (input, output) = (memory.allocate(4096).unwrap(), memory.allocate(4096).unwrap());
    let outputs = [Region::strided(output.address(), 8, 4, 20), Region::strided(output.address() + 8, 4, 4, 20)];
    let run = |bug| {
        let slots = [input.address(), output.address(), bug, Launch::SYNC_ADDRESS];
        Launch::new(&kernel.program, &memory, Soc::default(), 1, &slots).writable(&outputs).run()
    };
    run(0).unwrap();
    assert_eq!(output.first_dirty(0, 4096).unwrap(), Some(12));
    assert_eq!(kind_of(run(1)), OutOfBounds);
    assert!(run(2).unwrap_err().to_string().contains("byte 12 of the allocation"));
}

#[test]
fn dirt_travels_through_a_workspace() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub(), 1.0f, 5);
        drain();
        if (bug != 2) DataCopy(gm(in), ub(), 8);
        drain();
        DataCopy(ub(32), gm(in), 8);
        drain();
        DataCopyPad(gm(out), ub(32), {1, bug == 1 ? 24 : 20, 0, 0, 0});",
    );
    let memory = Memory::new().unwrap();
    let (workspace, output) = (memory.allocate(32).unwrap(), memory.allocate(32).unwrap());
    let run = |bug, values| {
        let slots = [workspace.address(), output.address(), bug, Launch::SYNC_ADDRESS];
        let launch = Launch::new(&kernel.program, &memory, Soc::default(), 1, &slots).values(values);
        launch.workspace(Region::contiguous(workspace.address(), 32)).run()
    };
    run(0, false).unwrap();
    assert_eq!(output.first_dirty(0, 32).unwrap(), Some(0));
    run(0, true).unwrap();
    assert!(run(1, true).unwrap_err().to_string().contains("element 5"));
    // The last launch's data is still there, until it is made dirty.
    run(2, true).unwrap();
    workspace.make_dirty(0, 32).unwrap();
    assert_eq!(kind_of(run(2, true)), Uninitialized);
}

#[test]
fn kernels_follow_tables_of_addresses_into_sparse_memory() {
    let kernel = Kernel::new(
        VECTOR,
        "const uint64_t address = gm<uint64_t>(in).GetValue(GetBlockIdx());
        DataCopy(ub<uint8_t>(), gm<uint8_t>(reinterpret_cast<GM_ADDR>(address)), 32);
        drain();
        DataCopy(gm<uint8_t>(out)[32 * GetBlockIdx()], ub<uint8_t>(), 32);",
    );
    let memory = Memory::new().unwrap();
    let mut sources: Vec<_> =
        (0..1000).map(|index| memory.allocate(if index == 999 { 5 << 30 } else { 32 }).unwrap()).collect();
    let (table, output) = (memory.allocate(8000).unwrap(), memory.allocate(32_000).unwrap());
    for (index, source) in (0..).zip(&sources) {
        source.write(source.size() - 32, &[index as u8; 32]).unwrap();
        table.write(8 * index, &(source.address() + source.size() - 32).to_le_bytes()).unwrap();
    }
    let slots = [table.address(), output.address(), 0, Launch::SYNC_ADDRESS];
    let seen = Cell::new(0);
    let progress = |progress: gemm_sim::Progress| seen.set(progress.instructions());
    let launch = Launch::new(&kernel.program, &memory, Soc::default(), 1000, &slots).progress(&progress);
    assert_eq!(launch.run().unwrap().instructions(), seen.get());
    let mut bytes = vec![0; 32_000];
    output.read(0, &mut bytes).unwrap();
    assert!(bytes.iter().enumerate().all(|(at, &byte)| byte == (at / 32) as u8));
    sources.pop();
    assert_eq!(kind_of(launch.run()), OutOfBounds);
}

#[test]
fn scalar_code_reads_gm_through_tensors_and_plain_pointers() {
    let kernel = Kernel::new(
        VECTOR,
        "const uint32_t* plain = reinterpret_cast<uint32_t*>(in);
        const uint32_t sum = plain[0] + plain[3000] + gm<uint32_t>(in).GetValue(2999) + (bug == 1 ? plain[1 << 16] : 0);
        Duplicate(ub<uint32_t>(), sum, 8);
        drain();
        DataCopy(gm<uint32_t>(out), ub<uint32_t>(), 8);",
    )
    .input(&(1..=3001).collect::<Vec<u32>>());
    assert_eq!(kernel.passes(0).output::<u32>(1), [6002]);
    kernel.fails(1, Crash, "plain pointer to GM at 0x1240");
}

#[test]
fn memory_is_dirty_until_written_and_has_a_limit() {
    fn shareable(_: &(impl Send + Sync)) {}
    let memory = Memory::new().unwrap();
    let allocation = memory.allocate(6).unwrap();
    shareable(&(&memory, &allocation));
    allocation.write(1, &[1, 2, 3]).unwrap();
    allocation.zero(3, 2).unwrap();
    let mut bytes = [7; 6];
    allocation.read(0, &mut bytes).unwrap();
    assert_eq!(bytes, [0xff, 1, 2, 0, 0, 0xff]);
    assert!(allocation.write(4, &[0; 3]).is_err() && allocation.zero(u64::MAX, 2).is_err());
    assert!(matches!(memory.allocate(Memory::CAPACITY), Err(Error::OutOfMemory { .. })));
    assert!(matches!(memory.allocate(u64::MAX), Err(Error::OutOfMemory { .. })));
    // More than the address space in all, so addresses are reused.
    for _ in 0..10 {
        assert_eq!(memory.allocate(60 << 30).unwrap().first_dirty(0, 1).unwrap(), Some(0));
    }
}

#[test]
fn socs_parse_as_people_write_them() {
    assert_eq!(" Ascend910b4-1".parse::<Soc>().unwrap().l2_bytes(), 168 << 20);
    assert_eq!("910_9391".parse::<Soc>().unwrap().vector_cores(), 48);
    assert!("310P".parse::<Soc>().unwrap_err().to_string().contains("910B1, 910B2"));
}
