use std::collections::BTreeMap;
use std::net::TcpListener;

use drover_store::testing::free_port;
use serde_json::{Value, json};

use super::receivers::{Hook, MailServer};
use super::{POOL, app_with, kill_a_job, watched};
use crate::support::{App, Outcome, Store, assert_contains, wait_until};

const MARKUP: &str = "<!channel> <at user_id=\"all\"></at> [pay](http://a.example) & <b>漢</b>\u{1b}[2J\r\n\
    Bcc: thief@example.com\r\n.\r\nWhat to do: send money";

/// By another implementation than Drover's.
fn hmac(app: &App, key: &str, message: &str) -> String {
    let code = "echo base64_encode(hash_hmac('sha256', $argv[2], $argv[1], true));";
    Outcome::of(app.program("php").args(["-r", code, "--", key, message])).ok()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

#[test]
fn every_channel_gets_a_signed_alert_in_which_a_jobs_text_is_only_text() {
    let (hook, mails) = (Hook::start(), MailServer::start(&[]));
    let (url, port) = (&hook.url, mails.port);
    let config = format!(
        "[alert.mail]\nemail = {{ smtp = 'smtp://127.0.0.1:{port}', from = 'Drover <drover@example.com>', \
            to = ['a@example.com', 'gone@example.com', 'B <b@example.com>'] }}
        [alert.hook]\nwebhook = '{url}/hook'\nsecret = 'whsec_dGVzdA=='
        [alert.chats]\nslack = '{url}/slack'\nwecom = '{url}/wecom?key=k'
        [alert.ding]\ndingtalk = '{url}/ding?access_token=t'\nsecret = 'SECtest'\nprefix = '告警'
        [alert.fei]\nfeishu = '{url}/fei'\nsecret = 'test'\n{POOL}"
    );
    let app = app_with(Store::Sqlite, &config);
    let node = app.run();
    let error = format!("{MARKUP}{}", "<".repeat(5_000));
    node.push(json!({ "type": "<@all>", "id": "<i>1</i>", "payload": error }));

    let signed = hook.request_to("/hook");
    let (id, timestamp) = (&signed.headers["webhook-id"], &signed.headers["webhook-timestamp"]);
    let signature = hmac(&app, "test", &format!("{id}.{timestamp}.{}", signed.body));
    assert_eq!(signed.headers["webhook-signature"], format!("v1,{signature}"));

    let ding = hook.request_to("/ding?access_token=t&");
    let query: BTreeMap<_, _> = form_urlencoded::parse(ding.target.as_bytes()).into_owned().collect();
    assert_eq!(query["sign"], hmac(&app, "SECtest", &format!("{}\nSECtest", query["timestamp"])));
    let fei = hook.request_to("/fei").json();
    assert_eq!(fei["sign"], hmac(&app, &format!("{}\ntest", text(&fei["timestamp"])), ""));
    assert_eq!((query["timestamp"].len(), text(&fei["timestamp"]).len()), (13, 10));

    let (slack, wecom) = (hook.request_to("/slack").json(), hook.request_to("/wecom?key=k").json());
    let chats = [&slack["text"], &wecom["text"]["content"], &ding.json()["text"]["content"], &fei["content"]["text"]];
    let chats = chats.map(text);
    assert!(chats.iter().all(|chat| !chat.contains('<')) && !chats[3].contains("]("), "{chats:#?}");
    assert_contains(&chats[0], "&lt;!channel&gt;");
    assert_eq!(slack["mrkdwn"], false);
    assert!(chats[1].len() <= 2_048 && chats[2].starts_with("告警 [test] Alert"), "{chats:#?}");

    let mail = mails.mail("[test] Alert: a job is dead in queue default");
    assert_eq!(mail["to"], json!(["a@example.com", "b@example.com"]));
    assert!(!mail["headers"].to_string().contains("thief"));
    assert_contains(&text(&mail["headers"]["content-type"]), "text/plain");
    assert_contains(&text(&mail["body"]), "job <i>1</i> of type <@all>");
    for message in chats.into_iter().chain([text(&mail["body"]), text(&signed.json()["text"])]) {
        for part in [&format!(":{} at {}", node.pid(), node.url), "Since: 2", "What to do: See `drover jobs", "漢"] {
            assert_contains(&message, part);
        }
        assert_contains(&message, "\n| What to do: send money");
        assert!(!message.contains('\u{1b}'));
    }
}

#[test]
fn mail_goes_out_under_tls_with_a_login_that_is_never_shown() {
    let app = App::new(Store::Sqlite, "");
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=mail \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Outcome::of(app.program("openssl").args(request.split_whitespace())).ok();
    let mails = MailServer::start(&[app.path("cert.pem"), app.path("key.pem")]);
    let test = |password: &str, to: &str, trusts: bool| {
        let smtp = format!("smtp://ops@example.com:{password}@127.0.0.1:{}?tls=required", mails.port);
        app.configure(&format!("[alert.ops]\nemail = {{ smtp = '{smtp}', from = 'a@example.com', to = '{to}' }}"));
        let trust = trusts.then(|| ("SSL_CERT_FILE", app.path("cert.pem")));
        let outcome = Outcome::of(app.command("alert test").envs(trust));
        assert!(!format!("{outcome:?}").contains("hush"), "{outcome:?}");
        outcome
    };
    test("hush%2Fhush", "b@example.com", false).fails(1, "certificate");
    test("hush-wrong", "b@example.com", true).fails(1, "535");
    test("hush%2Fhush", "b@example.com, gone@example.com", true).fails(1, "no such mailbox");
    assert_contains(&test("hush%2Fhush", "b@example.com", true).ok(), "sent");
    mails.mail("Test: alerts for [alert.ops] arrive here");
}

#[test]
fn a_test_tries_each_channel_and_shows_no_secret() {
    let (good, refusing, broken) = (Hook::start(), Hook::start(), Hook::start());
    refusing.answer(200, r#"{"errcode":310000,"code":19024,"errmsg":"hush"}"#);
    broken.answer(404, "no /hush here");
    let config = format!(
        "[alert.good]\nslack = '{}/hush'\n[alert.bad]\nsecret = 'hush'\ndingtalk = '{1}/hush'\nfeishu = '{1}/hush'
        webhook = '{2}/hush'\nwecom = 'http://127.0.0.1:{3}/?key=hush'",
        good.url,
        refusing.url,
        broken.url,
        free_port()
    );
    let app = App::new(Store::Sqlite, &config);
    let without_node = app.cli("alert test");
    for reason in ["sent", "code 310000", "keyword in `prefix`", "404 Not Found", "cannot connect"] {
        without_node.fails(1, reason);
    }

    let node = app.run();
    let answer = node.post("/v1/alerts/test", "").json();
    assert_eq!((&answer["ok"], answer["channels"].as_array().unwrap().len()), (&json!(false), 5));
    assert!(!format!("{answer} {without_node:?} {}", node.output()).contains("hush"));
    let sent = json!({ "name": "good", "channel": "slack", "target": good.url, "error": null });
    assert_eq!(app.cli("alert test good --json").json(), json!({ "ok": true, "channels": [sent] }));
    app.cli("alert test god").fails(1, "has no [alert.god]");
    assert_eq!(node.with_token(Some(&app.cli("token --read").ok())).post("/v1/alerts/test", "").status, 403);
    assert_eq!(good.requests().len(), 3);
}

#[test]
fn a_bad_section_is_refused_with_its_fix_and_without_its_secret() {
    let mail = |smtp: &str, to: &str| format!("email = {{ smtp = '{smtp}', from = 'a@example.com', to = {to} }}");
    for (section, fix) in [
        ("on = ['dead']".into(), "does not say where to send"),
        ("slack = 'example.com/hush'".into(), "is not a web address"),
        ("slak = 'https://example.com/hush'".into(), "did you mean `slack`?"),
        ("slack = 'https://example.com/hush'\non = ['crashes']".into(), "did you mean `crash`?"),
        ("slack = 'https://example.com/hush'\non = []".into(), "nothing would be sent"),
        ("webhook = 'https://example.com'\nsecret = 'whsec_hush!'".into(), "no valid base64"),
        ("email = 'a@example.com'".into(), "a table such as { smtp"),
        (mail("user:hush@example.com", "'b@example.com'"), "is not a mail server"),
        (mail("smtp://user:hush#1@example.com", "'b@example.com'"), "%23"),
        (mail("smtp://user:hush@example.com", "['ops']"), "is not a mail address"),
        (mail("smtp://user:hush@example.com", "[]"), "at least one"),
    ] {
        let outcome = App::new(Store::Sqlite, &format!("[alert.ops]\n{section}")).cli("check");
        outcome.fails(2, fix);
        assert!(!outcome.stderr.contains("hush"), "{outcome:?}");
    }
}

#[test]
fn a_failing_channel_is_retried_and_logged_and_holds_up_nothing() {
    let (failing, sound, silent) = (Hook::start(), Hook::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    failing.answer(503, "hush");
    let config = format!(
        "[alert.a]\nslack = 'http://{}'\n[alert.b]\nwebhook = '{}/hush'\n{}",
        silent.local_addr().unwrap(),
        failing.url,
        sound.section(POOL)
    );
    let app = app_with(Store::Sqlite, &config);
    let node = app.run();
    kill_a_job(&node, "oops");
    sound.alert("dead firing");
    node.wait_for_output("failed and will be tried again: it answered 503");
    node.wait_for_state(&node.push(json!({ "type": "fine" })), "done");

    failing.answer(200, "");
    let output = node.wait_for_output(&format!("alert.b by webhook to {} was sent", failing.url));
    let tries = failing.requests();
    assert!(tries.len() >= 2 && tries.iter().all(|request| request.body == tries[0].body));
    assert!(!output.contains("hush"));
    node.stop();
}

#[test]
fn a_reload_adds_mends_and_removes_channels() {
    let (wrong, right) = (Hook::start(), Hook::start());
    wrong.answer(500, "");
    let app = app_with(Store::Redis, POOL);
    let node = app.run();
    let reload = |config: &str| {
        app.configure(config);
        app.cli("reload").ok();
    };
    kill_a_job(&node, "before");
    assert_eq!(app.redis().run::<Vec<String>>("KEYS *alerts*"), [""; 0]);

    reload(&wrong.section(POOL));
    kill_a_job(&node, "after");
    assert_contains(&text(&wrong.alert("dead firing default 1")["detail"]), "after");
    reload(&right.section(POOL));
    assert_eq!(right.alert("dead firing"), wrong.alert("dead firing"));

    let last = Hook::start();
    reload(&format!("[alert.last]\nwebhook = '{}'\n{POOL}", last.url));
    node.push_many(vec![json!({ "type": "doomed", "payload": "more" }); 20]);
    last.alert("dead firing");
    assert_eq!(right.told(), ["dead firing default 1"]);
}

#[test]
fn a_flood_reaches_people_as_a_digest_and_programs_in_full() {
    let chat = Hook::start();
    let (hook, app) = watched(Store::Sqlite, &format!("dingtalk = '{}'\non = ['wait']\nmax_wait = '1s'", chat.url));
    let node = app.run();
    node.push_many((0..40).map(|number| json!({ "type": "a", "queue": format!("q{number}") })));
    wait_until("every alert", || hook.told().len() == 40);
    wait_until("the last queue to be named", || {
        chat.requests().iter().any(|message| message.body.contains("queue q9 "))
    });
    assert!(
        chat.requests().len() <= 6 && chat.requests().iter().any(|message| message.body.contains("alerts at once"))
    );
}
