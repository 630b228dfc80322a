//! `cargo xtask dtype-tables`: writes the tables of `docs/dtypes.md` from the registry.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ndcast_dtype::{DType, System};

use crate::shell;

const MARKER: &str = "<!-- `cargo xtask dtype-tables` writes the rest of this page. -->\n";

pub(crate) fn run() -> Result<()> {
    Ok(fs::write(path(), page()?)?)
}

fn path() -> PathBuf {
    shell::root().join("docs/dtypes.md")
}

fn page() -> Result<String> {
    let old = fs::read_to_string(path())?;
    let (prose, _) = old.split_once(MARKER).context("the page lacks its marker")?;
    let mut page = format!("{prose}{MARKER}\n## Sizes and ranges\n\n");
    page += &table(
        ["Bits", "Kind", "Precision", "Lowest", "Highest", "Least positive", "Beside numbers"],
        properties,
    );

    page += "\n## Casts that are always exact\n\n";
    page += &table(["Casts exactly to"], |from| {
        let exact = DType::ALL.iter().filter(|&&to| to != from && from.casts_exactly_to(to));
        vec![exact.map(|to| format!("`{to}`")).collect::<Vec<_>>().join(" ")]
    });

    page += "\n## Names and codes\n\nA cell has the system's name, then its code. An empty one is a dtype that the system lacks.\n";
    for systems in System::ALL.chunks(4) {
        let cells = |dtype| systems.iter().map(|&system| name_and_code(system, dtype)).collect();
        page += &format!("\n{}", table(systems.iter().map(|system| system.name()), cells));
    }
    Ok(page)
}

/// A table with a row for each dtype that has something to show.
fn table(
    headings: impl IntoIterator<Item = &'static str>,
    cells: impl Fn(DType) -> Vec<String>,
) -> String {
    let headings = Vec::from_iter(headings);
    let mut table =
        format!("| Dtype | {} |\n|---|{}\n", headings.join(" | "), "---|".repeat(headings.len()));
    for &dtype in DType::ALL {
        let cells = cells(dtype);
        if cells.iter().any(|cell| !cell.is_empty()) {
            table += &format!("| `{dtype}` | {} |\n", cells.join(" | "));
        }
    }
    table
}

fn properties(dtype: DType) -> Vec<String> {
    let number = |x: f64| {
        if (1e-3..1e5).contains(&x.abs()) { format!("{x}") } else { format!("{x:.3e}") }
    };
    let [lowest, highest] = match dtype.integer_range() {
        Some(range) => [range.start(), range.end()].map(i128::to_string),
        None => [dtype.min(), dtype.max()].map(number),
    };
    let specials = dtype.component().float_format().map_or(String::new(), |format| {
        let all = [
            (format.has_infinity(), "±∞"),
            (format.has_nan(), "NaN"),
            (format.has_negative_zero(), "−0"),
        ];
        all.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
    });
    let [bits, precision] = [dtype.bits(), dtype.precision()].map(|n| n.to_string());
    vec![
        bits,
        dtype.kind().to_string(),
        precision,
        lowest,
        highest,
        number(dtype.min_positive()),
        specials,
    ]
}

fn name_and_code(system: System, dtype: DType) -> String {
    match (system.name_of(dtype), system.code_of(dtype)) {
        (Ok(name), Ok(code)) => format!("`{name}` `{code}`").replace('|', "\\|"),
        (Ok(name), Err(_)) => format!("`{name}`"),
        (Err(_), _) => String::new(),
    }
}

#[test]
fn the_page_is_current() {
    let current = fs::read_to_string(path()).unwrap() == page().unwrap();
    assert!(current, "run `cargo xtask dtype-tables`");
}
