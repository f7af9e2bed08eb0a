//! `emit`, and what all commands have in common.

use std::process::Stdio;

use crate::{Desk, F32_GEMM};

#[test]
fn emit_prints_the_generated_text_without_a_compiler() {
    let desk = Desk::new();
    let output = desk.command("emit gemm.toml").env("CXX", "no-such-compiler").output().unwrap();
    let source = gemm_codegen::generate(&gemm_dsl::KernelSpec::from_toml(F32_GEMM).unwrap()).unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), source.units()[0].text());
    assert_eq!(desk.succeeds("emit gemm.toml --launcher"), source.units()[0].launcher());
    desk.refuses("emit gemm.toml --unit 1", "this spec's last is 0");
}

#[test]
fn a_bad_spec_is_named_with_its_line() {
    let desk = Desk::new();
    desk.write("big.toml", format!("\u{feff}# Too deep.\r\nl1 = [128, 256, 512]\r\n{F32_GEMM}"));
    desk.refuses("emit big.toml", "big.toml:2: 2 stages of the L1 tile need");
    desk.refuses("emit missing.toml", "cannot read missing.toml");
    desk.refuses("emit a.npy", "it is not UTF-8 text");
    desk.write("long.toml", "#".repeat(600_000));
    desk.refuses("emit long.toml", "it has more than 524288 bytes");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let desk = Desk::new();
    for (line, status) in [("emit gemm.toml", 0), ("completions bash", 0), ("--help", 0), ("emit missing.toml", 2)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended =
            desk.command(line).stdout(Stdio::from(writer.try_clone().unwrap())).stderr(writer).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{line}");
    }
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let desk = Desk::new();
    for command in ["emit", "run", "check"] {
        assert!(desk.succeeds(&format!("{command} --help")).contains(&format!("  ascend-gemm {command} ")));
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(desk.succeeds(&format!("completions {shell}")).contains("transpose"));
    }
}

#[test]
fn no_message_echoes_a_control_character() {
    let desk = Desk::new();
    desk.write("name.toml", format!("name = \"\\u001b[2J\"\n{F32_GEMM}"));
    desk.write("s.csv", "m,n,k,\x1b[2J\n0,8,8\n");
    for line in [
        "emit name.toml",
        "emit \x1b[2J.toml",
        "emit gemm.toml --unit \x1b[2J",
        "emit gemm.toml --project gemm.toml/\x1b[2J",
        "run gemm.toml --in a=\x1b[2J.npy --in b=b.npy --out c=c.npy",
        "tune gemm.toml --shapes s.csv",
    ] {
        let (_, errors) = desk.ends(2, line);
        assert!(errors.contains("\\u{1b}[2J") && !errors.contains('\x1b'), "{errors:?}");
    }
    for line in ["emit gemm.toml --project \x1b[2J", "run gemm.toml --in a=a.npy --in b=b.npy --out c=\x1b[2J.npy"] {
        assert!(!desk.succeeds(line).contains('\x1b'), "{line:?}");
    }
}
