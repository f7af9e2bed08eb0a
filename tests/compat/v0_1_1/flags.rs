//! The commands and flags that the release adds.

use crate::{Machine, ends};

#[test]
fn every_new_flag() {
    let machine = Machine::new();
    for (command, flags) in [
        ("simulate", "--entry --blocks -I -D --soc --arg --json --trace"),
        ("run", "--layer"),
        ("tune", "--model --tp --m --dry-run"),
    ] {
        let help = ends(0, &mut machine.ascend_gemm(&format!("{command} --help")));
        for flag in flags.split(' ') {
            assert!(help.split([' ', ',', '\n']).any(|word| word == flag), "{command} has no {flag}");
        }
    }
}

#[test]
fn a_table_is_exported_under_its_name() {
    let machine = Machine::new();
    machine.write("table.toml", include_str!("specs/table_950.toml"));
    ends(0, &mut machine.ascend_gemm("emit table.toml --project project"));
    assert!(machine.read("project/table_950_op.h").contains("table_950_op_launch"));
    assert!(machine.read("project/table_950_op.py").contains("def run("));
}
