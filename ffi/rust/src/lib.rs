//! Makes llguidance's C API a static library.

pub use llguidance::ffi::*;
