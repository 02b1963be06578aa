use std::ops::Deref;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{App, Http, wait_for};

/// A `drover run`. It derefs to an [`Http`] with the admin token, and dropping it is `kill -9`.
pub struct Node {
    child: Child,
    output: NamedTempFile,
    http: Http,
}

impl Node {
    pub(super) fn start(app: &App, mut command: Command) -> Self {
        let output = tempfile::Builder::new().append(true).tempfile().unwrap();
        let stream = || output.as_file().try_clone().unwrap();
        let child = command.stdout(stream()).stderr(stream()).spawn().unwrap();
        let mut node = Self { child, output, http: Http::new("", None) };
        wait_for("the node to answer", || {
            assert_eq!(node.child.try_wait().unwrap(), None, "the node has ended");
            (app.cli("status").code == Some(0)).then_some(())
        });
        node.http = app.http();
        node
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.output).unwrap()).into()
    }

    #[track_caller]
    pub fn wait_for_output(&self, part: &str) -> String {
        wait_for(&format!("the node to print {part:?}"), || Some(self.output()).filter(|all| all.contains(part)))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the node to end", || self.child.try_wait().unwrap())
    }

    /// SIGTERM, which has to end it cleanly.
    #[track_caller]
    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait().success());
    }
}

impl Deref for Node {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            let output = self.output();
            eprintln!(
                "--- the node printed:\n{}",
                &output[output.ceil_char_boundary(output.len().saturating_sub(8000))..]
            );
        }
    }
}
