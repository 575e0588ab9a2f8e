//! What the tests across crates share.

use std::path::{Path, PathBuf};

use sobolev_burn::Backend;
use sobolev_burn::burn::tensor::{Device, Tensor};

/// The backends that this build tests: `cpu`, and those whose feature is on.
pub fn backends() -> impl Iterator<Item = Backend> {
    let optional = [
        (cfg!(feature = "ndarray"), Backend::Ndarray),
        (cfg!(feature = "wgpu"), Backend::Wgpu),
    ];
    let enabled = optional
        .into_iter()
        .filter_map(|(on, backend)| on.then_some(backend));
    [Backend::Cpu].into_iter().chain(enabled)
}

/// Their devices, with autodiff.
pub fn devices() -> impl Iterator<Item = Device> {
    backends().map(|backend| backend.open().unwrap().autodiff())
}

/// A file in `fixtures/`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../fixtures")
        .join(name)
}

/// A tensor's numbers.
pub fn numbers<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.try_into_vec_as().unwrap()
}

/// Asserts that `found` is within `tolerance` of `expected`, relative to its norm. Where the terms
/// of `expected` cancel to nothing, the tolerance is absolute.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let norm = |values: &mut dyn Iterator<Item = f64>| values.map(|x| x * x).sum::<f64>().sqrt();
    let error = norm(&mut found.iter().zip(expected).map(|(a, b)| a - b));
    let size = norm(&mut expected.iter().copied());
    let error = if size < 1e-12 { error } else { error / size };
    assert!(error <= tolerance, "{what}: the error is {error:e}");
}
