//! One `--arg`, as it is typed.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use gemm_dsl::{ElementType, bf16, f16};
use gemm_sim::Parameter;

use crate::files::{Number, byte_len};

const FORMS: &str =
    "in=FILE, inout=FILE, out=FILE:TYPE:SHAPE, scratch=BYTES, zeros=BYTES, list=FILE,FILE or TYPE=VALUE";
const TYPES: &str = "f16, bf16, f32, f64, i8 to i64, u8 to u64 and bool";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    /// `FILE[:TENSOR]`.
    In(String),
    InOut(String),
    /// The table that `ListTensorDesc` reads. Its members are the three forms with a file.
    List(Vec<Argument>),
    Out {
        path: PathBuf,
        number: Number,
        shape: Vec<usize>,
    },
    Scratch {
        bytes: u64,
        is_zeroed: bool,
    },
    Value {
        number: Number,
        bits: u64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Argument {
    pub text: String,
    pub form: Form,
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or(format!("write {FORMS}"))?;
        let form = match key.trim().to_ascii_lowercase().as_str() {
            "in" => Form::In(value.into()),
            "inout" => Form::InOut(value.into()),
            "out" => output(value)?,
            "list" => Form::List(value.split(',').map(member).collect::<Result<_, _>>()?),
            kind @ ("scratch" | "zeros") => Form::Scratch { bytes: size(value.trim())?, is_zeroed: kind == "zeros" },
            name => {
                let number = Number::named(name).ok_or(format!("write {FORMS}, where the types are {TYPES}"))?;
                let bits = bits(number, value.trim()).ok_or(format!("{value:?} is not a value of {number}"))?;
                Form::Value { number, bits }
            }
        };
        Ok(Self { text: text.into(), form })
    }
}

fn member(text: &str) -> Result<Argument, String> {
    let has_form = ["in=", "inout=", "out="].iter().any(|form| text.trim().starts_with(form));
    if has_form { text.trim().parse() } else { format!("in={}", text.trim()).parse() }
}

fn output(text: &str) -> Result<Form, String> {
    let [shape, name, path] = text.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("an output needs its type and shape, as in out=y.npy:f16:8x2048".into());
    };
    let number = Number::named(name.trim()).or_else(|| small_float(name.trim()));
    let number =
        number.ok_or(format!("{name:?} is not a type; the types are f8e4m3, f8e5m2, f4e2m1, e8m0, {TYPES}"))?;
    let axes = shape.split(['x', 'X', '×', ',', '*']).map(|axis| axis.trim().parse::<u64>());
    let axes = axes.collect::<Result<Vec<_>, _>>().map_err(|_| format!("{shape:?} is not a shape, such as 8x2048"))?;
    byte_len(number, &axes).map_err(|_| format!("the shape {shape} is too large"))?;
    Ok(Form::Out { path: Path::new(path).into(), number, shape: axes.iter().map(|&axis| axis as usize).collect() })
}

/// The types that only tensors have, by our names or Ascend C's.
fn small_float(name: &str) -> Option<Number> {
    use ElementType::*;
    let types = [(F8E4M3, "fp8_e4m3fn_t"), (F8E5M2, "fp8_e5m2_t"), (F4E2M1, "fp4x2_e2m1_t"), (E8M0, "fp8_e8m0_t")];
    let is_named =
        |(element, other): &(ElementType, &str)| [element.name(), other].contains(&&*name.to_ascii_lowercase());
    types.into_iter().find(is_named).map(|(element, _)| Number::Narrow(element))
}

/// `K`, `M` and `G` are powers of 1024.
fn size(text: &str) -> Result<u64, String> {
    let lower = text.to_ascii_lowercase();
    let (digits, unit) = lower.split_at(lower.rfind(|letter: char| letter.is_ascii_digit()).map_or(0, |last| last + 1));
    let shift = ["", "k", "m", "g"].iter().position(|known| [*known, &format!("{known}ib")].contains(&unit.trim()));
    let bytes = integer(digits).zip(shift).and_then(|(count, shift)| count.checked_mul(1 << (10 * shift)));
    bytes
        .and_then(|bytes| bytes.try_into().ok())
        .ok_or(format!("{text:?} is not a number of bytes, such as 4096 or 16M"))
}

fn integer(text: &str) -> Option<i128> {
    let text = text.replace('_', "").to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => text.parse().ok(),
    }
}

