fn main() {
    // `init` embeds this folder, and the compiler does not notice a new file in it.
    println!("cargo::rerun-if-changed=sdk/php/src");
}
