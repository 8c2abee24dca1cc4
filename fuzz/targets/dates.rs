//! Dates and elapsed times.

#![no_main]

libfuzzer_sys::fuzz_target!(|cell: &str| attachments::fuzzing::date(cell));
