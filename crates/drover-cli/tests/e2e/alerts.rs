//! Alerts, as real mail servers and web servers receive them.

mod channels;
mod events;
mod nodes;
mod receivers;

use serde_json::json;

use self::receivers::Hook;
use crate::support::{App, Node, Store};

/// Its jobs give up with their payload as the error, fail as usual, or succeed if they have no payload.
const WORKER: &str = "$worker->handle('flaky', fn () => file_exists('mended'));
    $worker->fallback(fn ($error) => $error === null ? true : throw new Drover\\GiveUp($error));";
const POOL: &str = "[pool.php]\nworker = 'php worker.php'\n";

fn app_with(store: Store, config: &str) -> App {
    let app = App::new(store, config);
    app.worker(WORKER);
    app
}

/// `config` goes on in `[alert.ops]`, whose webhook is the hook.
fn watched(store: Store, config: &str) -> (Hook, App) {
    let hook = Hook::start();
    let app = app_with(store, &hook.section(config));
    (hook, app)
}

fn kill_a_job(node: &Node, error: &str) -> String {
    let id = node.push(json!({ "type": "doomed", "payload": error }));
    node.wait_for_state(&id, "dead");
    id
}