/// `None` if the type cannot hold the value. Floats are rounded, but not to infinity.
fn bits(number: Number, text: &str) -> Option<u64> {
    let width = 8 * number.size() as u32;
    let float = |round: fn(f64) -> (u64, bool)| {
        let value: f64 = text.parse().ok()?;
        let (bits, is_finite) = round(value);
        (is_finite || !value.is_finite()).then_some(bits)
    };
    match number {
        Number::Bool => {
            ["0", "1", "false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word)).map(|at| at as u64 % 2)
        }
        Number::Unsigned(_) => integer(text).filter(|value| (0..1 << width).contains(value)).map(|value| value as u64),
        Number::Signed(_) => integer(text)
            .filter(|value| (-1 << (width - 1)..1 << (width - 1)).contains(value))
            .map(|value| value as u64),
        Number::Bfloat => float(|value| (bf16::from_f64(value).to_bits().into(), bf16::from_f64(value).is_finite())),
        Number::Float(2) => float(|value| (f16::from_f64(value).to_bits().into(), f16::from_f64(value).is_finite())),
        Number::Float(4) => float(|value| ((value as f32).to_bits().into(), (value as f32).is_finite())),
        Number::Float(_) => float(|value| (value.to_bits(), true)),
        Number::Narrow(_) => None,
    }
}

/// The type of a value that a parameter takes, as a signed integer if it takes either kind.
fn number_of(parameter: Parameter) -> Option<Number> {
    Some(match parameter {
        Parameter::U8 => Number::Signed(1),
        Parameter::U16 => Number::Signed(2),
        Parameter::U32 => Number::Signed(4),
        Parameter::U64 => Number::Signed(8),
        Parameter::F16 => Number::Float(2),
        Parameter::F32 => Number::Float(4),
        Parameter::F64 => Number::Float(8),
        Parameter::Bf16 => Number::Bfloat,
        _ => return None,
    })
}

pub(super) fn describe(parameter: Parameter) -> String {
    match (parameter, number_of(parameter)) {
        (_, Some(Number::Signed(size))) => format!("u{0} or i{0}", 8 * size),
        (_, Some(float)) => float.to_string(),
        (Parameter::Struct(bytes), _) => format!("a struct of {bytes} bytes, given as in=FILE.bin"),
        _ => "a pointer".into(),
    }
}

impl Form {
    pub fn suits(&self, parameter: Parameter) -> bool {
        match (self, parameter) {
            (Self::In(_), Parameter::Struct(_)) => true,
            (Self::Value { number: Number::Unsigned(8) | Number::Signed(8), bits }, Parameter::Address) => *bits == 0,
            (Self::Value { number: number @ (Number::Unsigned(_) | Number::Bool), .. }, _) => {
                number_of(parameter) == Some(Number::Signed(number.size()))
            }
            (Self::Value { number, .. }, _) => number_of(parameter) == Some(*number),
            (_, parameter) => parameter == Parameter::Address,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(text: &str) -> Result<Form, String> {
        text.parse::<Argument>().map(|argument| argument.form)
    }

    #[test]
    fn values_are_taken_only_if_their_type_holds_them() {
        let bits = |text| form(text).map(|form| if let Form::Value { bits, .. } = form { bits } else { 7 }).ok();
        let taken = ["i8=-128", "uint32_t=0xFFFF_FFFF", "half=1", "bf16=-2", "f32=-inf", "bool=True"].map(bits);
        assert_eq!(taken, [-128i64 as u64, 0xffff_ffff, 0x3c00, 0xc000, 0xff80_0000, 1].map(Some));
        assert_eq!(["i8=128", "u32=-1", "u32=1.5", "f16=70000", "u7=1", "u32=", "64"].map(bits), [None; 7]);
    }

    #[test]
    fn sizes_and_outputs_are_read_as_people_type_them() {
        for text in ["scratch=2097152", "scratch=2M", "scratch=2048 KiB", "scratch=0x200000"] {
            assert_eq!(form(text), Ok(Form::Scratch { bytes: 2 << 20, is_zeroed: false }));
        }
        let expected = Form::Out { path: "a:b.npy".into(), number: Number::Float(2), shape: vec![8, 2048] };
        assert_eq!(
            ["out=a:b.npy:f16:8x2048", "out=a:b.npy:float16:8, 2048"].map(form),
            [Ok(expected.clone()), Ok(expected)]
        );
        assert!(
            ["scratch=2MB", "scratch=-1", "out=y.npy:f16", "out=y.npy:f16:8x"].map(form).iter().all(Result::is_err)
        );
    }

    #[test]
    fn any_text_is_taken_or_refused() {
        let pieces =
            ["out", "scratch", "i64", "f16", "=", ":", "x", "0x", "-", "99999999999999999999", "8", "G", "é", "×", " "];
        let mut rng = fastrand::Rng::with_seed(3);
        let mut draw = || (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let taken = (0..20_000).filter(|index| form(&format!("{}={}", pieces[index % 4], draw())).is_ok()).count();
        assert!((100..10_000).contains(&taken), "{taken}");
    }
}
