//! Every folder of `examples/`, run as it is but for its ports.

use std::net::TcpStream;
use std::ops::Deref;

use drover_store::testing::{RedisServer, free_port};
use serde_json::{Value, json};

use crate::support::{App, Node, Outcome, Store, assert_contains, wait_for, wait_until};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Example {
    app: App,
    redis: RedisServer,
    api: String,
    web: String,
}

impl Example {
    /// Copies each of the repository's `folders` over the one before.
    fn new(folders: &[&str]) -> Self {
        let [api, web] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        let example = Self { app: App::empty(Store::Sqlite), redis: RedisServer::start(), api, web };
        for folder in folders.iter().map(|folder| format!("{ROOT}/{folder}")) {
            for file in example.run_program("find", &[&folder, "-name", "*.php", "-o", "-name", "*.toml"]).lines() {
                example.write(&file[folder.len() + 1..], example.localised(&std::fs::read_to_string(file).unwrap()));
            }
        }
        let config = example.read("drover.toml");
        let (top, http) = config.split_once("[http]").unwrap_or((&config, ""));
        example.write("drover.toml", format!("data_dir = 'data'\n{top}\n[http]\nlisten = '{}'\n{http}", example.api));
        example
    }

    fn localised(&self, text: &str) -> String {
        text.replace("6379", &self.redis.port().to_string())
            .replace("127.0.0.1:9501", &self.api)
            .replace("127.0.0.1:8080", &self.web)
            .replace("__DIR__ . '/../..", &format!("'{ROOT}"))
    }

    fn run_program(&self, program: &str, arguments: &[&str]) -> String {
        Outcome::of(self.program(program).args(arguments)).ok()
    }

    /// Runs PHP as a web request would, with the node's address and the push token.
    fn push_with(&self, node: &Node, code: &str) {
        let token = self.cli("token --push").ok();
        Outcome::of(self.program("php").args(["-r", code]).env("DROVER_URL", &node.url).env("DROVER_TOKEN", token))
            .ok();
    }

    /// Copies a script that has no `.php` in its name.
    fn script(&self, from: &str, to: &str, edit: impl Fn(String) -> String) {
        self.write(to, edit(std::fs::read_to_string(format!("{ROOT}/{from}")).unwrap()));
    }
}

