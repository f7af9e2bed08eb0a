//! Queued work: what it keeps alive, what it costs, and where it goes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::thread;

use gemm_dsl::{Kernel, PolicyKind, Tile};
use gemm_runtime::ErrorKind::Input;
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::{Device, LaunchOptions};

use crate::child::*;
use crate::kernels::*;

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn whatever_a_queued_launch_uses_may_be_dropped() {
    in_child(|control| {
        let device = Device::ascend(0)?;
        let stream = device.stream()?;
        let (mut grouped, mut scaled) = (stream.zeros(4 * 16)?, stream.zeros(4 * 16)?);
        control.hold(true);
        {
            let (ones, scale) = (stream.upload(&filled(2 * 256, 1.0))?, stream.upload(&[2.0; 4])?);
            let (list, mut workspace) = (stream.upload_groups(&[2, 2])?, stream.uninitialized::<i8>(1 << 24)?);
            let (a, b) = (ones.matrix(4, 16)?, ones.matrices(2, 16, 16)?);
            stream.launch(
                &device.load(&Experts::SPEC)?,
                Experts { a, b, c: grouped.matrix_mut(4, 16)?, groups: list.view() },
            )?;
            let arguments =
                Scaled { a, b: ones.matrix(16, 16)?, c: scaled.matrix_mut(4, 16)?, scale: scale.per_row(), shift: 0.0 };
            stream.launch_with(
                &device.load(&Scaled::SPEC)?,
                arguments,
                LaunchOptions::new().workspace(&mut workspace),
            )?;
        }
        let _newer = stream.upload(&filled(2 * 256, 7.0))?;
        assert_eq!(control.calls("aclrtFree"), 0);
        control.hold(false);
        assert_eq!([stream.download(&grouped)?, stream.download(&scaled)?], [filled(64, 16.0), filled(64, 32.0)]);
        assert_eq!(control.calls("aclrtFree"), 4);
        Ok(())
    });
}

#[test]
fn a_loop_that_never_waits_does_not_fill_the_device() {
    in_children(&[LATEST], &[("STAND_IN_MEMORY", "4096")], |_| {
        let device = Device::ascend(0)?;
        let (stream, gemm) = (device.stream()?, device.load(&Gemm::SPEC)?);
        let mut c = stream.zeros(256)?;
        for value in 0..20 {
            let a = stream.upload(&filled(256, (value % 8) as f32))?;
            multiply(&stream, &gemm, &a, &a, &mut c)?;
        }
        assert_eq!(stream.download(&c)?, filled(256, 144.0));
        Ok(())
    });
}

#[test]
fn a_warm_launch_neither_logs_nor_allocates_even_on_the_host() {
    in_child(|control| {
        let device = Device::ascend(0)?;
        let (stream, scaled) = (device.stream()?, device.load(&Scaled::SPEC)?);
        scaled_round_trip(&stream, &scaled)?;
        let (ones, scale, mut c) = (stream.zeros(256)?, stream.zeros(16)?, stream.zeros(256)?);
        let (a, b) = (ones.matrix(16, 16)?, ones.matrix(16, 16)?);
        control.discard_launches(true);
        let acl_calls = || {
            ["aclrtMalloc", "aclrtMemcpy", "aclrtSynchronizeStreamWithTimeout", "aclrtGetLastError"]
                .map(|name| control.calls(name))
        };
        let before = (acl_calls(), ALLOCATIONS.get());
        for _ in 0..1000 {
            stream.launch(&scaled, Scaled { a, b, c: c.matrix_mut(16, 16)?, scale: scale.per_row(), shift: 0.5 })?;
        }
        assert_eq!((ALLOCATIONS.get(), acl_calls()), (before.1, before.0));
        assert_eq!(control.calls("standInLaunch"), 1001);
        Ok(())
    });
}

#[test]
fn threads_work_on_two_devices_at_once() {
    in_child(|control| {
        let devices = [Device::ascend(0)?, Device::ascend(1)?];
        let modules = [devices[0].load(&Scaled::SPEC)?, devices[1].load(&Scaled::SPEC)?];
        thread::scope(|scope| {
            let work = || modules.iter().try_for_each(|module| scaled_round_trip(&module.device().stream()?, module));
            [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_error(scaled_round_trip(&devices[0].stream()?, &modules[1]), Input, "another device (npu:1)");
        scaled_round_trip(&Device::ascend(1)?.stream()?, &modules[1])?;
        assert_eq!((control.calls("aclInit"), control.calls("aclrtSetDeviceSatMode")), (1, 2));

        gemm_runtime::internal::shut_down()?;
        assert_eq!(control.calls("aclFinalize"), 0, "devices are still in use");
        drop((devices, modules));
        gemm_runtime::internal::shut_down()?;
        assert_eq!((control.calls("aclrtResetDevice"), control.calls("aclFinalize")), (2, 1));
        Ok(())
    });
}

#[test]
fn kernels_with_all_core_barriers_never_start_together() {
    let versions = ["8.2.RC1", "9.0.0", LATEST];
    in_children(&versions, &[], |control| {
        let device = Device::ascend(0)?;
        let spec = Gemm::SPEC.with_split_k(2);
        let (streams, gemm) = ([device.stream()?, device.stream()?], device.load(&spec)?);
        let ones = streams[0].upload(&filled(256, 1.0))?;
        let mut results = [0, 0, 1, 0].map(|stream| (&streams[stream], streams[stream].zeros(256).unwrap()));
        control.hold(true);
        results.iter_mut().try_for_each(|(stream, c)| multiply(stream, &gemm, &ones, &ones, c))?;
        control.hold(false);
        assert!(results.iter().all(|(stream, c)| stream.download(c).unwrap() == filled(256, 16.0)));

        // Only a change of stream takes an event, and none where the device keeps such kernels apart.
        let compiles = std::fs::read_to_string(std::env::var("ASCEND_HOME_PATH").unwrap() + "/bisheng.log").unwrap();
        let waits = if compiles.contains("HAS_SCHEDMODE") { 0 } else { 2 };
        assert_eq!(control.calls("aclrtStreamWaitEvent"), waits);
        Ok(())
    });
}

#[test]
fn a_launch_keeps_to_the_core_limit_of_its_stream() {
    in_child(|control| {
        let (context, handle) = (control.set_device(0), control.create_stream());
        // SAFETY: the stand-in's handles last as long as the process.
        let stream = unsafe { Device::borrow_context(context)?.borrow_stream(handle)? };
        let (tile, problem) = (Tile::new(16, 16, 16), Problem::new(64, 128, 16));
        let small = Gemm::SPEC.with_policy(PolicyKind::Small);
        control.limit(handle, [6, 8]);
        for (spec, blocks, expected) in [
            (Gemm::SPEC.with_l1(tile), None, 6),
            (Scaled::SPEC.with_l1(tile), None, 4),
            (Gemm::SPEC.with_l1(tile), Some(9), 9),
            (small, None, 6),
            // With this tile the kernel needs its eight cores.
            (small.with_l1(Tile::new(32, 32, 16)), None, 8),
        ] {
            let case = Case::new(&spec, &problem, Fill::WholeNumbers, 0)?;
            case.check(&stream, &stream.device().load(&spec)?, LaunchOptions::new().blocks(blocks))?;
            assert_eq!(control.last_launch().1, expected, "{spec:?}");
        }
        Ok(())
    });
}
