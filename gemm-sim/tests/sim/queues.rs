//! TPipe, its queues and its pools.

use gemm_sim::FaultKind::*;

use crate::support::*;

/// Doubles four tiles, with two buffers in each queue.
fn doubler() -> Kernel {
    let body = "TPipe pipe;
        TQue<TPosition::VECIN, 1> from;
        TQue<TPosition::VECOUT, 1> to;
        pipe.InitBuffer(from, 2, 256);
        if (bug != 8) pipe.InitBuffer(to, 2, 256);
        for (int tile = 0; tile < 4; ++tile) {
            LocalTensor<float> x = from.AllocTensor<float>();
            DataCopy(x, gm(in)[64 * tile], 64);
            if (bug != 1 && bug != 2) from.EnQue(x);
            if (bug == 9) from.EnQue(x); else if (bug != 1 && bug != 5) x = from.DeQue<float>();
            if (bug == 4) from.FreeTensor(x);
            LocalTensor<float> y = to.AllocTensor<float>();
            if (bug == 5) drain();
            if (bug == 10 && tile == 2) Duplicate(y, 0.0f, 72); else Add(y, x, x, 64);
            if (bug != 3 && bug != 4) from.FreeTensor(x);
            if (bug == 7) from.FreeTensor(x);
            if (bug != 6) to.EnQue(y), y = to.DeQue<float>();
            DataCopy(gm(out)[64 * tile], y, 64);
            to.FreeTensor(y);
        }";
    Kernel::new(VECTOR, body).input(&ramp(256))
}

/// Counted from the first line of the body.
fn lines(fault: &gemm_sim::Fault) -> Vec<u32> {
    assert!(fault.lines().iter().all(|line| line.file() == "test.cpp"), "{fault}");
    fault.lines().iter().map(|line| line.line() - 1).collect()
}

#[test]
fn queues_order_a_pipeline_and_each_mistake_is_shown_at_its_lines() {
    let kernel = doubler();
    assert_eq!(kernel.passes(0).output::<f32>(256), ramp(256).iter().map(|x| 2.0 * x).collect::<Vec<_>>());
    assert_eq!(lines(&kernel.fails(1, Race, "call EnQue after the first")), [8, 14]);
    assert_eq!(lines(&kernel.fails(2, Race, "call EnQue once the tensor is written")), [7, 10]);
    assert_eq!(lines(&kernel.fails(3, Deadlock, "call FreeTensor")), [10, 7]);
    assert_eq!(lines(&kernel.fails(4, Race, "call FreeTensor after the first")), [14, 8]);
    assert_eq!(lines(&kernel.fails(5, Queue, "still in the queue")), [9, 15]);
    assert_eq!(lines(&kernel.fails(9, Queue, "its depth is 1")), [9, 10]);
    assert_eq!(lines(&kernel.fails(6, Race, "call EnQue after the first")), [14, 18]);
    assert_eq!(lines(&kernel.fails(7, Queue, "free already")), [15, 16]);
    kernel.fails(10, Race, "the access from 0x200 runs past the end of its buffer of 256 bytes");
    assert_eq!(lines(&kernel.fails(8, Queue, "InitBuffer")), [12]);
}

#[test]
fn a_bound_queue_and_one_of_depth_0_order_their_own_pipes() {
    let kernel = Kernel::new(
        VECTOR,
        "TPipe pipe;
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> bound;
        TQue<TPosition::VECOUT, 0> inPlace;
        pipe.InitBuffer(bound, 1, 32);
        pipe.InitBuffer(inPlace, 1, 32);
        for (int tile = 0; tile < 3; ++tile) {
            auto x = bound.AllocTensor<float>();
            DataCopy(x, gm(in)[8 * tile], 8);
            if (bug == 2) {
                bound.EnQue<TPosition::GM, TPosition::VECIN>(x);
                x = bound.DeQue<TPosition::GM, TPosition::VECIN, float>();
                Adds(x, x, 0.5f, 8);
                bound.EnQue<TPosition::VECOUT, TPosition::GM>(x);
                x = bound.DeQue<TPosition::VECOUT, TPosition::GM, float>();
            } else {
                bound.EnQue(x);
                x = bound.DeQue<float>();
            }
            if (bug == 1) Adds(x, x, 0.5f, 8);
            DataCopy(gm(out)[8 * tile], x, 8);
            bound.FreeTensor(x);
            inPlace.AllocTensor(x);
            Duplicate(x, float(-tile), 8);
            inPlace.EnQue(x);
            inPlace.DeQue(x);
            DataCopy(gm(out)[24 + 8 * tile], x, 8);
            inPlace.FreeTensor(x);
        }",
    )
    .input(&ramp(24));
    assert_eq!(kernel.passes(0).output::<f32>(48), [ramp(24), vec![0.0; 8], vec![-1.0; 8], vec![-2.0; 8]].concat());
    kernel.fails(1, Race, "PIPE_V");
    assert_eq!(kernel.passes(2).output::<f32>(24)[23], 23.5);
}

