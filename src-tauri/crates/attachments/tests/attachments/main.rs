//! Seeded properties of packing, paths and tables, and the limits that only the library can reach cheaply.

mod codes;
mod exports;
mod packing;
mod paths;
mod tables;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() }
}
