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

#[test]
fn a_terminal_gets_a_progress_bar() {
    let folder = with_big_input(16 << 30);
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&controller).unwrap();
    pty::unlockpt(&controller).unwrap();
    let name = pty::ptsname(&controller, Vec::new()).unwrap();
    let terminal = File::options().write(true).open(name.to_str().unwrap()).unwrap();
    let child = folder
        .command("convert big.npy out.npz --force")
        .env("TERM", "xterm")
        .stderr(terminal)
        .spawn()
        .unwrap();

    let (mut controller, mut screen) = (File::from(controller), Vec::new());
    while !String::from_utf8_lossy(&screen).contains("/16.00 GiB") {
        let mut bytes = [0; 256];
        let len = controller.read(&mut bytes).expect("the bar is drawn before the command ends");
        assert_ne!(len, 0);
        screen.extend(&bytes[..len]);
    }
    stop(child, Signal::HUP).exits(130);
    assert_untouched(&folder);
}
