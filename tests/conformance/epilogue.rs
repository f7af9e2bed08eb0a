//! CATLASS's bias path, unit flag, cross-core hand-over and vector tiles, in one mixed kernel.

use gemm_dsl::ElementType::{self, Bf16, F16, F32};
use gemm_sim::{Launch, Memory, Soc};

use crate::{SHAPES, catlass, encode};

#[test]
fn catlass_finishes_a_tile_on_a_vector_core() {
    let program = catlass::compile(include_str!("epilogue.cpp"), "epilogue");
    let mut rng = fastrand::Rng::with_seed(1);
    for [m, n, k] in SHAPES {
        // CATLASS reads a whole tile's width of bias. Every product of these numbers is exact in f32.
        let mut draw = |len, least| (0..len).map(|_| rng.i32(least..=9)).collect::<Vec<_>>();
        let [a, b, bias] = [m * k, k * n, 64].map(|len| draw(len, -9));
        let [per_column, per_row] = [n, m].map(|len| draw(len, 1));
        let value = |i: usize, j: usize| {
            let sum: i32 = (0..k).map(|p| a[i * k + p] * b[p * n + j]).sum();
            (sum + bias[j]).max(0) * per_column[j] * per_row[i]
        };
        let expected: Vec<u8> = (0..m * n).flat_map(|at| encode(Bf16, value(at / n, at % n))).collect();

        let memory = Memory::new().unwrap();
        let upload = |(element, values): (ElementType, &Vec<i32>)| {
            let bytes: Vec<u8> = values.iter().flat_map(|&value| encode(element, value)).collect();
            let tensor = memory.allocate(bytes.len() as u64).unwrap();
            tensor.write(0, &bytes).unwrap();
            tensor
        };
        let inputs = [(F16, &a), (F16, &b), (F16, &bias), (F32, &per_column), (F32, &per_row)].map(upload);
        let [staged, c] = [4, 2].map(|size| memory.allocate((size * m * n) as u64).unwrap());
        let addresses = inputs.iter().chain([&staged, &c]).map(|tensor| tensor.address());
        let slots: Vec<_> = addresses.chain([m as u64, n as u64, k as u64, Launch::SYNC_ADDRESS]).collect();
        let report = Launch::new(&program, &memory, Soc::default(), 1, &slots).run();
        let report = report.unwrap_or_else(|error| panic!("{m}x{n}x{k}: {error}"));
        assert!(report.warnings().is_empty(), "{m}x{n}x{k}: {}", report.warnings()[0]);
        let mut actual = vec![0; expected.len()];
        c.read(0, &mut actual).unwrap();
        assert!(actual == expected, "{m}x{n}x{k}: a wrong result");
    }
}
