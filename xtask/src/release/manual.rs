//! The pages of a release's manual, and the code in them.

use anyhow::Result;

use crate::shell;

pub(super) struct Page {
    pub(super) path: String,
    text: String,
}

pub(super) enum Code<'a> {
    Inline(&'a str),
    Block { language: &'a str, text: &'a str },
}

/// The README, `docs/` and each crate's README, as they are in a commit.
pub(super) fn pages(commit: &str) -> Result<Vec<Page>> {
    let git = |args: &[&str]| shell::output(shell::command("git").args(args));
    let is_page = |path: &&str| match Vec::from_iter(path.split('/'))[..] {
        ["README.md"] | ["crates", _, "README.md"] => true,
        ["docs", name] => name.ends_with(".md"),
        _ => false,
    };
    let read = |path: &str| {
        Ok(Page { path: path.to_owned(), text: git(&["show", &format!("{commit}:{path}")])? })
    };
    git(&["ls-tree", "-r", "--name-only", commit])?.lines().filter(is_page).map(read).collect()
}

impl Page {
    /// All that is between backticks, in order.
    pub(super) fn code(&self) -> Vec<Code<'_>> {
        let mut code = Vec::new();
        let mut parts = self.text.split("```");
        while let Some(prose) = parts.next() {
            code.extend(prose.split('`').skip(1).step_by(2).map(Code::Inline));
            let block = parts.next().and_then(|block| block.split_once('\n'));
            code.extend(block.map(|(language, text)| Code::Block { language, text }));
        }
        code
    }
}
