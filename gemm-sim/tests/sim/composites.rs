//! The functions of the high-level library that are made of basic calls. All run with no barrier from the compiler.

use gemm_sim::FaultKind::*;

use crate::support::*;

/// `x` holds 0, 1, 2, ..., and the body leaves `count` results in `y`.
fn kernel(body: &str) -> Kernel {
    let text = format!(
        "TPipe pipe; TBuf<> all; pipe.InitBuffer(all, 128 << 10); uint32_t count = 0;
        auto x = ub(), y = ub(64 << 10); DataCopy(x, gm(in), 16384), drain();
        {body}
        drain(), DataCopyPad(gm(out), y, {{1, 4 * count, 0, 0, 0}});"
    );
    Kernel::new(VECTOR, &text).input(&ramp(16384))
}

#[test]
fn activations_sequences_and_operators() {
    let kernel = kernel(
        "count = 20, x.SetSize(20), y.SetSize(20);
        if (bug == 0) Sigmoid(y, x);
        if (bug == 1) Sigmoid(y, x, LocalTensor<uint8_t>(TPosition::VECCALC, 4096, 32), 20);
        if (bug == 2) Silu(y, x, 20);
        if (bug == 3) Swish(y, x, 20, 0.5f);
        if (bug == 4) ArithProgression(y, 3.0f, -0.5f, 20);
        if (bug == 5) y = x * x, PipeBarrier<PIPE_V>(), y = y - x;
        if (bug == 6) y = x * x, y = y - x;",
    );
    fn logistic(x: f32) -> f32 {
        1.0 / (1.0 + (-x).exp())
    }
    let formulas: [fn(f32) -> f32; 6] =
        [logistic, logistic, |x| x * logistic(x), |x| x * logistic(x / 2.0), |x| 3.0 - x / 2.0, |x| x * x - x];
    for (bug, formula) in (0..).zip(formulas) {
        let results = kernel.passes(bug).output::<f32>(20);
        assert!(results.iter().zip(ramp(20)).all(|(y, x)| (y - formula(x)).abs() < 1e-5), "{bug}: {results:?}");
    }
    kernel.fails(6, Race, "test.cpp:11: Sub");
}

#[test]
fn a_column_or_a_row_is_broadcast() {
    let kernel = kernel(
        "const uint32_t wide[] = {3, bug == 3 ? 70u : 72u}, tall[] = {300, 8}, column[] = {300, 1}, row[] = {1, 72}, one[] = {1};
        if (bug == 0) Broadcast<float, 2, 1>(y, x, tall, column), count = 2400;
        else if (bug == 2) BroadCast<float, 1, 0>(y, x[8], wide, one), count = 3;
        else Broadcast<float, 2, 0>(y, x, wide, row), count = 216;",
    );
    assert_eq!(kernel.passes(0).output::<f32>(2400), ramp(300).into_iter().flat_map(|x| [x; 8]).collect::<Vec<_>>());
    assert_eq!(kernel.passes(1).output::<f32>(216), ramp(72).repeat(3));
    assert_eq!(kernel.passes(2).output::<f32>(3), [8.0; 3]);
    kernel.fails(3, NotModelled, "not whole blocks");
}

#[test]
fn a_matrix_is_reduced_along_either_axis() {
    let kernel = kernel(
        "const uint32_t shape[] = {3, 150}, longer[] = {3, 2100};
        count = 3;
        if (bug == 0) ReduceSum<float, Pattern::Reduce::AR>(y, x, shape, true);
        if (bug == 1) Sum(y, x, {3, 152, 150});
        if (bug == 2) ReduceMax<float, Pattern::Reduce::AR, true>(y, x, longer, true);
        if (bug == 3) ReduceMin<float, Pattern::Reduce::AR, true>(y, x, shape, true);
        if (bug == 4) ReduceSum<float, Pattern::Reduce::RA>(y, x, shape, true);",
    );
    let sums = [11175.0, 33975.0, 56775.0];
    let expected = [sums, sums, [2099.0, 4203.0, 6307.0], [0.0, 152.0, 304.0], [456.0, 459.0, 462.0]];
    (0..).zip(expected).for_each(|(bug, expected)| assert_eq!(kernel.passes(bug).output::<f32>(3), expected));
}
