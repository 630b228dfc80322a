//! The commands and the links of the README and the manual.

use std::fs;
use std::path::{Path, PathBuf};

use crate::folder::{Folder, Run, copy};
use crate::released::{read, released, repository};

/// Only PyTorch makes this input, so the conformance suite `distributed` runs its recipe.
const MADE_BY_TORCH: &str = "checkpoint-dcp/";
/// The length of each row of the sample model's matrices.
const WIDTH: usize = 64;

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|it| it.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name))).collect()
}

/// A command that a page shows.
struct Example {
    arguments: Vec<String>,
    /// Lines that it prints, if the page shows any.
    output: String,
}

/// The `ndcast` commands of a fenced block, whose first line is its language.
fn examples(block: &str) -> Vec<Example> {
    let (language, text) = block.split_once('\n').unwrap();
    let starts: &[&str] = match language {
        "sh" => &["ndcast ", "cargo run --release -p ndcast-cli -- "],
        "console" => &["$ ndcast "],
        _ => return Vec::new(),
    };
    let mut examples = Vec::new();
    for line in text.replace("\\\n", "").lines() {
        if let Some(words) = starts.iter().find_map(|start| line.strip_prefix(start)) {
            let arguments = shlex::split(words).unwrap();
            examples.push(Example { arguments, output: String::new() });
        } else if language == "console" {
            examples.last_mut().unwrap().output += &format!("{line}\n");
        }
    }
    examples
}

/// A file or a folder under each name that the manual uses for an input.
fn inputs() -> Folder {
    let (inputs, sample) = (Folder::new(), repository().join("samples/tiny-llama"));
    copy(&released().join("inputs"), &inputs.path(""));
    copy(&repository().join("samples"), &inputs.path("samples"));
    for name in ["model", "base", "original"] {
        copy(&sample, &inputs.path(name));
    }
    inputs.run("convert model/ model.gguf --quantize q4_k_m").exits(0);
    inputs.run("convert model/ model-fp8/ --quantize fp8").exits(0);
    write_adapter(&inputs, "adapter");
    write_adapter(&inputs, "style");
    write_imatrix(&inputs.path("imatrix.gguf"));
    inputs
}

fn write_adapter(inputs: &Folder, name: &str) {
    fs::create_dir(inputs.path(name)).unwrap();
    let config = r#"{"peft_type": "LORA", "r": 1, "lora_alpha": 1}"#;
    fs::write(inputs.path(name).join("adapter_config.json"), config).unwrap();
    let [a, b] = ["A", "B"]
        .map(|side| format!("base_model.model.model.layers.0.self_attn.q_proj.lora_{side}.weight"));
    inputs.floats(
        &format!("{name}/adapter_model.safetensors"),
        &[(&a, &[1, WIDTH], &[0.1; WIDTH]), (&b, &[WIDTH, 1], &[0.1; WIDTH])],
    );
}

/// Stands in for `llama-imatrix`, in its older format: one entry, of one call.
fn write_imatrix(path: &Path) {
    let (name, word) = ("blk.0.ffn_up.weight", |n: usize| u32::try_from(n).unwrap().to_le_bytes());
    let values = 1_f32.to_le_bytes().repeat(WIDTH);
    let parts = [&word(1), &word(name.len()), name.as_bytes(), &word(1), &word(WIDTH), &values];
    fs::write(path, parts.concat()).unwrap();
}

/// Runs a command beside what earlier ones wrote, after fetching any input that they did not write.
fn run(example: &Example, folder: &Folder, inputs: &Folder) -> Run {
    for (position, word) in example.arguments.iter().enumerate() {
        let is_output = example.arguments[0] == "convert" && position == 2;
        // An adapter may have a strength after its name.
        let name = word.split_once("/:").map_or(&**word, |(name, _)| name);
        if !is_output && inputs.path(name).exists() && !folder.path(name).exists() {
            copy(&inputs.path(name), &folder.path(name));
        }
    }
    folder.command("").args(&example.arguments).output().unwrap().into()
}

#[test]
fn every_block_of_commands_runs_and_prints_what_the_page_shows() {
    let (inputs, mut counts) = (inputs(), Vec::new());
    // The commands of this page are timed on large models, by the benchmarks.
    for page in pages().into_iter().filter(|page| !page.ends_with("performance.md")) {
        let mut count = 0;
        for block in read(page.clone()).split("```").skip(1).step_by(2) {
            if block.contains(MADE_BY_TORCH) {
                continue;
            }
            let folder = Folder::new();
            for example in examples(block) {
                println!("{}: {:?}", page.display(), example.arguments);
                let code = i32::from(example.output.contains("\nDifferent: "));
                run(&example, &folder, &inputs).exits(code).prints(&example.output);
                count += 1;
            }
        }
        counts.push((page, count));
    }
    for expected in [("README.md", 5), ("docs/recipes.md", 20)] {
        assert!(counts.contains(&(repository().join(expected.0), expected.1)), "{counts:?}");
    }
}

/// A page's text outside its fenced blocks.
fn prose(page: &Path) -> String {
    read(page.to_owned()).split("```").step_by(2).collect()
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
}

#[test]
fn every_link_within_the_repository_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for rest in prose(&page).split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                prose(&target).lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            let is_found = target.exists() && (section.is_empty() || has_section());
            if !is_found && !link.starts_with("https://") {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
