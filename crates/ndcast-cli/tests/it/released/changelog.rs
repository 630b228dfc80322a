//! What the changelog names as changed since the last release.

use super::{read, repository};

/// All that the top version's section has between backticks.
pub(super) struct Changelog(Vec<String>);

impl Changelog {
    pub(super) fn read() -> Self {
        Self::parse(&read(repository().join("CHANGELOG.md")))
    }

    fn parse(text: &str) -> Self {
        let top = text.split("\n## ").nth(1).expect("the changelog has a version");
        let one_line = |quote: &str| Vec::from_iter(quote.split_whitespace()).join(" ");
        Self(top.split('`').skip(1).step_by(2).map(one_line).collect())
    }

    pub(super) fn quotes(&self, text: &str) -> bool {
        self.0.iter().any(|quote| quote == text)
    }
}

#[test]
fn only_a_whole_quote_in_the_top_section_counts() {
    let changelog = Changelog::parse(
        "# Changelog\n\n## 2.0\n\n### Changed\n\n- `ndcast show\n  a.npy` needs a name, unlike \
         ndcast dtype f16.\n\n## 1.0\n\n- `ndcast inspect a.npy`\n",
    );
    assert!(changelog.quotes("ndcast show a.npy"));
    for other in ["ndcast show", "ndcast show a.npy w", "ndcast dtype f16", "ndcast inspect a.npy"]
    {
        assert!(!changelog.quotes(other), "{other}");
    }
}
