//! A real Redis for tests.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A `redis-server` on a free loopback port. Dropping it ends the server.
pub struct RedisServer {
    child: Child,
    port: u16,
    folder: TempDir,
    arguments: Vec<String>,
}

impl RedisServer {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With more of the server's own arguments, such as `["--maxmemory", "8mb"]`.
    pub fn start_with(arguments: &[&str]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        // Another process can take the port between the look and the bind.
        let (child, port) = std::iter::repeat_with(free_port)
            .take(10)
            .find_map(|port| Some((launch(port, &folder, &arguments)?, port)))
            .expect("redis-server starts");
        Self { child, port, folder, arguments }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> redis::Connection {
        redis::Client::open(self.url()).and_then(|client| client.get_connection()).expect("redis-server answers")
    }

    /// Shuts the server down with its data saved.
    pub fn stop(&mut self) {
        // The server closes the connection instead of replying.
        let _ = redis::cmd("SHUTDOWN").arg("SAVE").exec(&mut self.connect());
        self.child.wait().expect("redis-server ends");
    }

    /// Starts a stopped server again on its port, with its data and without its scripts.
    pub fn restart(&mut self) {
        self.child = launch(self.port, &self.folder, &self.arguments).expect("redis-server starts again");
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}

/// `None` if the server ended before it was ready.
fn launch(port: u16, folder: &TempDir, arguments: &[String]) -> Option<Child> {
    let mut child = Command::new("redis-server")
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
        .args(arguments)
        .current_dir(folder)
        .stdout(Stdio::piped())
        .spawn()
        .expect("redis-server is installed; ./scripts/test installs it");
    let mut log = BufReader::new(child.stdout.take()?).lines().map_while(Result::ok);
    if log.any(|line| line.contains("Ready to accept")) {
        std::thread::spawn(move || log.count());
        return Some(child);
    }
    child.wait().expect("redis-server ends");
    None
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
