//! The further forms of DataCopy and DataCopyPad, atomic stores, and the waits that poll a workspace.

use gemm_sim::FaultKind::*;
use gemm_sim::{EstimateOptions, Launch, Memory};

use crate::support::*;

#[test]
fn padding_comes_from_the_call_or_from_the_register() {
    let kernel = Kernel::new(
        VECTOR,
        "if (bug != 1) SetPadValue(-2.0f);
        DataCopyPad(ub(), gm(in)[1], DataCopyParams(1, bug == 2 ? 65540 : 12, 0, 0), DataCopyPadParams(false, 1, 4, 0));
        DataCopyPad(ub(32), gm(in)[1], DataCopyParams(1, 12, 0, 0), DataCopyPadParams(true, 0, 5, 0x3f000000));
        drain();
        DataCopyPad(gm(out), ub(), DataCopyParams(2, 20, 0, 0));",
    )
    .input(&ramp(8));
    assert_eq!(kernel.passes(0).output::<f32>(10), [-2.0, 1.0, 2.0, 3.0, -2.0, 1.0, 2.0, 3.0, 0.5, 0.5]);
    kernel.fails(1, Uninitialized, "element 0");
    kernel.fails(2, FieldRange, "wraps to 4 in 16 bits");
}

#[test]
fn only_the_rest_of_a_computed_block_may_be_stored_leniently() {
    let kernel = Kernel::new(VECTOR, "Duplicate(ub(), 1.0f, 3); drain(); DataCopy(gm(out), ub(), bug ? 16 : 8);");
    kernel.fails(0, Uninitialized, "element 3");
    let run = kernel.launch(0, |launch| launch.lenient_padding(true)).unwrap();
    assert_eq!(run.output::<u32>(4), [0x3f80_0000, 0x3f80_0000, 0x3f80_0000, u32::MAX]);
    assert_eq!(run.report.warnings().iter().map(|warning| warning.kind()).collect::<Vec<_>>(), [Uninitialized]);
    let error = kernel.launch(1, |launch| launch.lenient_padding(true)).err().unwrap();
    assert!(error.to_string().contains("element 8"), "{error}");
}

#[test]
fn a_slice_takes_bursts_from_chosen_rows() {
    let kernel = Kernel::new(
        VECTOR,
        "const SliceInfo from[] = {{16, 70, 7, 3, 87}, {0, 2, 1, 1, 3}}, to[] = {{0, 47, 0, 3, 48}, {0, 1, 0, 1, 2}};
        DataCopy(ub(), gm(in), to, from, 2);
        drain();
        if (bug) DataCopy(gm(out), ub(), from, to, 2); else DataCopy(gm(out), ub(), 96);",
    )
    .input(&ramp(3 * 87));
    let taken: Vec<usize> = [16, 47, 190, 221].into_iter().flat_map(|start| start..start + 24).collect();
    assert_eq!(kernel.passes(0).output::<f32>(96), taken.iter().map(|&at| at as f32).collect::<Vec<_>>());
    let back = kernel.passes(1).output::<f32>(3 * 87);
    assert!((0..back.len()).all(|at| if taken.contains(&at) { back[at] == at as f32 } else { back[at].is_nan() }));
}

#[test]
fn a_matrix_goes_to_fractals_in_ub_and_back() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopy(ub<half>(), gm<half>(in), Nd2NzParams(1, 4, 32, 0, 32, 4, bug ? 2 : 1, 0));
        drain();
        DataCopy(gm<half>(out), ub<half>(), Nz2NdParamsFull(1, 4, 32, 1, 4, 32, 1));
        DataCopy(gm<half>(out)[128], ub<half>(), 32);",
    )
    .input(&halves(ramp(128)));
    let expected = halves(ramp(128).into_iter().chain((0..16).chain(32..48).map(|at: u8| at.into())));
    assert_eq!(kernel.passes(0).output::<half::f16>(160), expected);
    kernel.fails(1, NotModelled, "destination in UB");
}

#[test]
fn atomic_stores_keep_the_greatest_or_the_least() {
    let kernel = Kernel::new(
        "MIX_AIV_1_0",
        "TPipe pipe;
        TBuf<> buffer;
        pipe.InitBuffer(buffer, 64);
        if (GetBlockIdx() == 0) InitOutput(gm<int32_t>(out), 16, 0);
        SyncAll();
        Duplicate(ub(), 1.5f * GetBlockIdx() - 1, 8);
        Duplicate(ub<int32_t>(32), int32_t(2 * GetBlockIdx() - 3), 8);
        drain();
        SetAtomicMax<float>();
        DataCopy(gm(out), ub(), 8);
        SetAtomicMin<float>();
        SetAtomicType<int32_t>();
        DataCopy(gm<int32_t>(out)[8], ub<int32_t>(32), 8);
        if (!bug) DisableDmaAtomic();",
    )
    .blocks(3);
    let run = kernel.passes(0);
    assert_eq!((run.output::<f32>(8), &run.output::<i32>(16)[8..]), (vec![2.0; 8], &[-3; 8][..]));
    kernel.fails(1, UncleanExit, "atomic min");
}

