//! Steers the copy of the stand-in that this process has loaded as ACL, and plays a foreign host that uses it too.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use libloading::Library;

/// A context, a stream or a device address.
pub type Handle = *mut c_void;

/// The loaded stand-in. It needs the environment of [`Toolkit::command`](crate::Toolkit::command).
#[derive(Clone, Copy)]
pub struct Control(&'static Library);

macro_rules! call {
    ($control:expr, $name:ident($($argument:expr => $kind:ty),*)) => {
        // SAFETY: the types are those of the function in `library`, and pointers are to live locals.
        unsafe { $control.0.get::<unsafe extern "C" fn($($kind),*) -> i32>(stringify!($name)).unwrap()($($argument),*) }
    };
}

impl Control {
    /// Loads the library for good.
    pub fn load() -> Self {
        // SAFETY: the library is this crate.
        Self(Box::leak(Box::new(unsafe { Library::new("libruntime.so") }.unwrap())))
    }

    /// Makes the next call of a function fail. `standInLaunch` is a submission, and `kernel` a run on the device.
    pub fn fail(self, function: &str, code: i32) {
        let name = CString::new(function).unwrap();
        call!(self, standInFail(name.as_ptr() => *const c_char, code => i32));
    }

    /// How often a function has been called.
    pub fn calls(self, function: &str) -> u64 {
        let (name, mut count) = (CString::new(function).unwrap(), 0);
        call!(self, standInCalls(name.as_ptr() => *const c_char, &mut count => *mut u64));
        count
    }

    /// Stops or restarts every stream.
    pub fn hold(self, held: bool) {
        call!(self, standInHold(held => bool));
    }

    /// Makes launches do nothing.
    pub fn discard_launches(self, discarding: bool) {
        call!(self, standInDiscard(discarding => bool));
    }

    /// The stream, block count and arguments of the latest launch.
    pub fn last_launch(self) -> (Handle, u32, Vec<u64>) {
        let (mut words, mut len) = ([0; 128], 128);
        call!(self, standInLastLaunch(words.as_mut_ptr() => *mut u64, &mut len => *mut usize));
        (words[0] as Handle, words[1] as u32, words[2..len].to_vec())
    }

    /// Records the launches that `work` makes as a graph. An allocation, copy or wait in it aborts the process.
    pub fn capture(self, work: impl FnOnce()) -> usize {
        let mut graph = 0;
        call!(self, standInBeginCapture());
        work();
        call!(self, standInEndCapture(&mut graph => *mut usize));
        graph
    }

    /// Queues a captured graph.
    pub fn replay(self, graph: usize, stream: Handle) {
        assert_eq!(call!(self, standInReplay(graph => usize, stream => Handle)), 0);
    }

    /// Forgets every graph, so that its memory may be freed.
    pub fn drop_graphs(self) {
        call!(self, standInDropGraphs());
    }

    /// Initialises ACL and sets a device, as a foreign host would, and returns its context.
    pub fn set_device(self, id: i32) -> Handle {
        call!(self, aclInit(ptr::null() => *const c_char));
        assert_eq!(call!(self, aclrtSetDevice(id => i32)), 0);
        self.current_context()
    }

    /// This thread's context, or null.
    pub fn current_context(self) -> Handle {
        let mut context = ptr::null_mut();
        call!(self, aclrtGetCurrentContext(&mut context => *mut Handle));
        context
    }

    /// A stream of this thread's context.
    pub fn create_stream(self) -> Handle {
        let mut stream = ptr::null_mut();
        assert_eq!(call!(self, aclrtCreateStream(&mut stream => *mut Handle)), 0);
        stream
    }

    /// Limits work on a stream to so many cube cores and vector cores.
    pub fn limit(self, stream: Handle, cores: [u32; 2]) {
        for (resource, limit) in (0..).zip(cores) {
            assert_eq!(call!(self, aclrtSetStreamResLimit(stream => Handle, resource => u32, limit => u32)), 0);
        }
    }

    /// Memory on this thread's device.
    pub fn allocate(self, bytes: usize) -> Handle {
        let mut address = ptr::null_mut();
        assert_eq!(call!(self, aclrtMalloc(&mut address => *mut Handle, bytes => usize, 0 => i32)), 0);
        address
    }
}
