//! Each mistake gets its line and its cause.

use gemm_dsl::KernelSpec;

use crate::{ARGS, refusal};

#[test]
fn mistakes_in_the_settings() {
    for (settings, message) in [
        ("epilog = \"acc\"", "line 1: unknown key `epilog`; did you mean `epilogue`?"),
        ("\npolicy = { stagse = 2 }", "line 2: unknown key `stagse`; did you mean `stages`?"),
        ("policy = \"fast\"", "line 1: unknown policy `fast`; expected one of pingpong, preload, small, auto"),
        ("stages = 2", "line 1: `stages` goes in the policy: `policy = { stages = .. }`"),
        ("[policy]\nl1 = [16, 16, 16]", "line 2: `l1` belongs at the top of the file, above every [table] header"),
        ("[policy]\n\nstages = 9", "line 3: stages is 9; it must be from 1 to 6"),
        ("policy.stages = -1", "line 1: `stages` must be a whole number from 0 to 4294967295"),
        ("l1 = [16, 16, 16]\nL1 = [32, 32, 32]", "line 2: `l1` is set twice"),
        ("l1 = [128, 256]", "line 1: `l1` must be three whole numbers m, n and k, such as [128, 256, 256]"),
        ("hf32 = \"no\"", "line 1: `hf32` must be true or false, without quotes"),
        ("swizzle = { kind = \"aswt\", offset = 2 }", "line 1: the aswt swizzle has no `offset` and no `direction`"),
        ("epilogue = \"acc + bais\"", "line 1: `epilogue` reads `bais`, but the kernel has no such argument"),
        (
            "epilogue = \"acc % 2\"",
            "line 1: in `epilogue`: the operators of an epilogue are + - * and /, the comparisons, && and ||",
        ),
        (
            "new_key = 1\nversion = 2",
            "line 2: this file is in version 2 of the spec format, and this release reads up to version 1: \
             update ascend-gemm",
        ),
    ] {
        assert_eq!(refusal(&format!("{settings}\n{ARGS}")), message);
    }
}

#[test]
fn characters_that_only_look_right_are_named() {
    for (line, cause) in [
        ("name =\u{a0}\"x\"", "(U+00A0), which is not ASCII"),
        ("name = “x”", "the line has `“` (U+201C)"),
        ("l1 = [128，256，256]", "the line has `，` (U+FF0C)"),
        ("name = \"x # 名字", "the line is `name = \"x # 名字`"),
        ("```toml", "the line is ````toml`"),
    ] {
        let message = refusal(&format!("# 注释\n{line}\n{ARGS}"));
        assert!(message.starts_with("line 2: this is not valid TOML") && message.contains(cause), "{message}");
    }
}

#[test]
fn mistakes_in_the_arguments() {
    for (argument, cause) in [
        ("bias = { type = \"f32\" }", "`bias` needs `per"),
        ("bias = { per = \"row\" }", "`bias` needs a `type`"),
        ("bias = { type = \"f64\", per = \"row\" }", "unknown type `f64`; expected one of f16, bf16, f32"),
        ("bias = { type = \"f32\", per = \"row\" }", "the epilogue never reads `bias`"),
        ("bias = { type = \"f32\", per = \"column\", output = true }", "`bias` cannot be an output"),
        ("groups = { type = \"i64\", split = \"m\" }", "it needs `list = \"counts\"`"),
        ("g = { type = \"i64\", list = \"counts\" }", "it needs `split = \"m\"`"),
        ("epilogue = \"acc.relu()\"", "`epilogue` belongs at the top of the file"),
        ("\"x); evil(\" = { type = \"f32\", per = \"launch\" }", "is not a valid name"),
        ("a = { type = \"f32\" }", "this is not valid TOML: duplicate key"),
    ] {
        let message = refusal(&format!("{ARGS}{argument}"));
        assert!(message.starts_with("line 5: ") && message.contains(cause), "{argument}: {message}");
    }
    assert!(refusal("").contains("the argument `a` is missing"));
}

#[test]
fn sizes_past_the_limits_are_refused() {
    assert!(refusal(&format!("{ARGS}{}", " ".repeat(KernelSpec::MAX_TOML_BYTES))).contains("at most 524288 bytes"));
    assert!(refusal(&format!("l1 = {}", "[".repeat(60_000))).contains("not valid TOML"));
    let scalars: String =
        (0..100).map(|index| format!("s{index} = {{ type = \"f32\", per = \"launch\" }}\n")).collect();
    assert!(refusal(&format!("{ARGS}{scalars}")).contains("at most 16 arguments"));
    assert!(
        refusal(&format!("epilogue = \"acc{}\"\n{ARGS}", ".exp()".repeat(64))).contains("more than 64 distinct terms")
    );
}

#[test]
fn control_characters_are_escaped() {
    for text in [
        format!("name = \"x\\u001b[2J\"\n{ARGS}"),
        format!("name = \"{}\"\n{ARGS}", "\\u001b".repeat(64)),
        format!("name = \"x\\u009b\\u202e\\ny\"\n{ARGS}"),
        format!("{ARGS}\"x\\u001b\" = {{ type = 'f32', per = 'launch' }}"),
        format!("\"epi\\rlogue\" = '+'\n{ARGS}"),
        format!("name = \u{9b}\n{ARGS}"),
    ] {
        let message = refusal(&text);
        assert!(message.contains('\\') && message.chars().all(|c| c == ' ' || c.is_ascii_graphic()), "{message:?}");
    }
}
