//! AWQ's `gemm` layout: weights and zero points are both packed along n, with the even outputs in a word's low half.

use super::check_not_listed;
use crate::Result;
use crate::checkpoint::config::{Object, group_size, setting};
use crate::checkpoint::linear::{Grid, Linear};
use crate::checkpoint::packing::Packing;
use crate::checkpoint::scope::Scope;

/// The nibble of each of a word's eight outputs.
const NIBBLES: [u32; 8] = [0, 4, 1, 5, 2, 6, 3, 7];

pub(super) fn read<'a>(scope: &Scope<'a>, settings: &Object) -> Result<Linear<'a>> {
    check_not_listed(scope, settings, &["modules_to_not_convert"])?;
    for key in ["version", "checkpoint_format", "format"] {
        if let Some(layout) = setting::<String>(settings, key)?.filter(|layout| !layout.eq_ignore_ascii_case("gemm")) {
            refuse!("AWQ's `{key}` is {layout:?}, but only \"gemm\" is supported");
        }
    }
    // `quant_config.json` has older names.
    if let Some(bits) = setting::<u32>(settings, "bits")?.or(setting(settings, "w_bit")?).filter(|&bits| bits != 4) {
        refuse!("AWQ weights of {bits} bits are not supported, only those of 4");
    }
    let older_group = setting::<i32>(settings, "q_group_size")?.map(|size| size.max(0) as usize);
    let Some(group) = group_size(settings)?.or(older_group) else { refuse!("the setting `group_size` is missing") };

    let (packing, words) = (Packing { fields: Some(NIBBLES), ..Packing::new(4)? }, scope.take("qweight")?);
    let [k, n] = words.axes().map(|[k, columns]| [k, columns * packing.per_word()])?;
    let (weights, grid) = (packing.along_rows(words, [k, n])?, Grid::new([k, n], [group, 1]));
    Ok(Linear {
        scales: Some(grid.of(scope.take("scales")?.shaped(&grid.shape)?.floats()?)),
        zeros: Some(grid.of(packing.along_rows(scope.take("qzeros")?, grid.shape)?)),
        ..Linear::new([k, n], weights, scope.bias(n)?)
    })
}
