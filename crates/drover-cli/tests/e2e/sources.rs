//! Redis lists that feed queues, written to by plain phpredis producers.

mod faults;
mod formats;
mod inbox;
mod operation;

use std::ops::Deref;

use drover_store::testing::RedisServer;
use serde_json::Value;

use crate::support::{App, Node, Outcome, Store, wait_for};

/// Its worker answers each job with its payload, and adds its type and payload to the file `ran`.
const ECHO_POOL: &str = "[pool.php]\nworker = 'php worker.php'\nqueues = ['default', 'news']";

/// An application with a Redis for its lists: the store if that is Redis, and otherwise one of its own.
struct Listed {
    app: App,
    own: Option<RedisServer>,
}

impl Listed {
    /// See [`Listed::configure`].
    fn new(store: Store, config: &str) -> Self {
        let listed = Self { app: App::empty(store), own: (store == Store::Sqlite).then(RedisServer::start) };
        listed.configure(config);
        echo_worker(&listed);
        listed
    }

    /// A line that is just `redis` names the lists' server, where a source needs that.
    fn configure(&self, config: &str) {
        let line = self.own.as_ref().map(|own| format!("\nredis = '{}'", own.url())).unwrap_or_default();
        self.app.configure(&format!("{config}\n").replace("\nredis\n", &format!("{line}\n")));
    }

    fn with_server<T>(&self, read: impl FnOnce(&RedisServer) -> T) -> T {
        match &self.own {
            Some(own) => read(own),
            None => read(&self.app.redis()),
        }
    }

    fn query<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        redis::cmd(command[0]).arg(&command[1..]).query(&mut self.with_server(RedisServer::connect)).unwrap()
    }

    /// Runs PHP that has a connected `$redis`, and knows nothing of Drover.
    fn produce(&self, code: &str) {
        let connect =
            format!("$redis = new Redis(); $redis->connect('127.0.0.1', {});", self.with_server(RedisServer::port));
        Outcome::of(self.program("php").args(["-r", &format!("{connect} {code}")])).ok();
    }

    /// Waits for the worker to have run this many jobs.
    fn ran(&self, count: usize) -> Vec<String> {
        let lines = || self.read("ran").lines().map(String::from).collect::<Vec<_>>();
        wait_for(&format!("{count} jobs to run"), || Some(lines()).filter(|lines| lines.len() >= count))
    }
}

impl Deref for Listed {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

fn echo_worker(app: &App) {
    app.worker(
        r#"$worker->fallback(function ($payload, $job) {
            file_put_contents('ran', "{$job->type} {$job->rawPayload}\n", FILE_APPEND);
            return new Drover\RawJson($job->rawPayload);
        });"#,
    );
}

/// Waits for exactly this many jobs to match.
#[track_caller]
fn jobs(node: &Node, filter: &str, count: usize) -> Vec<Value> {
    let found = || node.get(&format!("/v1/jobs?limit=1000&{filter}")).json()["jobs"].as_array().cloned();
    wait_for(&format!("{count} jobs with {filter}"), || found().filter(|jobs| jobs.len() == count))
}

/// The source's entry in `status`, or null.
fn source(node: &Node, name: &str) -> Value {
    let status = node.get("/v1/status").json();
    status["sources"].as_array().unwrap().iter().find(|source| source["name"] == name).cloned().unwrap_or_default()
}
