//! One-dimensional, channels-last convolution with "same" padding, and its two gradients.
//!
//! Five taps use Winograd's F(8, 5), which needs 12 multiplications where the direct form needs 40.
//! One tap, which is also a linear layer, runs the same code with transforms that only copy.
//! ReLU masks, bias, scale and a residual are applied inside the transforms, so a residual block
//! makes no other pass over memory.
//!
//! ```
//! use sobolev_cpu::conv::{Epilogue, Filter, Sequences, convolve};
//!
//! // One channel, and a filter that sums five neighbours.
//! let filter = Filter::new(&[1.0; 5], [5, 1, 1]);
//! let input = Sequences { values: &[1.0, 2.0, 3.0, 4.0], gate: None, length: 4, channels: 1 };
//! let output = convolve(input, &filter, Epilogue::default());
//! for (found, expected) in output.iter().zip([6.0, 10.0, 10.0, 9.0]) {
//!     assert!((found - expected).abs() < 1e-4);
//! }
//! ```

mod filter;
mod forward;
mod scheme;
mod tiles;
mod weight_gradient;

pub use filter::Filter;
pub use forward::{Epilogue, convolve};
pub use tiles::Sequences;
pub use weight_gradient::{Gradients, weight_gradient};

/// The numbers of taps that have a kernel.
pub const SUPPORTED_TAPS: [usize; 2] = [1, 5];

/// Output channels are handled this many at a time: the width of the widest register tile.
const PANEL: usize = 64;

/// Evaluates `$body` with `$scheme` naming the [`scheme::Scheme`] for `$taps`.
macro_rules! with_scheme {
    ($taps:expr, $scheme:ident => $body:expr) => {
        match $taps {
            1 => {
                type $scheme = $crate::conv::scheme::Pointwise;
                $body
            }
            5 => {
                type $scheme = $crate::conv::scheme::Winograd;
                $body
            }
            taps => panic!("no kernel for {taps} taps"),
        }
    };
}
use with_scheme;
