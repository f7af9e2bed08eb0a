//! The text grammar is the macro's, and printing is its inverse.

use fastrand::Rng;
use gemm_dsl::{Expr, expr};

fn parse(text: &str) -> Expr {
    text.parse().unwrap_or_else(|error| panic!("{error} in {text}"))
}

fn refusal(text: &str) -> String {
    text.parse::<Expr>().expect_err(text).to_string()
}

#[test]
fn the_macro_and_the_parser_agree() {
    let [acc, x, y] = ["acc", "x", "y"].map(Expr::input);
    macro_rules! agree {
        ($($expression:expr;)*) => {$(assert_eq!(parse(stringify!($expression)), expr!($expression));)*};
    }
    agree! {
        acc - x - y;
        acc - (x - y) / 3 * 1_000.5e-3;
        -acc.abs() * -2.0 + 0x10 - 1f32;
        2.0.max(acc).min(x * y).clamp(-1, 1.);
        acc.exp().sqrt().relu().sigmoid().silu().gelu().tanh().neg();
        acc.add(x).sub(y).mul(x).div(y);
        { let t = acc + x; let t = t * t; t.max(0.01 * t) };
    }
}

#[test]
fn brackets_are_printed_only_where_they_matter() {
    for text in
        ["(alpha * acc + bias).relu()", "acc - (x - y) - x / (y * x)", "-(acc * x) * -y", "(2.0).max(-acc.exp())"]
    {
        assert_eq!(parse(text).to_string(), text);
    }
}

#[test]
fn random_expressions_survive_printing() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..300 {
        let mut terms = vec![Expr::ACC, Expr::input("type"), Expr::constant(f32::from_bits(rng.u32(..0x7f80_0000)))];
        terms.push(Expr::constant(-rng.f32()));
        for _ in 0..rng.usize(..50) {
            let mut recent = || terms[rng.usize(terms.len() - 4..terms.len())];
            let (x, y) = (recent(), recent());
            let choices = [x + y, x - y, x * y, x / y, x.min(y), x.max(y), -x, x.abs(), x.gelu()];
            terms.push(choices[rng.usize(..choices.len())]);
        }
        let expression = terms[terms.len() - 1];
        assert_eq!(parse(&expression.to_string()), expression, "{expression}");
    }
}

#[test]
fn the_largest_expressions_print_briefly() {
    let squared = (0..63).fold(Expr::ACC, |x, _| x * x);
    let nested = (0..63).fold(Expr::ACC, |x, _| Expr::ACC - x);
    for expression in [squared, nested] {
        let text = expression.to_string();
        assert!(text.len() < 2000, "{} bytes", text.len());
        assert_eq!(parse(&text), expression);
    }
}

#[test]
fn mistakes_are_named() {
    for (text, cause) in [
        ("relu(acc)", "`relu` is a method: write `x.relu(..)`"),
        ("acc.sigmod()", "unknown method `sigmod`; did you mean `sigmoid`?"),
        ("acc.clamp(0)", "`clamp` takes two arguments"),
        ("acc.relu(6)", "`relu` takes no arguments"),
        ("acc ^ 2", "the operators of an epilogue are + - * and /"),
        ("2acc", "a number runs into `acc`"),
        ("acc * 1e39", "too large for f32"),
        ("(acc + 1", "a bracket is unmatched"),
        ("acc * std::f32::consts::PI", "cannot name Rust items"),
        ("leaky(acc)", "cannot call Rust functions"),
        ("{ acc; }", "a block holds"),
        ("acc*.5", "a number starts with a digit: write `0.5`"),
        ("(.25 * acc).relu()", "write `0.25`"),
        ("acc + let", "write `r#let`"),
        ("let * acc", "write `r#let`"),
        ("let x = acc; x * x", "goes in braces"),
        ("acc ** 2", "there are no powers"),
        ("acc * 0,5", "a decimal mark is `.`"),
        ("acc.max(0) * (0,5)", "a decimal mark is `.`"),
        ("2 acc", "no operator before `acc`"),
        ("acc.relu", "write `.relu()`"),
        ("acc × 2", "`×` (U+00D7)"),
        ("acc +", "nothing follows `+`"),
        ("", "an epilogue is made of"),
    ] {
        assert!(refusal(text).contains(cause), "{text}: {}", refusal(text));
    }
}

#[test]
fn depth_and_length_are_refused_without_exhausting_the_stack() {
    assert!(refusal(&format!("{}acc{}", "(".repeat(30_000), ")".repeat(30_000))).contains("at most 80 deep"));
    assert!(refusal(&format!("{}acc", "-".repeat(60_000))).contains("at most 1024 tokens"));
    assert!(parse(&format!("{}acc", "-".repeat(1023))).reads("acc"));
    for prefix in ["&", "<", "!", "*", "x=", "||", "..", "x::<"] {
        refusal(&format!("{}acc", prefix.repeat(1023 / prefix.len())));
    }
}
