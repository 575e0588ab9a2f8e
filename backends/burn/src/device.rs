//! Choosing where tensors live.

use std::fmt;
use std::str::FromStr;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};

/// A place to compute. Every backend but `Cpu` needs the cargo feature of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// burn's Flex backend with sobolev's own kernels.
    #[default]
    Cpu,
    /// burn's ndarray backend.
    Ndarray,
    /// The first NVIDIA GPU.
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
            Self::Cuda => self.first_device(burn::tensor::DeviceType::Cuda),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => self.first_device(burn::tensor::DeviceType::Wgpu),
            #[cfg(not(all(feature = "ndarray", feature = "cuda", feature = "wgpu")))]
            _ => Err(BackendError::NotBuilt(self)),
        }
    }

    /// Listing devices is the only probe that does not panic without a driver.
    #[cfg(any(feature = "cuda", feature = "wgpu"))]
    fn first_device(self, kind: burn::tensor::DeviceType) -> Result<Device, BackendError> {
        let devices = Device::enumerate(kind).into_vec();
        devices
            .into_iter()
            .next()
            .ok_or(BackendError::NoDevice(self))
    }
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
