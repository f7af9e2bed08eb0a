//! Tuning tables: which entry serves a shape, and the file.

use gemm_dsl::{Expr, KernelSpec, PolicyKind, Tile, TileOrder, TuningTable};

use crate::{ARGS, read, refusal};

fn narrow(spec: KernelSpec, rows: u32) -> KernelSpec {
    spec.with_l1(Tile::new(rows, 64, 256))
}

#[test]
fn an_entry_serves_its_own_weights_down_to_half_its_rows() {
    let base = read(ARGS);
    let table = [(8, 16), (64, 32), (100, 48)]
        .into_iter()
        .try_fold(TuningTable::new(base), |table, (m, rows)| table.with_entry([m, 512, 256], narrow(base, rows)))
        .unwrap();
    for (m, rows) in [(0, 128), (1, 16), (8, 16), (9, 128), (32, 128), (33, 32), (64, 32), (65, 48), (101, 128)] {
        assert_eq!(table.spec_for([m, 512, 256]).l1().m(), rows, "m = {m}");
    }
    assert_eq!(table.spec_for([8, 511, 256]), &base);
    assert_eq!(table.spec_for([8, 512, 255]), &base);
}

#[test]
fn k_varies_where_groups_split_it() {
    let base = read(&format!("{ARGS}groups = {{ type = \"i64\", split = \"k\", list = \"counts\" }}"));
    let table = TuningTable::new(base).with_entry([64, 32, 1000], narrow(base, 16)).unwrap();
    assert_eq!(table.spec_for([64, 32, 700]), &narrow(base, 16));
    assert_eq!(table.spec_for([63, 32, 1000]), &base);
    assert_eq!(table.entries().next().unwrap().0, [64, 32, 1000]);
}

#[test]
fn entries_out_of_order_read_back_as_the_same_table() {
    let base = read(ARGS);
    let table = TuningTable::new(base).with_entry([64, 8, 8], narrow(base, 64)).unwrap();
    let longer = table.clone().with_entry([16, 8, 8], narrow(base, 16)).unwrap();
    assert_eq!(TuningTable::from_toml(&longer.to_toml()).unwrap(), longer);
    assert_ne!(table, longer);
}

#[test]
fn a_full_table_reads_back_whole() {
    let base = read(&format!("arch = \"a2\"\npolicy = \"auto\"\nepilogue = \"acc.relu()\"\n{ARGS}"));
    let tuned = narrow(base, 32)
        .with_l0(Tile::new(32, 64, 128))
        .with_policy(PolicyKind::Preload)
        .with_swizzle(TileOrder::identity(4, gemm_dsl::Direction::Columns).with_panel(16))
        .with_padding(256)
        .with_a_stages(2)
        .with_b_stages(3)
        .with_a_depth(1024)
        .with_l0c_stages(2)
        .with_shuffle_k(true)
        .with_split_k(4)
        .with_bypass_l2(true);
    let table = (0..TuningTable::MAX_ENTRIES)
        .try_fold(TuningTable::new(base), |table, m| table.with_entry([1_000_000 + m, 100_000, 100_000], tuned))
        .unwrap();
    assert_eq!(TuningTable::from_toml(&table.to_toml()).unwrap(), table);
    assert!(refusal(&table.to_toml()).contains("read it as a TuningTable"));
    assert_eq!(table.with_entry([1, 1, 1], tuned).unwrap_err().message(), "a table has at most 1024 entries");
}

#[test]
fn an_entry_cannot_change_what_is_computed() {
    let base = read(ARGS);
    let error = TuningTable::new(base).with_entry([1, 2, 3], base.with_epilogue(Expr::ACC.relu())).unwrap_err();
    assert_eq!(error.message(), "the kernel for 1x2x3 differs from the fallback in its name, arguments or arithmetic");
}

#[test]
fn a_bad_entry_is_reported_on_its_line() {
    for (entries, line, message) in [
        ("[[tuned]]\nl1 = [16, 16, 16]", 5, "needs its `shape"),
        ("[[tuned]]\nshape = [1, 2, 3]\nl1 = [512, 512, 512]", 7, "bytes; AtlasA2 has"),
        ("[[tuned]]\nshape = [1, 2, 3]\nepilogue = \"acc\"", 7, "unknown key `epilogue`"),
        ("[[tuned]]\nshape = [1, 2, 3]\n[[tuned]]\nshape = \"1x2x3\"", 8, "two kernels for 1x2x3"),
        ("[tuned]\nshape = [1, 2, 3]", 5, "a list of tables"),
    ] {
        let error = TuningTable::from_toml(&format!("{ARGS}{entries}")).unwrap_err();
        assert!(error.message().contains(message) && error.line() == Some(line), "{entries}: {error}");
    }
}
