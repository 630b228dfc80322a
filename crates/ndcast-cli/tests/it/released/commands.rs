//! The commands of the last release's manual still work, unless the changelog quotes them.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::changelog::Changelog;
use super::{read, released, repository};
use crate::folder::{Folder, Run, copy};

#[derive(Deserialize)]
struct Command {
    page: String,
    /// As the manual has it.
    text: String,
    arguments: Vec<String>,
    exit_code: i32,
}

impl Command {
    /// It finds the inputs as they were, beside what the page's earlier commands wrote, and nothing
    /// in the place of its output.
    fn run(&self, folder: &Folder, flags: &[&str]) -> Run {
        copy(&released().join("inputs"), &folder.path(""));
        copy(&repository().join("samples"), &folder.path("samples"));
        if let [action, _, output, ..] = &self.arguments[..]
            && action == "convert"
        {
            remove(&folder.path(output));
        }
        folder.command("").args(&self.arguments).args(flags).output().unwrap().into()
    }
}

fn remove(path: &Path) {
    if path.is_dir() {
        fs::remove_dir_all(path).unwrap();
    } else if path.exists() {
        fs::remove_file(path).unwrap();
    }
}

/// Whether there is a value, even null, under a key such as `tensors[].stats.min`.
fn has_key(value: &Value, key: &str) -> bool {
    let Some((first, rest)) = key.split_once('.') else {
        return value.get(key).is_some();
    };
    match first.strip_suffix("[]") {
        Some(list) => value[list].as_array().into_iter().flatten().any(|item| has_key(item, rest)),
        None => has_key(&value[first], rest),
    }
}

#[test]
fn the_manuals_commands_work_and_give_its_json_keys() {
    let changelog = Changelog::read();
    let records = read(released().join("manual/commands.jsonl"));
    let commands: Vec<Command> =
        records.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!commands.is_empty());

    let (mut answers, mut faults) = (Vec::new(), Vec::new());
    for page in commands.chunk_by(|a, b| a.page == b.page) {
        let folder = Folder::new();
        for command @ Command { page, text, arguments, exit_code } in page {
            let runs = [command.run(&folder, &[]), command.run(&folder, &["--json"])];
            // `compare` exits with 1 for a difference too, but only a failure prints nothing.
            let has_failed = |run: &&Run| {
                run.code != Some(*exit_code) || (*exit_code != 0 && run.stdout.is_empty())
            };
            match runs.iter().find(has_failed) {
                None => answers.push((&arguments[0], runs[1].json())),
                Some(_) if changelog.quotes(text) => println!("the changelog excuses `{text}`"),
                Some(Run { code, stderr, .. }) => {
                    faults.push(format!("{page}: `{text}` exits with {code:?}\n{stderr}"));
                }
            }
        }
    }

    for line in read(released().join("manual/json-keys.txt")).lines() {
        let (action, key) = line.split_once(' ').unwrap();
        let is_given = answers.iter().any(|(other, json)| *other == action && has_key(json, key));
        if !is_given && !changelog.quotes(key) {
            faults.push(format!("the JSON of `{action}` has no `{key}`"));
        }
    }
    assert!(faults.is_empty(), "mend these, or quote them in CHANGELOG.md:\n{}", faults.join("\n"));
}
