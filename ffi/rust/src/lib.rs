//! The native layer's Rust parts, as one static library: llguidance's C API, and the decoders of pictures and sound.

pub use llguidance::ffi::*;

mod picture;
mod picture_file;
mod picture_resize;
mod sound;
