//! What ACL's return codes mean, and who has to act on each.

use crate::{Error, ErrorKind};

pub(super) const ALREADY_INITIALISED: i32 = 100_002;
pub(super) const FEATURE_UNSUPPORTED: i32 = 207_000;
pub(crate) const STREAM_TIMED_OUT: i32 = 507_046;

/// Whether the device itself has ended a kernel, so that it touches its buffers no more.
pub(super) fn is_core_fault(code: i32) -> bool {
    matches!(code, 507_014 | 507_015 | 507_034 | 507_035)
}

fn meaning(code: i32) -> (ErrorKind, &'static str) {
    use ErrorKind::{Environment, Input, Kernel};
    match code {
        100_000 | 107_000 => (Input, "invalid parameter"),
        100_037 => (Environment, "ACL has been finalised, probably by another library in this process"),
        107_001 => (Environment, "no such device; check ASCEND_RT_VISIBLE_DEVICES and the container's devices"),
        107_002 => (Input, "the thread has no valid context"),
        107_003 => (Input, "the stream belongs to another context"),
        161_001 => (Input, "the vendor operator lacks an argument"),
        161_002 => (Input, "the vendor operator does not take these types or shapes"),
        FEATURE_UNSUPPORTED => (Environment, "this CANN or driver lacks the feature"),
        207_001 => (Environment, "out of device memory; npu-smi info shows who is using it"),
        507_008 => (Environment, "the SoC could not be identified; the driver is missing or does not match CANN"),
        507_033 => (Environment, "the device could not be set up; it is busy, or the driver does not match CANN"),
        507_899 => (Environment, "driver error; the driver is missing or does not match CANN"),
        507_014 => (Kernel, "AI core timeout, usually a wait for a flag that is never set"),
        507_034 => (Kernel, "vector core timeout, usually a wait for a flag that is never set"),
        507_015 => (Kernel, "AI core exception, usually an address out of range or misaligned"),
        507_035 => (Kernel, "vector core exception, usually an address out of range or misaligned"),
        STREAM_TIMED_OUT | 507_047 => (Kernel, "the work did not end in time, and may still be running"),
        507_053 => (Environment, "device memory fault; the hardware needs attention"),
        507_054 => (Environment, "multi-bit ECC error in device memory; the hardware needs attention"),
        _ => (Environment, "see CANN's log, in ~/ascend/log or ASCEND_PROCESS_LOG_PATH"),
    }
}

pub(super) fn error(call: &str, code: i32, acl_message: Option<String>) -> Error {
    let (kind, meaning) = meaning(code);
    let detail = acl_message.map(|message| format!("\nACL says: {}", message.trim())).unwrap_or_default();
    Error::new(kind, format!("{call} failed with code {code}: {meaning}{detail}")).with_acl_code(code)
}
