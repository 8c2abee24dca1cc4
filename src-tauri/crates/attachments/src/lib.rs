//! Staging, bundles, profiling and reading tables.
