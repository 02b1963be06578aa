//! A store's bad days: outages, failovers, no room, and what `doctor` makes of them.

mod doctor;
mod failovers;
mod no_room;
mod outages;

use std::process::Command;

use crate::support::{App, Store, wait_until};

/// Notes each run in `runs`. A job of the type `gated` goes on until the file `gate` exists.
const WORKER: &str = r#"
$note = fn (string $what) => file_put_contents('runs', "$what\n", FILE_APPEND);
$worker->handle('note', fn (mixed $payload, Drover\Job $job) => $note($job->id) > 0);
$worker->handle('gated', function (mixed $payload, Drover\Job $job) use ($note) {
    $note($job->id);
    while (!file_exists('gate')) {
        usleep(10000);
    }
    $note("past the gate");
});
"#;
const POOL: &str = "[pool.php]\nworker = 'php worker.php'\ncount = 2\n";

fn app_on(store: &str, config: &str) -> App {
    let app = App::empty(Store::Sqlite);
    app.write("drover.toml", app.config_text(config).replacen("'sqlite'", &format!("'{store}'"), 1));
    app.worker(WORKER);
    app
}

fn runs_of(app: &App, what: &str) -> usize {
    app.read("runs").lines().filter(|line| *line == what).count()
}

#[track_caller]
fn wait_for_run(app: &App, what: &str) {
    wait_until(&format!("a worker to note {what:?}"), || runs_of(app, what) > 0);
}

/// `drover`, with a tmpfs of this size at `disk/` that only it sees.
fn on_small_disk(app: &App, size: &str, arguments: &str) -> Command {
    let script = format!("mkdir -p disk && mount -t tmpfs -o size={size} tmpfs disk && exec \"$0\" {arguments}");
    let mut command = app.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_drover")]);
    command
}
