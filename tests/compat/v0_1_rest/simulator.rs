//! `gemm-sim` on its own, with a hand-written kernel.

use std::cell::Cell;
use std::time::Duration;

use gemm_sim::{
    Compiler, CoreKind, Error, EstimateOptions, FaultKind, KernelType, Launch, LoadCost, Memory, Parameter, Pipe,
    Program, Progress, Region, Soc, Source,
};

const FILL: &str = r#"#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void fill(GM_ADDR out, uint32_t waits, uint64_t sync, float unused) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GlobalTensor<uint16_t> global;
    global.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(out));
    LocalTensor<uint16_t> local(TPosition::VECCALC, 0, 16);
    Duplicate(local, uint16_t(0x0707), 16);
    if (waits) {
        SetFlag<HardEvent::V_MTE3>(0);
        WaitFlag<HardEvent::V_MTE3>(0);
    }
    DataCopy(global, local, 16);
    PipeBarrier<PIPE_ALL>();
}"#;

#[test]
fn a_kernel_is_compiled_run_checked_and_timed() -> Result<(), Box<dyn std::error::Error>> {
    let (directory, compiler) = (tempfile::tempdir()?, Compiler::find()?);
    assert!(!compiler.identity().is_empty());
    compiler.compile(&Source::new(FILL, "fill.cpp", "fill").include_dir("."), directory.path())?;
    let program = Program::open(directory.path())?;
    assert_eq!(program.kernel_type(), KernelType::VectorOnly);
    assert_eq!(program.parameters(), [Parameter::Address, Parameter::U32, Parameter::U64, Parameter::F32]);

    let memory = Memory::new()?;
    let (out, workspace) = (memory.allocate(34)?, memory.allocate(64)?);
    out.write(0, &[1; 34])?;
    out.zero(33, 1)?;
    let [waiting, racing] = [1, 0].map(|waits| [out.address(), waits, Launch::SYNC_ADDRESS, 0]);
    let (writable, seen) = ([Region::strided(out.address(), 32, 1, 32)], Cell::new(0));
    let watch = |progress: Progress| seen.set(progress.instructions() + progress.multiply_adds());
    let launch = Launch::new(&program, &memory, Soc::default(), 1, &waiting)
        .values(true)
        .hazards(true)
        .assume_auto_sync(false)
        .writable(&writable)
        .workspace(Region::contiguous(workspace.address(), workspace.size()))
        .progress(&watch)
        .instruction_limit(1000)
        .silence_limit(Duration::from_secs(600))
        .threads(1);
    let report = launch.run()?;
    assert!(report.warnings().is_empty() && report.multiply_adds() == 0 && report.instructions() >= seen.get().max(1));
    let mut tail = [9; 3];
    out.read(31, &mut tail)?;
    assert_eq!(tail, [7, 1, 0]);

    let estimate = launch.estimate(EstimateOptions::new().warm(false).timeline(true))?;
    assert!(
        estimate.soc() == Soc::default() && estimate.total_us() > estimate.launch_us() && estimate.instructions() > 0
    );
    assert_eq!((estimate.hbm_read_bytes(), estimate.l2_read_bytes(), estimate.cube_peak_us()), (0, 0, 0.0));
    assert!(estimate.hbm_written_bytes() < 1024 && !estimate.timeline_is_cut());
    assert!(LoadCost::all().iter().all(|&cost| estimate.load_us(cost) >= 0.0));
    let store = estimate.timeline().iter().find(|span| span.pipe() == Pipe::Mte3).unwrap();
    assert!(store.line() == 13 && store.start_us() < store.end_us() && !store.name().is_empty());
    let core = estimate.cores().iter().find(|time| time.core() == store.core()).unwrap();
    assert!(core.busy_us(Pipe::Mte3) > 0.0 && core.running_us() > 0.0);

    let Err(Error::Fault(fault)) = Launch::new(&program, &memory, Soc::default(), 1, &racing).run() else {
        panic!("the race was missed")
    };
    assert_eq!((fault.kind(), fault.core().kind(), fault.core().index()), (FaultKind::Race, CoreKind::Vector, 0));
    assert!(fault.lines().iter().any(|line| (line.file(), line.line()) == ("fill.cpp", 13)));
    assert!(fault.to_string().contains(fault.message()) && fault.help().is_some());

    let broken = compiler.compile(&Source::new("?", "broken.cpp", "broken"), &directory.path().join("broken"));
    assert!(matches!(broken, Err(Error::Compile { command: _, output: _, .. })));
    assert!(matches!(Compiler::new("no-such-compiler"), Err(Error::NoCompiler(_))));
    assert!(matches!(
        memory.allocate(Memory::CAPACITY + 1),
        Err(Error::OutOfMemory { requested: _, available: _, .. })
    ));
    assert!(matches!(out.write(34, &[0]), Err(Error::InvalidArgument(_))));
    Ok(())
}

#[test]
fn chips() -> Result<(), Error> {
    let names = "910B1 910B2 910B2C 910B3 910B4 910B4-1 910_9362 910_9372 910_9381 910_9382 910_9391 910_9392";
    for name in names.split(' ') {
        let soc: Soc = name.parse()?;
        assert!(Soc::all().contains(&soc) && soc.name().ends_with(name) && soc.to_string().contains(name));
        assert!(soc.vector_cores() == 2 * soc.cube_cores() && soc.clock_mhz() > 0 && soc.l2_bytes() > 0);
        assert!(soc.l2_bytes_per_second() > soc.hbm_bytes_per_second());
        assert!(soc.multiply_adds_per_second(4, true) > soc.multiply_adds_per_second(4, false));
    }
    assert_eq!(Soc::default(), "910B3".parse()?);
    Ok(())
}

#[allow(unused_imports)]
mod variants {
    use gemm_sim::Error::{DamagedProgram, Io};
    use gemm_sim::FaultKind::{
        Crash, CrossCore, Deadlock, Endless, Event, FieldRange, Misaligned, NotModelled, OutOfBounds, Overflow,
        StaleRead, UncleanExit, Uninitialized, UnitFlag, Unsupported, WrongCore,
    };
    use gemm_sim::KernelType::{CubeOnly, Mix0To1, Mix1To0, Mix1To1, Mix1To2};
    use gemm_sim::LoadCost::{
        Bursts, Bytes, HbmBandwidth, L2Bandwidth, Misalignment, Misses, PitchConflict, SameAddress,
    };
    use gemm_sim::Pipe::{Fix, M, Mte1, Mte2, S, V};
}
