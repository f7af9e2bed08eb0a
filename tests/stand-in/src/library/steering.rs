//! Functions that CANN does not have, through which tests steer the stand-in. See [`Control`](crate::Control).

use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;

use super::stream::{CAPTURE, DISCARDING, HELD, LAST_LAUNCH, LAUNCH_DELAY_MS, Stream, Task};
use super::{CALLS, export};

static GRAPHS: Mutex<Vec<Vec<Task>>> = Mutex::new(Vec::new());

export! {
    fn standInFail(name: *const c_char, code: i32) {
        CALLS.lock().unwrap().injected.insert(CStr::from_ptr(name).to_string_lossy().into(), code);
    }

    fn standInCalls(name: *const c_char, count: *mut u64) {
        *count = CALLS.lock().unwrap().counts.get(CStr::from_ptr(name).to_str().unwrap()).copied().unwrap_or(0);
    }

    fn standInHold(held: bool) {
        HELD.store(held, SeqCst);
    }

    fn standInBlockLaunch(milliseconds: u64) {
        LAUNCH_DELAY_MS.store(milliseconds, SeqCst);
    }

    fn standInDiscard(discarding: bool) {
        DISCARDING.store(discarding, SeqCst);
    }

    fn standInLastLaunch(words: *mut u64, len: *mut usize) {
        let launch = LAST_LAUNCH.lock().unwrap();
        *len = launch.len().min(*len);
        words.copy_from(launch.as_ptr(), *len);
    }

    fn standInBeginCapture() {
        *CAPTURE.lock().unwrap() = Some(Vec::new());
    }

    fn standInEndCapture(graph: *mut usize) {
        let mut graphs = GRAPHS.lock().unwrap();
        *graph = graphs.len();
        graphs.push(CAPTURE.lock().unwrap().take().unwrap());
    }

    fn standInReplay(graph: usize, stream: usize) {
        let stream = Stream::find(stream)?;
        GRAPHS.lock().unwrap()[graph].iter().for_each(|task| stream.submit(task.clone()));
    }

    fn standInDropGraphs() {
        GRAPHS.lock().unwrap().clear();
    }
}
