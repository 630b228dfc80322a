//! The rules of the architecture, as tests.

use std::fs;
use std::path::{Path, PathBuf};

use crate::shell;
use crate::workspace::{self, Package};

/// Each published crate, and the crates of the workspace that it may depend on. Lowest first.
#[rustfmt::skip]
const LAYERS: &[(&str, &[&str])] = &[
    ("ndcast-dtype", &[]),
    ("ndcast-shape", &[]),
    ("ndcast-shape-info", &["ndcast-dtype", "ndcast-shape"]),
    ("ndcast-kernels", &["ndcast-dtype"]),
    ("ndcast-quant", &["ndcast-dtype", "ndcast-kernels"]),
    ("ndcast-compression", &["ndcast-dtype", "ndcast-kernels"]),
    ("ndcast-tensor", &["ndcast-dtype", "ndcast-shape", "ndcast-kernels"]),
    ("ndcast-io", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-kernels", "ndcast-quant", "ndcast-compression", "ndcast-tensor"]),
    ("ndcast", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-kernels", "ndcast-quant", "ndcast-compression", "ndcast-tensor", "ndcast-io"]),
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

/// The modules of `ndcast-io`. Each may import only from those before it.
#[rustfmt::skip]
const IO_MODULES: &[&str] = &[
    "error", "limits", "progress", "warning", "bytes", "model", "index", "blocks", "formats", "checkpoint", "analysis",
    "convert/scheme", "convert/options", "convert/nd4j", "convert/plan", "convert/run",
];

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The paths from the crate's root that the code of a module names, joined by `/`.
fn imports(module: &Path, text: &str) -> Vec<String> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words =
        code.flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c))));
    let resolve = |word: &str| {
        let mut parts = word.split("::").peekable();
        let mut path = PathBuf::new();
        if parts.next_if_eq(&"crate").is_none() {
            parts.peek().filter(|&&part| part == "super")?;
            path.push(module);
            while parts.next_if_eq(&"super").is_some() {
                path.pop();
            }
        }
        path.extend(parts);
        Some(path.to_str()?.replace('\\', "/"))
    };
    words.filter(|word| word.contains("::")).filter_map(resolve).collect()
}

#[test]
fn the_folders_of_io_import_one_way() {
    let root = shell::root().join("crates/ndcast-io/src");
    let rank =
        |path: &str| IO_MODULES.iter().position(|module| Path::new(path).starts_with(module));
    let mut checked = 0;
    for file in rust_files(&root) {
        let module = file.strip_prefix(&root).unwrap().with_extension("");
        let module = if module.ends_with("mod") { module.parent().unwrap() } else { &module };
        let name = module.to_str().unwrap();
        if name == "lib" || name == "convert" {
            continue;
        }
        let own = rank(name).unwrap_or_else(|| panic!("{name} is in no layer"));
        for import in imports(module, &fs::read_to_string(&file).unwrap()) {
            assert!(rank(&import).is_some_and(|it| it <= own), "{name} may not import {import}");
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} imports were found");
}
