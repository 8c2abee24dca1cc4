//! Finding the table in a text, and the blocks in its grid.

#![no_main]

use attachments::CleanTable;
use study::TableOptions;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, text).unwrap();
    let blocks = attachments::raw_grid(file.path(), &TableOptions::default(), 1).map(|grid| grid.blocks);
    for range in blocks.into_iter().flatten().take(2).map(|block| Some(block.range)).chain([None]) {
        let options = TableOptions { range, rules: Some(study::TABLE_RULES), ..TableOptions::default() };
        // A table that was accepted gives all its rows whole.
        if let Ok(table) = CleanTable::open(file.path(), "table.csv", &options) {
            let mut cells = 0_usize;
            let count = |_, _: &str| {
                cells += 1;
                Ok(())
            };
            table.each_cell(count).unwrap();
            assert!(cells.is_multiple_of(table.columns().count()));
        }
    }
});
