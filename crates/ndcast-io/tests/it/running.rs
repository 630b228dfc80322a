//! Running a plan: losses, threads, progress, and files that appear whole or not at all.

use std::ops::ControlFlow;
use std::{fs, io, panic};

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};
use ndcast_kernels::{Overflow, Rounding};

use crate::layouts::listing;
use crate::support::{assert_fails, convert, le, names_in, safetensors, try_convert, unframed};

/// Enough `f32` elements for many blocks, and for a last one that is not full.
const MANY: usize = 1_500_002;

fn vector(values: &[f32]) -> Vec<u8> {
    safetensors(&[("w", "F32", &[values.len()], le(values))])
}

fn to_f16(overflow: Overflow) -> ConvertOptions {
    ConvertOptions::new().to(DType::F16).overflow(overflow)
}

#[test]
fn losses_are_reported_by_tensor() {
    let file = safetensors(&[
        ("fine", "F32", &[1], le(&[0.1_f32])),
        ("w", "F32", &[3], le(&[30000_f32, -1e30, 1e-9])),
    ]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    for (overflow, second) in [(Overflow::Native, 0xfc00), (Overflow::Saturate, 0xfbff)] {
        let (output, report) =
            to_f16(overflow).plan(&checkpoint, Format::Safetensors).unwrap().to_vec().unwrap();
        assert_eq!(unframed(&output).1, le(&[0x2e66_u16, 0x7753, second, 0]));
        let losses: Vec<_> = report
            .losses()
            .map(|(key, losses)| (key, losses.overflowed(), losses.vanished()))
            .collect();
        assert_eq!(losses, [("w", 1, 1)]);
    }
    let error = try_convert(&file, to_f16(Overflow::Error), Format::Safetensors).unwrap_err();
    assert_eq!(
        (error.kind(), error.tensor(), error.index()),
        (ErrorKind::OutOfRange, Some("w"), Some(1))
    );
}

#[test]
fn an_exact_conversion_fails_on_the_first_change() {
    let exact = |values| {
        try_convert(&vector(values), to_f16(Overflow::Native).exact(true), Format::Safetensors)
    };
    exact(&[0.5, f32::INFINITY]).unwrap();
    let error = exact(&[0.5, 2.0, 0.1]).unwrap_err();
    assert_eq!((error.kind(), error.index()), (ErrorKind::Inexact, Some(2)));
}

#[test]
fn the_rounding_mode_reaches_the_cast() {
    let (file, options) =
        (vector(&[1.5, 2.5, -2.7]), ConvertOptions::new().to(DType::I8).cast("w"));
    assert_eq!(unframed(&convert(&file, options.clone())).1, le(&[1_i8, 2, -2]));
    assert_eq!(
        unframed(&convert(&file, options.rounding(Rounding::NearestEven))).1,
        le(&[2_i8, 2, -3])
    );
}

#[test]
fn every_thread_count_gives_the_same_bytes_and_the_same_error() {
    let mut values: Vec<f32> = (0..MANY).map(|at| (at % 251) as f32).collect();
    let mut expected: Vec<u8> = (0..MANY).map(|at| (at % 251) as u8).collect();
    for at in [700_001, 790_000, MANY - 1] {
        (values[at], expected[at]) = (1e9, 255);
    }
    let file = vector(&values);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    for threads in [0, 1, 2, 7, 1000] {
        let options = ConvertOptions::new()
            .to(DType::U8)
            .cast("w")
            .overflow(Overflow::Native)
            .threads(threads);
        let (output, report) =
            options.plan(&checkpoint, Format::Safetensors).unwrap().to_vec().unwrap();
        assert!(unframed(&output).1 == expected);
        assert_eq!(report.total_losses().overflowed(), 3);
        let error = try_convert(&file, options.overflow(Overflow::Error), Format::Npz).unwrap_err();
        assert_eq!(error.index(), Some(700_001));
    }
}

#[test]
fn four_bit_elements_split_evenly_between_blocks() {
    let values: Vec<f32> = [0.5, -6.0, 2.0].into_iter().cycle().take(MANY).collect();
    let narrow = convert(&vector(&values), ConvertOptions::new().to(DType::F4E2M1).cast("w"));
    assert!(unframed(&narrow).1.iter().eq([0xf1, 0x14, 0x4f].iter().cycle().take(MANY / 2)));
    assert!(unframed(&convert(&narrow, ConvertOptions::new().to(DType::F32))).1 == le(&values));
}

#[test]
fn progress_rises_to_its_total() {
    let file = vector(&vec![0.0; MANY]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let mut seen = Vec::new();
    let plan = to_f16(Overflow::Native).threads(3).plan(&checkpoint, Format::Npy).unwrap();
    plan.on_progress(|progress| {
        assert_eq!((progress.total(), progress.tensor()), (4 * MANY as u64, Some("w")));
        seen.push(progress.done());
        ControlFlow::Continue(())
    })
    .to_vec()
    .unwrap();
    assert!(seen.len() > 5 && seen.is_sorted());
    assert_eq!((seen[0], seen[seen.len() - 1]), (0, 4 * MANY as u64));
}

#[test]
fn a_panic_in_the_callback_reaches_the_caller() {
    let file = vector(&vec![0.0; MANY]);
    let outcome = panic::catch_unwind(|| {
        let checkpoint = Checkpoint::from_bytes(&file).unwrap();
        let plan = ConvertOptions::new().threads(4).plan(&checkpoint, Format::Npy).unwrap();
        let plan = plan.on_progress(|progress| {
            assert!(progress.done() < 1 << 20, "the callback's own fault");
            ControlFlow::Continue(())
        });
        plan.to_vec().is_ok()
    });
    assert!(outcome.is_err());
}

#[test]
fn an_old_output_needs_leave_and_survives_every_failure() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npz");
    fs::write(&path, "old").unwrap();
    let file = safetensors(&[("a", "F32", &[1], le(&[1_f32])), ("b", "F32", &[1], le(&[1e9_f32]))]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let plan = |options: ConvertOptions| options.plan(&checkpoint, Format::Npz).unwrap();
    let overwriting = ConvertOptions::new().overwrite(true);

    assert_fails(plan(ConvertOptions::new()).save(&path), ErrorKind::Exists, "out.npz");
    assert_fails(
        plan(to_f16(Overflow::Error).overwrite(true)).save(&path),
        ErrorKind::OutOfRange,
        r#""b""#,
    );
    // The callback is called twice for each tensor, and once before the rename.
    for calls in 0..5 {
        let mut left = 0..calls;
        let plan = plan(overwriting.clone()).on_progress(move |_| {
            left.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
        });
        assert_fails(plan.save(&path), ErrorKind::Cancelled, "cancelled");
    }
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(names_in(folder.path()), ["out.npz"]);

    plan(overwriting.clone()).save(&path).unwrap();
    assert_eq!(listing(&fs::read(&path).unwrap()), listing(&file));
    assert_fails(
        plan(overwriting).save(folder.path()),
        ErrorKind::Unsupported,
        "not a regular file",
    );
}

#[test]
fn a_file_that_appears_meanwhile_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (path, file) = (folder.path().join("out.npy"), vector(&[1.0]));
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let plan = ConvertOptions::new().plan(&checkpoint, Format::Npy).unwrap().on_progress(|_| {
        fs::write(&path, "theirs").unwrap();
        ControlFlow::Continue(())
    });
    assert_fails(plan.save(&path), ErrorKind::Exists, "exists");
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
    assert_eq!(names_in(folder.path()), ["out.npy"]);
}

#[test]
fn a_file_converts_onto_itself() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.safetensors");
    fs::write(&path, vector(&[1.0, 2.0])).unwrap();
    let checkpoint = Checkpoint::open(&path).unwrap();
    to_f16(Overflow::Error)
        .overwrite(true)
        .plan(&checkpoint, Format::Safetensors)
        .unwrap()
        .save(&path)
        .unwrap();
    assert_eq!(listing(&fs::read(&path).unwrap()), ["w f16 [2] [0, 60, 0, 64]"]);
}

