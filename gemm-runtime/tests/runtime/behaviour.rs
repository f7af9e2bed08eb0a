//! What holds on every device. `ASCEND_GEMM_DEVICE` chooses the one that these run on. Where that is the
//! simulator, they run on a chip of each architecture.

use std::thread;

use gemm_dsl::{
    ArchKind, ColumnMajor, Counts, ElementType, FractalNz, Groups, In, InList, Kernel, KernelSpec, ListKind, Out,
    OutList, RowMajor, SplitM, f16, pack_nz,
};
use gemm_runtime::ErrorKind::Input;
use gemm_runtime::{Arguments, Device, DeviceName, Geometry, LaunchOptions, Module, Result, Stream};

use super::kernels::*;

fn on_each_chip(test: impl Fn(Device) -> Result<()>) -> Result<()> {
    let devices = match DeviceName::from_env()? {
        DeviceName::Simulator => {
            ArchKind::ALL.iter().map(|&arch| Device::simulator_for(arch)).collect::<Result<_>>()?
        }
        _ => vec![Device::from_env()?],
    };
    // A failed test shows what it has printed.
    devices.into_iter().inspect(|device| println!("on {device}")).try_for_each(test)
}

fn start(device: &Device, spec: &KernelSpec) -> Result<(Stream, Module)> {
    Ok((device.stream()?, device.load(&spec.with_arch(device.arch()))?))
}

#[test]
fn copies_reach_exactly_their_range() -> Result<()> {
    on_each_chip(|device| {
        let stream = device.stream()?;
        let mut buffer = stream.zeros::<i32>(6)?;
        stream.write(&mut buffer, 2, &[7, 8])?;
        assert_eq!(stream.download(&buffer)?, [0, 0, 7, 8, 0, 0]);
        assert_eq!(stream.download_range(&buffer, 3..5)?, [8, 0]);
        assert_eq!(stream.download(&stream.upload::<i8>(&[])?)?, [0_i8; 0]);
        assert_eq!(stream.download(&stream.zeros::<i8>(0)?)?, [0_i8; 0]);
        assert_error(stream.write(&mut buffer, 5, &[1, 2]), Input, "elements 5..7 are not inside a buffer of 6");
        assert_error(stream.write(&mut buffer, usize::MAX, &[1]), Input, "not inside");
        assert_error(stream.download_range(&buffer, 0..7), Input, "not inside");
        assert_error(stream.zeros::<f32>(usize::MAX), Input, "too many");
        assert_error(stream.upload_bytes(ElementType::F32, &[0; 6]), Input, "not a whole number");
        Ok(())
    })
}

#[test]
fn a_view_must_lie_inside_its_buffer() -> Result<()> {
    on_each_chip(|device| {
        let buffer = device.stream()?.zeros::<f16>(100)?;
        let view = |geometry: Geometry| buffer.view::<RowMajor>(geometry);
        view(Geometry::new(4, 10).leading(30))?;
        view(Geometry::new(10, 10).count(1000).stride(0))?;
        assert_error(view(Geometry::new(4, 10).leading(30).offset(1)), Input, "101 elements, but this one has 100");
        assert_error(view(Geometry::new(4, 10).leading(9)), Input, "at least 10, not 9");
        assert_error(view(Geometry::new(5, 10).count(3)), Input, "3 row-major 5x10 matrices need");
        assert_error(view(Geometry::new(usize::MAX, usize::MAX)), Input, "this one has 100");
        assert_error(view(Geometry::new(3, 1).leading(1 << 63)), Input, "this one has 100");
        assert_error(view(Geometry::new(0, 0).offset(usize::MAX)), Input, "this one has 100");
        assert_error(buffer.view::<ColumnMajor>(Geometry::new(10, 4).leading(9)), Input, "at least 10");
        assert_error(buffer.packed::<FractalNz>((10, 10)), Input, "pack it with pack_nz");
        assert_error(buffer.per_column_in(90..101), Input, "not inside");
        Ok(())
    })
}

