//! The Rust examples of a release's manual, gathered into one page of doctests.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::manual::{Code, Page};

/// Writes `examples.md`.
pub(super) fn record(pages: &[Page], folder: &Path) -> Result<()> {
    let mut all = "# The Rust examples in the last release's manual\n".to_owned();
    for page in pages {
        for code in page.code() {
            let Code::Block { language, text } = code else { continue };
            if !language.starts_with("rust") {
                continue;
            }
            all += &format!("\n## {}\n\n", page.path);
            if text.contains("ndcast_fuzz::") {
                eprintln!("{}: left out the outline of a fuzz target", page.path);
                all += "Left out: the outline of a fuzz target, which uses no published crate.\n";
            } else {
                all += &format!("```{language}\n{}```\n", without_feature_gates(text));
            }
        }
    }
    Ok(fs::write(folder.join("examples.md"), all)?)
}

/// A crate's README hides code behind the crate's features. As another crate's doctest, that code
/// would pass without being compiled.
fn without_feature_gates(example: &str) -> String {
    let is_gate = |line: &str| line.starts_with("# #[cfg(") && line.trim_end().ends_with(")] {");
    example.split_inclusive('\n').map(|line| if is_gate(line) { "# {\n" } else { line }).collect()
}
