//! The registers that only the cube's instructions read.

#[derive(Debug, Default)]
pub(super) struct CubeRegisters {}
