//! A user's own order of tiles, which may be wrong.

use gemm_runtime::check::{Case, Fill, Problem, check};
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{ErrorKind, LaunchOptions};

use crate::Rig;

fn rig(place: &str, more: &str) -> Rig {
    Rig::read(
        &format!("l1 = [16, 16, 16]\nswizzle = '|t, rows, columns| {place}'\n{more}"),
        "a = 'f16'\nb = 'f16'\nc = 'f32'",
    )
}

#[test]
fn a_tile_that_is_missed_is_named_and_no_access_strays() {
    for (place, cause) in [
        ("(t % rows, t % columns)", "misses tile (0, 1), and tile (0, 0) is done twice, as numbers 0 and 2"),
        ("(t, 0)", "misses tile (0, 1), and number 2 leads to (2, 0), which is outside"),
        ("(t / columns - 1, t % (rows - rows))", "leads to (18446744073709551615, 0)"),
    ] {
        let (rig, problem) = (rig(place, ""), Problem::new(30, 20, 8));
        for blocks in [1, 4] {
            let error = check(&rig.stream, &rig.kernel, &problem, LaunchOptions::new().blocks(blocks)).unwrap_err();
            assert!(error.kind() == ErrorKind::Kernel && error.to_string().contains(cause), "{error}");
        }
        assert!(profile(&rig.kernel, &problem, ProfileOptions::new()).unwrap_err().to_string().contains(cause));
    }
}

/// The host must cut rows into waves just as the kernel does, or its verdict would be about other grids.
#[test]
fn the_verdict_is_about_the_grids_that_the_kernel_meets() {
    let rig = rig("if rows == 3 { (0, 0) } else { (t % rows, t / rows) }", "epilogue = 'acc - acc.row_max()'");
    let mut refused = 0;
    for m in (1..200).step_by(7) {
        let case = Case::new(rig.kernel.spec(), &Problem::new(m, 40, 8), Fill::WholeNumbers, 0).unwrap();
        let mut operands = case.upload(&rig.stream).unwrap();
        operands.launch(&rig.stream, &rig.kernel, LaunchOptions::new().blocks(2)).unwrap();
        let is_refused = rig.stream.synchronize().is_err_and(|error| error.to_string().contains("the swizzle misses"));
        assert_eq!(is_refused, case.compare(&operands.download(&rig.stream).unwrap()).is_err(), "m = {m}");
        refused += u32::from(is_refused);
    }
    assert!((4..20).contains(&refused), "{refused}");
}
