//! Tests against real broker data that cannot be shipped. They read `../shared/samples`:
//! run them with `cargo test --test samples`.

mod instruments;

use std::path::Path;

fn sample(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples").join(name);
    std::fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}
