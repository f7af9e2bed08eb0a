//! Profiles: bounds, bottlenecks and timelines.

use gemm_dsl::KernelSpec;
use gemm_runtime::check::Problem;
use gemm_runtime::internal::catalogue;
use gemm_runtime::profile::{Bottleneck, Bound, Pipe, Profile, ProfileOptions, Regime, profile};
use gemm_runtime::{Device, ErrorKind, Module, SimulatorOptions, Soc};

const HALVES: &str = "[args]\na = 'f16'\nb = { type = 'f16', layout = 'column-major' }\nc = 'f16'";

fn load(settings: &str) -> Module {
    Device::simulator().unwrap().load(&KernelSpec::from_toml(&format!("{settings}\n{HALVES}")).unwrap()).unwrap()
}

fn cold(kernel: &Module, shape: &str) -> Profile {
    profile(kernel, &shape.parse().unwrap(), ProfileOptions::new()).unwrap()
}

#[test]
fn the_bound_counts_only_what_takes_part() {
    let groups = "groups = { type = 'i64', split = 'm', list = 'counts' }";
    let spec = KernelSpec::from_toml(&format!("{HALVES}\n{groups}")).unwrap();
    let bound = Bound::new(&spec, &Problem::new(100, 64, 32).with_groups(&[10, 0, 6]), Soc::default()).unwrap();
    assert_eq!(bound.bytes(), 2 * (16 * 32 + 2 * 32 * 64 + 16 * 64));
    assert!((bound.cube_us() * (20.0 * 4096.0 * 1800.0) - 16.0 * 64.0 * 32.0).abs() < 1e-6);
}

#[test]
fn the_peak_follows_the_chip_and_the_element_type() {
    // Along k in a cycle, for each of 16 x 16 results.
    for (soc, settings, [a, b, c], depth) in [
        ("910B3", "", ["f32", "f32", "f32"], 4.0),
        ("910B3", "", ["i4", "i4", "i32"], 64.0),
        ("950PR_9589", "", ["bf16", "bf16", "bf16"], 16.0),
        ("950PR_9589", "", ["bf16", "f8e4m3", "bf16"], 16.0),
        ("950PR_9589", "", ["f32", "f32", "f32"], 1.0),
        ("950PR_9589", "hf32 = true", ["f32", "f32", "f32"], 8.0),
        ("950PR_9579", "", ["i8", "i8", "i32"], 32.0),
        ("950PR_9589", "", ["f8e4m3", "f8e4m3", "bf16"], 32.0),
    ] {
        let soc: Soc = soc.parse().unwrap();
        let text = format!("arch = '{}'\n{settings}\nargs = {{ a = '{a}', b = '{b}', c = '{c}' }}", soc.architecture());
        let bound = Bound::new(&KernelSpec::from_toml(&text).unwrap(), &Problem::new(16, 16, 64), soc).unwrap();
        let cycles = bound.cube_us() * f64::from(soc.cube_cores() * soc.clock_mhz());
        assert!((cycles - 64.0 / depth).abs() < 1e-9, "{cycles} cycles for {text}");
    }
    let (spec, soc) = (KernelSpec::from_toml(HALVES).unwrap(), "950PR_9589".parse().unwrap());
    assert!(Bound::new(&spec, &Problem::new(1, 1, 1), soc).unwrap_err().to_string().contains("such as a 910B3"));
}

#[test]
fn every_kind_of_kernel_has_an_estimate_above_its_bound() {
    for sample in catalogue() {
        let device = Device::simulator_for(sample.spec.arch()).unwrap();
        let options = ProfileOptions::new().blocks(sample.blocks);
        let found = profile(&device.load(&sample.spec).unwrap(), &sample.problem, options).unwrap();
        let (estimate, bound) = (found.estimate(), found.bound());
        assert!(estimate.hbm_read_bytes() + estimate.hbm_written_bytes() >= bound.bytes(), "{found}");
        assert!(estimate.cube_peak_us() >= 0.999 * bound.cube_us(), "{found}");
        assert!(found.estimated_us() > bound.us() && found.busy_shares().all(|(.., share)| share < 1.0), "{found}");
    }
}

#[test]
fn no_shape_beats_its_bound_warm_or_cold() {
    let kernel = load("policy = { kind = 'preload', a_depth = 512, shuffle_k = true }");
    for shape in ["1x1x1", "8x20480x7168", "2560x2560x1536", "16384x8192x16", "5x7x0", "40960x16x1024"] {
        let warm = profile(&kernel, &shape.parse().unwrap(), ProfileOptions::new().warm(true)).unwrap();
        for found in [cold(&kernel, shape), warm] {
            assert!(found.estimated_us() > found.bound().us() && found.hbm_share() < 1.0, "{found}");
        }
    }
}

