//! The ways in which a number is written.

#![no_main]

libfuzzer_sys::fuzz_target!(|cell: &str| attachments::fuzzing::number(cell));
