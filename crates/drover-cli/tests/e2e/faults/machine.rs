//! A node with its workers, and what can befall them.

use std::path::Path;
use std::time::{Duration, Instant};

use drover_store::testing::Proxy;
use fastrand::Rng;
use rustix::process::Signal;

use super::audit::{CONCURRENCY, RATE};
use super::servers::Servers;
use super::{Trial, linger};
use crate::support::{App, Http, Node, Store};

/// Writes a line for each run. It dies in mid-job once it finds the file `die`.
const WORKER: &str = r#"
$worker->fallback(function (string $name, Drover\Job $job) use ($record, $machine) {
    $began = (int) (microtime(true) * 1e6);
    if ($job->type === 'slow') {
        usleep(3000);
    }
    $fails = $job->type === 'flaky' && $job->attempt === 1;
    $ended = (int) (microtime(true) * 1e6);
    fwrite($record, "$name $job->id $machine $began $ended " . ($fails ? "failed\n" : "done\n"));
    if (file_exists('die') && @unlink('die')) {
        exec('kill -9 ' . getmypid());
    }
    return !$fails;
});
"#;

pub struct Machine {
    index: usize,
    node: Option<Node>,
    app: App,
    /// Between this node alone and its Redis.
    proxy: Option<Proxy>,
    has_peers: bool,
}

fn config() -> String {
    // All history is kept, so that the audit can count it.
    let queue = |name: &str, rules: &str| {
        format!("[queue.{name}]\nbackoff = '50ms'\nkeep = {{ count = 100000000, size = '64GiB' }}\n{rules}\n")
    };
    [
        queue("plain", ""),
        queue("lanes", ""),
        queue("after", ""),
        queue("narrow", &format!("concurrency = {CONCURRENCY}")),
        queue("paced", &format!("rate = '{RATE}/s'")),
        queue("once", "at_most_once = true\nmax_retries = 0"),
        // Apart, since a queue with limits goes a job at a time, and a fair pool would hold the others to its pace.
        "[pool.free]\nworker = 'php worker.php'\nqueues = ['plain', 'lanes', 'after']".into(),
        "[pool.limited]\nworker = 'php worker.php'\ncount = 2\nqueues = ['narrow', 'paced', 'once']".into(),
        "[http]\nsocket = 'door.sock'\nadmin_token = 'admin-secret'".into(),
    ]
    .join("\n")
}

impl Machine {
    pub fn start(index: usize, servers: &Servers, record: &Path) -> Self {
        let (app, (url, proxy)) = (App::empty(Store::Sqlite), servers.reach());
        app.write("drover.toml", app.config_text(&config()).replacen("'sqlite'", &format!("'{url}'"), 1));
        app.worker(&format!("$record = fopen('{}', 'a');\n$machine = {index};{WORKER}", record.display()));
        Self { index, node: Some(app.run()), app, proxy, has_peers: !matches!(servers, Servers::None) }
    }

    /// It stays the same when the node is started again.
    pub fn door(&self) -> Http {
        Http::new(&format!("unix://{}", self.app.path("door.sock").display()), Some("admin-secret"))
    }

    /// Rests, and then goes through one fault.
    pub fn suffer(&mut self, trial: &Trial, random: &mut Rng) {
        linger(random, if self.has_peers { 1_000..4_000 } else { 200..1_200 });
        trial.note(Some(self.index), || self.strike(random));
    }

    fn strike(&mut self, random: &mut Rng) -> Option<&'static str> {
        // The longer kind outlasts the silence after which other nodes take this one's jobs.
        let lasting = if self.has_peers && random.u8(..6) == 0 { 11_000..13_000 } else { 50..1_500 };
        // A node has to live for that long too before it can take any, so those with peers are killed less often.
        match (random.u8(..if self.has_peers { 10 } else { 5 }), &self.proxy) {
            (0 | 1, _) => {
                self.node = None;
                linger(random, 0..300);
                self.node = Some(self.app.run());
                Some("node killed")
            }
            (5 | 6, Some(proxy)) => {
                proxy.black_hole();
                linger(random, lasting);
                proxy.restore();
                Some("node partitioned")
            }
            (7 | 8, Some(proxy)) => {
                proxy.cut();
                Some("connections cut")
            }
            (2 | 5 | 6, _) => {
                self.node.as_ref()?.signal(Signal::STOP);
                linger(random, lasting);
                self.node.as_ref()?.signal(Signal::CONT);
                Some("node paused")
            }
            _ => self.kill_worker().then_some("worker killed"),
        }
    }

    /// Says whether a worker had a job to die in.
    fn kill_worker(&self) -> bool {
        let (order, began) = (self.app.path("die"), Instant::now());
        self.app.write("die", "");
        while order.exists() && began.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(Duration::from_millis(20));
        }
        std::fs::remove_file(order).is_err()
    }
}
