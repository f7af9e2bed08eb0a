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
        acc.ln().rsqrt().recip().erf().gelu_erf().softplus().round().round_ties_even().floor().ceil().to_f16().to_bf16();
        (acc - acc.row_max()).row_sum() / x.row_mean();
        if acc < x || x <= y && !(y == 1) { x } else if acc != 0.0 { y } else { 2 * if x >= y { x } else { y } };
        { let positive = acc > 0.0; let half: f32 = 0.5; if positive { acc } else { half } };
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
        let mut terms = vec![
            Expr::ACC,
            Expr::input(["type", "if", "else"][rng.usize(..3)]),
            Expr::constant(f32::from_bits(rng.u32(..0x7f80_0000))),
        ];
        terms.push(Expr::constant(-rng.f32()));
        for _ in 0..rng.usize(..50) {
            let mut recent = || terms[rng.usize(terms.len() - 4..terms.len())];
            let (x, y) = (recent(), recent());
            let choices = [
                x + y,
                x - y,
                x * y,
                x / y,
                x.min(y),
                x.max(y),
                -x,
                x.abs(),
                x.gelu_erf(),
                x.row_sum(),
                x.lt(y).select(y, x),
                x.ge(y).or(!y.equals(x)).and(x.gt(y)).select(x, -y),
            ];
            terms.push(choices[rng.usize(..choices.len())]);
        }
        let expression = terms[terms.len() - 1];
        if expression.nodes().len() == 64 {
            continue;
        }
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
        ("if acc > 0.0 { acc }", "`if` needs `else`"),
        ("acc if acc > 0 else 0", "a choice is written"),
        ("acc > 0 ? acc : 0", "a choice is written"),
        ("0 < acc < 1", "cannot be chained"),
        ("acc.log()", "is `ln`"),
        ("acc.mean()", "`row_mean`"),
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
    for prefix in ["&", "<", "*", "x=", "||", "..", "x::<"] {
        refusal(&format!("{}acc", prefix.repeat(1023 / prefix.len())));
    }
}

#[test]
fn an_argument_may_still_be_called_if_or_else() {
    let [first, second] = ["if", "else"].map(Expr::input);
    assert_eq!(parse("{ let x = if - acc; x * else }"), (first - Expr::ACC) * second);
}

#[test]
fn mangled_expressions_are_read_or_refused() {
    let words = "if else { } ( ) acc x 1.5 < == && || ! - * % , | . row_sum() let = ; :".split(' ').collect::<Vec<_>>();
    let mut rng = Rng::with_seed(11);
    for _ in 0..1500 {
        let (key, valid) = [
            ("epilogue", "{ let x = acc * 2 ; if x < 1 && ! ( x == 0 ) { x . row_sum() } else { - x } }"),
            ("swizzle", "| x , acc , _ | if x < 2 { ( x % acc , x / acc ) } else { ( x ^ 1 , 0 ) }"),
        ][rng.usize(..2)];
        let mut tokens: Vec<_> = valid.split(' ').collect();
        for _ in 0..rng.usize(..3) {
            let place = rng.usize(..tokens.len());
            tokens.splice(place..place + rng.usize(..2), rng.bool().then(|| words[rng.usize(..words.len())]));
        }
        if let Ok(spec) = gemm_dsl::KernelSpec::from_toml(&format!("{key} = '{}'\n{}", tokens.join(" "), crate::ARGS)) {
            assert_eq!(gemm_dsl::KernelSpec::from_toml(&spec.to_toml()), Ok(spec));
        }
    }
}
