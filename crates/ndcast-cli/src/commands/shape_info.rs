//! `ndcast shape-info`.

use std::io::{self, Read, Write};

use ndcast::shape_info::{Generation, ShapeInfo, ShapeInfoBuf};
use serde::Serialize;

use crate::args::Named;
use crate::console::{Answer, Console};
use crate::failure::{Failure, Outcome};

/// Far more than the longest buffer takes, however it is spaced.
const MAX_INPUT_LEN: u64 = 1 << 20;

/// Explain an ND4J shape-info buffer, word by word
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ndcast shape-info '[2,3,5,5,1,8192,1,99]'")]
pub(crate) struct Args {
    /// The words, with any brackets, commas or spaces; `-` reads them from standard input
    #[arg(required = true, allow_negative_numbers = true)]
    buffer: Vec<String>,

    /// The generation of ND4J that wrote it [default: typed, if the third-last word holds a dtype]
    #[arg(long, value_parser = Named::new(Generation::ALL, Generation::name))]
    generation: Option<Generation>,
}

#[derive(Serialize)]
struct Decoded<'a> {
    dtype: Option<&'static str>,
    shape: Vec<i64>,
    strides: Vec<i64>,
    ews: i64,
    order: &'static str,
    generation: &'static str,
    offset: i64,
    element_count: u64,
    computed_ews: i64,
    #[serde(skip)]
    info: ShapeInfo<'a>,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let text = if self.buffer == ["-"] { read_input()? } else { self.buffer.join(" ") };
        let words = ShapeInfoBuf::parse(&text, self.generation)
            .map_err(|error| Failure::from_error(&error))?;
        let info = words.view();
        console.answer(&Decoded {
            dtype: info.dtype().map(|dtype| dtype.name()),
            shape: info.shape().to_vec(),
            strides: info.strides().to_vec(),
            ews: info.ews(),
            order: info.order().name(),
            generation: info.generation().name(),
            offset: info.offset(),
            element_count: info.element_count(),
            computed_ews: info.computed_ews(),
            info,
        })
    }
}

fn read_input() -> Result<String, Failure> {
    let mut text = String::new();
    match io::stdin().take(MAX_INPUT_LEN + 1).read_to_string(&mut text) {
        Ok(len) if len as u64 <= MAX_INPUT_LEN => Ok(text),
        Ok(_) => Err(Failure::new(format_args!(
            "standard input is over the limit of {MAX_INPUT_LEN} bytes"
        ))),
        Err(error) => Err(Failure::new(format_args!("cannot read standard input: {error}"))),
    }
}

impl Answer for Decoded<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{}", self.info.explain())
    }
}
