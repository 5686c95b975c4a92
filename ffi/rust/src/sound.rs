//! Decodes sound.
