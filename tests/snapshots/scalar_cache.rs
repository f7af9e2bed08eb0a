//! An earlier kernel may have left any line of a group list or a tensor list in a core's scalar cache.

use gemm_dsl::Role;
use gemm_runtime::check::{Problem, check};
use gemm_runtime::internal::catalogue;
use gemm_runtime::{Device, LaunchOptions, LoadOptions};

/// Crashes on a read from a line that the core has not dropped, and on dropping the whole cache.
const WATCH: &str = r#"#include "kernel_operator.h"
namespace AscendC {
inline uint64_t dropped[64][512], count[64];
template <class T> struct WatchedTensor : GlobalTensor<T> {
    T GetValue(uint64_t offset) const {
        const uint64_t* lines = dropped[GetBlockIdx()];
        uint64_t index = 0;
        while (lines[index] != reinterpret_cast<uint64_t>(this->GetPhyAddr(offset)) / 64) {
            if (++index >= count[GetBlockIdx()]) __builtin_trap();
        }
        return GlobalTensor<T>::GetValue(offset);
    }
};
template <class T, CacheLine what> void Drop(const GlobalTensor<T>& tensor) {
    static_assert(what == CacheLine::SINGLE_CACHE_LINE);
    dropped[GetBlockIdx()][count[GetBlockIdx()]++] = reinterpret_cast<uint64_t>(tensor.GetPhyAddr()) / 64;
}
}
#define GlobalTensor WatchedTensor
#define DataCacheCleanAndInvalid Drop
"#;

#[test]
fn every_line_that_scalar_code_reads_is_dropped_first() {
    let device = Device::simulator().unwrap();
    let wanted = ["grouped_m_nz_bias", "grouped_m_sparse", "grouped_m_lists"];
    for sample in catalogue().into_iter().filter(|sample| wanted.contains(&sample.name())) {
        assert!(sample.spec.arguments().iter().any(|argument| matches!(argument.role(), Role::Groups(..))));
        let run = |text: &str| {
            let kernel =
                device.load_with(&sample.spec, &LoadOptions::new().source("watched.cpp", WATCH.to_owned() + text));
            let problem = Problem::new(33, 16, 16).with_groups(&[1; 33]);
            check(&device.stream().unwrap(), &kernel.unwrap(), &problem, LaunchOptions::new().blocks(2))
        };
        let text = gemm_codegen::generate(&sample.spec).unwrap().to_string();
        run(&text).unwrap();
        assert!(run(&text.replace("offset < bytes;", "offset + 64 < bytes;")).is_err(), "{}", sample.name());
    }
}
