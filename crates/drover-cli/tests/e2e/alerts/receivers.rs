use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use drover_store::testing::free_port;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::{wait_for, wait_until};

/// A web server that keeps what it is sent.
pub struct Hook {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    answer: Arc<Mutex<(u16, String)>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let body = std::io::read_to_string(reader.take(headers.get("content-length")?.parse().ok()?)).ok()?;
        Some(Self { target: head[0].split(' ').nth(1)?.into(), headers, body })
    }
}

impl Hook {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let hook = Self { url, requests: Arc::default(), answer: Arc::new(Mutex::new((200, "{}".into()))) };
        let (requests, answer) = (hook.requests.clone(), hook.answer.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = Request::read(&stream);
                let (status, body) = answer.lock().unwrap().clone();
                requests.lock().unwrap().extend(request);
                let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}", body.len());
                write!(stream, "{head}\r\n\r\n{body}").ok();
            }
        });
        hook
    }

    pub fn section(&self, more: &str) -> String {
        format!("[alert.ops]\nwebhook = '{}'\n{more}", self.url)
    }

    pub fn answer(&self, status: u16, body: &str) {
        *self.answer.lock().unwrap() = (status, body.into());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn request_to(&self, path: &str) -> Request {
        wait_for(path, || self.requests().into_iter().find(|request| request.target.starts_with(path)))
    }

    /// Each alert so far, as `event status subject count`.
    pub fn told(&self) -> Vec<String> {
        self.requests().iter().map(|request| gist(&request.json())).collect()
    }

    /// The first alert whose line in [`Hook::told`] starts like this.
    #[track_caller]
    pub fn alert(&self, start: &str) -> Value {
        wait_for(start, || self.requests().iter().map(Request::json).find(|alert| gist(alert).starts_with(start)))
    }
}

fn gist(alert: &Value) -> String {
    let words = ["event", "status", "subject"].map(|key| alert[key].as_str().unwrap());
    format!("{} {}", words.join(" "), alert["count"])
}

pub struct MailServer {
    pub port: u16,
    child: Child,
    mails: NamedTempFile,
}

impl MailServer {
    /// `certificate` is its file and its key's, or nothing.
    pub fn start(certificate: &[std::path::PathBuf]) -> Self {
        let (port, mails) = (free_port(), NamedTempFile::new().unwrap());
        // The system's Python is the one that has the system's aiosmtpd.
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-c", include_str!("mail_server.py"), &port.to_string()]).args(certificate);
        let mut server = Self { port, child: python.stdout(mails.reopen().unwrap()).spawn().unwrap(), mails };
        wait_until("the mail server", || {
            assert_eq!(server.child.try_wait().unwrap(), None, "install python3-aiosmtpd");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }

    #[track_caller]
    pub fn mail(&self, subject: &str) -> Value {
        wait_for(subject, || {
            let printed = std::fs::read_to_string(&self.mails).unwrap();
            let mut mails = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            mails.find(|mail| mail["headers"]["subject"].as_str().unwrap().contains(subject))
        })
    }
}

impl Drop for MailServer {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
