//! The last release's Rust examples run as doctests of `ndcast-conformance`. This holds those that
//! are excused to the changelog.

use super::changelog::Changelog;
use super::{read, released};

#[test]
fn an_example_is_ignored_only_for_a_change_that_the_changelog_names() {
    let (changelog, page) = (Changelog::read(), read(released().join("manual/examples.md")));
    let examples = Vec::from_iter(page.split("```").skip(1).step_by(2));
    assert!(!examples.is_empty());

    for example in examples.into_iter().filter(|example| !example.starts_with("rust\n")) {
        let excuse = example.strip_prefix("rust,ignore\n// Changed: ");
        let (item, code) = excuse.and_then(|rest| rest.split_once('\n')).unwrap_or_else(|| {
            panic!("an example that is not run must start with `// Changed: ITEM`:\n{example}")
        });
        assert!(changelog.quotes(item), "the changelog does not quote `{item}`");
        let name = item.rsplit("::").next().unwrap();
        assert!(code.contains(name), "this example does not use `{item}`:\n{code}");
    }
}
