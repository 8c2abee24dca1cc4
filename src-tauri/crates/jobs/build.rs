//! Rebuilds the crate when a file is added to the embedded Python package, which Cargo would not notice.

fn main() {
    println!("cargo::rerun-if-changed=../../../python/scientific_agent");
}