#[test]
fn strides_are_read_at_each_launch_and_gaps_are_left_alone() -> Result<()> {
    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        let b = numbers(32 * 32, 2);
        let weights = stream.upload(&b)?;
        for leading in [32, 34] {
            let (a, geometry) = (numbers(3 + 16 * leading, leading), Geometry::new(16, 32).leading(leading).offset(3));
            let (input, mut expected) = (stream.upload(&a)?, filled(a.len(), 99.0));
            let mut c = stream.upload(&expected)?;
            stream.launch(
                &gemm,
                Gemm { a: input.view(geometry)?, b: weights.matrix(32, 32)?, c: c.view_mut(geometry)? },
            )?;
            for start in (0..16).map(|row| 3 + row * leading) {
                expected[start..][..32].copy_from_slice(&product(&a[start..][..32], &b, 32));
            }
            assert_eq!(stream.download(&c)?, expected);
        }
        Ok(())
    })
}

#[test]
fn a_warm_kernel_takes_an_empty_problem() -> Result<()> {
    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        round_trip(&stream, &gemm)?;
        let (a, b, mut c) = (stream.zeros(0)?, stream.zeros(32 * 32)?, stream.zeros(0)?);
        let arguments = Gemm { a: a.matrix(0, 32)?, b: b.matrix(32, 32)?, c: c.matrix_mut(0, 32)? };
        assert_eq!(gemm.requirements(&arguments, &LaunchOptions::new())?.blocks(), 0);
        stream.launch(&gemm, arguments)?;
        stream.synchronize()
    })
}

#[test]
fn arguments_are_matched_by_name_and_type() -> Result<()> {
    #[derive(Kernel)]
    struct Reordered<'a> {
        c: Out<'a, f16>,
        b: In<'a, f16>,
        a: In<'a, f16>,
    }
    #[derive(Kernel)]
    struct Transposed<'a> {
        a: In<'a, f16>,
        b: In<'a, f16, ColumnMajor>,
        c: Out<'a, f16>,
    }
    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        let (x, w) = (numbers(3 * 8, 1), numbers(8 * 5, 2));
        let (a, b, mut c) = (stream.upload(&x)?, stream.upload(&w)?, stream.zeros(15)?);
        stream.launch(&gemm, Reordered { c: c.matrix_mut(3, 5)?, b: b.matrix(8, 5)?, a: a.matrix(3, 8)? })?;
        assert_eq!(stream.download(&c)?, product(&x, &w, 8));
        let transposed = Transposed { a: a.matrix(3, 8)?, b: b.matrix(8, 5)?, c: c.matrix_mut(3, 5)? };
        assert_error(stream.launch(&gemm, transposed), Input, "but was given (a: In<f16>, b: In<f16, ColumnMajor>");

        let mut untyped = stream.zeros_as(ElementType::F16, 15)?;
        let operands = || {
            Ok::<_, gemm_runtime::Error>(Arguments::new().set("b", b.matrix::<RowMajor>(8, 5)?).matrix("a", &a, (3, 8)))
        };
        stream.launch(&gemm, operands()?.matrix_mut("c", &mut untyped, (3, 5)))?;
        assert_eq!(stream.download_bytes(&untyped)?, stream.download_bytes(&c)?);

        let mut wide = stream.zeros::<f32>(15)?;
        for (arguments, words) in [
            (operands()?, "c is missing"),
            (operands()?.scalar("alpha", 1.0), "there is no argument \"alpha\""),
            (operands()?.matrix("a", &a, (3, 8)), "a is given twice"),
            (operands()?.matrix("c", &b, (3, 5)), "c is given as a read-only f16 matrix"),
            (operands()?.matrix_mut("c", &mut wide, (3, 5)), "c is given as a writable f32 matrix"),
            (operands()?.matrix_mut("c", &mut untyped, (4, 5)), "c: a row-major 4x5 matrix needs"),
            (operands()?.matrix_mut("c", &mut c, (5, 3)), "`a` has 3 rows and `c` has 5 rows"),
        ] {
            assert_error(stream.launch(&gemm, arguments), Input, words);
        }
        Ok(())
    })
}

#[test]
fn memory_of_another_device_is_refused() -> Result<()> {
    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        let other = Device::simulator()?.stream()?;
        let (ours, theirs) = (stream.zeros(256)?, other.zeros(256)?);
        assert_error(
            multiply(&stream, &gemm, &ours, &theirs, &mut stream.zeros(256)?),
            Input,
            "b belongs to another device",
        );
        assert_error(
            multiply(&other, &gemm, &theirs, &theirs, &mut other.zeros(256)?),
            Input,
            "the module belongs to another",
        );
        assert_error(stream.download(&theirs), Input, "another device");
        assert_error(stream.tensor_list::<f16, RowMajor>([(theirs, (16, 16))]), Input, "tensor 0 of the list belongs");
        Ok(())
    })
}

