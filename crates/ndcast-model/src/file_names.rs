//! The names that the Hugging Face libraries give to files of weights.
//!
//! | | Plain | Of the variant `fp16` |
//! |---|---|---|
//! | One file | `model.safetensors` | `model.fp16.safetensors` |
//! | An index | `model.safetensors.index.json` | `model.safetensors.index.fp16.json` |
//! | A shard | `model-00001-of-00002.safetensors` | `model.fp16-00001-of-00002.safetensors` |

/// The file that lists the tensors in a folder of `torch.distributed.checkpoint`.
pub const DISTRIBUTED_METADATA: &str = ".metadata";

/// The stems that loaders look for, each with the one that its safetensors have.
const STEMS: [(&str, &str); 4] = [
    ("model", "model"),
    ("pytorch_model", "model"),
    ("diffusion_pytorch_model", "diffusion_pytorch_model"),
    ("adapter_model", "adapter_model"),
];

/// A file's name, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WeightsName<'n> {
    /// What comes first, such as `model`.
    pub stem: &'n str,
    /// Such as `fp16`.
    pub variant: Option<&'n str>,
    /// That of the weights. An index has it before `.index`.
    pub extension: &'n str,
    /// Which of the checkpoint's files it is.
    pub part: Part,
}

/// One of the files of a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The only one.
    Whole,
    /// The index of the shards.
    Index,
    /// A shard: its number, from 1, and how many there are.
    Shard(usize, usize),
}

impl<'n> WeightsName<'n> {
    /// `model.safetensors`.
    pub const USUAL: Self =
        Self { stem: "model", variant: None, extension: "safetensors", part: Part::Whole };

    /// Any name with an extension can be taken apart, if only into a stem and that.
    pub fn parse(name: &'n str) -> Option<Self> {
        let (rest, extension) = name.rsplit_once('.')?;
        if extension.eq_ignore_ascii_case("json")
            && let Some(index) = Self::parse_index(rest)
        {
            return Some(index);
        }
        // Older releases put a shard's variant after its number.
        if let Some((rest, variant)) = rest.rsplit_once('.')
            && let (stem, part @ Part::Shard(..)) = split_shard(rest)
        {
            return Some(Self { stem, variant: Some(variant), extension, part });
        }
        let (rest, part) = split_shard(rest);
        let (stem, variant) = split_variant(rest);
        Some(Self { stem, variant, extension, part })
    }

    fn parse_index(rest: &'n str) -> Option<Self> {
        let (rest, last) = rest.rsplit_once('.')?;
        let (rest, variant) = match rest.rsplit_once('.') {
            _ if last.eq_ignore_ascii_case("index") => (rest, None),
            Some((rest, word)) if word.eq_ignore_ascii_case("index") => (rest, Some(last)),
            _ => return None,
        };
        let (rest, extension) = rest.rsplit_once('.').unwrap_or((rest, ""));
        let (stem, early_variant) = split_variant(rest);
        Some(Self { stem, variant: variant.or(early_variant), extension, part: Part::Index })
    }

    /// Whether the weights have this extension, in any letter case.
    pub fn has_extension(self, extension: &str) -> bool {
        self.extension.eq_ignore_ascii_case(extension)
    }

    /// Whether that extension is `safetensors`.
    pub fn is_safetensors(self) -> bool {
        self.has_extension("safetensors")
    }

    /// Whether a loader looks for files of this stem.
    pub fn is_usual(self) -> bool {
        STEMS.iter().any(|&(stem, _)| stem == self.stem)
    }

    /// The same weights as safetensors.
    pub fn as_safetensors(self) -> Self {
        if self.is_safetensors() {
            return self;
        }
        let renamed = STEMS.iter().find(|&&(stem, _)| stem == self.stem);
        Self {
            stem: renamed.map_or(self.stem, |&(_, stem)| stem),
            extension: "safetensors",
            ..self
        }
    }

    /// The name of a file of the same weights.
    pub fn of(self, part: Part) -> String {
        let Self { stem, extension, .. } = self;
        let variant = self.variant.map(|variant| format!(".{variant}")).unwrap_or_default();
        match part {
            Part::Whole => format!("{stem}{variant}.{extension}"),
            Part::Index => format!("{stem}.{extension}.index{variant}.json"),
            Part::Shard(number, count) => {
                format!("{stem}{variant}-{number:05}-of-{count:05}.{extension}")
            }
        }
    }
}

fn split_shard(name: &str) -> (&str, Part) {
    let split = || {
        let (rest, count) = name.rsplit_once("-of-")?;
        let (stem, number) = rest.rsplit_once('-')?;
        Some((stem, Part::Shard(number.parse().ok()?, count.parse().ok()?)))
    };
    split().unwrap_or((name, Part::Whole))
}

/// Other stems may have dots of their own, as in `sd_xl_1.0`.
fn split_variant(name: &str) -> (&str, Option<&str>) {
    match name.split_once('.') {
        Some((stem, variant)) if STEMS.iter().any(|&(usual, _)| usual == stem) => {
            (stem, Some(variant))
        }
        _ => (name, None),
    }
}
