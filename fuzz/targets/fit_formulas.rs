//! The arithmetic of a fit or of a derived column.

#![no_main]

use verdict::Formula;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parameters = Vec::from_iter(Formula::names_in(text).into_iter().flatten().take(2));
    let (values, mut gradient) = (vec![1.5; parameters.len()], vec![0.0; parameters.len()]);
    if let Ok(formula) = Formula::parse(text, parameters, |name| name != "pi") {
        formula.gradient(&values, &vec![0.5; text.len()], &mut Default::default(), &mut gradient);
    }
});