#[test]
fn streams_and_copies_take_effect_in_program_order() -> Result<()> {
    on_each_chip(|device| {
        let (first, gemm) = start(&device, &Gemm::SPEC)?;
        let second = first.device().stream()?;
        let (mut ones, mut middle, mut last) = (first.upload(&filled(256, 1.0))?, first.zeros(256)?, first.zeros(256)?);
        multiply(&first, &gemm, &ones, &ones, &mut middle)?;
        multiply(&second, &gemm, &middle, &ones, &mut last)?;
        first.write(&mut ones, 0, &filled(256, 0.0))?;
        multiply(&first, &gemm, &ones, &ones, &mut middle)?;
        assert_eq!(first.download(&last)?, filled(256, 256.0));
        assert_eq!(second.download(&middle)?, filled(256, 0.0));
        Ok(())
    })
}

#[test]
fn threads_share_a_device_a_module_and_a_stream() -> Result<()> {
    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        thread::scope(|scope| {
            let work = || round_trip(&stream, &gemm).and_then(|()| round_trip(&stream.device().stream()?, &gemm));
            [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    })
}

#[test]
fn events_time_the_work_between_them() -> Result<()> {
    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        let (a, mut c) = (stream.zeros(256)?, stream.zeros(256)?);
        let before = stream.record()?;
        multiply(&stream, &gemm, &a, &a, &mut c)?;
        let after = stream.record()?;
        assert!(!after.elapsed_since(&before)?.is_zero());
        assert_error(before.elapsed_since(&after), Input, "earlier on the same stream");
        assert_error(after.elapsed_since(&stream.device().stream()?.record()?), Input, "the same stream");
        Ok(())
    })
}

#[test]
fn the_caller_may_choose_workspace_and_blocks() -> Result<()> {
    on_each_chip(|device| {
        // Where sums pass to the vector cores on the chip, only partial sums need a workspace.
        let spec =
            if device.arch().capacities().has_direct_paths { Scaled::SPEC.with_split_k(2) } else { Scaled::SPEC };
        let (stream, scaled) = start(&device, &spec)?;
        scaled_round_trip(&stream, &scaled)?;
        let (ones, scale, mut c) = (stream.upload(&filled(256, 1.0))?, stream.upload(&[3.0; 16])?, stream.zeros(256)?);
        let (a, b) = (ones.matrix(16, 16)?, ones.matrix(16, 16)?);
        macro_rules! arguments {
            () => {
                Scaled { a, b, c: c.matrix_mut(16, 16)?, scale: scale.per_row(), shift: 1.0 }
            };
        }
        let needs = scaled.requirements(&arguments!(), &LaunchOptions::new().blocks(2))?;
        assert_eq!(needs.blocks(), 2);
        let mut small = stream.uninitialized::<i8>(needs.workspace_bytes() - 1)?;
        let options = LaunchOptions::new().blocks(2).workspace(&mut small);
        assert_error(stream.launch_with(&scaled, arguments!(), options), Input, "but this launch needs");
        let too_many = stream.device().cube_cores() + 1;
        assert_error(stream.launch_with(&scaled, arguments!(), LaunchOptions::new().blocks(too_many)), Input, "blocks");

        let mut exact = stream.uninitialized::<i8>(needs.workspace_bytes())?;
        stream.launch_with(&scaled, arguments!(), LaunchOptions::new().blocks(2).workspace(&mut exact))?;
        drop(exact);
        assert_eq!(stream.download(&c)?, filled(256, 49.0));
        Ok(())
    })
}

