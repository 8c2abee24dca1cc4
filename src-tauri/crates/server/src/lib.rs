//! The Control API, which also serves the UI.
