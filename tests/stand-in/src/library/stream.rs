//! Streams and events. Each stream is a thread that starts every task late, so a missing wait gives a wrong result.
//!
//! With `STAND_IN_TIMES=9,2,5` no kernel runs, and events read a made-up clock: each launch of the first kernel that is
//! seen takes 9 us on it, of the second 2, and of all others 5.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, slice, thread};

use gemm_sim::{FaultKind, Launch, Parameter, Program};

use super::{Failure, INVALID_PARAMETER, Outcome, count, device, export, memory, require, violation};

const LATENCY: Duration = Duration::from_millis(2);

pub(super) type Task = Arc<dyn Fn() -> Outcome + Send + Sync>;

/// While set, no task starts.
pub(super) static HELD: AtomicBool = AtomicBool::new(false);
/// While set, a launch is counted and dropped, which leaves only the caller's own cost.
pub(super) static DISCARDING: AtomicBool = AtomicBool::new(false);
/// How long the next launch blocks its caller, as one does when its stream is full.
pub(super) static LAUNCH_DELAY_MS: AtomicU64 = AtomicU64::new(0);
/// The tasks submitted since a capture began.
pub(super) static CAPTURE: Mutex<Option<Vec<Task>>> = Mutex::new(None);
/// The stream, the block count and the arguments.
pub(super) static LAST_LAUNCH: Mutex<Vec<u64>> = Mutex::new(Vec::new());

static SEEN: Mutex<BTreeSet<Vec<u64>>> = Mutex::new(BTreeSet::new());
static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(0x5_0000);
static STREAMS: Mutex<BTreeMap<usize, Arc<Stream>>> = Mutex::new(BTreeMap::new());
static EVENTS: Mutex<BTreeMap<usize, Arc<OnceLock<Instant>>>> = Mutex::new(BTreeMap::new());

/// The events that streams can wait for, each with its stream's `after_barrier` when it was recorded.
static ORDERING_EVENTS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
/// For each device: how many kernels with an all-core barrier and no batch mode were launched, and how many have ended.
static BARRIERS: [[AtomicUsize; 2]; device::DEVICES] = [const { [const { AtomicUsize::new(0) }; 2] }; device::DEVICES];

static SCRIPT: LazyLock<Option<Mutex<Script>>> = LazyLock::new(|| {
    let times = env::var("STAND_IN_TIMES").ok()?;
    let times = times.split(',').map(|us| Duration::from_micros(us.parse().expect("microseconds"))).collect();
    Some(Mutex::new(Script { times, kernels: Vec::new(), now: Instant::now() }))
});

struct Script {
    times: Vec<Duration>,
    kernels: Vec<String>,
    now: Instant,
}

impl Script {
    fn launch(&mut self, name: String) {
        let index = self.kernels.iter().position(|known| *known == name).unwrap_or(self.kernels.len());
        self.kernels.extend((index == self.kernels.len()).then_some(name));
        self.now += self.times[index.min(self.times.len() - 1)];
    }
}

pub(super) struct Stream {
    device: usize,
    tasks: mpsc::Sender<Task>,
    progress: Arc<Progress>,
    /// Of cube cores and of vector cores.
    limits: Mutex<[u32; 2]>,
    /// The latest kernel with an all-core barrier that is sure to have ended before this stream's next task starts.
    after_barrier: AtomicUsize,
}

#[derive(Default)]
struct Progress {
    pending: AtomicUsize,
    /// Later tasks still run, and a later failure overwrites this one.
    failure: Mutex<Option<Failure>>,
}

impl Stream {
    pub(super) fn find(handle: usize) -> Outcome<Arc<Self>> {
        let device = device::current()?;
        let stream = STREAMS.lock().unwrap().get(&handle).cloned();
        let stream = stream.ok_or_else(|| Failure(107_000, "not a stream".into()))?;
        require(stream.device == device, 107_003, "the stream is not in the current context")?;
        Ok(stream)
    }

    pub(super) fn submit(&self, task: Task) {
        if let Some(captured) = &mut *CAPTURE.lock().unwrap() {
            return captured.push(task);
        }
        self.progress.pending.fetch_add(1, SeqCst);
        self.tasks.send(task).unwrap();
    }

    /// Two such kernels that start together may each hold some cores, and wait for ever for the rest.
    fn submit_with_barrier(&self, task: Task) {
        let [launched, ended] = &BARRIERS[self.device];
        let previous = launched.fetch_add(1, SeqCst);
        if self.after_barrier.swap(previous + 1, SeqCst) < previous && ended.load(SeqCst) < previous {
            violation("two kernels with all-core barriers can deadlock each other");
        }
        self.submit(Arc::new(move || {
            let outcome = task();
            ended.fetch_add(1, SeqCst);
            outcome
        }));
    }

