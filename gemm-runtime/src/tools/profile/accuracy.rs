//! How far an estimate can be trusted: the model's error on measured launches of the same kind.

use gemm_dsl::internal::Scope;
use gemm_dsl::{ArchKind, ElementType, Widening};

use super::{LoadCost, Profile};

/// Below this many microseconds, starting the cores and their first loads are much of the time.
const SHORT_US: f64 = 30.0;
/// A launch is ragged if its reads spend this share of their time on misalignment.
const RAGGED_SHARE: f64 = 0.15;
/// The size of L2 on the chips from which no known kernel has been timed.
const UNMEASURED_L2: u64 = 168 << 20;
/// The architectures whose launches the bands rest on.
const MEASURED: [ArchKind; 1] = [ArchKind::AtlasA2];

/// A kind of launch on which the model's error is known. A launch is of the first kind that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Regime {
    /// Estimated at under 30 microseconds.
    Short,
    /// Slowed by rows that do not start on a line of L2.
    Ragged,
    /// Moving the matrices once takes longer than multiplying them.
    Streaming,
    /// Multiplying takes longer.
    Dense,
}

/// The model's error on the measured launches of one regime, as shares of the measured time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorBand {
    launches: usize,
    median: f64,
    p90: f64,
}

impl Regime {
    /// Every regime.
    pub fn all() -> &'static [Self] {
        &[Self::Short, Self::Ragged, Self::Streaming, Self::Dense]
    }

    /// The name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Short => "short",
            Self::Ragged => "ragged",
            Self::Streaming => "streaming",
            Self::Dense => "dense",
        }
    }

    /// The calibration's `accuracy` command prints these.
    fn band(self) -> ErrorBand {
        let (launches, median, p90) = match self {
            Self::Short => (49, 0.33, 0.44),
            Self::Ragged => (10, 0.08, 0.16),
            Self::Streaming => (16, 0.09, 0.13),
            Self::Dense => (53, 0.11, 0.24),
        };
        ErrorBand { launches, median, p90 }
    }
}

impl ErrorBand {
    /// How many measured launches it rests on.
    pub fn launches(&self) -> usize {
        self.launches
    }

    /// Half of them were estimated to within this.
    pub fn median(&self) -> f64 {
        self.median
    }

    /// Nine in ten were estimated to within this.
    pub fn p90(&self) -> f64 {
        self.p90
    }
}

impl Profile {
    /// The kind of launch that this is.
    pub fn regime(&self) -> Regime {
        let loading: f64 = LoadCost::all().iter().map(|&cost| self.estimate.load_us(cost)).sum();
        let streaming_us = 1e6 * self.bound.bytes() as f64 / self.estimate.soc().hbm_bytes_per_second();
        match () {
            _ if self.estimated_us() < SHORT_US => Regime::Short,
            _ if self.estimate.load_us(LoadCost::Misalignment) > RAGGED_SHARE * loading => Regime::Ragged,
            _ if streaming_us > self.bound.cube_us() => Regime::Streaming,
            _ => Regime::Dense,
        }
    }

    /// The error on measured launches of this regime, unless [something here](Self::unmeasured) was never measured.
    pub fn error_band(&self) -> Option<ErrorBand> {
        self.unmeasured().is_empty().then(|| self.regime().band())
    }

    /// What this launch has that no measured one had.
    pub fn unmeasured(&self) -> Vec<&'static str> {
        let (spec, settings) = (&self.launched, self.launched.resolved());
        let (a, c) = (spec.operand_element(), spec.arguments()[2].element());
        let method = spec.design().expect("it was launched").method;
        let reduces = spec.formulas().any(|formula| formula.scope != Scope::Prologue && formula.reduction().is_some());
        let features = [
            (self.estimate.soc().l2_bytes() == UNMEASURED_L2 || !MEASURED.contains(&spec.arch()), "this chip"),
            (a == ElementType::F32, "f32 operands"),
            (method.widening == Widening::Once || settings.padding().is_some(), "repacking"),
            (method.widening == Widening::Ring, "widening through a ring"),
            (method.element.is_nibble(), "i4 on the cube"),
            (method.leaves_parts(), "digits or groups along k"),
            (self.problem.groups().is_some() || spec.arguments().iter().any(|each| each.is_list()), "groups"),
            (spec.is_batched(), "batches"),
            (settings.stream_k(), "stream-K"),
            (settings.atomic(), "atomics"),
            (settings.bypass_l2(), "bypassing L2"),
            (spec.gated().is_some() || c == ElementType::I8 || reduces, "finishing whole rows"),
            (spec.has_prologue(), "a prologue"),
            (spec.arguments().iter().any(|each| each.holds_fixpipe_scales()), "scaling in Fixpipe"),
        ];
        features.into_iter().filter_map(|(is_here, name)| is_here.then_some(name)).collect()
    }

    pub(super) fn describe_accuracy(&self) -> String {
        let (regime, ErrorBand { launches, median, p90 }) = (self.regime().name(), self.regime().band());
        let [median, p90] = [median, p90].map(|share| (100.0 * share).round());
        match &self.unmeasured()[..] {
            [] => format!(
                "of {launches} measured {regime} launches, half were within {median}% and 9 in 10 within {p90}%"
            ),
            unmeasured => format!("unknown, as no measurement covers: {}", unmeasured.join(", ")),
        }
    }
}
