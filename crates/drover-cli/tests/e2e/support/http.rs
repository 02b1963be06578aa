use std::fmt::Display;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use serde_json::Value;

use super::{DEADLINE, assert_contains, wait_for};

/// A plain HTTP client, which sends exactly the bytes that it is given.
#[derive(Clone)]
pub struct Http {
    pub url: String,
    headers: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Http {
    pub fn new(url: &str, token: Option<&str>) -> Self {
        let anonymous = Self { url: url.into(), headers: String::new() };
        token.map_or(anonymous.clone(), |token| anonymous.with_header(&format!("Authorization: Bearer {token}")))
    }

    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self::new(&self.url, token)
    }

    pub fn with_header(&self, header: &str) -> Self {
        Self { url: self.url.clone(), headers: format!("{}{header}\r\n", self.headers) }
    }

    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: impl Display) -> Response {
        self.send("POST", path, body)
    }

    pub fn send(&self, method: &str, path: &str, body: impl Display) -> Response {
        self.try_send(method, path, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// For a node that may be down, or die meanwhile.
    pub fn try_send(&self, method: &str, path: &str, body: impl Display) -> io::Result<Response> {
        let body = body.to_string();
        self.raw(method, path, &format!("Content-Length: {}\r\n\r\n{body}", body.len()))
    }

    /// `rest` is what follows the usual headers: any more of them, the empty line and the body.
    pub fn raw(&self, method: &str, path: &str, rest: &str) -> io::Result<Response> {
        let request =
            format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{}{rest}", self.headers);
        if let Some(socket) = self.url.strip_prefix("unix://") {
            let stream = UnixStream::connect(socket)?;
            stream.set_read_timeout(Some(DEADLINE))?;
            return exchange(stream, &request);
        }
        exchange(self.connect()?, &request)
    }

    pub fn connect(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://"))?;
        stream.set_read_timeout(Some(DEADLINE))?;
        Ok(stream)
    }

    /// The body of any answer but a 503, for a store that may be slow or still coming back.
    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        let answer = wait_for("the store to answer", || Some(self.get(path)).filter(|answer| answer.status != 503));
        serde_json::from_str(&answer.body).unwrap()
    }

    /// Pushes a job, and returns its id.
    #[track_caller]
    pub fn push(&self, job: impl Display) -> String {
        self.post("/v1/jobs", job).json()["id"].as_str().unwrap().to_owned()
    }

    /// Pushes up to a bulk request's worth of jobs, and returns their ids.
    #[track_caller]
    pub fn push_many(&self, jobs: impl IntoIterator<Item = Value>) -> Vec<String> {
        let answer = self.post("/v1/jobs/bulk", serde_json::json!({ "jobs": Vec::from_iter(jobs) })).json();
        answer["jobs"].as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn job(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}")).json()
    }

    /// The job, once it is in this state.
    #[track_caller]
    pub fn wait_for_state(&self, id: &str, state: &str) -> Value {
        wait_for(&format!("job {id} to be {state}"), || Some(self.job(id)).filter(|job| job["state"] == state))
    }

    /// The queue's entry in `GET /v1/queues`, or null.
    #[track_caller]
    pub fn queue(&self, name: &str) -> Value {
        let answer = self.get("/v1/queues").json();
        answer["queues"].as_array().unwrap().iter().find(|queue| queue["name"] == name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn count(&self, queue: &str, state: &str) -> u64 {
        self.queue(queue)["counts"][state].as_u64().unwrap_or(0)
    }
}

fn exchange(mut stream: impl Read + Write, request: &str) -> io::Result<Response> {
    stream.write_all(request.as_bytes())?;
    let answer = io::read_to_string(stream)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() })
}

impl Response {
    /// `name` is in lower case.
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }

    /// The body of an answer that has to be a success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, saying: &str) {
        assert_eq!(self.status, status, "{self:?}");
        let body: Value = serde_json::from_str(&self.body).unwrap();
        assert!(body["error"]["code"].is_string(), "{self:?}");
        assert_contains(body["error"]["message"].as_str().unwrap(), saying);
    }
}
