//! Splits, metrics, intervals and baselines. Pure.
