//! Builds the library for the tool to carry, because `cargo install` copies executables only.
//!
//! A debug build carries none, and neither does one with `TRACE_TOOLS_EMBED=no`, which the checkout's
//! `.cargo/config.toml` sets and `cargo install --git` does not read.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const WORKSPACE: &str = "../../..";

fn main() {
    let variable = |name| env::var(name).unwrap_or_default();
    let out = PathBuf::from(variable("OUT_DIR"));
    let copy = out.join("libmpitrace.so");
    println!("cargo::rerun-if-env-changed=TRACE_TOOLS_EMBED");
    if variable("TRACE_TOOLS_EMBED") == "no" || variable("PROFILE") != "release" {
        return fs::write(copy, []).expect("OUT_DIR is writable");
    }
    for source in ["mpi-tracer", "trace-format", "Cargo.lock", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={WORKSPACE}/{source}");
    }
    let (target, folder) = (variable("TARGET"), out.join("library"));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "--manifest-path"])
        .arg(format!("{WORKSPACE}/mpi-tracer/Cargo.toml"))
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        // The outer cargo holds the lock of its own build folder.
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be started");
    assert!(status.success(), "libmpitrace.so did not build; cargo's messages are above");
    fs::copy(folder.join(target).join("release/libmpitrace.so"), copy).expect("the library was built");
}
