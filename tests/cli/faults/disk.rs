//! A disk that fills up: a small tmpfs in a mount namespace of the test's own.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::progress;
use crate::support::{CommandOutput, Running, World, binary, skip};

/// A tmpfs of one megabyte. The mount lasts as long as the process that holds its namespace.
struct SmallDisk<'a> {
    world: &'a World,
    holder: Running,
}

impl<'a> SmallDisk<'a> {
    fn mount(world: &'a World) -> Option<Self> {
        std::fs::create_dir(world.path("disk")).unwrap();
        let mut command = world.program("unshare");
        let script = "mount -t tmpfs -o size=1m tmpfs disk && echo mounted && exec cat";
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut holder = Running(command.spawn().ok()?);
        BufReader::new(holder.0.stdout.take()?).lines().next()?.ok()?;
        Some(Self { world, holder })
    }

    fn shell(&self, script: &str) -> CommandOutput {
        let mut command = self.world.program("nsenter");
        command.args(["--target", &self.holder.0.id().to_string()]);
        command.args(["--user", "--mount", "--preserve-credentials", "--wd"]);
        command.args(["sh", "-c", &format!("cd disk; {script}")]);
        CommandOutput::of(command, "")
    }

    fn run(&self, line: &str) -> CommandOutput {
        self.shell(&format!("runwatch -o json {line}"))
    }
}

#[test]
fn a_full_disk_fails_writes_whole_and_can_still_be_read() {
    let world = World::initialised();
    let token = world.start("r1", "w1", "");
    world.write("large.json", format!("\"{}\"", "x".repeat(40_000)));
    let Some(disk) = SmallDisk::mount(&world) else {
        return skip("this user may not mount a tmpfs in a namespace of its own");
    };
    disk.shell("cp ../runs.db* . && head -c 400000 /dev/zero > spare").exits(0);
    let write = format!("{} --detail @../large.json", progress("r1", token));
    let seq = || disk.run("status r1").exits(0).json()["run"]["progress_seq"].take();

    // The disk fills up during a write.
    let mut acknowledged = 0;
    let refusal = loop {
        match disk.run(&write) {
            ran if ran.code == Some(0) => acknowledged += 1,
            ran => break ran,
        }
    };
    refusal.exits(3).says("full");
    assert!(acknowledged > 0);
    assert_eq!(seq(), acknowledged);
    disk.shell("rm spare").exits(0);
    disk.run(&write).exits(0);

    // Something else fills the disk while the database is closed, so not even a -shm file can be made.
    disk.shell("test ! -e runs.db-shm && ! cat /dev/zero > ballast").exits(0);
    assert_eq!(seq(), acknowledged + 1);
    disk.run(&write).exits(3).says("full");
    disk.run(&format!("worker effect run r1 --token {token} --key pay -- touch ../paid")).exits(3);
    assert!(!world.path("paid").exists(), "it acted with no intent on record");
    assert_eq!(seq(), acknowledged + 1);
    disk.run("snapshot copy.db").exits(3);

    disk.shell("test ! -e copy.db && rm ballast").exits(0);
    disk.run(&write).exits(0);
    assert_eq!(seq(), acknowledged + 2);
    disk.run("doctor").exits(0);
}

/// This test needs no mount, so it runs everywhere.
#[test]
fn a_file_size_limit_fails_a_write_whole() {
    let world = World::initialised();
    let token = world.start("r1", "w1", "");
    world.write("large.json", format!("\"{}\"", "x".repeat(2_000_000)));
    let write = format!("{} --detail @large.json", progress("r1", token));
    let limited = format!("ulimit -f 1000; '{}' {write}", binary().display());
    world.shell(&format!("trap '' XFSZ; {limited}")).exits(3);
    // Where SIGXFSZ is not ignored, the process dies in the middle of its commit.
    assert_ne!(world.shell(&format!("ulimit -c 0; {limited}")).code, Some(0));
    assert_eq!(world.ok(&write)["run"]["progress_seq"], 1);
    super::assert_sound(&world);
}
