//! Runs a shell command that an operator configured. Data reaches it on standard input or in the
//! environment, and is never spliced into the command.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::model::*;

/// How much of each output stream is kept.
const KEPT_BYTES: u64 = 16 * 1024;
/// How long to wait for output after the command exits. A leftover process may hold the pipe open.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(2);

/// Formats a value as one line of JSON, for a command's standard input.
pub fn json_line(value: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    line
}

/// Runs `command` with `/bin/sh`. Returns its output if it exits 0, or else what went wrong.
pub fn run(command: &str, input: Vec<u8>, timeout: Span) -> Result<String, String> {
    run_with(command, &[], input, timeout)
}

/// Like [`run`], with extra environment variables. A `None` value sets an empty one.
pub fn run_with(
    command: &str,
    variables: &[(String, Option<String>)],
    input: Vec<u8>,
    timeout: Span,
) -> Result<String, String> {
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .envs(variables.iter().map(|(name, value)| (name, value.as_deref().unwrap_or_default())))
        // Otherwise the command could send notifications to systemd as the watchdog.
        .env_remove("NOTIFY_SOCKET")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
        .map_err(|error| format!("could not start: {error}"))?;
    let stdin = child.stdin.take();
    // A command is free not to read its input.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    let (stdout, stderr) = (capture(child.stdout.take()), capture(child.stderr.take()));
    let started = Instant::now();
    let status = loop {
        match child.try_wait() {
            Ok(Some(status)) => break status,
            Ok(None) if started.elapsed() < timeout.as_duration() => {
                thread::sleep(Duration::from_millis(5))
            }
            _ => {
                let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
                let _ = child.wait();
                return Err(format!("timed out after {}", timeout.exact()));
            }
        }
    };
    if status.success() {
        return Ok(collect(&stdout));
    }
    let stderr = collect(&stderr);
    let last_line = stderr.lines().rfind(|line| !line.trim().is_empty());
    Err(format!("failed ({status}){}", prefixed(": ", last_line.map(|line| excerpt(line, 200)))))
}

/// Reads a stream on a thread. Output past the limit is discarded, so the command never blocks.
fn capture(stream: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut stream, mut buffer) = (stream?.take(KEPT_BYTES), [0; 4096]);
        while let Ok(count @ 1..) = stream.read(&mut buffer) {
            let _ = sender.send(buffer[..count].to_vec());
        }
        drop(sender);
        std::io::copy(&mut stream.into_inner(), &mut std::io::sink()).ok()
    });
    receiver
}

/// The captured output of a command that has exited, as far as it arrives within the time limit.
fn collect(pieces: &Receiver<Vec<u8>>) -> String {
    let until = Instant::now() + OUTPUT_TIMEOUT;
    let next = || pieces.recv_timeout(until.saturating_duration_since(Instant::now())).ok();
    String::from_utf8_lossy(&std::iter::from_fn(next).flatten().collect::<Vec<_>>()).into_owned()
}
