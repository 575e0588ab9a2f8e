//! Choosing where tensors live.

use std::fmt;
use std::str::FromStr;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use sobolev_core::random::Key;

use crate::explain_failure;

/// A place to compute. Every backend but `Cpu` needs the cargo feature of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// burn's Flex backend with sobolev's own kernels.
    #[default]
    Cpu,
    /// burn's ndarray backend.
    Ndarray,
    /// An NVIDIA GPU: the first, or under MPI the rank's own.
    Cuda,
    /// The default Vulkan, Metal or DirectX device.
    Wgpu,
}

/// Why a backend cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    /// The name is not a backend's.
    #[error("`{0}` is not a backend: choose cpu, ndarray, cuda or wgpu")]
    Unknown(String),
    /// Its cargo feature is off.
    #[error(
        "the {0} backend is not in this build: build with `--features {0}`, \
         or let `cargo xtask COMMAND --backend {0}` do that"
    )]
    NotBuilt(Backend),
    /// It is built in, but finds no hardware.
    #[error("the {0} backend found no device: check the GPU's driver, or use `--backend cpu`")]
    NoDevice(Backend),
    /// Something that CUDA needs is not installed.
    #[error("the cuda backend cannot run: {0}. `--backend cpu` works without it")]
    Cuda(&'static str),
    /// The device was found, but failed to compute.
    #[error("the {0} backend failed: {1}")]
    Failed(Backend, String),
}

impl Backend {
    /// Every backend, whether built in or not.
    pub const ALL: [Self; 4] = [Self::Cpu, Self::Ndarray, Self::Cuda, Self::Wgpu];

    /// The backend's device, without autodiff. It never falls back to another backend.
    pub fn open(self) -> Result<Device, BackendError> {
        match self {
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "ndarray")]
            #[expect(
                deprecated,
                reason = "burn is retiring ndarray, which users still ask for"
            )]
            Self::Ndarray => Ok(Device::ndarray()),
            #[cfg(feature = "cuda")]
            Self::Cuda => match sobolev_gpu::probe::cuda_fault() {
                Some(fault) => Err(BackendError::Cuda(fault)),
                None => self.own_device(burn::tensor::DeviceType::Cuda),
            },
            #[cfg(feature = "wgpu")]
            // The first that is listed may be the slower of a laptop's two.
            Self::Wgpu => self
                .own_device(burn::tensor::DeviceType::Wgpu)
                .map(|_| Device::wgpu(Default::default())),
            #[cfg(not(all(feature = "ndarray", feature = "cuda", feature = "wgpu")))]
            _ => Err(BackendError::NotBuilt(self)),
        }
    }

    /// Opens the backend, runs a kernel there, and says what it runs on.
    pub fn probe(self) -> Result<String, BackendError> {
        let device = self.open()?;
        let drawn = crate::random::uniform(Key::new(0), [1], &device).try_into_vec_as::<f32>();
        drawn.map_err(|error| BackendError::Failed(self, explain_failure(&error)))?;
        #[cfg(feature = "gpu")]
        if let Some(gpu) = crate::ops::Gpu::of(&device) {
            return Ok(sobolev_gpu::probe::describe(&gpu.client));
        }
        Ok(match self {
            Self::Cpu => format!("this processor, with {}", crate::instruction_set()),
            _ => "this processor".to_owned(),
        })
    }

    /// Listing devices is the only probe that does not panic without a driver.
    #[cfg(any(feature = "cuda", feature = "wgpu"))]
    fn own_device(self, kind: burn::tensor::DeviceType) -> Result<Device, BackendError> {
        let devices = Device::enumerate(kind).into_vec();
        // The ranks of an MPI job that share a machine take its devices in turn.
        let rank = [
            "OMPI_COMM_WORLD_LOCAL_RANK",
            "MPI_LOCALRANKID",
            "SLURM_LOCALID",
        ]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
        let index = rank.unwrap_or(0) % devices.len().max(1);
        devices
            .into_iter()
            .nth(index)
            .ok_or(BackendError::NoDevice(self))
    }
}

/// Whether `device` queues its work, so that reading from it means waiting.
pub fn is_gpu(device: &Device) -> bool {
    #[cfg(feature = "gpu")]
    let found = crate::ops::Gpu::of(device).is_some();
    #[cfg(not(feature = "gpu"))]
    let found = {
        let _ = device;
        false
    };
    found
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Backend {
    type Err = BackendError;

    fn from_str(name: &str) -> Result<Self, BackendError> {
        let mut backends = Self::ALL.into_iter();
        backends
            .find(|backend| backend.to_string() == name)
            .ok_or_else(|| BackendError::Unknown(name.to_owned()))
    }
}
