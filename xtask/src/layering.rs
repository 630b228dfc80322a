//! The rules of the architecture, as tests.

use std::fs;

use crate::workspace::{self, Package};

/// Each published crate, and the crates of the workspace that it may depend on. Lowest first.
#[rustfmt::skip]
const LAYERS: &[(&str, &[&str])] = &[
    ("ndcast-dtype", &[]),
    ("ndcast-shape", &[]),
    ("ndcast-shape-info", &["ndcast-dtype", "ndcast-shape"]),
    ("ndcast-kernels", &["ndcast-dtype"]),
    ("ndcast-compression", &["ndcast-dtype", "ndcast-kernels"]),
    ("ndcast-tensor", &["ndcast-dtype", "ndcast-shape", "ndcast-kernels"]),
    ("ndcast-io", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-kernels", "ndcast-compression", "ndcast-tensor"]),
    ("ndcast", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-kernels", "ndcast-compression", "ndcast-tensor", "ndcast-io"]),
    ("ndcast-cli", &["ndcast"]),
];

fn list<'a>(package: &'a Package, key: &str) -> &'a [serde_json::Value] {
    package.field(key).as_array().unwrap()
}

#[test]
fn the_published_crates_are_the_layers() {
    let packages = workspace::published().unwrap();
    let mut published = Vec::from_iter(packages.iter().map(Package::name));
    let mut layers = Vec::from_iter(LAYERS.iter().map(|&(name, _)| name));
    published.sort_unstable();
    layers.sort_unstable();
    assert_eq!(published, layers);
}

#[test]
fn dependencies_point_down_the_layers() {
    for package in workspace::published().unwrap() {
        let (_, allowed) = LAYERS.iter().find(|(name, _)| *name == package.name()).unwrap();
        for dependency in list(&package, "dependencies").iter().filter(|it| it["kind"] != "dev") {
            let name = dependency["name"].as_str().unwrap();
            let ours = !dependency["path"].is_null();
            assert!(
                !ours || allowed.contains(&name),
                "{} may not depend on {name}",
                package.name()
            );
            assert!(
                name != "wide" || package.name() == "ndcast-kernels",
                "all SIMD lives in the kernels"
            );
        }
    }
}

#[test]
fn only_the_kernels_may_be_unsafe() {
    for package in workspace::published().unwrap() {
        let shipped =
            |target: &&serde_json::Value| target["kind"][0] == "lib" || target["kind"][0] == "bin";
        for target in list(&package, "targets").iter().filter(shipped) {
            let root = target["src_path"].as_str().unwrap();
            let forbids = fs::read_to_string(root).unwrap().contains("#![forbid(unsafe_code)]");
            assert_eq!(forbids, package.name() != "ndcast-kernels", "{root}");
        }
    }
}
