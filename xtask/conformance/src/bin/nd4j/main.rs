//! One version of ND4J writes files for ndcast to read, and reads those that ndcast writes.

mod matrix;
mod request;

use std::fs;

use anyhow::{Result, bail};
use ndcast_compression::Algorithm;
use ndcast_conformance::{Driver, cast, commas, elements, extremes, filled, hex};
use ndcast_dtype::{DType, System};
use ndcast_io::Checkpoint;
use ndcast_shape_info::Generation;
use ndcast_tensor::Tensor;

use matrix::Case;
use request::Request;

/// Values that ND4J's lossy codecs get right: FLOAT8 goes wrong above 16.5.
const MODEST: [f64; 9] = [1.5, -0.0, 0.1, -3.7, 15.5, 0.008, 7.0, -12.25, 2.0];

fn main() -> Result<()> {
    let mut driver = Driver::from_args()?;
    let theirs = match &*driver.subject {
        "1.0.0-M2.1" => Generation::Typed,
        "1.0.0-beta3" => Generation::Long,
        "0.9.1" => Generation::Int32,
        other => bail!("unknown version {other}"),
    };
    check_the_enum(&mut driver)?;
    read_what_they_write(&mut driver, theirs)?;
    write_for_them_to_read(&mut driver, theirs)?;
    driver.finish()
}

fn check_the_enum(driver: &mut Driver) -> Result<()> {
    let constants = Algorithm::ALL.iter().map(|algorithm| algorithm.java_constant());
    let texts: Vec<_> = constants.chain(["FP16", "fp32", "gZip", "unit8", "zstd", "FP8"]).collect();
    let jobs: Vec<_> = texts.iter().map(|text| format!("algorithm\t{text}")).collect();
    for (text, answer) in texts.iter().zip(driver.ask(&jobs)?) {
        let (ours, theirs) = match text.parse::<Algorithm>() {
            Ok(algorithm) => {
                (format!("{}\t{}", algorithm.java_constant(), algorithm.ordinal()), &*answer)
            }
            Err(_) => ("refused".to_owned(), answer.split('\t').next().unwrap_or_default()),
        };
        driver.check(format_args!("the algorithm named {text}"), &ours, theirs);
    }
    Ok(())
}

fn read_what_they_write(driver: &mut Driver, theirs: Generation) -> Result<()> {
    let (mut jobs, mut files) = (Vec::new(), Vec::new());
    for case in Case::all(theirs).filter(Case::is_written_by_its_generation) {
        for order in
            ["c", "f", "permuted"].into_iter().take(if case.extents.len() > 1 { 3 } else { 1 })
        {
            let file = format!("theirs-{order}-{case}");
            let (dtype, extents) = (System::Nd4j.name_of(case.dtype)?, commas(case.extents));
            let (algorithm, memory) =
                (case.algorithm.map_or("", Algorithm::name), hex(sample(&case).bytes()));
            jobs.push(format!("write\t{file}\t{dtype}\t{extents}\t{order}\t{algorithm}\t{memory}"));
            files.push(file);
        }
    }
    for (file, answer) in files.iter().zip(driver.ask(&jobs)?) {
        let ours = Checkpoint::open(driver.folder.join(file)).map_or_else(
            |error| error.to_string(),
            |checkpoint| {
                let entry = &checkpoint.entries()[0];
                format!(
                    "{}\t{}\t{}",
                    entry.type_name(),
                    commas(entry.shape().extents()),
                    elements(&checkpoint, entry)
                )
            },
        );
        driver.check(file, &ours, &answer);
    }
    Ok(())
}

fn write_for_them_to_read(driver: &mut Driver, theirs: Generation) -> Result<()> {
    let (mut jobs, mut expected) = (Vec::new(), Vec::new());
    for request in Request::all() {
        let (asked, file) = (request.case, format!("ours-{request}"));
        let Some((bytes, is_warned_of)) = request.write(&sample(&asked))? else {
            let verdict = if asked.has_a_reader() { "a file" } else { "a refusal" };
            driver.check(file, "a refusal", verdict);
            continue;
        };
        let case = asked.as_written(&Checkpoint::from_bytes(&bytes)?)?;
        if asked.has_a_reader() {
            driver.check(&file, &case.to_string(), &asked.to_string());
        }
        driver.check(&file, if case.has_a_reader() { "a reader" } else { "none" }, "a reader");

        if case.is_read_by(theirs) {
            fs::write(driver.folder.join(&file), bytes)?;
            jobs.push(format!("read\t{file}\t{}", System::Nd4j.name_of(case.dtype)?));
            expected.push((file, as_read(&case, theirs)?));
        } else if theirs == case.generation || theirs == Generation::Typed {
            driver.check(file, if is_warned_of { "a warning" } else { "silence" }, "a warning");
        }
    }
    for ((file, expected), answer) in expected.iter().zip(driver.ask(&jobs)?) {
        driver.check(file, expected, &answer);
    }
    Ok(())
}

fn sample(case: &Case) -> Tensor {
    match case.stored_dtype() {
        Some(_) => filled(case.dtype, case.extents, &MODEST),
        None => extremes(case.dtype, case.extents),
    }
}

/// What a version of ND4J should make of the case's sample, by the reference cast.
fn as_read(case: &Case, reader: Generation) -> Result<String> {
    let (dtype, tensor) = (case.dtype, sample(case));
    let read_as =
        if dtype == DType::F16 && reader != Generation::Typed { DType::F32 } else { dtype };
    let stored = case.stored_dtype().unwrap_or(dtype);
    let element = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        hex(&cast(stored, read_as, cast(dtype, stored, bits)).to_le_bytes()
            [..read_as.bits() as usize / 8])
    };
    let elements: String = tensor.bytes().chunks(dtype.bits() as usize / 8).map(element).collect();
    Ok(format!("{}\t{}\t{elements}", System::Nd4j.name_of(read_as)?, commas(case.extents)))
}
