//! Device memory is the simulator's, so the host cannot touch it. As in ACL, nothing here waits for a stream.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, slice};

use gemm_sim::{Allocation, Memory};

use super::{Failure, INVALID_PARAMETER, Outcome, device, export, require, stream, violation};

pub(super) static MEMORY: LazyLock<Memory> = LazyLock::new(|| Memory::new().unwrap());

/// By address, with the device that each is on. Queued kernels hold references.
static ALLOCATIONS: Mutex<BTreeMap<u64, (usize, Arc<Allocation>)>> = Mutex::new(BTreeMap::new());

/// The allocation of the current device that holds these bytes, and their offset in it.
pub(super) fn find(address: u64, bytes: u64) -> Outcome<(Arc<Allocation>, u64)> {
    let current = device::current()?;
    match ALLOCATIONS.lock().unwrap().range(..=address).next_back() {
        Some((start, (device, found))) if *device == current && address - start + bytes <= found.size() => {
            Ok((found.clone(), address - start))
        }
        _ => Err(Failure(107_000, format!("{bytes} bytes at {address:#x} are not memory of device {current}"))),
    }
}

fn capacity() -> u64 {
    env::var("STAND_IN_MEMORY").map_or(u64::MAX, |bytes| bytes.parse().unwrap())
}

fn allocate(bytes: u64) -> Outcome<u64> {
    let (device, mut all) = (device::current()?, ALLOCATIONS.lock().unwrap());
    let used: u64 = all.values().map(|(_, allocation)| allocation.size()).sum();
    require(used + bytes <= capacity(), 207_001, "the device is full")?;
    let allocation = MEMORY.allocate(bytes).map_err(|error| Failure(207_001, error.to_string()))?;
    let address = allocation.address();
    all.insert(address, (device, Arc::new(allocation)));
    Ok(address)
}

export! {
    fn aclrtMalloc(address: *mut u64, bytes: usize, policy: i32) {
        device::current()?;
        stream::forbid_while_capturing("aclrtMalloc");
        require(bytes > 0 && policy == 0, INVALID_PARAMETER, "size 0, or an unexpected policy")?;
        *address = allocate(bytes as u64)?;
    }

    // torch_npu's allocator relaxes the capture mode around its own calls.
    fn standInMallocForTorch(address: *mut u64, bytes: usize) {
        *address = allocate(bytes as u64)?;
    }

    fn aclrtFree(address: u64) {
        require(find(address, 0)?.1 == 0, INVALID_PARAMETER, "not the start of an allocation")?;
        let (_, allocation) = ALLOCATIONS.lock().unwrap().remove(&address).unwrap();
        if Arc::strong_count(&allocation) > 1 {
            violation("memory was freed under a queued kernel or a captured graph");
        }
    }

    fn aclrtMemcpy(target: *mut u8, capacity: usize, source: *const u8, bytes: usize, kind: i32) {
        stream::forbid_while_capturing("aclrtMemcpy");
        require(bytes > 0 && bytes <= capacity && matches!(kind, 1 | 2), INVALID_PARAMETER, "bad size or kind")?;
        let (allocation, offset) = find(if kind == 1 { target as u64 } else { source as u64 }, bytes as u64)?;
        match kind {
            1 => allocation.write(offset, slice::from_raw_parts(source, bytes)).unwrap(),
            _ => allocation.read(offset, slice::from_raw_parts_mut(target, bytes)).unwrap(),
        }
    }

    fn aclrtMemsetAsync(address: u64, capacity: usize, value: i32, bytes: usize, handle: usize) {
        require(bytes > 0 && bytes <= capacity && value == 0, INVALID_PARAMETER, "bad size, or a value other than 0")?;
        if !stream::DISCARDING.load(Ordering::SeqCst) {
            let (allocation, offset) = find(address, bytes as u64)?;
            stream::Stream::find(handle)?.submit(Arc::new(move || {
                allocation.zero(offset, bytes as u64).unwrap();
                Ok(())
            }));
        }
    }

    fn aclrtMemset(address: u64, capacity: usize, value: i32, bytes: usize) {
        stream::forbid_while_capturing("aclrtMemset");
        require(bytes > 0 && bytes <= capacity && value == 0, INVALID_PARAMETER, "bad size, or a value other than 0")?;
        let (allocation, offset) = find(address, bytes as u64)?;
        allocation.zero(offset, bytes as u64).unwrap();
    }
}
