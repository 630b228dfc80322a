//! Files and dtype tables against ND4J, MXNet, DJL and MindSpore.

use std::env::consts::{ARCH, OS};
use std::ffi::OsString;

use anyhow::Result;

use super::java::Java;
use super::python::Python;
use crate::shell;

pub(super) const MXNET: &[&str] = &["mxnet==1.9.1", "numpy<1.24"];
const ND4J_VERSIONS: [&str; 3] = ["1.0.0-M2.1", "1.0.0-beta3", "0.9.1"];

pub(super) fn nd4j() -> Result<()> {
    ND4J_VERSIONS.iter().try_for_each(|version| {
        question("nd4j", version, nd4j_jars(version)?.source("Nd4jFiles.java"))
    })
}

pub(super) fn nd4j_shapes() -> Result<()> {
    question("nd4j_shapes", "shapes", nd4j_jars(ND4J_VERSIONS[0])?.source("Nd4jShapes.java"))
}

pub(super) fn djl() -> Result<()> {
    let java = Java::class_path("djl", &["ai.djl:api:0.36.0", "ai.djl.mxnet:mxnet-engine:0.36.0"])?;
    question("checkpoints", "djl", java.source("DjlFiles.java"))
}

pub(super) fn mxnet() -> Result<()> {
    in_python("mxnet", MXNET)
}

pub(super) fn mindspore() -> Result<()> {
    in_python("mindspore", &["mindspore==2.10.0"])
}

fn in_python(framework: &str, requirements: &[&str]) -> Result<()> {
    let script =
        Python::environment(framework, requirements)?.script(&format!("{framework}_files.py"));
    let words = [script.get_program()].into_iter().chain(script.get_args());
    question("checkpoints", framework, words.map(OsString::from).collect())
}

fn nd4j_jars(version: &str) -> Result<Java> {
    let [classes, native] = nd4j_artifacts(version);
    Java::class_path(&format!("nd4j-{version}"), &[&classes, &native])
}

pub(super) fn dl4j_jars() -> Result<Java> {
    let version = ND4J_VERSIONS[0];
    let [classes, native] = nd4j_artifacts(version);
    let dl4j = format!("org.deeplearning4j:deeplearning4j-nn:{version}");
    Java::class_path("dl4j", &[&classes, &native, &dl4j])
}

/// ND4J's back end for the CPU, and its native code for this machine.
fn nd4j_artifacts(version: &str) -> [String; 2] {
    let artifact = format!("org.nd4j:nd4j-native:{version}");
    let os = if OS == "macos" { "macosx" } else { OS };
    let arch = if ARCH == "aarch64" { "arm64" } else { ARCH };
    let native = format!("{artifact}:{os}-{arch}");
    [artifact, native]
}

/// Runs one of our binaries, which puts its questions to the `driver` command.
fn question(binary: &str, subject: &str, driver: Vec<OsString>) -> Result<()> {
    let binary = super::binary("ndcast-conformance", binary)?;
    shell::run(shell::command(binary).arg(subject).arg(super::folder()?).args(driver))
}
