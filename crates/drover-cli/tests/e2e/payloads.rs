use crate::support::{App, Http, Outcome, Store, assert_contains, on_both_stores, wait_until};

on_both_stores!(payloads_arrive_as_sent_by_every_route);

pub const PAYLOADS: [&str; 8] = [
    "9007199254740993",
    "{}",
    "[]",
    "1.0",
    r#""\u0000""#,
    r#""🐑 中文 \ud83d\udc11 \/""#,
    r#"{"z":1e400,"a":-0.0,"z":{"0":[]}}"#,
    "-123456789012345678901234567890",
];

fn payloads_arrive_as_sent_by_every_route(store: Store) {
    let pools = "[pool.php]\nworker = 'php worker.php'\n[pool.cat]\ncommand = 'cat'\nqueues = ['cat']";
    let app = App::new(store, &format!("{pools}\n[http]\nsocket = 'producers.sock'"));
    app.worker("$worker->handle('echo', fn ($payload, $job) => new Drover\\RawJson($job->rawPayload));");
    app.php("push.php", "(new Drover\\Client())->push('echo', new Drover\\RawJson($argv[1]), queue: $argv[2]);");
    let node = app.run();
    let token = app.cli("token --push").ok();
    let socket = Http::new(&format!("unix://{}", app.path("producers.sock").display()), Some(&token));

    for queue in ["default", "cat"] {
        for payload in PAYLOADS {
            let job = format!(r#"{{"type":"echo","queue":"{queue}","payload":{payload}}}"#);
            node.push(&job);
            socket.push(&job);
            node.post("/v1/jobs/bulk", format!(r#"{{"jobs":[{job}]}}"#)).json();
            node.post("/v1/batches", format!(r#"{{"jobs":[{job}],"on_success":{job},"on_finish":{job}}}"#)).json();
            node.push(format!(r#"{{"then":[{job}],{}"#, &job[1..]));
            assert_eq!(app.cli(&format!("push echo '{payload}' --queue {queue} --wait")).ok(), payload);
            app.cli_with_input("push --file -", &job).ok();
            app.cli_with_input("batch push --file -", format!("[{job}]")).ok();
            let mut php = app.program("php");
            Outcome::of(
                php.args(["push.php", payload, queue]).env("DROVER_URL", &node.url).env("DROVER_TOKEN", &token),
            )
            .ok();
            let routes = 12;

            wait_until("every route's job to be done", || node.count(queue, "done") == routes);
            for listing in [node.get("/v1/jobs").body, app.cli("jobs --json").ok()] {
                assert_eq!(
                    listing.matches(&format!(r#""payload":{payload},"priority""#)).count() as u64,
                    routes,
                    "{listing}"
                );
                assert_eq!(listing.matches(&format!(r#""result":{payload},"#)).count() as u64, routes, "{listing}");
            }
            node.post("/v1/jobs/delete", r#"{"all":true}"#).json();
        }
    }
}

#[test]
fn a_terminal_is_given_nothing_to_obey() {
    let app = App::new(Store::Sqlite, "[pool.php]\nworker = 'php worker.php'");
    app.worker(
        "$worker->fallback(function ($text, $job) { $job->log($text); $job->progress(1, $text); throw new Drover\\GiveUp($text); });",
    );
    let node = app.run();
    let id = node.push(r#"{"type":"a\u202eb","payload":"\u001b[2Jx\r\u0007\u009b1m"}"#.replace(r"\u009b", "\u{9b}"));
    node.wait_for_state(&id, "dead");

    for command in
        [&format!("job show {id}"), "jobs", "jobs --count-by error", "logs", &format!("push a --id {id} --wait")]
    {
        let Outcome { stdout, stderr, .. } = app.cli(command);
        let printed = stdout + &stderr;
        assert!(!printed.contains(['\u{1b}', '\r', '\u{7}', '\u{9b}']), "{command}: {printed:?}");
    }
    assert_contains(&app.cli("jobs").ok(), r"a\u202eb");
}
