//! Random batches of a corpus.

use burn::tensor::{Device, Tensor};
use sobolev_core::random::Key;

#[cfg(feature = "gpu")]
use crate::ops::Gpu;

/// Lines of symbols of one length, from which batches are drawn.
pub struct Lines {
    count: usize,
    length: usize,
    device: Device,
    #[cfg(feature = "gpu")]
    resident: Option<(Gpu, sobolev_gpu::random::Lines)>,
}

impl Lines {
    /// `count` lines. A GPU that has room keeps `all` of them, one after another.
    #[cfg_attr(
        not(feature = "gpu"),
        expect(unused_variables, reason = "only a GPU keeps the lines")
    )]
    pub fn new(
        count: usize,
        length: usize,
        device: &Device,
        all: impl FnOnce() -> Vec<u16>,
    ) -> Self {
        Self {
            count,
            length,
            device: device.clone(),
            #[cfg(feature = "gpu")]
            resident: Gpu::of(device)
                .filter(|gpu| sobolev_gpu::random::Lines::fit(&gpu.client, count * length))
                .map(|gpu| {
                    let lines = sobolev_gpu::random::Lines::upload(&gpu.client, all(), length);
                    (gpu, lines)
                }),
        }
    }

    /// `[sample, position, symbol]` one-hot vectors of random lines. Unless the device keeps the
    /// lines, `encode` gives those at some indices.
    pub fn draw(
        &self,
        key: Key,
        samples: usize,
        symbols: usize,
        encode: impl FnOnce(Vec<usize>) -> Vec<u16>,
    ) -> Tensor<3> {
        let shape = [samples, self.length, symbols];
        #[cfg(feature = "gpu")]
        if let Some((gpu, lines)) = &self.resident {
            return gpu.tensor(lines.draw(key, samples, symbols), shape);
        }
        let indices = (0..samples as u32).map(|sample| key.below(sample, 0, self.count));
        crate::ops::one_hot(&encode(indices.collect()), shape, &self.device)
    }
}
