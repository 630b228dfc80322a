//! Sharing time and processes among the targets, and summing up what they found.

use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::log::{Log, Progress};
use super::target::{Target, VALUE_PROFILE};
use super::{corpus, crashes};
use crate::shell;

const POLL: Duration = Duration::from_millis(20);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Campaign {
    pub(super) seconds: u32,
    pub(super) jobs: usize,
    /// The user's folders of further inputs.
    pub(super) seeds: Vec<PathBuf>,
}

/// One job's turn at a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Turn {
    target: usize,
    seconds: u32,
}

impl Turn {
    /// A process for each half. Value profiles find magic numbers, but halve the runs a second and
    /// so reach fewer of a file parser's branches.
    fn halves(self) -> impl Iterator<Item = Half> {
        let half = |seconds, has_value_profile| Half { seconds, has_value_profile };
        // To libFuzzer, no time means no limit.
        [half(self.seconds / 2, false), half(self.seconds.div_ceil(2), true)]
            .into_iter()
            .filter(|half| half.seconds > 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Half {
    seconds: u32,
    has_value_profile: bool,
}

struct Outcome {
    target: String,
    log: Log,
    progress: Progress,
    failed: bool,
}

impl Campaign {
    pub(super) fn run(&self, targets: &[Target]) -> Result<()> {
        let folders = targets.iter().map(|target| corpus::folders(target, &self.seeds));
        let folders = folders.collect::<Result<Vec<_>>>()?;
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&stop))?;
        }

        let work = |job: usize, turns: Vec<Turn>| -> Result<Vec<Outcome>> {
            let mut outcomes = Vec::new();
            for turn in turns {
                let (target, folders) = (&targets[turn.target], &folders[turn.target]);
                for half in turn.halves().take_while(|_| !stop.load(Ordering::Relaxed)) {
                    let outcome = fuzz(target, folders, half, job, &stop)?;
                    let failed = outcome.failed;
                    outcomes.push(outcome);
                    if failed {
                        break;
                    }
                }
            }
            Ok(outcomes)
        };
        let outcomes = thread::scope(|scope| {
            let jobs = schedule(targets.len(), self.jobs, self.seconds).into_iter().enumerate();
            let jobs =
                Vec::from_iter(jobs.map(|(job, turns)| scope.spawn(move || work(job, turns))));
            let outcomes = jobs.into_iter().map(|job| job.join().expect("a job does not panic"));
            outcomes.collect::<Result<Vec<_>>>()
        })?;
        summarise(targets, &Vec::from_iter(outcomes.into_iter().flatten()))?;
        ensure!(!stop.load(Ordering::Relaxed), "interrupted, with no fault found so far");
        Ok(())
    }
}

/// The turns of each job. With more jobs than targets, several take one target and share its corpus.
fn schedule(targets: usize, jobs: usize, seconds: u32) -> Vec<Vec<Turn>> {
    let turns = |job| {
        let own = (job..targets.max(jobs)).step_by(jobs);
        let count = own.len() as u32;
        let turn = |(index, target): (u32, usize)| Turn {
            target: target % targets,
            seconds: (seconds / count + u32::from(index < seconds % count)).max(1),
        };
        (0..).zip(own).map(turn).collect()
    };
    (0..jobs).map(turns).collect()
}

fn fuzz(
    target: &Target,
    folders: &[PathBuf],
    half: Half,
    job: usize,
    stop: &AtomicBool,
) -> Result<Outcome> {
    let time = format!("-max_total_time={}", half.seconds);
    let artifacts = crashes::artifact_flag(target)?;
    let mut flags = vec![&*time, &artifacts, "-print_final_stats=1"];
    flags.extend(half.has_value_profile.then_some(VALUE_PROFILE));
    let dictionary = format!("{}.dict", target.folder("dictionaries"));
    let dictionary_flag = format!("-dict={dictionary}");
    if shell::root().join(dictionary).is_file() {
        flags.push(&dictionary_flag);
    }

    let log = target
        .log(&format!("job{job}.{}", if half.has_value_profile { "values" } else { "edges" }));
    eprintln!("fuzzing {} for {} s; log: {}", target.name, half.seconds, log.path().display());
    let passed = watch(target, log.start(target.command(&flags).args(folders))?, &log, stop)?;
    let text = log.text()?;
    // An interrupted process fails too, but saves no input.
    let failed =
        !passed && (!stop.load(Ordering::Relaxed) || text.contains("Test unit written to"));
    Ok(Outcome { target: target.name.clone(), progress: Progress::of(&text), log, failed })
}

/// Shows a process's progress until it ends or is told to `stop`, and says whether it succeeded.
fn watch(target: &Target, mut child: Child, log: &Log, stop: &AtomicBool) -> Result<bool> {
    let (start, mut next) = (Instant::now(), PROGRESS_INTERVAL);
    loop {
        let (status, is_stopping) = (child.try_wait()?, stop.load(Ordering::Relaxed));
        // Ctrl-C reaches both processes, in either order. This gives the other time to notice.
        thread::sleep(POLL);
        if let Some(status) = status {
            return Ok(status.success());
        }
        if is_stopping {
            child.kill()?;
        } else if start.elapsed() >= next {
            let Progress { runs, edges } = Progress::of(&log.text()?);
            eprintln!("  {} at {} s: runs: {runs} cov: {edges}", target.name, next.as_secs());
            next += PROGRESS_INTERVAL;
        }
    }
}

/// Prints a line for each target, and fails if any found a fault.
fn summarise(targets: &[Target], outcomes: &[Outcome]) -> Result<()> {
    let (mut report, mut failed) = (String::new(), Vec::new());
    for target in targets {
        let own = || outcomes.iter().filter(|outcome| outcome.target == target.name);
        let runs: u64 = own().map(|outcome| outcome.progress.runs).sum();
        report += &match own().map(|outcome| outcome.progress.edges).max() {
            Some(edges) => format!("{}: runs: {runs} cov: {edges}", target.name),
            None => format!("{}: not started", target.name),
        };
        if let Some(Outcome { log, .. }) = own().find(|outcome| outcome.failed) {
            log.show_failure()?;
            report += &match crashes::minimize(target, log)? {
                Some(input) => {
                    format!(" CRASH; replay with: {}", crashes::replay_command(target, &input))
                }
                None => format!(" FAILED without saving an input; see {}", log.path().display()),
            };
            failed.push(target.name.as_str());
        }
        report.push('\n');
    }
    print!("{report}");
    ensure!(failed.is_empty(), "the fuzzer found a fault in {}", failed.join(", "));
    Ok(())
}

#[test]
fn every_job_fills_the_time_and_every_target_has_a_turn() {
    let turn = |target, seconds| Turn { target, seconds };
    assert_eq!(schedule(3, 2, 7), [vec![turn(0, 4), turn(2, 3)], vec![turn(1, 7)]]);
    assert_eq!(schedule(2, 3, 7), [[turn(0, 7)], [turn(1, 7)], [turn(0, 7)]]);
    assert_eq!(schedule(2, 1, 1), [[turn(0, 1), turn(1, 1)]]);
}

#[test]
fn a_turn_ends_with_value_profiles_and_no_half_is_endless() {
    let halves = |seconds| Vec::from_iter(Turn { target: 0, seconds }.halves());
    let half = |seconds, has_value_profile| Half { seconds, has_value_profile };
    assert_eq!(halves(7), [half(3, false), half(4, true)]);
    assert_eq!(halves(1), [half(1, true)]);
}
