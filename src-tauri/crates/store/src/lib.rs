//! The event log and its views, and artifacts by hash.
