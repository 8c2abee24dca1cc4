//! The system's fonts, and one that is built in for a machine that has none.

use std::sync::{Arc, LazyLock};

use resvg::usvg::fontdb::{Database, Source};

const SANS: [&str; 4] = ["Liberation Sans", "Arial", "Noto Sans", BUILT_IN];
const MONOSPACE: [&str; 5] = ["Liberation Mono", "Menlo", "Consolas", "DejaVu Sans Mono", BUILT_IN];
const BUILT_IN: &str = "DejaVu Sans";

pub(crate) static FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_font_source(Source::Binary(Arc::new(dejavu::sans::regular())));
    fonts.load_system_fonts();
    let is_there = |name: &&str| fonts.faces().flat_map(|face| &face.families).any(|(family, _)| family == name);
    let [sans, monospace] =
        [&SANS[..], &MONOSPACE].map(|names| names.iter().copied().find(is_there).unwrap_or(BUILT_IN));
    fonts.set_sans_serif_family(sans);
    fonts.set_serif_family(sans);
    fonts.set_monospace_family(monospace);
    Arc::new(fonts)
});
