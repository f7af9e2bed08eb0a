//! Spec files and a tuning table as the release wrote them, and the bytes of 4-bit weights.

use gemm_dsl::{TuningTable, i4, pack_nz};
use gemm_runtime::Device;

macro_rules! files {
    ($($name:ident)*) => { [$((stringify!($name), include_str!(concat!("specs/", stringify!($name), ".toml")))),*] };
}

const FILES: [(&str, &str); 30] = files!(
    block_fp8 conditions dense_i4 digits_in_groups fp8_blocks_chained fp8_by_rows
    fp8_fixpipe_scales fp8_in_blocks fp8_mixed interleaved more_functions mxfp4
    mxfp4_chained mxfp4_on_cube mxfp8_by_mxfp4 mxfp8_experts norm_swiglu norm_w8a8
    panels per_group pre_activation residual_and_norm softmax static_quantisation
    table_950 two_weights w4a16_ring w4a4 w4a8_grouped w8a8_fixpipe_scales
);

#[test]
fn each_file_opens_whole() {
    for (name, text) in FILES {
        let table = TuningTable::from_toml(text).unwrap_or_else(|error| panic!("{name}: {error}"));
        gemm_codegen::generate_table(&table).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(table.fallback().name(), name);
        assert_eq!(table.entries().count(), text.matches("[[tuned]]").count(), "{name}");
        assert_eq!(table.fallback().arguments().len(), text.matches(" = { type = ").count(), "{name}");
        assert_eq!(TuningTable::from_toml(&table.to_toml()).unwrap().to_toml(), table.to_toml(), "{name}");
    }
}

#[test]
fn nibbles_go_low_half_first_in_strips_of_64_columns() -> gemm_runtime::Result<()> {
    let matrix: Vec<_> = (0..2 * 65).map(|index| i4::from_f64(f64::from(index % 7 + 1))).collect();
    let stream = Device::simulator()?.stream()?;
    let bytes = stream.download_bytes(&stream.upload(&pack_nz(&matrix, 2, 65)?)?)?;
    assert_eq!(bytes.len(), 1024);
    assert_eq!([0, 1, 31, 32, 64, 512, 513, 544].map(|place| bytes[place]), [0x21, 0x43, 0x17, 0x43, 0, 0x02, 0, 0x04]);
    Ok(())
}
