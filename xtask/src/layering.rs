//! The rules of the architecture, as tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::shell;
use crate::workspace::{self, Package};

/// Each shipped crate, and the crates of the workspace that it may depend on. Lowest first.
#[rustfmt::skip]
const LAYERS: &[(&str, &[&str])] = &[
    ("ndcast-dtype", &[]),
    ("ndcast-shape", &[]),
    ("ndcast-shape-info", &["ndcast-dtype", "ndcast-shape"]),
    ("ndcast-kernels", &["ndcast-dtype"]),
    ("ndcast-quant", &["ndcast-dtype", "ndcast-kernels"]),
    ("ndcast-compression", &["ndcast-dtype", "ndcast-kernels"]),
    ("ndcast-tensor", &["ndcast-dtype", "ndcast-shape", "ndcast-kernels"]),
    ("ndcast-lazy", &["ndcast-dtype", "ndcast-shape", "ndcast-kernels", "ndcast-quant", "ndcast-tensor"]),
    ("ndcast-pickle", &[]),
    ("ndcast-formats", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-quant", "ndcast-compression", "ndcast-pickle"]),
    ("ndcast-model", &["ndcast-dtype", "ndcast-shape", "ndcast-quant"]),
    ("ndcast-io", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-kernels", "ndcast-quant", "ndcast-compression", "ndcast-tensor", "ndcast-lazy", "ndcast-formats", "ndcast-model"]),
    ("ndcast", &["ndcast-dtype", "ndcast-shape", "ndcast-shape-info", "ndcast-kernels", "ndcast-quant", "ndcast-compression", "ndcast-tensor", "ndcast-io"]),
    ("ndcast-cli", &["ndcast"]),
    ("ndcast-python", &["ndcast", "ndcast-cli"]),
];

fn list<'a>(package: &'a Package, key: &str) -> &'a [serde_json::Value] {
    package.field(key).as_array().unwrap()
}

#[test]
fn the_shipped_crates_are_the_layers() {
    let packages = workspace::shipped().unwrap();
    let mut shipped = Vec::from_iter(packages.iter().map(Package::name));
    let mut layers = Vec::from_iter(LAYERS.iter().map(|&(name, _)| name));
    shipped.sort_unstable();
    layers.sort_unstable();
    assert_eq!(shipped, layers);
}

#[test]
fn dependencies_point_down_the_layers() {
    for package in workspace::shipped().unwrap() {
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

#[test]
fn the_python_package_is_unsafe_only_to_borrow_buffers() {
    let modules = modules("ndcast-python");
    assert!(modules[&Module::new()].contains("#![deny(unsafe_code)]"));
    let exceptions = modules.values().flat_map(|text| text.split("(unsafe_code)]").skip(1));
    let lines = Vec::from_iter(exceptions.filter_map(|rest| rest.lines().nth(1)));
    assert_eq!(lines, ["", "mod buffer;"]);
}

/// Building it takes Python to link to.
#[test]
fn cargo_alone_builds_none_of_the_python_package() {
    let packages = workspace::shipped().unwrap();
    let package = packages.iter().find(|package| package.name() == "ndcast-python").unwrap();
    let is_untested = |it: &serde_json::Value| it["test"] == false && it["doctest"] == false;
    assert!(list(package, "targets").iter().all(is_untested));
    assert!(package.field("features")["default"].is_null());
}

const FILE_LAYERS: [&str; 4] = ["ndcast-lazy", "ndcast-formats", "ndcast-model", "ndcast-io"];

/// A module's path from its crate's root.
type Module = Vec<String>;

/// The text of each file of a crate, by its module.
fn modules(package: &str) -> BTreeMap<Module, String> {
    fn rust_files(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
            Err(_) => Vec::from_iter((path.extension().unwrap() == "rs").then(|| path.to_owned())),
        }
    }

    let root = shell::root().join("crates").join(package).join("src");
    let module = |file: PathBuf| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        (
            parts.filter(|part| part != "mod" && part != "lib").collect(),
            fs::read_to_string(file).unwrap(),
        )
    };
    rust_files(&root).into_iter().map(module).collect()
}

/// The paths within the crate that a module's `use` items name: those that it exports, or the others.
fn used_paths(module: &Module, text: &str, is_exported: bool) -> Vec<Module> {
    let mut paths = Vec::new();
    for (start, _) in text.match_indices("use ") {
        let visibility = text[..start].rsplit('\n').next().unwrap();
        if !(if is_exported { visibility.starts_with("pub") } else { visibility.is_empty() }) {
            continue;
        }
        let (tree, mut prefixes) =
            (text[start + 4..].split_inclusive(';').next().unwrap(), vec![String::new()]);
        for piece in tree.split_inclusive(['{', '}', ',', ';']) {
            let (word, mark) = piece.split_at(piece.len() - 1);
            let path = format!(
                "{}{}",
                prefixes.last().unwrap(),
                word.split_whitespace().next().unwrap_or_default()
            );
            match mark {
                "{" => prefixes.push(path),
                _ if word.trim().is_empty() => {}
                _ => paths.push(absolute(module, &path)),
            }
            prefixes.pop_if(|_| mark == "}");
        }
    }
    paths
}

/// A path into another crate comes out as one below `module` that leads to no file.
fn absolute(module: &Module, path: &str) -> Module {
    path.split("::").fold(module.clone(), |mut module, part| {
        match part {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ => module.push(part.to_owned()),
        }
        module
    })
}

/// The file that defines what `path` names.
fn definition(modules: &BTreeMap<Module, String>, path: &[String]) -> Module {
    let len = (0..=path.len()).rfind(|&len| modules.contains_key(&path[..len])).unwrap();
    let module = path[..len].to_vec();
    let exports = used_paths(&module, &modules[&module], true);
    match exports.iter().find(|export| export.last() == path.get(len)) {
        Some(export)
            if (0..export.len()).rfind(|&at| modules.contains_key(&export[..at])) != Some(len) =>
        {
            definition(modules, export)
        }
        _ => module,
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for package in FILE_LAYERS {
        let modules = modules(package);
        let imports = |(module, text): (&Module, &String)| {
            let files =
                used_paths(module, text, false).into_iter().map(|path| definition(&modules, &path));
            (module.clone(), files.filter(|file| file != module).collect())
        };
        let mut graph: BTreeMap<Module, Vec<Module>> = modules.iter().map(imports).collect();
        assert!(
            graph.values().flatten().count() > modules.len(),
            "too few imports were found in {package}"
        );
        // Only what is on a circle, or between two, both imports and is imported for good.
        let is_loose = |graph: &BTreeMap<Module, Vec<Module>>, module: &Module| {
            !(graph[module].iter().any(|it| graph.contains_key(it))
                && graph.values().flatten().any(|it| it == module))
        };
        while let Some(loose) = graph.keys().find(|module| is_loose(&graph, module)).cloned() {
            graph.remove(&loose);
        }
        assert_eq!(
            Vec::from_iter(graph.keys().map(|module| module.join("::"))),
            [""; 0],
            "{package}"
        );
    }
}

#[test]
fn no_file_layer_is_over_ten_thousand_lines() {
    for package in FILE_LAYERS {
        let lines: usize = modules(package).values().map(|text| text.lines().count()).sum();
        assert!(lines <= 10_000, "{package} has {lines}");
    }
}
