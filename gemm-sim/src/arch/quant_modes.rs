//! Fixpipe's values of `quantPre`, in the order of the header's `QuantMode_t`. Each generation adds to the end.

use super::{QuantMode, Scaling};
use crate::element::Element::*;

pub(super) const QUANT_MODES: &[QuantMode] = &[
    QuantMode { name: "NoQuant", conversions: &[(F32, F32), (I32, I32)], scaling: Scaling::None },
    QuantMode { name: "F322F16", conversions: &[(F32, F16)], scaling: Scaling::None },
    QuantMode { name: "F322BF16", conversions: &[(F32, Bf16)], scaling: Scaling::None },
    QuantMode { name: "DEQF16", conversions: &[(I32, F16)], scaling: Scaling::Uniform },
    QuantMode { name: "VDEQF16", conversions: &[(I32, F16)], scaling: Scaling::PerColumn },
    QuantMode { name: "QF322B8_PRE", conversions: &[(F32, I8), (F32, U8)], scaling: Scaling::Uniform },
    QuantMode { name: "VQF322B8_PRE", conversions: &[(F32, I8), (F32, U8)], scaling: Scaling::PerColumn },
    QuantMode { name: "REQ8", conversions: &[(I32, I8), (I32, U8)], scaling: Scaling::Uniform },
    QuantMode { name: "VREQ8", conversions: &[(I32, I8), (I32, U8)], scaling: Scaling::PerColumn },
    QuantMode { name: "QS322BF16_PRE", conversions: &[(I32, Bf16)], scaling: Scaling::Uniform },
    QuantMode { name: "VQS322BF16_PRE", conversions: &[(I32, Bf16)], scaling: Scaling::PerColumn },
    QuantMode { name: "QF322F16_PRE", conversions: &[(F32, F16)], scaling: Scaling::Uniform },
    QuantMode { name: "VQF322F16_PRE", conversions: &[(F32, F16)], scaling: Scaling::PerColumn },
    QuantMode { name: "QF322BF16_PRE", conversions: &[(F32, Bf16)], scaling: Scaling::Uniform },
    QuantMode { name: "VQF322BF16_PRE", conversions: &[(F32, Bf16)], scaling: Scaling::PerColumn },
    QuantMode { name: "QF322F32_PRE", conversions: &[(F32, F32)], scaling: Scaling::Uniform },
    QuantMode { name: "VQF322F32_PRE", conversions: &[(F32, F32)], scaling: Scaling::PerColumn },
    QuantMode { name: "QF322FP8_PRE", conversions: &[(F32, E4m3)], scaling: Scaling::Uniform },
    QuantMode { name: "VQF322FP8_PRE", conversions: &[(F32, E4m3)], scaling: Scaling::PerColumn },
    QuantMode { name: "QF322HIF8_PRE", conversions: &[(F32, Hif8)], scaling: Scaling::Uniform },
    QuantMode { name: "VQF322HIF8_PRE", conversions: &[(F32, Hif8)], scaling: Scaling::PerColumn },
];
