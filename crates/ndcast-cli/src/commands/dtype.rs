//! `ndcast dtype`.

use std::io::{self, Write};

use ndcast::DType;
use ndcast::dtype::System;
use serde::Serialize;

use crate::console::{Answer, Console};
use crate::failure::Outcome;
use crate::table;
use crate::text::{Number, joined};

/// Describe a dtype, and say what each framework calls it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ndcast dtype torch.bfloat16")]
pub(crate) struct Args {
    /// Any unambiguous spelling, such as bf16, FP16, np.uint8 or '<f4'
    name: DType,
}

#[derive(Serialize)]
struct Description {
    name: &'static str,
    kind: &'static str,
    bits: u32,
    precision: u32,
    min: Number,
    max: Number,
    min_positive: Number,
    has_infinity: bool,
    has_nan: bool,
    casts_exactly_to: Vec<&'static str>,
    systems: Vec<Spelling>,
}

#[derive(Serialize)]
struct Spelling {
    system: &'static str,
    name: Option<&'static str>,
    code: Option<String>,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let dtype = self.name;
        let [min, max, min_positive] = match dtype.integer_range() {
            Some(range) => [*range.start(), *range.end(), 1].map(Number::Integer),
            None => [dtype.min(), dtype.max(), dtype.min_positive()].map(Number::Real),
        };
        let float = dtype.component().float_format();
        let wider = DType::ALL.iter().filter(|&&to| to != dtype && dtype.casts_exactly_to(to));
        let spelling = |system: &System| Spelling {
            system: system.name(),
            name: system.name_of(dtype).ok(),
            code: system.code_of(dtype).ok().map(|code| code.to_string()),
        };
        console.answer(&Description {
            name: dtype.name(),
            kind: dtype.kind().name(),
            bits: dtype.bits(),
            precision: dtype.precision(),
            min,
            max,
            min_positive,
            has_infinity: float.is_some_and(|float| float.has_infinity()),
            has_nan: float.is_some_and(|float| float.has_nan()),
            casts_exactly_to: wider.map(|to| to.name()).collect(),
            systems: System::ALL.iter().map(spelling).collect(),
        })
    }
}

impl Answer for Description {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { name, kind, bits, precision, min, max, min_positive, .. } = self;
        let or_none = |list: String| {
            if list.is_empty() { "none".to_owned() } else { list }
        };
        let specials = [(self.has_infinity, "infinity"), (self.has_nan, "NaN")];
        let specials = joined(specials.iter().filter(|(has, _)| *has).map(|(_, name)| name));
        writeln!(out, "{name}: {kind}, {bits} bits, {precision} of precision")?;
        writeln!(out, "range             {min} to {max}")?;
        writeln!(out, "least positive    {min_positive}")?;
        writeln!(out, "special values    {}", or_none(specials))?;
        writeln!(out, "casts exactly to  {}\n", or_none(joined(&self.casts_exactly_to)))?;
        let rows = self.systems.iter().map(|Spelling { system, name, code }| {
            [system, name.unwrap_or("-"), code.as_deref().unwrap_or("-")].map(str::to_owned)
        });
        table::write(out, ["SYSTEM", "NAME", "CODE"], rows)
    }
}
