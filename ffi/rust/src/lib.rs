//! The native layer's Rust parts, as one static library: llguidance's C API, and the decoder of pictures.

pub use llguidance::ffi::*;

mod picture;
mod picture_file;
mod picture_resize;
