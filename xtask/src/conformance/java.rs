//! Java class paths, fetched by Maven on first use to `target/conformance`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::shell;

/// A folder of jars.
pub(super) struct Java(PathBuf);

impl Java {
    /// The class path called `name`: `artifacts` and all that they need. Each is given as
    /// `group:artifact:version`, with `:classifier` if it has one.
    pub(super) fn class_path(name: &str, artifacts: &[&str]) -> Result<Self> {
        shell::require("java", "a JDK, version 17 or later")?;
        let folder = super::folder()?.join(format!("jars-{name}"));
        let (receipt, wanted) = (folder.join("installed.txt"), artifacts.join("\n"));
        if fs::read_to_string(&receipt).ok().as_ref() != Some(&wanted) {
            let maven = if cfg!(windows) { "mvn.cmd" } else { "mvn" };
            shell::require(maven, "Maven")?;
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("pom.xml"), pom(artifacts))?;
            let fetch =
                ["--quiet", "--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=."];
            shell::run(shell::command(maven).args(fetch).current_dir(&folder))?;
            fs::write(receipt, wanted)?;
        }
        Ok(Self(folder))
    }

    /// The words of a command that runs a source file of the drivers' folder.
    pub(super) fn source(&self, file: &str) -> Vec<OsString> {
        let mut native_cache = OsString::from("-Dorg.bytedeco.javacpp.cachedir=");
        native_cache.push(self.0.join("native"));
        vec![
            "java".into(),
            native_cache,
            // DJL would otherwise try to report that it ran.
            "-Dai.djl.offline=true".into(),
            "-DOPT_OUT_TRACKING=true".into(),
            "--class-path".into(),
            self.0.join("*").into(),
            super::driver(file).into(),
        ]
    }
}

fn pom(artifacts: &[&str]) -> String {
    let element = |artifact: &str| -> String {
        let tags = ["groupId", "artifactId", "version", "classifier"].iter();
        tags.zip(artifact.split(':')).map(|(tag, text)| format!("<{tag}>{text}</{tag}>")).collect()
    };
    let dependencies: String = artifacts
        .iter()
        .map(|artifact| format!("<dependency>{}</dependency>", element(artifact)))
        .collect();
    format!(
        "<project><modelVersion>4.0.0</modelVersion>{}<dependencies>{dependencies}</dependencies></project>",
        element("ndcast:conformance:1")
    )
}
