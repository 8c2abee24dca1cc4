//! API types, and finding or starting a runtime.
