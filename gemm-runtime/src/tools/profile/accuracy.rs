//! How far an estimate can be trusted: the model's error on measured launches of the same kind.

use gemm_dsl::internal::{Chip, Scope};
use gemm_dsl::{ElementType, Widening};

use super::{LoadCost, Profile};
use crate::Soc;

/// Below this many microseconds, starting the cores and their first loads are much of the time.
const SHORT_US: f64 = 30.0;
/// A launch is ragged if its reads spend this share of their time on misalignment.
const RAGGED_SHARE: f64 = 0.15;

const GROUPS: &str = "groups";
const STREAM_K: &str = "stream-K";

/// What the measured launches of one architecture show.
struct Record {
    /// Whether a known kernel has been timed on a chip with this memory system.
    has_chip: fn(Soc) -> bool,
    /// Those of the features that [`Profile::unmeasured`] looks for which one of them had.
    features: &'static [&'static str],
    /// For each regime: the launches, and the median and 90th percentile of their errors. The calibration's `accuracy`
    /// command prints these.
    bands: [(usize, f64, f64); 4],
}

const ATLAS_A2: Record = Record {
    has_chip: |soc| soc.l2_bytes() != 168 << 20,
    features: &[],
    bands: [(49, 0.33, 0.44), (10, 0.08, 0.16), (16, 0.09, 0.13), (53, 0.11, 0.24)],
};

const ASCEND_950: Record = Record {
    has_chip: |soc| soc.name().starts_with("950PR"),
    features: &[GROUPS, STREAM_K],
    bands: [(14, 0.33, 0.50), (0, 0.0, 0.0), (7, 0.10, 0.17), (20, 0.02, 0.12)],
};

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
        self.unmeasured().is_empty().then(|| self.band())
    }

    /// What this launch has that no measured one had.
    pub fn unmeasured(&self) -> Vec<&'static str> {
        let (spec, settings) = (&self.launched, self.launched.resolved());
        let (a, c) = (spec.operand_element(), spec.arguments()[2].element());
        let method = spec.design().expect("it was launched").method;
        let reduces = spec.formulas().any(|formula| formula.scope != Scope::Prologue && formula.reduction().is_some());
        let record = self.record();
        let features = [
            (!(record.has_chip)(self.estimate.soc()), "this chip"),
            (self.regime() == Regime::Ragged && self.band().launches == 0, "long launches with misaligned rows"),
            (a == ElementType::F32, "f32 operands"),
            (method.widening == Widening::Once || settings.padding().is_some(), "repacking"),
            // Only a ring of MXFP4 weights has been measured.
            (method.widening == Widening::Ring && !method.is_mx, "widening through a ring"),
            (method.element == ElementType::I4, "i4 on the cube"),
            (method.leaves_parts(), "digits or groups along k"),
            (self.problem.groups().is_some() || spec.arguments().iter().any(|each| each.is_list()), GROUPS),
            (spec.is_batched(), "batches"),
            (settings.stream_k(), STREAM_K),
            (settings.atomic(), "atomics"),
            (settings.bypass_l2(), "bypassing L2"),
            (spec.gated().is_some() || c == ElementType::I8 || reduces, "finishing whole rows"),
            (spec.has_prologue(), "a prologue"),
            (spec.arguments().iter().any(|each| each.holds_fixpipe_scales()), "scaling in Fixpipe"),
        ];
        let here = features.into_iter().filter_map(|(is_here, name)| is_here.then_some(name));
        here.filter(|name| !record.features.contains(name)).collect()
    }

    fn record(&self) -> &'static Record {
        match self.launched.arch().chip() {
            Chip::AtlasA2 => &ATLAS_A2,
            Chip::Ascend950 => &ASCEND_950,
        }
    }

    fn band(&self) -> ErrorBand {
        let (launches, median, p90) = self.record().bands[self.regime() as usize];
        ErrorBand { launches, median, p90 }
    }

    pub(super) fn describe_accuracy(&self) -> String {
        let (regime, ErrorBand { launches, median, p90 }) = (self.regime().name(), self.band());
        let [median, p90] = [median, p90].map(|share| (100.0 * share).round());
        match &self.unmeasured()[..] {
            [] => format!(
                "of {launches} measured {regime} launches, half were within {median}% and 9 in 10 within {p90}%"
            ),
            unmeasured => format!("unknown, as no measurement covers: {}", unmeasured.join(", ")),
        }
    }
}
