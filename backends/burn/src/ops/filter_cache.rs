//! Filters that are packed once for each update of their weights.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use burn::tensor::Bytes;
use sobolev_cpu::conv::{Filter, Layout};

use super::Host;

/// A layer's packed filter and its transpose, kept until the weights change.
#[derive(Clone, Default)]
pub(crate) struct FilterCache(Arc<[Mutex<Option<Packed>>; 2]>);

struct Packed {
    /// The storage that `filter` was made from. Flex writes through `Arc::make_mut`, which moves
    /// the storage away from weak references, so the same storage still has the same numbers.
    storage: Weak<Bytes>,
    place: (usize, Layout),
    filter: Arc<Filter>,
}

impl FilterCache {
    pub(super) fn get(&self, weight: &Host, layout: Layout, transposed: bool) -> Arc<Filter> {
        let slot = || {
            self.0[usize::from(transposed)]
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let storage = Arc::downgrade(&weight.primitive().data_arc());
        let place = (weight.primitive().layout().start_offset(), layout);
        // A stale filter is freed here, and the lock is not held while other threads help to pack.
        let kept = slot()
            .take()
            .filter(|kept| kept.storage.ptr_eq(&storage) && kept.place == place);
        let packed = kept.unwrap_or_else(|| {
            let pack = if transposed {
                Filter::transposed
            } else {
                Filter::new
            };
            Packed {
                storage,
                place,
                filter: Arc::new(pack(weight, layout)),
            }
        });
        slot().insert(packed).filter.clone()
    }
}

impl fmt::Debug for FilterCache {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("FilterCache")
    }
}
