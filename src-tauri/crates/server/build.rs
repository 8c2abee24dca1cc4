fn main() {
    // The runtime builds without the interface, and embeds it whenever it has been built.
    let _ = std::fs::create_dir_all("../../../ui/dist");
    println!("cargo::rerun-if-changed=../../../ui/dist");
    println!("cargo::rerun-if-changed=../../../examples");
}
