//! `check`, `profile` and `tune`.

use std::error::Error;

use gemm_dsl::{ElementType, KernelSpec, PolicyKind, Tile};
use gemm_runtime::check::{Case, Fill, HostTensor, Operands, Problem, Tensors};
use gemm_runtime::profile::{Bottleneck, Bound, CoreKind, Pipe, ProfileOptions, profile};
use gemm_runtime::tune::{TuneOptions, tune};
use gemm_runtime::{Device, LaunchOptions};

type Outcome = Result<(), Box<dyn Error>>;

fn gemm() -> KernelSpec {
    KernelSpec::from_toml("name = 'gemm'\nargs = { a = 'f32', b = 'f32', c = 'f32' }").unwrap()
}

#[test]
fn problems() -> Outcome {
    let batch = "2x3x4".parse::<Problem>()?.with_batch(5).with_broadcast("b").with_gap(1);
    assert_eq!((batch.m(), batch.n(), batch.k(), batch.shape(), batch.batch()), (2, 3, 4, [2, 3, 4], 5));
    let grouped = Problem::new(8, 3, 4).with_groups(&[3, 5]).with_group_order(&[1, 0]);
    assert_eq!((grouped.groups(), batch.groups()), (Some(&[3, 5][..]), None));
    assert!(grouped.to_string().contains("8x3x4"));

    let list = "{ type = 'f32', list = true }";
    let lists = KernelSpec::from_toml(&format!("args = {{ a = {list}, b = {list}, c = {list} }}"))?;
    let problem = Problem::unrelated(&[[1, 2, 3], [4, 5, 6]]);
    let case = Case::new(&lists, &problem, Fill::Random, 0)?;
    assert_eq!(case.tensors().keys().collect::<Vec<_>>(), ["a.0", "a.1", "b.0", "b.1", "c.0", "c.1"]);
    assert_eq!(Problem::of(&lists, case.tensors(), None)?, problem);
    Ok(())
}

#[test]
fn host_tensors_through_a_kernel() -> Outcome {
    let a = HostTensor::new(&[2], &[1.0_f32, 2.0])?.reshaped(&[1, 2])?;
    assert_eq!(HostTensor::from_bytes(a.element(), a.shape(), a.bytes().to_vec())?, a);
    let b = HostTensor::from_fn(ElementType::F32, &[1, 2], || 3.0)?.transposed()?;
    let inputs = Tensors::from([("a".into(), a), ("b".into(), b)]);
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&gemm())?);
    let mut operands = Operands::upload(&stream, &gemm(), &Problem::of(&gemm(), &inputs, None)?, &inputs)?;
    operands.launch(&stream, &kernel, LaunchOptions::new())?;
    assert_eq!(operands.download(&stream)?["c"].values().collect::<Vec<_>>(), [9.0]);

    let case = Case::new(&gemm(), &Problem::new(3, 5, 7), Fill::WholeNumbers, 1)?;
    let mut operands = case.upload(&stream)?;
    stream.launch(&kernel, operands.arguments())?;
    let accuracy = case.compare(&operands.download(&stream)?)?;
    assert_eq!((accuracy.compared(), accuracy.exact(), accuracy.undefined()), (15, 15, 0));
    assert!(accuracy.largest_error() == 0.0 && accuracy.largest_value() > 0.0 && !accuracy.to_string().is_empty());
    assert_eq!(case.check(&stream, &kernel, LaunchOptions::new())?, accuracy);
    Ok(())
}

#[test]
fn a_profile() -> Outcome {
    let (device, spec) = (Device::simulator()?, gemm().with_policy(PolicyKind::Small));
    let (problem, tile) = (Problem::new(32, 32, 32), Tile::new(16, 32, 32));
    let options = ProfileOptions::new().blocks(2).tile(tile).warm(false).timeline(true);
    let profile = profile(&device.load(&spec)?, &problem, options)?;
    assert_eq!((profile.blocks(), profile.tile(), profile.working_cores()), (2, tile, 2));

    let bound = Bound::new(&spec, &problem, device.soc())?;
    assert_eq!((profile.bound(), bound.bytes(), bound.us()), (bound, 3 * 4096, bound.cube_us().max(bound.memory_us())));
    assert!(profile.estimated_us() >= bound.us() && profile.estimated_us() == profile.estimate().total_us());
    assert!([profile.peak_share(), profile.hbm_share(), profile.balance()].iter().all(|share| *share > 0.0));
    assert!(profile.busy_shares().any(|(kind, pipe, share)| (kind, pipe) == (CoreKind::Cube, Pipe::M) && share > 0.0));
    assert!(![profile.bottleneck().name(), &profile.advice(), &profile.to_string()].contains(&""));

    let (mut trace, mut svg) = (Vec::new(), Vec::new());
    profile.write_trace(&mut trace)?;
    profile.write_svg(&mut svg)?;
    assert!(String::from_utf8(trace)?.contains("traceEvents") && String::from_utf8(svg)?.contains("<svg"));

    use Bottleneck::{Cube, Hbm, IdleCores, L0Loads, Launch, Loads, Scalar, Stalls, Stores, Vector};
    let names = [Launch, Hbm, IdleCores, Cube, Loads, L0Loads, Stores, Vector, Scalar, Stalls].map(Bottleneck::name);
    assert_eq!(names.join(" "), "launch hbm idle_cores cube loads l0_loads stores vector scalar stalls");
    Ok(())
}

#[test]
fn a_search() -> Outcome {
    let options = TuneOptions::new().blocks(None).warm(true).batch_invariant(true).progress(false);
    let tuned = tune(&Device::simulator()?, &gemm(), &Problem::new(16, 16, 16), options)?;
    assert_eq!((tuned.given().spec(), tuned.best().measured_us()), (&gemm(), None));
    assert_eq!(tuned.best().spec().arguments(), gemm().arguments());
    assert!((tuned.bound().us()..=tuned.given().estimated_us()).contains(&tuned.best().estimated_us()));
    assert!(tuned.estimates() > 0);
    Ok(())
}
