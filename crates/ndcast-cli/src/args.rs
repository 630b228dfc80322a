//! The arguments that several commands share, and how names are parsed.

use std::error::Error;
use std::ffi::OsStr;
use std::path::Path;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};
use ndcast::DType;
use ndcast::io::{Checkpoint, Filter, Model, OpenOptions, Parts};

use crate::console::Console;

/// How input files are opened.
#[derive(clap::Args)]
pub(crate) struct Opening {
    /// What an npy's opaque `<V2`, `<V1` or `<f1` elements are; once for each width
    #[arg(long, value_name = "DTYPE")]
    assume: Vec<DType>,

    /// Give a Deeplearning4j model's parameters layer by layer, in place of `coefficients`
    #[arg(long)]
    layers: bool,
}

impl Opening {
    pub(crate) fn options(&self) -> OpenOptions {
        let assumed = self.assume.iter().copied();
        assumed.fold(OpenOptions::new().layers(self.layers), OpenOptions::assume)
    }

    /// Opens a checkpoint, and passes its warnings on to the user.
    pub(crate) fn open(
        &self,
        path: &Path,
        console: &Console,
    ) -> Result<Checkpoint<'static>, ndcast::io::Error> {
        self.options().open(path).inspect(|checkpoint| warn(checkpoint, path, console))
    }

    /// Likewise, for all the checkpoints of a folder if `is_whole`.
    pub(crate) fn open_input(
        &self,
        path: &Path,
        is_whole: bool,
        console: &Console,
    ) -> Result<Input, ndcast::io::Error> {
        if !is_whole {
            return self.open(path, console).map(Input::Checkpoint);
        }
        let model = self.options().open_model(path)?;
        model
            .checkpoints()
            .for_each(|(file, checkpoint)| warn(checkpoint, &path.join(file), console));
        Ok(Input::Model(model))
    }
}

fn warn(checkpoint: &Checkpoint<'_>, path: &Path, console: &Console) {
    for warning in checkpoint.warnings() {
        console.warn(format_args!("{}: {warning}", path.display()));
    }
}

/// What a command reads.
pub(crate) enum Input {
    Checkpoint(Checkpoint<'static>),
    Model(Model),
}

impl Parts for Input {
    fn parts(&self) -> Vec<(String, &Checkpoint<'_>)> {
        match self {
            Self::Checkpoint(checkpoint) => checkpoint.parts(),
            Self::Model(model) => model.parts(),
        }
    }
}

/// Which tensors a command looks at.
#[derive(clap::Args)]
pub(crate) struct Picking {
    /// Take only the tensors that match
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,

    /// Leave out the tensors that match
    #[arg(long, value_name = "GLOB")]
    drop: Vec<String>,
}

impl Picking {
    pub(crate) fn filter(&self) -> Filter {
        self.drop.iter().fold(self.only.iter().fold(Filter::new(), Filter::only), Filter::drop)
    }
}

/// Parses one of the library's named enums by its own rules, and lists the names in the help and
/// the completions.
#[derive(Clone)]
pub(crate) struct Named<T> {
    names: Vec<&'static str>,
    parse: fn(&str) -> Result<T, String>,
}

impl<T: Copy + FromStr<Err: Error>> Named<T> {
    pub(crate) fn new<'t>(all: impl IntoIterator<Item = &'t T>, name: fn(T) -> &'static str) -> Self
    where
        T: 't,
    {
        Self {
            names: all.into_iter().copied().map(name).collect(),
            parse: |text| text.parse().map_err(|error: T::Err| error.to_string()),
        }
    }

    /// Uses `parse` in place of `FromStr`.
    pub(crate) fn parsed_by(self, parse: fn(&str) -> Result<T, String>) -> Self {
        Self { parse, ..self }
    }
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Named<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        self.parse.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.names.iter().map(PossibleValue::new)))
    }
}