    fn is_idle(&self) -> bool {
        self.progress.pending.load(SeqCst) == 0
    }
}

pub(super) fn forbid_while_capturing(call: &str) {
    if CAPTURE.lock().unwrap().is_some() {
        violation(&format!("{call} during graph capture"));
    }
}

fn wait_until(done: impl Fn() -> bool, timeout_ms: i32, code: i32) -> Outcome {
    forbid_while_capturing("a wait");
    require(timeout_ms > 0 || timeout_ms == -1, INVALID_PARAMETER, "a timeout is -1 or positive")?;
    let start = Instant::now();
    while !done() {
        require(timeout_ms == -1 || start.elapsed().as_millis() < timeout_ms as u128, code, "timed out")?;
        thread::sleep(Duration::from_micros(500));
    }
    Ok(())
}

fn event(handle: usize) -> Outcome<Arc<OnceLock<Instant>>> {
    device::current()?;
    EVENTS.lock().unwrap().get(&handle).cloned().ok_or_else(|| Failure(107_000, "not an event".into()))
}

fn kernel_task(program: Program, name: String, blocks: u32, slots: Vec<u64>) -> Task {
    let addresses = program.parameters().iter().zip(&slots).filter(|(kind, _)| **kind == Parameter::Address);
    let in_use: Vec<_> = addresses.filter_map(|(_, &address)| memory::find(address, 0).ok()).collect();
    Arc::new(move || {
        let _in_use = &in_use;
        count("kernel")?;
        let result = Launch::new(&program, &memory::MEMORY, *device::SOC, blocks, &slots).run();
        result.map(drop).map_err(|error| {
            let hung = matches!(&error, gemm_sim::Error::Fault(fault) if fault.kind() == FaultKind::Deadlock);
            Failure(if hung { 507_014 } else { 507_015 }, format!("fault kernel_name={name}: {error}"))
        })
    })
}

