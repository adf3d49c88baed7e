//! Generates the parser from the grammar.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Without this line, cargo would generate it again whenever any file of the crate changes.
    println!("cargo::rerun-if-changed=src/grammar.lalrpop");
    lalrpop::Configuration::new().use_cargo_dir_conventions().process()
}
