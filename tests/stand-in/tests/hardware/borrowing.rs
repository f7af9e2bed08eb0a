//! Inside a host that owns ACL.

use gemm_dsl::{Kernel, f16};
use gemm_runtime::ErrorKind::Input;
use gemm_runtime::{Device, LaunchOptions};

use crate::child::*;
use crate::kernels::*;

#[test]
fn a_host_keeps_its_context_its_modes_and_what_it_lent() {
    in_children(&GENERATIONS, &[], |control| {
        let lent = control.set_device(1);
        let (first, second, memory) = (control.create_stream(), control.create_stream(), control.allocate(1024));
        let own = control.set_device(0);
        {
            // SAFETY: the stand-in's contexts, streams and memory last as long as the process.
            let (device, streams, mut a, mut c) = unsafe {
                let device = Device::borrow_context(lent)?;
                let streams = [device.borrow_stream(first)?, device.borrow_stream(second)?];
                let (a, c) = (device.borrow_buffer(memory, 256)?, device.borrow_buffer(memory.byte_add(512), 256)?);
                (device, streams, a, c)
            };
            let gemm = device.load(&Gemm::SPEC)?;
            for (stream, handle, value) in [(&streams[0], first, 1.0), (&streams[1], second, 2.0)] {
                stream.write(&mut a, 0, &filled(256, value))?;
                multiply(stream, &gemm, &a, &a, &mut c)?;
                assert_eq!(control.last_launch().0, handle);
                assert_eq!(stream.download(&c)?, filled(256, 16.0 * value * value));
            }
            assert_eq!(Device::ascend(1)?.name(), device.name());
        }
        gemm_runtime::internal::shut_down()?;
        assert_eq!(control.current_context(), own);
        for call in ["aclrtFree", "aclrtDestroyStream", "aclrtResetDevice", "aclrtSetDeviceSatMode", "aclFinalize"] {
            assert_eq!(control.calls(call), 0, "{call}");
        }
        Ok(())
    });
}

#[test]
fn borrowed_memory_that_overlaps_an_output_is_refused() {
    in_child(|control| {
        let context = control.set_device(0);
        let memory = control.allocate(1 << 24);
        // SAFETY: the stand-in's context lasts as long as the process.
        let device = unsafe { Device::borrow_context(context)? };
        // SAFETY: so does its memory, and each range lies inside it.
        let at = |offset, len| unsafe { device.borrow_buffer::<f16>(memory.byte_add(offset), len) };
        let (stream, gemm, scaled) = (device.stream()?, device.load(&Gemm::SPEC)?, device.load(&Scaled::SPEC)?);
        let (a, b) = (at(1024, 256)?, at(4096, 256)?);
        for (offset, words) in [(1024, "overlaps a"), (514, "overlaps a"), (1534, "overlaps a"), (4096, "overlaps b")] {
            assert_error(
                multiply(&stream, &gemm, &a, &b, &mut at(offset, 256)?),
                Input,
                &format!("c is written, but {words}"),
            );
        }
        let (scale, mut c, mut workspace) = (stream.zeros(16)?, stream.zeros(256)?, at(4096, 1 << 22)?);
        let arguments = Scaled {
            a: a.matrix(16, 16)?,
            b: b.matrix(16, 16)?,
            c: c.matrix_mut(16, 16)?,
            scale: scale.per_row(),
            shift: 0.0,
        };
        let launched = stream.launch_with(&scaled, arguments, LaunchOptions::new().workspace(&mut workspace));
        assert_error(launched, Input, "the workspace is written, but overlaps b");
        assert_error(at(1, 1), Input, "cannot be the address");
        assert_eq!(control.calls("standInLaunch"), 0);
        Ok(())
    });
}

#[test]
fn a_captured_launch_keeps_its_shape_and_reads_new_counts() {
    in_child(|control| {
        let (context, handle) = (control.set_device(0), control.create_stream());
        // SAFETY: the stand-in's handles last as long as the process, and the graphs are dropped before the buffers.
        let stream = unsafe { Device::borrow_context(context)?.borrow_stream(handle)? };
        let experts = stream.device().load(&Experts::SPEC)?;
        let (x, w) =
            (stream.upload(&filled(8 * 16, 1.0))?, stream.upload(&[filled(256, 1.0), filled(256, 2.0)].concat())?);
        let (mut counts, mut y) = (stream.upload(&[4, 0])?, stream.zeros(8 * 16)?);
        let graphs = [4, 8].map(|m| {
            let (a, b, c) = (x.matrix(m, 16).unwrap(), w.matrices(2, 16, 16).unwrap(), y.matrix_mut(m, 16).unwrap());
            control.capture(|| stream.launch(&experts, Experts { a, b, c, groups: counts.groups() }).unwrap())
        });
        stream.write(&mut counts, 0, &[1, 3])?;
        control.replay(graphs[0], handle);
        assert_eq!(stream.download(&y)?, [filled(16, 16.0), filled(48, 32.0), filled(64, 0.0)].concat());
        control.drop_graphs();
        Ok(())
    });
}
