//! What moving bytes between GM and a core takes: the core's own port, then L2 and HBM, which all cores share.
//!
//! Reads reach this in order of time, and each takes its turn at the shared bandwidths. Writes end in L2, and delay
//! the reads after them. A written line costs HBM time only if L2 drops it before the launch ends.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::cache::{Cache, Dirty};
use super::estimate::{LoadCost, Traffic};
use super::parameters::{Fitted, LINE, Requests};
use super::transfer::Transfer;
use crate::arch::Timing;
use crate::{CoreKind, Region, Soc};

/// The record of regions is halved at this size, and that of writes to come grows no further.
const MOST_REGIONS: usize = 1 << 14;

/// A region that was used lately.
#[derive(Clone, Copy)]
struct Recent {
    /// When its lines were last marked as used.
    generation: u32,
    /// When its last reader had been served.
    served: f64,
}

/// All times are in cycles from the start of the launch.
pub(super) struct MemorySystem {
    timing: &'static Timing,
    fitted: Fitted,
    cycles_per_ns: f64,
    /// The factor on the time of a core's own port.
    slowdown: f64,
    hbm_rate: f64,
    l2_rate: f64,
    cache: Cache,
    recent: HashMap<Region, Recent>,
    hbm_free: f64,
    l2_free: f64,
    /// The start, as bits, and the bytes of each write that is later than the last read.
    coming_writes: BinaryHeap<Reverse<(u64, u64)>>,
    dirty: Dirty,
    /// The cycles of write-back that HBM still owes.
    write_back: f64,
    pub traffic: Traffic,
    /// By [`LoadCost`], summed over cores.
    pub load_cycles: [f64; LoadCost::ALL.len()],
}

impl MemorySystem {
    pub fn new(soc: Soc, fitted: Fitted) -> Self {
        let (hertz, fill) = (f64::from(soc.clock_mhz()) * 1e6, soc.arch().timing.requests.fill());
        Self {
            timing: &soc.arch().timing,
            fitted,
            cycles_per_ns: hertz / 1e9,
            slowdown: if soc.is_halved() { fitted.halved_slowdown } else { 1.0 },
            hbm_rate: soc.hbm_bytes_per_second() / hertz,
            l2_rate: soc.l2_bytes_per_second() / hertz,
            cache: Cache::new(soc.l2_bytes(), fill),
            recent: HashMap::new(),
            hbm_free: 0.0,
            l2_free: 0.0,
            coming_writes: BinaryHeap::new(),
            dirty: Dirty::new(soc.l2_bytes(), fill),
            write_back: 0.0,
            traffic: Traffic::default(),
            load_cycles: Default::default(),
        }
    }

    /// An idle system whose L2 holds what this one's does.
    pub fn warmed(self, soc: Soc) -> Self {
        Self { cache: self.cache, dirty: self.dirty, ..Self::new(soc, self.fitted) }
    }

    pub fn latency(&self, misses: bool) -> f64 {
        self.cycles_per_ns * (self.fitted.l2_latency_ns + if misses { self.fitted.hbm_latency_ns } else { 0.0 })
    }

    /// When HBM has done all that it was asked to.
    pub fn drained(&self) -> f64 {
        self.hbm_free + self.write_back
    }

    /// Returns when the pipe is free again, and the latency of the data after that.
    pub fn read(&mut self, transfer: &Transfer, kind: CoreKind, start: f64) -> (f64, f64) {
        let (missed, earlier_reader) = self.look_up(transfer, false);
        let hbm_bytes = if transfer.bypasses_l2 { transfer.moved() } else { missed * self.timing.requests.fill() };
        let port = if kind == CoreKind::Cube { self.timing.cube_read_rate } else { self.timing.vector_port_rate };
        let (requests, splits) = transfer.requests(self.timing.requests);
        let [bytes, bursts, misaligned] =
            self.port_cycles(transfer, kind, port, requests, splits * self.fitted.split_read);
        let per_miss_ns = self.cycles_per_ns * self.slowdown;
        let miss_ns = hbm_bytes as f64 / LINE as f64 * self.fitted.miss_ns + transfer.runs(missed) * self.fitted.run_ns;
        let unloaded = miss_ns * per_miss_ns;
        // A core has only so many requests under way, so HBM's queue slows it long before HBM is saturated.
        let load = ((self.hbm_free - start) / (bytes + bursts + unloaded)).clamp(0.0, 1.0);
        let growth = 1.0 + self.fitted.loaded_miss * load;
        let missed_splits = splits * (missed as f64 / requests.max(1.0)).min(1.0);
        let (misses, misaligned) =
            (unloaded * growth, misaligned + missed_splits * self.fitted.split_miss_ns * per_miss_ns * growth);
        let alone = start + bytes + bursts + misaligned + misses;

        self.serve_writes(start);
        let crowding = self.fitted.pitch_conflict * transfer.crowding();
        self.l2_free = self.l2_free.max(start) + transfer.moved() as f64 / self.l2_rate * (1.0 + crowding);
        let after_l2 = alone.max(self.l2_free);
        let l2_wait = (after_l2 - alone) / (1.0 + crowding);
        let turn = requests * self.fitted.same_address_ns * self.cycles_per_ns;
        let mut hbm_waits = [0.0; 4];
        if hbm_bytes > 0 {
            // L2 cannot merge reads that bypass it, so cores that are at one address together take turns at HBM.
            let streaming = hbm_bytes as f64 / self.hbm_rate;
            let crowded = streaming * crowding;
            let scattered = streaming * transfer.scattering(self.timing.line_visit_bytes);
            let queued = if earlier_reader > start { (turn - streaming - crowded - scattered).max(0.0) } else { 0.0 };
            let held = streaming + crowded + queued + scattered;
            let wait = (self.hold_hbm(start, held) - after_l2).max(0.0);
            hbm_waits = [streaming, crowded, queued, scattered].map(|cycles| wait * cycles / held);
        }
        let after_hbm = after_l2 + hbm_waits.iter().sum::<f64>();
        let end = after_hbm.max(earlier_reader + turn);
        if let Some(recent) = self.recent.get_mut(&transfer.region) {
            recent.served = end;
        }

        let [streaming, crowded, queued, scattered] = hbm_waits;
        let (bursts, misaligned) =
            if splits > 0.0 { (bursts, misaligned + scattered) } else { (bursts + scattered, misaligned) };
        let waits = [l2_wait, streaming, queued + end - after_hbm];
        let costs = [bytes, bursts, misaligned, l2_wait * crowding + crowded, misses].into_iter().chain(waits);
        self.load_cycles.iter_mut().zip(costs).for_each(|(sum, cycles)| *sum += cycles);
        self.traffic.hbm_read += hbm_bytes;
        self.traffic.l2_read += transfer.moved().saturating_sub(hbm_bytes);
        (end, self.latency(hbm_bytes > 0))
    }

