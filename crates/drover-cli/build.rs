fn main() {
    // `init` embeds these folders, and the compiler does not notice a new file in them.
    for folder in ["php/src", "python/drover", "node/src"] {
        println!("cargo::rerun-if-changed=sdk/{folder}");
    }
}
