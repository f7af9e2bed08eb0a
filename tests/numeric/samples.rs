//! The catalogue, which has a kernel for each path through the generator.

use std::collections::HashSet;

use gemm_runtime::internal::catalogue;
use gemm_runtime::{LaunchOptions, check};

use crate::Rig;

#[test]
fn every_sample_matches_the_reference() {
    let failures = catalogue().into_iter().filter_map(|sample| {
        let options = LaunchOptions::new().blocks(sample.blocks);
        match Rig::load(&sample.spec).and_then(|rig| check::check(&rig.stream, &rig.kernel, &sample.problem, options)) {
            Ok(accuracy) if accuracy.undefined() == 0 => None,
            Ok(accuracy) => Some(format!("{}: {} elements were not judged", sample.name(), accuracy.undefined())),
            Err(error) => Some(format!("{}: {error}", sample.name())),
        }
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn samples_have_names_of_their_own() {
    let samples = catalogue();
    assert_eq!(samples.iter().map(|sample| sample.name()).collect::<HashSet<_>>().len(), samples.len());
}