#[test]
fn an_input_that_shrinks_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.safetensors");
    fs::write(&path, vector(&[1.0, 2.0])).unwrap();
    let checkpoint = Checkpoint::open(&path).unwrap();
    fs::write(&path, "").unwrap();
    assert_eq!(
        assert_fails(checkpoint.read("w"), ErrorKind::Malformed, "ends").path(),
        Some(&*path)
    );
}

#[test]
fn a_sink_that_fills_up_anywhere_is_an_error() {
    let file = safetensors(&[("a", "U8", &[20_000], vec![1; 20_000]), ("b", "U8", &[], vec![2])]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    for format in [Format::Safetensors, Format::Npz] {
        let plan = ConvertOptions::new().plan(&checkpoint, format).unwrap();
        let len = plan.output_len().unwrap() as usize;
        let mut room = vec![0; len];
        for short in (0..400).chain(len - 500..len) {
            assert_fails(plan.write(io::Cursor::new(&mut room[..short])), ErrorKind::Io, "write");
        }
        plan.write(io::Cursor::new(&mut room[..])).unwrap();
        assert_eq!(listing(&room), listing(&file));
    }
}

#[test]
#[cfg(unix)]
fn a_replaced_file_keeps_its_permissions_and_a_link_is_replaced() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [real, link, new] =
        ["real.npy", "link.npy", "new.npy"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&real, "old").unwrap();
    let ordinary = mode(&real);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    let file = vector(&[1.0]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let plan = ConvertOptions::new().overwrite(true).plan(&checkpoint, Format::Npy).unwrap();
    plan.save(&link).unwrap();
    plan.save(&new).unwrap();
    assert!(!link.is_symlink());
    assert_eq!(fs::read(&real).unwrap(), b"old");
    plan.save(&real).unwrap();
    assert_eq!(fs::read(&real).unwrap(), fs::read(&new).unwrap());
    assert_eq!((mode(&real), mode(&new)), (0o640, ordinary));
}
