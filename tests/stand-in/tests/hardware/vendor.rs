//! What `bench` gives the vendor's operators. The stand-in holds each call to its contract, and logs it.

use std::path::Path;
use std::{env, fs};

use gemm_dsl::{KernelSpec, Role};
use gemm_runtime::Device;
use gemm_runtime::check::Problem;
use gemm_runtime::internal::{Workload, catalogue, vendor_operator};

use crate::child::*;

/// Arguments by a short name, for [`spec`].
const ARGUMENTS: [(&str, &str); 21] = [
    ("bias", "type = 'f32', per = 'column'"),
    ("whole", "type = 'i32', per = 'column'"),
    ("channel", "type = 'f32', per = 'column'"),
    ("word", "type = 'i64', per = 'column'"),
    ("token", "type = 'f32', per = 'row'"),
    ("alpha", "type = 'f32', per = 'launch'"),
    ("residual", "type = 'f16', per = 'element'"),
    ("columns", "type = 'f32', scales = 'b', block = [0, 1]"),
    ("rows", "type = 'f32', scales = 'a', block = [1, 0]"),
    ("g128", "type = 'f16', scales = 'b', block = [128, 1]"),
    ("g256", "type = 'f32', scales = 'b', block = [256, 1]"),
    ("zeros", "type = 'i4', zeros = 'b', block = [128, 1]"),
    ("mx_a", "type = 'e8m0', scales = 'a', block = [1, 32]"),
    ("mx_b", "type = 'e8m0', scales = 'b', block = [32, 1]"),
    ("blocks_a", "type = 'f32', scales = 'a', block = [1, 128]"),
    ("blocks_b", "type = 'f32', scales = 'b', block = [128, 128]"),
    ("experts", "type = 'i32', split = 'm', list = 'sparse'"),
    ("depths", "type = 'i64', split = 'k', list = 'counts'"),
    ("out_scale", "type = 'f32', per = 'row', output = true"),
    ("kept", "type = 'f16', per = 'element', output = 'acc'"),
    ("gamma", "type = 'f16', per = 'depth'"),
];

/// From `types and arguments | epilogue | settings`. After a type, `'` is transposed, `nz` packed and `q` quantised.
fn spec(arch: &str, short: &str) -> KernelSpec {
    let [arguments, epilogue, settings] = [0, 1, 2].map(|part| short.split('|').nth(part).unwrap_or("").trim());
    let epilogue = if epilogue.is_empty() { String::new() } else { format!("epilogue = '{epilogue}'") };
    let mut text = format!("arch = '{arch}'\n{epilogue}\n{}\n[args]\n", settings.replace(';', "\n"));
    for (index, word) in arguments.split(' ').enumerate() {
        let forms = [
            ("nz'", "layout = 'fractal-nz-transposed'"),
            ("nz", "layout = 'fractal-nz'"),
            ("'", "layout = 'column-major'"),
            ("q", "quantise = 'i8'"),
            ("", "layout = 'row-major'"),
        ];
        let (element, form) = forms.iter().find_map(|(end, form)| Some((word.strip_suffix(end)?, form))).unwrap();
        text += &match ["a", "b", "c"].get(index) {
            Some(name) => format!("{name} = {{ type = '{element}', {form} }}\n"),
            None => format!("{word} = {{ {} }}\n", ARGUMENTS.iter().find(|each| each.0 == word).expect(word).1),
        };
    }
    KernelSpec::from_toml(&text).unwrap_or_else(|error| panic!("{short}: {error}"))
}

