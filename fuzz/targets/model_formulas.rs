//! Model formulas in R's notation.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A formula that is written out anew still has its columns.
    if let Ok(names) = models::names_in(text) {
        let marked = models::renamed(text, &|name| name.push('_')).unwrap();
        if let Ok(again) = models::names_in(&marked) {
            assert_eq!(again.map(|names| names.len()), names.map(|names| names.len()), "{marked}");
        }
    }
});
