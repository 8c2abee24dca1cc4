//! The sandbox, Python environments and executors.
