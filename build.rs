fn main() {
    // A new migration file must rebuild the binary that embeds them.
    println!("cargo::rerun-if-changed=migrations");
}
