//! CATLASS's int4 tile, which the generator has no counterpart of.

use gemm_sim::{Launch, Memory, Soc};

#[test]
fn catlass_multiplies_int4() {
    for [m, n, k] in [[64, 64, 64], [1, 2, 2], [17, 34, 40], [63, 8, 34]] {
        let mut rng = fastrand::Rng::with_seed(k as u64);
        let [a, b] = [m * k, k * n].map(|len| (0..len).map(|_| rng.i32(-8..8)).collect::<Vec<_>>());
        let memory = Memory::new().unwrap();
        let [left, right] = [&a, &b].map(|values| {
            let bytes: Vec<_> = values.chunks(2).map(|pair| (pair[0] & 15 | pair[1] << 4) as u8).collect();
            let buffer = memory.allocate(bytes.len() as u64).unwrap();
            buffer.write(0, &bytes).unwrap();
            buffer
        });
        let c = memory.allocate(4 * (m * n) as u64).unwrap();
        let slots = [left.address(), right.address(), c.address(), m as u64, n as u64, k as u64, 4, 0];
        let report = Launch::new(&super::CATLASS, &memory, Soc::default(), 1, &slots).run();
        assert_eq!(report.unwrap_or_else(|error| panic!("{m}x{n}x{k}: {error}")).warnings(), []);

        let sum = |at: usize| (0..k).map(|p| a[at / n * k + p] * b[p * n + at % n]).sum::<i32>();
        let mut result = vec![0; 4 * m * n];
        c.read(0, &mut result).unwrap();
        assert!(result.into_iter().eq((0..m * n).flat_map(|at| sum(at).to_le_bytes())), "{m}x{n}x{k}: wrong result");
    }
}
