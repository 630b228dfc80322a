//! The `ndcast` commands of a release's manual, and how the release answers them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::manual::{Code, Page};
use super::scratch::Scratch;

/// Writes `commands.jsonl` and `json-keys.txt`. It fails if the release cannot run a command.
pub(super) fn record(ndcast: &Path, pages: &[Page], folder: &Path) -> Result<()> {
    let stand_ins = fs::read_to_string(folder.join("stand-ins.txt"))?;
    let stand_ins =
        BTreeMap::from_iter(stand_ins.lines().filter_map(|line| line.split_once(" => ")));
    let mut unused = BTreeSet::from_iter(stand_ins.keys().copied());

    let (mut records, mut keys) = (String::new(), BTreeSet::new());
    for page in pages {
        let scratch = Scratch::new(ndcast)?;
        for text in commands(page) {
            unused.remove(&*text);
            let advice = || format!("{}: `{text}` needs its input, or a stand-in", page.path);
            let arguments =
                arguments(stand_ins.get(&*text).unwrap_or(&&*text)).with_context(advice)?;
            let (exit_code, answer) = run(&scratch, &arguments).with_context(advice)?;
            add_keys(&answer, &format!("{} ", arguments[0]), &mut keys);
            let record = json!({
                "page": page.path, "text": text, "arguments": arguments, "exit_code": exit_code,
            });
            records += &format!("{record}\n");
        }
    }
    ensure!(unused.is_empty(), "stand-ins.txt has commands that the manual lacks: {unused:?}");
    fs::write(folder.join("commands.jsonl"), records)?;
    Ok(fs::write(
        folder.join("json-keys.txt"),
        keys.into_iter().map(|key| key + "\n").collect::<String>(),
    )?)
}

/// Each command of a page, on one line, without its prompt or its comment.
fn commands(page: &Page) -> Vec<String> {
    let mut lines = Vec::new();
    for code in page.code() {
        match code {
            Code::Inline(text) if text.split_whitespace().next() == Some("ndcast") => {
                lines.push(text.to_owned());
            }
            Code::Block { language, text }
                if !language.starts_with("rust") && language != "toml" =>
            {
                lines.extend(text.replace("\\\n", "").lines().map(str::to_owned));
            }
            _ => {}
        }
    }
    let command = |line: &String| {
        let words = line.trim_start_matches("$ ").split_whitespace();
        let words = Vec::from_iter(words.take_while(|&word| word != "#"));
        let runs_ndcast = |pair: &[&str]| matches!(pair, ["ndcast", _] | ["ndcast-cli", "--"]);
        words.windows(2).any(runs_ndcast).then(|| words.join(" "))
    };
    lines.iter().filter_map(command).collect()
}

fn arguments(command: &str) -> Option<Vec<String>> {
    shlex::split(command.strip_prefix("ndcast ")?)
}

/// The command's exit code and its JSON, which one that fails does not print.
fn run(scratch: &Scratch<'_>, arguments: &[String]) -> Result<(Option<i32>, Value)> {
    let output = scratch.command(arguments)?.arg("--json").output()?;
    ensure!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok((output.status.code(), serde_json::from_slice(&output.stdout)?))
}

/// Adds an object's keys as the manual spells them, such as `tensors[].stats.min`.
fn add_keys(value: &Value, prefix: &str, keys: &mut BTreeSet<String>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        keys.insert(format!("{prefix}{key}"));
        match value {
            // The keys of these two come from the file.
            Value::Object(_) if key == "metadata" || key == "dtypes" => {}
            Value::Array(items) => {
                items.iter().for_each(|item| add_keys(item, &format!("{prefix}{key}[]."), keys));
            }
            _ => add_keys(value, &format!("{prefix}{key}."), keys),
        }
    }
}