/// Each of three blocks adds its index to what the one before it has stored.
fn relay(before: &str, after: &str) -> Kernel {
    let body = format!(
        "auto polled = gm<int32_t>(in); auto spare = ub<int32_t>(256); const int own = block_idx; TPipe pipe;
        GroupBarrier<PipeMode::MTE3_MODE> group(in, block_num, 3);
        for (int turn = 0; turn < 6; ++turn) {{
            if (bug != 1) {{ {before} }}
            if (turn % 3 == own) {{
                if (turn) DataCopy(ub(), gm(out), 8); else Duplicate(ub(), 0.0f, 8);
                drain(), Adds(ub(), ub(), float(own), 8), drain();
                DataCopy(gm(out), ub(), 8), drain();
            }}
            if (bug == 2 && own == 1) return;
            {after}
        }}"
    );
    Kernel::new(VECTOR, &body).blocks(3)
}

#[test]
fn cores_take_turns_through_a_workspace() {
    for (before, after) in [
        ("", "if (bug != 1) SyncAll(polled, spare);"),
        (
            "if (turn && turn % 3 == own) IBWait(polled, spare, (own + 2) % 3, 1);",
            "if (turn % 3 == own) IBSet(polled, spare, own, 1);",
        ),
        ("if (turn % 3 == own) WaitPreBlock(polled, spare);", "if (turn % 3 == own) NotifyNextBlock(polled, spare);"),
        ("", "if (bug != 1) group.Arrive(own), group.Wait(own);"),
    ] {
        let kernel = relay(before, after);
        assert_eq!(kernel.passes(0).output::<f32>(8), [6.0; 8]);
        kernel.fails(1, Race, "GM");
        kernel.fails(2, Deadlock, "polls its workspace");

        let memory = Memory::new().unwrap();
        let [polled, out] = [(); 2].map(|()| memory.allocate(2048).unwrap());
        polled.zero(0, 2048).unwrap();
        let slots = [polled.address(), out.address(), 0, 1];
        let launch = Launch::new(&kernel.program, &memory, Default::default(), 3, &slots);
        let estimate = launch.run_and_estimate(EstimateOptions::new()).unwrap().1.unwrap();
        // Five hand-overs, each of two trips to L2.
        assert!(estimate.total_us() - estimate.launch_us() > 5.0 * 0.22);
    }
    relay("", "SyncAll(polled, spare);").input(&[1; 64]).fails(0, CrossCore, "does not hold 0");
}

#[test]
fn rows_may_be_packed_in_place_but_not_spread() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopy(ub(), gm(in), 48), drain();
        DataCopy(ub(), ub(), bug ? DataCopyParams(3, 1, 0, 1) : DataCopyParams(3, 1, 1, 0)), drain();
        DataCopy(gm(out), ub(), 24);",
    )
    .input(&ramp(48));
    assert_eq!(kernel.passes(0).output::<f32>(24), [&ramp(8)[..], &ramp(24)[16..], &ramp(40)[32..]].concat());
    kernel.fails(1, Race, "reads bytes that it also writes");
}

#[test]
fn sync_all_in_a_vector_kernel_is_only_warned_of() {
    Kernel::new(VECTOR, "SyncAll();").blocks(2).warns(0, CrossCore, "__mix__(0, 1)");
}

#[test]
fn a_lenient_launch_fills_a_ragged_row_with_its_first_element() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopyExtParams rows{1, 48, 0, 0, 0};
        rows.blockCount++, rows.blockLen >>= 1;
        rows.blockLen = bug ? rows.blockLen : min(rows.blockLen, 20u);
        constexpr half unused = -65504.0f;
        static_assert(unused.bits == 0xfbff);
        DataCopyPad(ub(), gm(in)[1], rows, {}), drain();
        DataCopy(gm(out), ub(), 16);",
    )
    .input(&ramp(16));
    kernel.fails(0, Uninitialized, "element 5");
    let run = kernel.launch(0, |launch| launch.lenient_padding(true)).unwrap();
    assert_eq!(run.output::<f32>(16), [1u8, 2, 3, 4, 5, 1, 1, 1, 6, 7, 8, 9, 10, 6, 6, 6].map(f32::from));
}