#[test]
fn a_host_group_list_is_checked_before_the_launch() -> Result<()> {
    on_each_chip(|device| {
        let (stream, experts) = start(&device, &Experts::SPEC)?;
        let (x, w) = (numbers(8 * 32, 1), numbers(2 * 32 * 32, 2));
        let (a, b, mut c) = (stream.upload(&x)?, stream.upload(&w)?, stream.upload(&filled(8 * 32, 99.0))?);
        let mut launch = |counts: &[i64]| {
            let list = stream.upload_groups(counts)?;
            let (a, b) = (a.matrix(8, 32)?, b.matrices(2, 32, 32)?);
            stream.launch(&experts, Experts { a, b, c: c.matrix_mut(8, 32)?, groups: list.view() })
        };
        assert_error(launch(&[-1, 9]), Input, "entry 0");
        assert_error(launch(&[6, 6]), Input, "entry 1");
        assert_error(launch(&[1, 1, 1, 1]), Input, "4");
        launch(&[2, 3])?;
        let expected = [product(&x[..64], &w[..1024], 32), product(&x[64..160], &w[1024..], 32), filled(96, 99.0)];
        assert_eq!(stream.download(&c)?, expected.concat());

        assert_error(
            stream.upload_groups_as(ElementType::I32, ListKind::Counts, &[1 << 31]),
            Input,
            "too large for i32",
        );
        for (element, kind) in [(ElementType::I32, ListKind::Counts), (ElementType::I64, ListKind::Cumulative)] {
            let list = stream.upload_groups_as(element, kind, &[2, 3])?;
            let arguments =
                Arguments::new().matrix("a", &a, (8, 32)).matrix("b", &b, (2, 32, 32)).groups("groups", &list);
            assert_error(
                stream.launch(&experts, arguments.matrix_mut("c", &mut c, (8, 32))),
                Input,
                "groups is given as",
            );
        }
        Ok(())
    })
}

#[test]
fn lists_of_tensors_keep_their_members() -> Result<()> {
    #[derive(Kernel)]
    struct Listed<'a> {
        a: In<'a, f16>,
        b: InList<'a, f16, FractalNz>,
        c: OutList<'a, f16>,
        groups: Groups<'a, i32, SplitM, Counts>,
    }
    on_each_chip(|device| {
        let (stream, listed) = start(&device, &Listed::SPEC)?;
        let (x, w) = (numbers(5 * 24, 1), [numbers(24 * 40, 2), numbers(24 * 40, 3)]);
        let weight = Geometry::new(24, 40).packed();
        let packed = |w: &[f16]| Ok::<_, gemm_runtime::Error>((stream.upload(&pack_nz(w, 24, 40)?)?, weight));
        let b = stream.tensor_list([packed(&w[0])?, packed(&w[1])?])?;
        let mut c = stream.tensor_list([(stream.zeros(2 * 40)?, (2, 40)), (stream.zeros(3 * 40)?, (3, 40))])?;
        let (a, groups) = (stream.upload(&x)?, stream.upload_groups(&[2, 3])?);
        stream.launch(&listed, Listed { a: a.matrix(5, 24)?, b: b.view(), c: c.view_mut(), groups: groups.view() })?;
        drop((a, b, groups));
        let results = c.into_buffers();
        let other = stream.device().stream()?;
        assert_eq!(other.download(&results[0])?, product(&x[..48], &w[0], 24));
        assert_eq!(other.download(&results[1])?, product(&x[48..], &w[1], 24));
        Ok(())
    })
}

#[test]
fn a_forged_view_is_refused() -> Result<()> {
    use gemm_dsl::internal::{Owner, Shape, Value, View};
    use gemm_dsl::{KernelArgument, RowMajor};

    on_each_chip(|device| {
        let (stream, gemm) = start(&device, &Gemm::SPEC)?;
        let (ones, short) = (stream.upload(&filled(256, 1.0))?, stream.zeros::<f16>(255)?);
        let list = stream.tensor_list::<f16, RowMajor>((0..16).map(|_| (stream.zeros(1).unwrap(), (1, 1))))?;
        let (a, foreign): (_, Owner) = (ones.matrix(16, 16)?, std::sync::Arc::new(0));
        let whole = a.value();
        let Shape::Matrices(extent) = whole.shape else { panic!("{a:?}") };
        for forged in [
            Value { address: whole.address + 2, ..whole },
            Value { address: whole.address - 2, ..whole },
            Value { address: u64::MAX - 1, ..whole },
            Value { owner: None, ..whole },
            Value { owner: Some(&foreign), ..whole },
            Value { shape: whole.shape, ..short.per_row().value() },
            Value { shape: whole.shape, ..list.view().value() },
            Value { shape: Shape::List(&[extent]), ..whole },
        ] {
            let launched = stream.launch(&gemm, Gemm { a, b: a, c: View::from_value(forged) });
            assert_error(launched, Input, "c is not a view of a buffer");
        }
        Ok(())
    })
}