    /// Returns how long the pipe is occupied.
    pub fn write(&mut self, transfer: &Transfer, kind: CoreKind, start: f64) -> f64 {
        let (missed, _) = self.look_up(transfer, true);
        if transfer.bypasses_l2 {
            self.owe(transfer.moved());
        }
        self.traffic.hbm_written +=
            if transfer.bypasses_l2 { transfer.moved() } else { missed * self.timing.requests.fill() };
        // An atomic add reads as well as writes.
        let passes = if transfer.atomic { 2 } else { 1 };
        self.coming_writes.push(Reverse((start.to_bits(), passes * transfer.moved())));
        self.serve_writes(0.0);
        let port = if kind == CoreKind::Cube { self.fitted.store_rate } else { self.timing.vector_port_rate };
        let (requests, splits) = transfer.requests(self.timing.requests);
        let splits = match (self.timing.requests, kind) {
            (Requests::ByAlignment, _) => splits * self.fitted.split_write,
            // Fixpipe makes a row piece by piece, so every piece of a misaligned one is split.
            (Requests::Sectors, CoreKind::Cube) => requests * transfer.straddling() * self.fitted.split_write,
            (Requests::Sectors, CoreKind::Vector) => splits,
        };
        passes as f64 * self.port_cycles(transfer, kind, port, requests, splits).iter().sum::<f64>()
    }

    fn owe(&mut self, written_bytes: u64) {
        self.write_back += written_bytes as f64 / self.hbm_rate;
        self.traffic.written_back += written_bytes;
    }

    /// Gives the writes that have started by now their turns at L2.
    fn serve_writes(&mut self, now: f64) {
        while let Some(&Reverse((start, bytes))) = self.coming_writes.peek()
            && (f64::from_bits(start) <= now || self.coming_writes.len() > MOST_REGIONS)
        {
            self.coming_writes.pop();
            self.l2_free = self.l2_free.max(f64::from_bits(start)) + bytes as f64 / self.l2_rate;
        }
    }

    /// The scalar unit's read of a line that its own cache lacks. Returns how long it waits.
    pub fn read_scalar(&mut self, address: u64) -> f64 {
        let missed = self.cache.touch(Region::contiguous(address, 1));
        self.latency(missed > 0)
    }

    /// Gives a read its turn at HBM, and returns when that ends. Write-back has used any idle time before it.
    fn hold_hbm(&mut self, start: f64, cycles: f64) -> f64 {
        self.write_back = (self.write_back - (start - self.hbm_free).max(0.0)).max(0.0);
        self.hbm_free = self.hbm_free.max(start) + cycles;
        self.hbm_free
    }

    /// The cycles for the bytes, those lost on short bursts, and those lost on `splits` further requests.
    fn port_cycles(&self, transfer: &Transfer, kind: CoreKind, rate: f64, requests: f64, splits: f64) -> [f64; 3] {
        let request =
            if kind == CoreKind::Cube { self.fitted.request_cycles } else { self.fitted.vector_request_cycles };
        let bytes = transfer.moved() as f64 / rate;
        let aligned = bytes.max(requests * request);
        let misaligned = ((requests + splits) * request - aligned).max(0.0);
        [bytes, aligned - bytes + self.fitted.transfer_gap, misaligned].map(|cycles| cycles * self.slowdown)
    }

    /// Returns the lines that go to HBM, and when the last reader of the same region was served.
    fn look_up(&mut self, transfer: &Transfer, writes: bool) -> (u64, f64) {
        if self.recent.len() >= MOST_REGIONS {
            let mut times: Vec<_> = self.recent.values().map(|recent| recent.served).collect();
            let median = *times.select_nth_unstable_by(MOST_REGIONS / 2, f64::total_cmp).1;
            self.recent.retain(|_, recent| recent.served > median);
        }
        let recent = self.recent.entry(transfer.region).or_insert(Recent { generation: 0, served: 0.0 });
        let served = recent.served;
        let missed = if transfer.bypasses_l2 {
            transfer.lines()
        } else if transfer.matrices == 1 && recent.generation > 0 && self.cache.is_recent(recent.generation) {
            0
        } else {
            recent.generation = self.cache.generation();
            let missed = transfer.regions().map(|region| self.cache.touch(region)).sum();
            let pushed_out = self.dirty.admit(missed, writes);
            self.owe(pushed_out * self.timing.requests.fill());
            missed
        };
        (missed, served)
    }
}