impl Deref for Example {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

/// One field of the jobs in a state, sorted, once there are `count` of them.
#[track_caller]
fn field_of(node: &Node, state: &str, count: usize, pointer: &str) -> Vec<String> {
    let found = || node.get(&format!("/v1/jobs?state={state}")).json()["jobs"].as_array().cloned();
    let jobs = wait_for(&format!("{count} {state} jobs"), || found().filter(|jobs| jobs.len() == count));
    let mut texts: Vec<_> =
        jobs.iter().map(|job| job.pointer(pointer).and_then(Value::as_str).unwrap().into()).collect();
    texts.sort();
    texts
}

/// Starts an example, and runs its producer.
fn produce(folder: &str) -> (Example, Node) {
    let example = Example::new(&[folder]);
    let node = example.run();
    if example.path("public").exists() {
        wait_until("the web server", || TcpStream::connect(&example.web).is_ok());
    }
    example.run_program("php", &["producer.php"]);
    (example, node)
}

#[test]
fn yii() {
    let (_example, node) = produce("examples/yii");
    assert_eq!(field_of(&node, "done", 2, "/result"), ["sent the code 4711 to 5550100", "sent 已发货 to 5550101"]);
    assert_eq!(node.queue("sms")["totals"]["failed"], 1);
}

#[test]
fn yiluphp() {
    let (_example, node) = produce("examples/yiluphp");
    assert_eq!(field_of(&node, "done", 2, "/result"), ["mailed later@example.com", "mailed now@example.com"]);
    assert_eq!(field_of(&node, "retrying", 1, "/payload/to"), [""]);
}

#[test]
fn form_endpoint() {
    let (example, node) = produce("examples/form-endpoint");
    assert_eq!(field_of(&node, "done", 1, "/result"), ["saved as row 1"]);
    assert_contains(&field_of(&node, "retrying", 1, "/error/message")[0], "a title is required");
    let database = rusqlite::Connection::open(example.path("news.sqlite")).unwrap();
    let rows: String =
        database.query_row("select group_concat(title || tags) from news", [], |row| row.get(0)).unwrap();
    assert_eq!(rows, r#"Wool & 羊毛's price["farm","trade"]"#);
}

#[test]
fn old_php() {
    let (_example, node) = produce("examples/old-php");
    assert_eq!(field_of(&node, "done", 1, "/result"), ["resized photo 7"]);
    assert_contains(&field_of(&node, "retrying", 1, "/error/message")[0], "no such task");
}

#[test]
fn easyswoole() {
    let example = Example::new(&["examples/easyswoole"]);
    let mut node = example.run();
    redis::cmd("LPUSH").arg("orders").arg(42).exec(&mut example.redis.connect()).unwrap();
    node.wait_for_output("shipped order 42");
    node.wait_for_output("carrying on after: the sensor is slow");
    let reply = example.cli(r#"send collector '"pause"' --json"#).json()["replies"][0]["result"].clone();
    assert!(reply["paused"] == true && reply["readings"].as_u64() > Some(0), "{reply}");
    example.cli("stop").ok();
    node.wait();
    assert_contains(&node.output(), &format!("saved {} readings", reply["readings"]));
}

#[test]
fn swoole_task_server() {
    let example = Example::new(&["examples/swoole-task-server"]);
    example.run_program("php", &["leftovers.php"]);
    let node = example.run();
    assert_contains(&example.run_program("php", &["client.php"]), r#""success":true"#);
    let mailed = ["delayed", "new", "waiting"].map(|name| format!("mailed {name}@example.com"));
    assert_eq!(field_of(&node, "done", 3, "/result"), mailed);
    assert_eq!(field_of(&node, "dead", 1, "/id"), ["dead"]);
}

#[test]
fn laravel() {
    let example = Example::new(&["sdk/php/tests/laravel-app", "examples/laravel"]);
    example.script("sdk/php/tests/laravel-app/artisan", "artisan", |script| script);
    ["bootstrap/cache/.keep", "storage/framework/.keep", "app.sqlite"].iter().for_each(|file| example.write(file, ""));
    let manifest = json!({
        "repositories": [{ "type": "path", "url": format!("{ROOT}/sdk/php") }, { "packagist.org": false }],
        "require": { "drover/drover": "*" },
        "autoload": { "psr-4": { "App\\": "app/" } },
    });
    example.write("composer.json", manifest.to_string());
    Outcome::of(example.program("composer").args(["install", "-n"]).env("COMPOSER_HOME", example.path("composer")))
        .ok();
    example.run_program("php", &["migrate.php"]);

    let node = example.run();
    example.push_with(&node, r"require 'boot.php'; App\Jobs\SendInvoice::dispatch(7)->onQueue('mail');");
    node.wait_for_output("sent the invoice of order 7 on try 2");
    assert_eq!(field_of(&node, "done", 1, "/type"), [r"App\Jobs\SendInvoice"]);
}

#[test]
fn messenger() {
    let example = Example::new(&["sdk/php/tests/symfony-app", "examples/messenger"]);
    example.script("sdk/php/tests/symfony-app/console", "bin/console", |script| script.replace("/boot", "/../boot"));
    let sdk = format!("'{ROOT}/sdk/php/autoload.php'");
    example.write("boot.php", example.read("boot.php").replace("getenv('SDK_AUTOLOAD')", &sdk));

    let node = example.run();
    let send = r"(require 'boot.php')->getContainer()->get('bus')->dispatch(new App\Welcome('ada@example.com'));";
    example.push_with(&node, send);
    node.wait_for_output("welcomed ada@example.com");
    assert_eq!(field_of(&node, "done", 1, "/type"), [r"App\Welcome"]);
}