export! {
    fn aclrtCreateStream(handle: *mut usize) {
        let (device, (tasks, queue)) = (device::current()?, mpsc::channel::<Task>());
        let progress = Arc::new(Progress::default());
        *handle = NEXT_HANDLE.fetch_add(1, SeqCst);
        let limits = Mutex::new([device::SOC.cube_cores(), device::SOC.vector_cores()]);
        let stream = Stream { device, tasks, progress: progress.clone(), limits, after_barrier: AtomicUsize::new(0) };
        STREAMS.lock().unwrap().insert(*handle, Arc::new(stream));
        thread::spawn(move || {
            for task in queue {
                thread::sleep(LATENCY);
                while HELD.load(SeqCst) {
                    thread::sleep(LATENCY);
                }
                if let Err(failure) = task() {
                    *progress.failure.lock().unwrap() = Some(failure);
                }
                drop(task);
                progress.pending.fetch_sub(1, SeqCst);
            }
        });
    }

    fn aclrtDestroyStream(handle: usize) {
        let stream = Stream::find(handle)?;
        if wait_until(|| stream.is_idle(), 10_000, 0).is_err() {
            violation("aclrtDestroyStream hangs on a kernel that does not end");
        }
        STREAMS.lock().unwrap().remove(&handle);
    }

    fn aclrtDestroyStreamForce(handle: usize) {
        Stream::find(handle)?;
        STREAMS.lock().unwrap().remove(&handle);
    }

    fn aclrtSynchronizeStreamWithTimeout(handle: usize, timeout_ms: i32) {
        let stream = Stream::find(handle)?;
        wait_until(|| stream.is_idle(), timeout_ms, 507_046)?;
        let failure = stream.progress.failure.lock().unwrap().take();
        failure.map_or(Ok(()), Err)?;
    }

    fn aclrtStreamQuery(handle: usize, status: *mut i32) {
        forbid_while_capturing("aclrtStreamQuery");
        *status = i32::from(!Stream::find(handle)?.is_idle());
    }

    fn aclrtCreateEventWithFlag(handle: *mut usize, flag: u32) {
        device::current()?;
        require(flag == 0x8, INVALID_PARAMETER, "the stand-in has timing events only")?;
        *handle = NEXT_HANDLE.fetch_add(1, SeqCst);
        EVENTS.lock().unwrap().insert(*handle, Arc::default());
    }

    fn aclrtCreateEventExWithFlag(handle: *mut usize, flag: u32) {
        device::current()?;
        require(flag == 0x1, INVALID_PARAMETER, "the stand-in has these events between streams only")?;
        *handle = NEXT_HANDLE.fetch_add(1, SeqCst);
        EVENTS.lock().unwrap().insert(*handle, Arc::default());
        ORDERING_EVENTS.lock().unwrap().insert(*handle, 0);
    }

    fn aclrtStreamWaitEvent(stream: usize, handle: usize) {
        let (time, stream) = (event(handle)?, Stream::find(stream)?);
        let after = ORDERING_EVENTS.lock().unwrap().get(&handle).copied();
        stream.after_barrier.fetch_max(after.ok_or_else(|| Failure(107_000, "not an event to wait for".into()))?, SeqCst);
        stream.submit(Arc::new(move || {
            time.wait();
            Ok(())
        }));
    }

    fn aclrtSetStreamResLimit(handle: usize, resource: u32, limit: u32) {
        Stream::find(handle)?.limits.lock().unwrap()[resource as usize] = limit;
    }

    // The releases that have it give it its public name.
    fn standInGetStreamResLimit(handle: usize, resource: u32, limit: *mut u32) {
        *limit = Stream::find(handle)?.limits.lock().unwrap()[resource as usize];
    }

    fn aclrtDestroyEvent(handle: usize) {
        event(handle)?;
        EVENTS.lock().unwrap().remove(&handle);
    }

    fn aclrtRecordEvent(handle: usize, stream: usize) {
        let (time, scripted) = (event(handle)?, SCRIPT.as_ref().map(|script| script.lock().unwrap().now));
        let reach = move || require(time.set(scripted.unwrap_or_else(Instant::now)).is_ok(), 107_000, "recorded twice");
        let stream = Stream::find(stream)?;
        ORDERING_EVENTS.lock().unwrap().entry(handle).and_modify(|after| *after = stream.after_barrier.load(SeqCst));
        stream.submit(Arc::new(reach));
    }

    fn aclrtSynchronizeEventWithTimeout(handle: usize, timeout_ms: i32) {
        let time = event(handle)?;
        wait_until(|| time.get().is_some(), timeout_ms, 507_047)?;
    }

    fn aclrtEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize) {
        let time = |handle| event(handle)?.get().copied().ok_or_else(|| Failure(107_000, "not reached yet".into()));
        *milliseconds = (time(end)? - time(start)?).as_secs_f32() * 1e3;
    }

    // What `<<<>>>` becomes. Its caller drops the code, as a real launch has none.
    fn standInLaunch(name: *const c_char, directory: *const c_char, architecture: *const c_char, may_deadlock: bool, blocks: u32, stream: usize, slots: *const u64, len: usize) {
        if DISCARDING.load(SeqCst) {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(LAUNCH_DELAY_MS.swap(0, SeqCst)));
        let (queue, slots) = (Stream::find(stream)?, slice::from_raw_parts(slots, len).to_vec());
        require((1..=65_535).contains(&blocks), 107_000, "the block count is out of range")?;
        if CStr::from_ptr(architecture).to_str() != Ok(device::SOC.architecture()) {
            // Nothing checks a binary's architecture until a core meets its instructions.
            queue.submit(Arc::new(|| Err(Failure(507_015, "illegal instruction".into()))));
            return Ok(());
        }
        let program = Program::open(Path::new(CStr::from_ptr(directory).to_str().unwrap())).unwrap();
        if program.kernel_type() != gemm_sim::KernelType::CubeOnly {
            if slots.last() != Some(&device::sync_address(queue.device).unwrap_or(0)) {
                violation("a mixed kernel lacks its device's sync address");
            }
            if blocks > device::SOC.cube_cores() {
                violation("a mixed kernel has more blocks than the chip has cube cores");
            }
        }
        if SEEN.lock().unwrap().insert(slots.clone()) {
            count("a launch with new arguments")?;
        }
        *LAST_LAUNCH.lock().unwrap() = [&[stream as u64, blocks.into()], &slots[..]].concat();
        let name = CStr::from_ptr(name).to_string_lossy().into();
        match &*SCRIPT {
            Some(script) => script.lock().unwrap().launch(name),
            None if may_deadlock => queue.submit_with_barrier(kernel_task(program, name, blocks, slots)),
            None => queue.submit(kernel_task(program, name, blocks, slots)),
        }
    }
}