#[test]
fn the_cubes_queues_carry_a_product() {
    let kernel = Kernel::new(
        CUBE,
        "TPipe pipe;
        TQue<TPosition::A1, 1> a1; TQue<TPosition::A2, 1> a2; TQue<TPosition::B2, 1> b2; TQue<TPosition::CO1, 1> co1;
        pipe.InitBuffer(a1, 1, 512); pipe.InitBuffer(a2, 1, 512); pipe.InitBuffer(b2, 1, 512); pipe.InitBuffer(co1, 1, 1024);
        for (int tile = 0; tile < 2; ++tile) {
            auto x = a1.AllocTensor<half>();
            DataCopy(x, gm<half>(in)[256 * tile], 256);
            a1.EnQue(x), x = a1.DeQue<half>();
            auto a = a2.AllocTensor<half>(), b = b2.AllocTensor<half>();
            LoadData(a, x, {0, 1, 1, 0, 0, false, 0});
            LoadData(b, x, {0, 1, 1, 0, 0, false, 0});
            a1.FreeTensor(x);
            a2.EnQue(a), b2.EnQue(b), a = a2.DeQue<half>(), b = b2.DeQue<half>();
            auto c = co1.AllocTensor<float>();
            Mmad(c, a, b, shape(16, 16, 16));
            a2.FreeTensor(a), b2.FreeTensor(b);
            if (!bug) co1.EnQue(c), c = co1.DeQue<float>();
            Fixpipe(gm(out)[256 * tile], c, ::tile(16, 16));
            co1.FreeTensor(c);
        }",
    )
    .input(&halves([[1.0; 256], [2.0; 256]].concat()));
    assert_eq!(kernel.passes(0).output::<f32>(512), [[16.0; 256], [64.0; 256]].concat());
    kernel.fails(1, Race, "call EnQue after the first");
}

#[test]
fn buffers_and_event_ids_come_in_the_devices_order() {
    let kernel = Kernel::new(
        VECTOR,
        "TPipe pipe;
        TBuf<> first, inPool, inTwin, again;
        TQue<TPosition::VECIN, 2> queue;
        TBufPool<TPosition::VECCALC> pool, twin;
        pipe.InitBuffer(first, 33);
        pipe.InitBuffer(queue, bug == 1 ? 64 : 2, 32);
        pipe.InitBufPool(pool, 96);
        pipe.InitBufPool(twin, 64, pool);
        pool.InitBuffer(inPool, bug == 2 ? 128 : 64);
        twin.InitBuffer(inTwin, 32);
        LocalTensor<float> rest, x = queue.AllocTensor<float>(), y = queue.AllocTensor<float>();
        PopStackBuffer<float, TPosition::LCM>(rest);
        const bool idle = queue.HasIdleBuffer();
        queue.FreeTensor(x);
        const int held = pipe.AllocEventID<HardEvent::V_MTE2>(), next = pipe.FetchEventID(HardEvent::V_MTE2);
        pipe.ReleaseEventID<HardEvent::V_MTE2>(held);
        printf(\"%d %d %d %d %d %d, %d %d %d, \", first.Get<half>().GetSize(), x.GetPhyAddr(), y.GetPhyAddr(),
               inPool.Get<half>().GetPhyAddr(), inTwin.GetWithOffset<half>(8, 16).GetPhyAddr(), rest.GetPhyAddr(), idle, held, next);
        pipe.Reset();
        pipe.InitBuffer(again, 32);
        printf(\"%d %d\", again.Get<half>().GetPhyAddr(), pipe.FetchEventID<HardEvent::V_MTE2>());
        for (int id = 0; id < (bug == 3 ? 9 : 8); ++id) pass<HardEvent::MTE2_V>(pipe.AllocEventID<HardEvent::MTE2_V>());",
    );
    assert_eq!(kernel.passes(0).report.printed(), "32 64 96 128 144 224, 0 1 2, 0 0");
    kernel.fails(1, Queue, "65 buffers");
    kernel.fails(2, OutOfBounds, "128 bytes are asked of a pool");
    kernel.fails(3, Event, "all 8 ids of HardEvent::MTE2_V");
}

#[test]
fn a_kernel_may_write_its_own_pool() {
    let kernel = Kernel::from_text(
        r#"#include <stdio.h>
        #include "prelude.h"
        struct Pool {
            EXTERN_IMPL_BUFPOOL(Pool, TPosition::VECCALC, 2)
        };
        extern "C" __global__ __vector__ void entry(GM_ADDR, GM_ADDR, uint32_t, uint64_t) {
            TPipe pipe; TBuf<> first; Pool pool; TQue<TPosition::VECIN, 1> queue;
            pipe.InitBuffer(first, 64), pipe.InitBufPool(pool, 256);
            queue.InitStartBufHandle(pool.GetBufHandle(0), 1, 32);
            queue.InitBufHandle(&pool, 0, pool.GetBufHandle(0), pool.GetCurAddr() + 128, 32);
            pool.SetCurBufSize(1);
            auto x = queue.AllocTensor<float>();
            printf("at ");
            printf("%d", int(x.GetPhyAddr()));
            queue.FreeTensor(x);
        }"#,
    );
    assert_eq!(kernel.passes(0).report.printed(), "at 192");
}

#[test]
fn a_buffer_that_is_too_small_or_too_large_is_warned_of() {
    let kernel = Kernel::new(
        VECTOR,
        "TPipe pipe; TBuf<> small; TQue<TPosition::VECIN, 1> from; TQue<TPosition::VECOUT, 1> to;
        pipe.InitBuffer(small, 64 * sizeof(half));
        pipe.InitBuffer(from, 1, 32), pipe.InitBuffer(to, 2, bug == 2 ? 96 << 10 : 32);
        Duplicate(small.Get<float>()[8], 0.0f, bug == 1 ? 56 : 24);
        auto x = from.AllocTensor<float>();
        if (bug == 3) to.FreeTensor(x);
        pipe.Reset(), drain();
        Duplicate(ub(), 0.0f, 64);",
    );
    kernel.passes(0);
    assert_eq!(lines(&kernel.warns(1, OutOfBounds, "128 bytes past the end of its buffer of 128 bytes")), [2, 4]);
    kernel.warns(2, OutOfBounds, "needs 196768 bytes of UB");
    kernel.fails(3, Queue, "does not come from this queue");
}
