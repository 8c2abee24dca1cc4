//! Checks the shell's configuration and generates its permissions.

fn main() {
    // The interface is embedded, and a new build of it has new file names.
    println!("cargo::rerun-if-changed=../ui/dist");
    tauri_build::build();
}
