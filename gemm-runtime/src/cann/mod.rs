//! The CANN toolkit as a compiler: where it is, which release it is, and how that release builds a kernel.
//!
//! Nothing here loads a library or needs a device.

mod bisheng;
mod toolkit;

pub(crate) use bisheng::{Bisheng, LIBRARY_FILE};
pub(crate) use toolkit::Toolkit;