/// Times the vendor's side alone, and returns the calls that stand for one launch.
fn calls(device: &Device, spec: &KernelSpec) -> String {
    let log = Path::new(&env::var("ASCEND_HOME_PATH").unwrap()).join("vendor.log");
    fs::write(&log, "").unwrap();
    let (stream, problem) = (device.stream().unwrap(), Problem::new(8, 256, 512));
    let problem = match spec.arguments().iter().any(|each| matches!(each.role(), Role::Groups(..))) {
        true => problem.with_groups(&[3, 4]),
        false => problem.with_batch(if spec.is_batched() { 2 } else { 1 }),
    };
    let mut workload = Workload::new(&stream, spec, &problem, 1.try_into().unwrap()).unwrap();
    workload.time_vendor().unwrap_or_else(|error| panic!("{error}\n{}", spec.to_toml()));
    let (log, named) = (fs::read_to_string(log).unwrap(), vendor_operator(spec).unwrap());
    let launch: Vec<_> = log.lines().zip(named.split(" + ")).collect();
    assert!(launch.iter().all(|(line, name)| line.starts_with(&format!("{name} "))), "{named}:\n{log}");
    assert_eq!(log.lines().count(), 4 * launch.len(), "a call of each in each round");
    launch.iter().map(|(line, _)| &line["aclnn".len()..]).collect::<Vec<_>>().join("; ")
}

/// Each case is a spec, and on the next line its calls. Every sample of the catalogue that has a match must pass too.
fn compare(arch: &str, soc: &str, cases: &str) {
    in_children(&[LATEST], &[("STAND_IN_SOC", soc)], |_| {
        let (device, lines) = (Device::ascend(0)?, cases.trim().lines().map(str::trim).collect::<Vec<_>>());
        for [short, expected] in lines.as_chunks().0 {
            assert_eq!(calls(&device, &spec(arch, short)), *expected, "{short}");
        }
        let samples = catalogue().into_iter().map(|sample| sample.spec);
        let matched: Vec<_> =
            samples.filter(|spec| spec.arch() == device.arch() && vendor_operator(spec).is_ok()).collect();
        assert!(matched.len() >= 10);
        matched.iter().for_each(|spec| drop(calls(&device, spec)));
        Ok(())
    });
}

#[test]
fn on_a2_each_spec_meets_the_operator_that_computes_the_same() {
    compare("atlas-a2", "Ascend910B3", include_str!("vendor_a2.txt"));
}

#[test]
fn on_the_950_each_spec_meets_the_operator_that_computes_the_same() {
    compare("ascend-950", A_950, include_str!("vendor_950.txt"));
}

#[test]
fn a_spec_that_no_operator_computes_is_compared_with_none() {
    for (short, what) in [
        ("f16 f16 f16 | acc.gelu()", "an epilogue other than"),
        ("f16 f16 f16 residual | acc + residual", "an epilogue other than"),
        ("i8 i8 f16 channel | acc * acc * channel", "an epilogue other than"),
        ("i8 i8 f16 channel | acc * channel * channel", "an epilogue other than"),
        ("f16 i8 f16 bias channel | (acc + bias) * channel", "an epilogue other than"),
        ("i8 i8 bf16 whole channel bias | (acc + whole) * channel + bias", "two biases"),
        ("f16 f16 f16 alpha | alpha * acc", "scales on a product of floats"),
        ("f16 f16 f16 kept", "further outputs"),
        ("f16 f16 f16 gamma || prologue = 'a * gamma'", "this prologue"),
        ("f16q i8 f16 gamma columns || prologue = 'a * gamma'", "this prologue"),
        ("f16 f16 f16'", "a column-major c"),
        ("f16 f16 f16 || gated = 'gate.silu() * up'", "without the other"),
        ("i8 i8nz i8 columns rows experts out_scale || gated = 'gate.gelu() * up'", "gating other than"),
        ("i8 i8 i8 columns rows experts out_scale || gated = 'gate.silu() * up'", "this layout"),
        ("i8 i8 f16 columns || batched = true", "a quantised batch"),
        ("i8 i8 bf16 columns bias experts | acc + bias", "this bias"),
        ("i8 i4 bf16 g128 rows", "groups other than 256"),
        ("f16 i4nz' f16 g128", "this layout"),
        ("bf16 f8e4m3 bf16 blocks_b", "these blocks"),
        ("bf16 f4e2m1 bf16 mx_b", "these types"),
    ] {
        let error = vendor_operator(&spec("atlas-a2", short)).expect_err(short).to_string();
        assert!(error.starts_with("no operator of the vendor's matches") && error.contains(what), "{short}: {error}");
    }
}
