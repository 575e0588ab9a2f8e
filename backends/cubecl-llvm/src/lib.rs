//! A stand-in for `cubecl-llvm`, applied through `[patch.crates-io]`.
//!
//! `cubecl-cuda` always depends on that crate, whose build script downloads LLVM. Sobolev compiles
//! its CUDA kernels with NVRTC (CubeCL's `cuda-cpp` feature), which never calls it. This crate
//! declares only the names that `cubecl-cuda` mentions, so `cuda` builds with no toolkit and no
//! download. A project that depends on sobolev does not inherit the patch and must repeat it.

use cubecl_core::{ir::nvidia::SmArch, prelude::KernelDefinition};
use cubecl_server::{compiler::CompilationError, kernel::BufferIOAttr};

pub mod nvptx {
    pub mod ptx_version {
        /// Has no values: only the LLVM compiler needs a PTX version.
        #[derive(Clone, Copy, Debug)]
        pub enum PtxVersion {}

        impl PtxVersion {
            pub fn for_driver<T>(_driver: T) -> Option<Self> {
                None
            }
        }

        impl core::fmt::Display for PtxVersion {
            fn fmt(&self, _: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match *self {}
            }
        }
    }
}

pub mod shared {
    pub mod lowered_features {
        pub use crate::LlvmTarget as GpuTarget;

        pub fn restrict_features<T>(_properties: &mut T, _target: GpuTarget) {}
    }
}

#[derive(Clone, Copy, Debug)]
pub enum LlvmTarget {
    Nvptx,
}

#[derive(Default)]
pub struct PlironOptions {
    pub arch: Option<()>,
    pub sm_arch: Option<SmArch>,
    pub ptx_version: Option<nvptx::ptx_version::PtxVersion>,
    pub grid_constants: bool,
}

#[derive(Debug)]
pub struct NvptxModule {
    pub ir: String,
    pub ptx: Vec<core::ffi::c_char>,
    pub io: Vec<BufferIOAttr>,
    pub shared_memory_size: usize,
}

#[non_exhaustive]
pub enum PlironArtifact {
    NvptxCode(NvptxModule),
}

#[derive(Clone, Debug)]
pub struct PlironCompiler {
    pub target: LlvmTarget,
}

impl PlironCompiler {
    pub fn compile(
        &mut self,
        _kernel: KernelDefinition,
        _options: &PlironOptions,
    ) -> Result<PlironArtifact, CompilationError> {
        unreachable!("sobolev enables `cuda-cpp`, so CubeCL compiles with NVRTC")
    }

    pub fn lang_tag(&self) -> &'static str {
        "llvm"
    }
}
