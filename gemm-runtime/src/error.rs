//! Every failure says whose it is: the kernel's, the caller's or the machine's.

use std::{fmt, io};

use gemm_sim::Fault;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who has to act on an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The kernel is wrong: bisheng refuses it, or it has a hazard, crashed or never ended.
    Kernel,
    /// The request is wrong: a spec, a shape, a buffer or a group list.
    Input,
    /// The machine lacks something: a compiler, CANN, a device, memory.
    Environment,
}

/// A failure, with a message meant to be shown as it is.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    acl_code: Option<i32>,
    fault: Option<Fault>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, message: printable(message), acl_code: None, fault: None }))
    }

    pub(crate) fn kernel(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Kernel, message)
    }

    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn environment(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Environment, message)
    }

    pub(crate) fn with_acl_code(mut self, code: i32) -> Self {
        self.0.acl_code = Some(code);
        self
    }

    /// The same error, with `context` put before its message.
    #[doc(hidden)]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", printable(context), self.0.message);
        self
    }

    /// The same error, with a note on a line after its message.
    #[doc(hidden)]
    pub fn noting(mut self, note: impl fmt::Display) -> Self {
        self.0.message += &format!("\n  note: {}", printable(note));
        self
    }

    /// Who has to act.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// ACL's return code, if the failure came from ACL.
    pub fn acl_code(&self) -> Option<i32> {
        self.0.acl_code
    }

    /// Whether this is a wait that gave up on a kernel.
    #[doc(hidden)]
    pub fn may_still_be_running(&self) -> bool {
        self.0.acl_code == Some(crate::ascend::STREAM_TIMED_OUT)
    }

    /// The rule that the kernel broke, if the simulator found one.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }
}

/// The error of a host allocation that failed. It names `ulimit -v`, if that is set.
pub fn no_memory(what: impl fmt::Display) -> Error {
    let limit = gemm_sim::blame_address_space(io::ErrorKind::OutOfMemory.into()).into_inner();
    let hint = limit.map(|limit| format!(": {limit}")).unwrap_or_default();
    Error::environment(format!("the host has no memory for {what}{hint}"))
}

/// Escapes what a terminal would act on, since messages quote names from files. Lines and tabs stay.
pub fn printable(text: impl fmt::Display) -> String {
    let mut shown = String::new();
    for letter in text.to_string().replace("\r\n", "\n").chars() {
        let turns_text = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if turns_text || (letter.is_control() && !matches!(letter, '\n' | '\t')) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `unwrap` and a `main` that returns an error both print this form, so it keeps the message's line breaks.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<gemm_sim::Error> for Error {
    fn from(error: gemm_sim::Error) -> Self {
        use gemm_sim::Error::{Compile, Fault, InvalidArgument, OutOfMemory};
        match error {
            Fault(fault) => {
                let mut error = Self::kernel(&fault);
                error.0.fault = Some(fault);
                error
            }
            Compile { .. } | InvalidArgument(_) | OutOfMemory { .. } => Self::input(error),
            _ => Self::environment(error),
        }
    }
}

macro_rules! bad_input {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::input(error)
            }
        }
    )*};
}

bad_input!(gemm_dsl::SpecError, gemm_dsl::PackError, gemm_dsl::internal::GroupListError);
