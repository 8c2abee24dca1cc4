fn main() {
    // A new template is not among the files that the compiler knows of.
    println!("cargo::rerun-if-changed=templates");
}
