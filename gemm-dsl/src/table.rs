//! Tuned kernels by shape. They all compute the same thing from the same arguments, so any may stand in for another.

use std::collections::BTreeMap;

use crate::error::Culprit;
use crate::{KernelSpec, Role, SpecError, Split};

/// Sizes that the cube rounds up to the same multiple of this cost it the same.
const FRACTAL: u64 = 16;

/// A kernel for each of some shapes, and a fallback for all others. `ascend-gemm tune --shapes` writes one.
///
/// An entry serves launches of its own n and k whose m is at most its own, and more than half of it when both are
/// rounded up to 16. If groups split k, then k is the size that may vary.
///
/// ```
/// use gemm_dsl::{In, Kernel, Out, Tile, TuningTable, f16};
///
/// #[derive(Kernel)]
/// struct Gemm<'a> {
///     a: In<'a, f16>,
///     b: In<'a, f16>,
///     c: Out<'a, f16>,
/// }
///
/// let decode = Gemm::SPEC.with_l1(Tile::new(16, 128, 512));
/// let table = TuningTable::new(Gemm::SPEC).with_entry([8, 2560, 4096], decode)?;
/// assert_eq!(table.spec_for([3, 2560, 4096]), &decode);
/// assert_eq!(table.spec_for([9, 2560, 4096]), &Gemm::SPEC);
/// # Ok::<(), gemm_dsl::SpecError>(())
/// ```
#[derive(Clone, Debug, Eq)]
pub struct TuningTable {
    /// The fallback, then each distinct tuned kernel.
    specs: Vec<KernelSpec>,
    /// Indices into `specs`, by the two fixed sizes and then the one that varies.
    entries: BTreeMap<[u64; 3], usize>,
    splits_k: bool,
}

impl TuningTable {
    /// The most entries that a table can have.
    pub const MAX_ENTRIES: usize = 1024;

    /// A table with no entries.
    pub fn new(fallback: KernelSpec) -> Self {
        let splits_k = fallback.arguments().iter().any(|each| matches!(each.role(), Role::Groups(Split::K, _)));
        Self { specs: vec![fallback], entries: BTreeMap::new(), splits_k }
    }

    /// Adds the kernel for `[m, n, k]`. It may differ from the fallback in tiles, swizzle, padding and policy only.
    pub fn with_entry(mut self, shape: [usize; 3], spec: KernelSpec) -> Result<Self, SpecError> {
        let refuse = |template, numbers: &[u64]| Err(SpecError::new(Culprit::Setting("shape"), template, &[], numbers));
        let shape = shape.map(|size| size as u64);
        spec.validate()?;
        if spec != self.fallback().scheduled_like(spec.settings()) {
            return refuse(
                "the kernel for #x#x# differs from the fallback in its name, arguments or arithmetic",
                &shape,
            );
        }
        if self.entries.contains_key(&self.key(shape)) {
            return refuse("the table has two kernels for #x#x#", &shape);
        }
        if self.entries.len() == Self::MAX_ENTRIES {
            return refuse("a table has at most # entries", &[Self::MAX_ENTRIES as u64]);
        }
        let index = self.specs.iter().position(|known| *known == spec).unwrap_or(self.specs.len());
        self.specs.extend((index == self.specs.len()).then_some(spec));
        self.entries.insert(self.key(shape), index);
        Ok(self)
    }

    /// The kernel for shapes that no entry serves.
    pub fn fallback(&self) -> &KernelSpec {
        &self.specs[0]
    }

    /// Each entry's `[m, n, k]` and kernel.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = ([usize; 3], &KernelSpec)> {
        self.entries.iter().map(|(&[first, second, varying], &index)| {
            let shape = if self.splits_k { [first, second, varying] } else { [varying, first, second] };
            (shape.map(|size| size as usize), &self.specs[index])
        })
    }

    /// The kernel that a launch of `[m, n, k]` runs.
    pub fn spec_for(&self, shape: [usize; 3]) -> &KernelSpec {
        &self.specs[self.index_for(shape.map(|size| size as u64))]
    }

    /// The fallback, then each distinct tuned kernel.
    #[doc(hidden)]
    pub fn specs(&self) -> &[KernelSpec] {
        &self.specs
    }

    /// An index into [`specs`](Self::specs).
    #[doc(hidden)]
    pub fn index_for(&self, shape: [u64; 3]) -> usize {
        let key @ [first, second, varying] = self.key(shape);
        match self.entries.range(key..=[first, second, u64::MAX]).next() {
            Some((&[.., tuned], &index)) if tuned.div_ceil(FRACTAL) < 2 * varying.div_ceil(FRACTAL) => index,
            _ => 0,
        }
    }

    fn key(&self, [m, n, k]: [u64; 3]) -> [u64; 3] {
        if self.splits_k { [m, n, k] } else { [n, k, m] }
    }
}

/// The order in which the entries were added does not count.
impl PartialEq for TuningTable {
    fn eq(&self, other: &Self) -> bool {
        self.fallback() == other.fallback() && self.entries().eq(other.entries())
    }
}

impl From<KernelSpec> for TuningTable {
    fn from(fallback: KernelSpec) -> Self {
        Self::new(fallback)
    }
}
