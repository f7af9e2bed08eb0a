//! Each documented error of ACL, and what is usable after it.

use gemm_dsl::Kernel;
use gemm_runtime::ErrorKind::{Environment, Input, Kernel as WrongKernel};
use gemm_runtime::{Device, LoadOptions, Result};

use crate::child::*;
use crate::kernels::*;

#[test]
fn a_failure_of_any_call_is_reported_and_can_be_retried() {
    let session = || -> Result<()> {
        let device = Device::ascend(0)?;
        let (stream, scaled) = (device.stream()?, device.load(&Scaled::SPEC)?);
        let start = stream.record()?;
        scaled_round_trip(&stream, &scaled)?;
        stream.record()?.elapsed_since(&start).map(drop)
    };
    in_children(&GENERATIONS, &[], |control| {
        for (call, code, kind, meaning) in [
            ("aclInit", 100_037, Environment, "finalised"),
            ("aclrtGetDeviceCount", 507_899, Environment, "driver error"),
            ("aclrtSetDevice", 507_033, Environment, "could not be set up"),
            ("aclrtSetDevice", 107_001, Environment, "ASCEND_RT_VISIBLE_DEVICES"),
            ("aclrtSetDeviceSatMode", 123_456, Environment, "see CANN's log"),
            ("aclrtGetDevice", 107_002, Input, "no valid context"),
            ("aclrtSetCurrentContext", 107_002, Input, "no valid context"),
            ("aclGetDeviceCapability", 507_008, Environment, "SoC could not be identified"),
            ("aclrtCreateStream", 207_000, Environment, "lacks the feature"),
            ("rtGetC2cCtrlAddr", 207_000, Environment, "lacks the feature"),
            ("aclrtCreateEventWithFlag", 100_000, Input, "invalid parameter"),
            ("aclrtRecordEvent", 107_003, Input, "another context"),
            ("aclrtMalloc", 207_001, Environment, "out of device memory"),
            ("aclrtMemcpy", 507_053, Environment, "memory fault"),
            ("aclrtMemset", 507_054, Environment, "ECC"),
            ("standInLaunch", 107_000, Input, "the launch failed"),
            ("aclrtSynchronizeEventWithTimeout", 507_047, WrongKernel, "did not end in time"),
            ("aclrtEventElapsedTime", 107_000, Input, "invalid parameter"),
        ] {
            control.fail(call, code);
            // A new thread has no context, so every call is needed.
            let error = assert_error(std::thread::spawn(session).join().unwrap(), kind, meaning);
            assert_eq!(error.acl_code(), Some(code));
            assert!(error.to_string().contains(&format!("ACL says: injected into {call}")), "{error}");
        }
        control.fail("aclrtGetSocName", 507_008);
        assert_error(session(), Environment, "aclrtGetSocName gave no name");
        session()
    });
}

#[test]
fn a_core_fault_ends_its_stream_but_not_the_device() {
    in_children(&GENERATIONS, &[], |control| {
        let device = Device::ascend(0)?;
        let gemm = device.load(&Gemm::SPEC)?;
        for (code, meaning) in [
            (507_014, "AI core timeout"),
            (507_015, "AI core exception"),
            (507_034, "vector core timeout"),
            (507_035, "vector core exception"),
        ] {
            let stream = device.stream()?;
            control.fail("kernel", code);
            assert_error(round_trip(&stream, &gemm), WrongKernel, meaning);
            assert_error(round_trip(&stream, &gemm), WrongKernel, "this stream has failed, so make a new one");
            assert_error(stream.synchronize(), WrongKernel, meaning);
            drop(stream);
            round_trip(&device.stream()?, &gemm)?;
        }
        assert_eq!(control.calls("aclrtMalloc"), control.calls("aclrtFree"));
        Ok(())
    });
}

#[test]
fn a_fault_reaches_whichever_stream_reads_its_output() {
    in_child(|control| {
        let device = Device::ascend(0)?;
        let (writer, reader, gemm) = (device.stream()?, device.stream()?, device.load(&Gemm::SPEC)?);
        let (ones, mut c) = (writer.upload(&filled(256, 1.0))?, writer.zeros(256)?);
        control.fail("kernel", 507_015);
        multiply(&writer, &gemm, &ones, &ones, &mut c)?;
        let end = writer.record()?;
        end.elapsed_since(&end)?;
        // An allocation lets go of what an idle stream holds, and ACL calls a faulted stream idle too.
        for _ in 0..100 {
            writer.zeros::<i8>(1)?;
        }
        assert_error(reader.download_range(&c, 0..1), WrongKernel, "AI core exception");

        // A refused launch leaves nothing for other streams to trip over.
        assert_error(multiply(&writer, &gemm, &ones, &ones, &mut c), WrongKernel, "make a new one");
        multiply(&reader, &gemm, &ones, &ones, &mut c)?;
        assert_eq!(reader.download(&c)?, filled(256, 16.0));
        Ok(())
    });
}

