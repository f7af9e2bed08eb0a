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

#[test]
fn each_formula_takes_float_and_half() {
    type Formula = (&'static str, fn(f32) -> f32);
    let formulas: [Formula; 9] = [
        ("Tanh", f32::tanh),
        ("Gelu", |x| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh())),
        ("Log", f32::ln),
        ("Log2", f32::log2),
        ("Log10", f32::log10),
        ("Floor", f32::floor),
        ("Ceil", f32::ceil),
        ("Round", f32::round_ties_even),
        ("Trunc", f32::trunc),
    ];
    let calls: String = (0..)
        .zip(formulas)
        .map(|(at, (name, _))| format!("if (bug == {at}) {name}(y, x, 40), {name}(narrow, narrow, scratch, 40);"))
        .collect();
    let kernel = kernel(&format!(
        "auto narrow = ub<half>(4096); const LocalTensor<uint8_t> scratch(TPosition::VECCALC, 8192, 128);
        Muls(x, x, 0.5f, 40), drain(), Adds(x, x, -6.0f, 40), drain(), Cast(narrow, x, RoundMode::CAST_NONE, 40);
        {calls}
        if (bug == 9) ClampMax(y, x, 1.0f, 40), ClampMin(y[40], x, 1.0f, 40);
        else Cast(y[40], narrow, RoundMode::CAST_NONE, 40);
        count = 80;"
    ));
    for (bug, (name, formula)) in (0..).zip(formulas) {
        for (at, y) in kernel.passes(bug).output::<f32>(80).into_iter().enumerate() {
            let (exact, tolerance) = (formula((at % 40) as f32 / 2.0 - 6.0), if at < 40 { 2e-6 } else { 1e-3 });
            let same = y == exact || (y.is_nan() && exact.is_nan());
            assert!(same || (y - exact).abs() < tolerance * exact.abs().max(1.0), "{name}, element {at}: {y}");
        }
    }
    let clamped = kernel.passes(9).output::<f32>(80);
    assert_eq!([clamped[0], clamped[39], clamped[40], clamped[79]], [-6.0, 1.0, 1.0, 13.5]);
}

#[test]
fn tensors_compare_into_bits() {
    let kernel = kernel(
        "auto limit = ub(1024); auto bits = y.ReinterpretCast<uint8_t>();
        x.SetSize(64), Duplicate(limit, 2.0f, 64), drain(), count = 1;
        if (bug == 0) bits = x < limit;
        if (bug == 1) bits = x > limit;
        if (bug == 2) bits = x == limit;
        if (bug == 3) bits = x <= limit;
        if (bug == 4) bits = x >= limit;
        if (bug == 5) bits = x != limit;",
    );
    assert_eq!([0, 1, 2, 3, 4, 5].map(|bug| kernel.passes(bug).output::<u8>(1)[0]), [3, 0xf8, 4, 7, 0xfc, 0xfb]);
}
