//! A device's errors in the user's words.

use std::fmt;

/// A device's `error` in a line, with what to do where that is known. burn passes on only text.
pub fn explain_failure(error: &impl fmt::Display) -> String {
    let text = error.to_string();
    let says = |signs: &[&str]| signs.iter().any(|sign| text.to_lowercase().contains(sign));
    if says(&[
        "out of device memory",
        "out of memory",
        "out_of_memory",
        "can't allocate",
    ]) {
        "the GPU is out of memory. Use a smaller batch, model or sample, stop other programs on the GPU, or use `--backend cpu`".to_owned()
    } else if says(&["unsupported_ptx", "unsupported toolchain"]) {
        "the NVIDIA driver is older than the CUDA toolkit. Update the driver".to_owned()
    } else {
        // What follows is a kernel's source.
        let cause = text.split("[Source]").next().unwrap_or_default();
        cause.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
