//! A workbook's number formats.

#![no_main]

libfuzzer_sys::fuzz_target!(|code: &str| attachments::fuzzing::number_format(code));
