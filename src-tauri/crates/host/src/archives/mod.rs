//! Packing folders and reading archives without trusting them.
