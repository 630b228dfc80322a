//! Signals, a disk that fills, and a terminal.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};

use crate::folder::{Folder, NDCAST, Run};

/// A folder with `big.npy`, which is `len` zeros that take no room on disk, and an old `out.npz`.
fn with_big_input(len: u64) -> Folder {
    let folder = Folder::new();
    let dict = format!("{{'descr':'|u1','fortran_order':False,'shape':({len},)}}");
    let mut file = File::create(folder.path("big.npy")).unwrap();
    file.write_all(&[b"\x93NUMPY\x01\x00", &[dict.len() as u8, 0][..], dict.as_bytes()].concat())
        .unwrap();
    file.set_len(10 + dict.len() as u64 + len).unwrap();
    fs::write(folder.path("out.npz"), "old").unwrap();
    folder
}

fn assert_untouched(folder: &Folder) {
    assert_eq!(folder.names(), ["big.npy", "in.safetensors", "out.npz"]);
    assert_eq!(fs::read(folder.path("out.npz")).unwrap(), b"old");
}

fn stop(child: Child, signal: Signal) -> Run {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_signal_exits_with_130_and_leaves_the_old_output() {
    let folder = with_big_input(16 << 30);
    for signal in [Signal::INT, Signal::TERM] {
        let mut child = folder
            .command("convert big.npy out.npz --force")
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        while folder.names().len() == 3 {
            assert!(
                child.try_wait().unwrap().is_none(),
                "it ended before it made a temporary file"
            );
            thread::sleep(Duration::from_millis(1));
        }
        stop(child, signal).exits(130).tells("interrupted");
        assert_untouched(&folder);
    }
}

#[test]
fn a_write_that_finds_no_room_leaves_the_old_output() {
    let folder = with_big_input(8 << 20);
    let script = r#"ulimit -f 1000 && exec "$0" convert big.npy out.npz --force"#;
    let output =
        Command::new("sh").args(["-c", script, NDCAST]).current_dir(folder.path("")).output();
    let run = Run::from(output.unwrap()).exits(1).tells("error: out.npz: cannot write: ");
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    assert_untouched(&folder);
}

/// The two ends of a pseudo-terminal: the one that sees the screen, and the command's.
fn open_terminal() -> (File, File) {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&controller).unwrap();
    pty::unlockpt(&controller).unwrap();
    let name = pty::ptsname(&controller, Vec::new()).unwrap();
    (controller.into(), File::options().write(true).open(name.to_str().unwrap()).unwrap())
}

#[test]
fn a_terminal_gets_colour_unless_it_is_turned_off() {
    for no_color in [None, Some("1")] {
        let (mut controller, terminal) = open_terminal();
        let folder = Folder::new();
        let mut command = folder.command("inspect in.safetensors");
        command.env_clear().env("TERM", "xterm").envs(no_color.map(|value| ("NO_COLOR", value)));
        assert!(command.stdout(terminal).status().unwrap().success());
        let mut screen = [0; 16];
        controller.read_exact(&mut screen).unwrap();
        assert_eq!(screen.contains(&0x1b), no_color.is_none());
    }
}

#[test]
fn reading_values_gets_a_progress_bar_too() {
    let folder = with_big_input(16 << 30);
    for arguments in ["compare big.npy big.npy", "inspect big.npy --stats"] {
        let (mut controller, terminal) = open_terminal();
        let child =
            folder.command(arguments).env("TERM", "xterm").stderr(terminal).spawn().unwrap();
        let mut screen = Vec::new();
        while !String::from_utf8_lossy(&screen).contains("/16.00 GiB") {
            let mut byte = [0];
            controller.read_exact(&mut byte).expect("the bar is drawn before the command ends");
            screen.extend(byte);
        }
        stop(child, Signal::INT).exits(130);
    }
}

/// A conversion that heeds a hang-up, though the tests may run under `nohup`. Only GNU's `env` can
/// undo that.
fn convert_without_nohup(folder: &Folder) -> Command {
    let mut command = Command::new("env");
    command.args(cfg!(target_os = "linux").then_some("--default-signal=HUP"));
    command.args([NDCAST, "convert", "big.npy", "out.npz", "--force"]).current_dir(folder.path(""));
    command
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let folder = with_big_input(16 << 30);
    let (controller, terminal) = open_terminal();
    let child =
        convert_without_nohup(&folder).env("TERM", "xterm").stderr(terminal).spawn().unwrap();

    let (mut controller, mut screen) = (controller, Vec::new());
    while !String::from_utf8_lossy(&screen).contains("/16.00 GiB") {
        let mut bytes = [0; 256];
        let len = controller.read(&mut bytes).expect("the bar is drawn before the command ends");
        assert_ne!(len, 0);
        screen.extend(&bytes[..len]);
    }
    stop(child, Signal::HUP).exits(130);
    assert_untouched(&folder);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hang_up_with_no_terminal_leaves_no_temporary_file() {
    let folder = with_big_input(16 << 30);
    let mut child = convert_without_nohup(&folder).stderr(Stdio::piped()).spawn().unwrap();
    while folder.names().len() == 3 {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it made a temporary file");
        thread::sleep(Duration::from_millis(1));
    }
    stop(child, Signal::HUP).exits(130);
    assert_untouched(&folder);
}

#[test]
fn there_may_be_more_shards_than_open_files() {
    let folder = Folder::new();
    let names: Vec<_> = (0..300).map(|number| format!("t{number}")).collect();
    let tensors: Vec<_> = names.iter().map(|name| (&**name, "U8", 1, &[1_u8][..])).collect();
    folder.safetensors("in.safetensors", &tensors);
    let script = r#"ulimit -n 256 && "$0" convert in.safetensors m --max-shard-size 1 &&
        "$0" convert m m --whole-model --force && "$0" compare m m"#;
    let output =
        Command::new("sh").args(["-c", script, NDCAST]).current_dir(folder.path("")).output();
    Run::from(output.unwrap()).exits(0).prints("301 files").prints("Equal: 300 tensors");
}

/// Runs a conversion in which some system calls fail, as they do on plainer file systems.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs strace"]
fn the_output_is_put_in_place_without_links_or_syncs() {
    let folder = Folder::new();
    let faults = ["renameat2:error=EINVAL", "link,linkat:error=EPERM", "fsync:error=EOPNOTSUPP"];
    for flags in ["--to=bf16", "--force"] {
        let mut command = Command::new("strace");
        command.args(faults.map(|fault| format!("--inject={fault}")));
        command.args([NDCAST, "convert", "in.safetensors", "out.safetensors", flags]);
        Run::from(command.current_dir(folder.path("")).output().unwrap())
            .exits(0)
            .tells("INJECTED");
        assert_eq!(folder.names(), ["in.safetensors", "out.safetensors"]);
    }
    assert_eq!(folder.dtypes("out.safetensors"), "w:f32 b:f32 n:i8");
}