#[test]
fn the_bottleneck_is_named_and_its_remedy_helps() {
    let cases = [
        ("", "8x256x7168", Bottleneck::IdleCores, "split_k", "policy = { split_k = 14 }"),
        ("", "2560x2560x2047", Bottleneck::Loads, "padding", "padding = 256"),
        ("policy = { stages = 1 }", "2560x2560x1536", Bottleneck::Stalls, "more stages", ""),
    ];
    for (settings, shape, bottleneck, advice, remedy) in cases {
        let before = cold(&load(settings), shape);
        assert!(before.bottleneck() == bottleneck && before.advice().contains(advice), "{before}");
        assert!(cold(&load(remedy), shape).estimated_us() < 0.7 * before.estimated_us(), "{before}");
    }
    let (together, staggered) =
        (cold(&load(""), "1280x2048x2048"), cold(&load("policy = { shuffle_k = true }"), "1280x2048x2048"));
    assert!(
        together.advice().contains("shuffle_k") && staggered.estimated_us() < 0.9 * together.estimated_us(),
        "{together}\n{staggered}"
    );
    let kernel = load("");
    for (shape, bottleneck) in [("16x16x16", Bottleneck::Launch), ("8x20480x7168", Bottleneck::Hbm)] {
        assert_eq!(cold(&kernel, shape).bottleneck(), bottleneck, "{shape}");
    }
}

#[test]
fn an_estimate_depends_on_neither_the_name_nor_the_timeline() {
    let problem = Problem::new(700, 1500, 900);
    let plain = profile(&load(""), &problem, ProfileOptions::new()).unwrap();
    let drawn = profile(&load("name = 'other'"), &problem, ProfileOptions::new().timeline(true)).unwrap();
    assert_eq!(plain.estimated_us(), drawn.estimated_us());
    assert!(plain.estimate().timeline().is_empty());

    for core in drawn.estimate().cores() {
        for pipe in [Pipe::Mte2, Pipe::Mte1, Pipe::M, Pipe::Fix] {
            let lane =
                drawn.estimate().timeline().iter().filter(|span| (span.core(), span.pipe()) == (core.core(), pipe));
            let (end, busy) = lane.fold((0.0, 0.0), |(end, busy), span| {
                assert!(span.start_us() >= end - 1e-9, "spans overlap on {pipe}");
                (span.end_us(), busy + span.end_us() - span.start_us())
            });
            assert!(end <= drawn.estimated_us() && (busy - core.busy_us(pipe)).abs() < 1e-6);
        }
    }
}

#[test]
fn a_problem_that_cannot_run_is_refused() {
    let kernel = load("");
    for (problem, cause) in [
        (Problem::new(0, 8, 8), "nothing to compute"),
        (Problem::new(100_000, 100_000, 100_000), "at most 33554432"),
        (Problem::new(1 << 20, 1 << 20, 8), "bytes"),
    ] {
        let error = profile(&kernel, &problem, ProfileOptions::new()).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_profile_gives_its_regimes_error_unless_nothing_like_it_was_measured() {
    let plain = load("");
    let shapes = ["64x64x64", "2000x2000x1001", "8x8192x8192", "2048x2048x2048"];
    let profiles = shapes.map(|shape| cold(&plain, shape));
    assert_eq!(profiles.each_ref().map(Profile::regime), Regime::all());
    let [short, .., dense] = profiles.each_ref().map(|each| each.error_band().unwrap());
    assert!(short.p90() > dense.p90() && dense.p90() > dense.median());
    assert!(profiles[3].to_string().contains(&format!("of {} measured dense launches", dense.launches())));

    // The auto policy is judged by the kernel that it picks.
    let auto = load("policy = 'auto'");
    let streamed = cold(&auto, "4096x512x7168");
    assert_eq!((streamed.unmeasured(), streamed.error_band()), (vec!["stream-K"], None));
    assert!(streamed.to_string().contains("unknown, as no measurement covers: stream-K"));
    assert!(cold(&auto, "64x64x64").error_band().is_some());
}

#[test]
fn a_950_has_error_bands_of_its_own_and_none_for_a_chip_that_was_not_measured() {
    let spec = KernelSpec::from_toml(&format!("arch = 'ascend-950'\n{HALVES}")).unwrap();
    let on = |soc: &str| {
        Device::simulator_with(SimulatorOptions::new().soc(soc.parse().unwrap())).unwrap().load(&spec).unwrap()
    };
    let (kernel, shape) = (on("950PR_9589"), "2048x2048x2048");
    let (dense, on_a2) = (cold(&kernel, shape), cold(&load(""), shape));
    let band = dense.error_band().unwrap();
    assert!(dense.regime() == on_a2.regime() && Some(band) != on_a2.error_band());
    assert!(dense.to_string().contains(&format!("of {} measured dense launches", band.launches())), "{dense}");
    assert_eq!(cold(&kernel, "4096x4096x1001").unmeasured(), ["long launches with misaligned rows"]);
    assert_eq!(cold(&on("950DT_9581"), shape).unmeasured(), ["this chip"]);
}
