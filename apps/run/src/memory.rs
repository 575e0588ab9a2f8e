//! Refusing a job that cannot fit, before it starts.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::Error;

const GIGABYTE: f64 = 1e9;

/// Fails if `bytes` is more than this machine, or its container, has. `advice` ends the message.
pub fn require_memory(bytes: f64, advice: &str) -> Result<(), Error> {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    // Where the system does not say, the job gets its chance.
    let Ok(system) = System::new_with_specifics(ram) else {
        return Ok(());
    };
    let total = system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory) as f64;
    if total > 0.0 && bytes > total {
        return Err(Error::Settings(format!(
            "this needs about {:.1} GB of memory and the machine has {:.1} GB: {advice}",
            bytes / GIGABYTE,
            total / GIGABYTE,
        )));
    }
    Ok(())
}