#[test]
fn a_broken_kernel_is_named_in_the_error() {
    in_child(|_| {
        let text = gemm_codegen::generate(&Gemm::SPEC)?.to_string();
        let hanging: Vec<_> =
            text.lines().filter(|line| !(line.contains("SetFlag") && line.contains("MTE2_MTE1"))).collect();
        let device = Device::ascend(0)?;
        let edited = device.load_with(&Gemm::SPEC, &LoadOptions::new().source("edited.cpp", hanging.join("\n")))?;
        let error = assert_error(round_trip(&device.stream()?, &edited), WrongKernel, "fault kernel_name=gemm_kernel_");
        assert_eq!(error.acl_code(), Some(507_014));
        round_trip(&device.stream()?, &device.load(&Gemm::SPEC)?)
    });
}

#[test]
fn a_kernel_that_outlasts_the_timeout_keeps_its_memory() {
    in_children(&[LATEST], &[("ASCEND_GEMM_TIMEOUT", "0.05")], |control| {
        let device = Device::ascend(0)?;
        let (slow, hung, gemm) = (device.stream()?, device.stream()?, device.load(&Gemm::SPEC)?);
        let (ones, mut c) = (slow.upload(&filled(256, 1.0))?, slow.zeros(256)?);
        control.hold(true);
        multiply(&slow, &gemm, &ones, &ones, &mut c)?;
        assert_error(slow.download(&c), WrongKernel, "waited 50 ms");
        assert_error(round_trip(&hung, &gemm), WrongKernel, "may still be running");
        drop(hung);
        assert_eq!((control.calls("aclrtDestroyStream"), control.calls("aclrtFree")), (0, 0));
        // A stream that holds no memory has no reason to stay, but the plain call would wait for its work.
        let idle = device.stream()?;
        idle.record()?;
        drop(idle);
        assert_eq!((control.calls("aclrtDestroyStreamForce"), control.calls("aclrtDestroyStream")), (1, 0));

        control.hold(false);
        let late = (0..1000).find_map(|_| slow.download(&c).ok());
        assert_eq!(late, Some(filled(256, 16.0)));
        Ok(())
    });
}

#[test]
fn a_warm_launch_that_was_not_queued_fails_the_next_wait() {
    in_child(|control| {
        let device = Device::ascend(0)?;
        let (losing, other, idle, gemm) =
            (device.stream()?, device.stream()?, device.stream()?, device.load(&Gemm::SPEC)?);
        [&losing, &other, &idle].into_iter().try_for_each(|stream| round_trip(stream, &gemm))?;
        let (ones, mut c, mut d) = (losing.upload(&filled(256, 1.0))?, losing.zeros(256)?, other.zeros(256)?);
        multiply(&other, &gemm, &ones, &ones, &mut d)?;
        control.fail("standInLaunch", 107_000);
        multiply(&losing, &gemm, &ones, &ones, &mut c)?;
        // The error is the thread's, so either stream may have lost the launch.
        assert_error(other.synchronize(), Input, "a launch since the last wait");
        assert_error(losing.download(&c), Input, "a launch since the last wait");
        round_trip(&idle, &gemm)
    });
}

#[test]
fn a_stream_that_another_thread_waits_for_has_each_launch_checked() {
    in_child(|control| {
        let device = Device::ascend(0)?;
        let (stream, gemm) = (device.stream()?, device.load(&Gemm::SPEC)?);
        let (ones, mut c) = (stream.upload(&filled(256, 1.0))?, stream.zeros(256)?);
        (0..2).try_for_each(|_| multiply(&stream, &gemm, &ones, &ones, &mut c))?;
        std::thread::scope(|scope| scope.spawn(|| stream.synchronize()).join().unwrap())?;
        control.fail("standInLaunch", 107_000);
        assert_error(multiply(&stream, &gemm, &ones, &ones, &mut c), Input, "the launch failed");
        Ok(())
    });
}

#[test]
fn an_error_left_by_other_code_is_not_blamed_on_a_launch() {
    in_child(|control| {
        let device = Device::ascend(0)?;
        let (stream, gemm) = (device.stream()?, device.load(&Gemm::SPEC)?);
        for _cold_and_warm in 0..2 {
            control.fail("aclrtMalloc", 207_001);
            assert_error(stream.zeros::<i8>(1), Environment, "cannot allocate 1 bytes");
            round_trip(&stream, &gemm)?;
        }
        Ok(())
    });
}
