use serde_json::json;

use super::{ECHO_POOL, Listed, jobs};
use crate::payloads::PAYLOADS;
use crate::support::{Store, assert_contains, on_both_stores, wait_until};

on_both_stores!(
    raw_entries_run_oldest_first_and_twins_twice,
    yii_ids_are_types,
    yiluphp_keeps_its_order_delay_and_retries,
    every_key_of_a_task_server_is_taken,
    payloads_arrive_as_sent_in_every_format,
    garbage_becomes_dead_jobs_and_the_list_flows_on,
);

fn raw_entries_run_oldest_first_and_twins_twice(store: Store) {
    let sources = "[source.news]\nredis\nlist = 'news_list'\n\
        [source.left]\nredis\nqueue = 'news'\ntake = 'left'\ntype_field = 'do'";
    let app = Listed::new(store, &format!("{ECHO_POOL}\n{sources}"));
    app.produce("$redis->set('other', 'kept'); foreach (range(1, 2500) as $n) $redis->lPush('news_list', $n);");
    let node = app.run();
    assert_eq!(app.ran(2500), (1..=2500).map(|n| format!("news {n}")).collect::<Vec<_>>());

    app.produce("$redis->rPush('left', ...array_map('json_encode', [['do' => 'a'], ['do' => 'a'], ['do' => 'b']]));");
    assert_eq!(app.ran(2503)[2500..], [r#"a {"do":"a"}"#, r#"a {"do":"a"}"#, r#"b {"do":"b"}"#]);
    node.stop();
    assert_eq!(app.query::<u64>(&["EXISTS", "news_list", "left"]), 0);
    assert_eq!(app.query::<Vec<String>>(&["KEYS", "*:held"]), [""; 0]);
    assert_eq!(app.query::<String>(&["GET", "other"]), "kept");
}

fn yii_ids_are_types(store: Store) {
    let source = "[source.news]\nredis\nlist = 'sms_pipe'\nformat = 'yii'\ntypes = { 2 = 'send_sms' }";
    let app = Listed::new(store, &format!("{ECHO_POOL}\n{source}"));
    let _node = app.run();
    app.produce(
        "foreach ([[2, ['to' => '138']], ['2', []], [7, null]] as [$id, $data]) {
            $redis->lPush('sms_pipe', json_encode(['id' => $id, 'data' => $data]));
        }",
    );
    assert_eq!(app.ran(3), [r#"send_sms {"to":"138"}"#, "send_sms []", "7 null"]);
}

fn yiluphp_keeps_its_order_delay_and_retries(store: Store) {
    let sources = "[source.news]\nredis\nformat = 'yiluphp'\n\
        [source.strict]\nredis\nformat = 'yiluphp'\n[queue.strict]\nmax_retries = 2";
    let app = Listed::new(store, &format!("{ECHO_POOL}\n{sources}"));
    app.produce(
        "$entry = fn ($data, $more = []) => json_encode($more + ['ctime' => time(), 'class_name' => 'mail', 'data' => $data]);
        $redis->rPush('yiluphp_queuenews', $entry(1), $entry(2, ['ctime' => time() - 90, 'delay' => '60']));
        $redis->rPush('yiluphp_queuenews', $entry('later', ['ctime' => '4000000000', 'delay' => 60]));
        $redis->lPush('yiluphp_queuenews', $entry('first'));
        $redis->rPush('yiluphp_queuestrict', $entry(3));",
    );
    let node = app.run();
    assert_eq!(app.ran(3), [r#"mail "first""#, "mail 1", "mail 2"]);

    let later = &jobs(&node, "state=scheduled", 1)[0];
    assert_eq!((&later["run_at"], &later["max_retries"]), (&json!("2096-10-02T07:07:40.000Z"), &json!("forever")));
    assert_eq!(later["backoff"], json!([{ "wait": "6s", "times": 10 }, { "wait": "1m", "times": 1 }]));
    assert_eq!(jobs(&node, "queue=strict", 1)[0]["max_retries"], 2);
}

fn every_key_of_a_task_server_is_taken(store: Store) {
    let app = Listed::new(store, &format!("{ECHO_POOL}\n[source.news]\nredis\nformat = 'async_task'\nlist = 'a[1]'"));
    let task = "$task = fn ($id, $priority, $more = []) => json_encode($more + [
        'id' => $id, 'type' => $id, 'payload' => [], 'priority' => $priority, 'created_at' => time(),
        'execute_at' => null, 'max_retries' => 3, 'current_retry' => 0]);";
    app.produce(&format!(
        r#"{task} foreach ([250, 10, 2, 0, -7] as $p) $redis->lPush("a[1]:queue:p$p", $task("p$p", $p));
        $redis->zAdd('a[1]:delayed', 4000000000, $task('later', '5', ['execute_at' => 1, 'current_retry' => 2]));
        $redis->lPush('a[1]:dead_letter', $task('failed', 1, ['current_retry' => 3]));
        $redis->lPush('a1:queue:p1', $task('foreign', 1));
        $redis->lPush('x:a[1]:queue:p99', $task('foreign', 1));"#
    ));
    let node = app.run();
    assert_eq!(app.ran(5), ["p-7 []", "p0 []", "p2 []", "p10 []", "p250 []"]);

    let later = &jobs(&node, "state=scheduled", 1)[0];
    let carried = ["id", "priority", "run_at", "max_retries"].map(|field| later[field].clone());
    assert_eq!(carried, [json!("later"), json!(5), json!("2096-10-02T07:06:40.000Z"), json!(1)]);
    let failed = &jobs(&node, "state=dead", 1)[0];
    assert_contains(failed["error"]["message"].as_str().unwrap(), "a[1]:dead_letter");

    app.cli("job retry failed").ok();
    app.produce(&format!(
        "{task} $redis->lPush('a[1]:queue:p77', $task('new', 77)); $redis->zAdd('a[1]:delayed', time(), $task('due', 1));"
    ));
    let mut rest = app.ran(8).split_off(5);
    rest.sort();
    assert_eq!(rest, ["due []", "failed []", "new []"]);
    assert_eq!(app.query::<u64>(&["EXISTS", "a1:queue:p1", "x:a[1]:queue:p99"]), 2);
}

fn payloads_arrive_as_sent_in_every_format(store: Store) {
    let formats = [
        ("raw", "raw", "@"),
        ("yii", "yii", r#"{"id":1,"data":@}"#),
        ("yiluphp", "yiluphp_queueyiluphp", r#"{"class_name":"a","data":@}"#),
        ("async_task", "async_task:queue:p1", r#"{"type":"a","payload":@}"#),
    ];
    let sources = formats.map(|(format, ..)| format!("[source.{format}]\nredis\nformat = '{format}'\nqueue = 'news'"));
    let app = Listed::new(store, &format!("{ECHO_POOL}\n{}", sources.join("\n")));
    let node = app.run();
    for (payload, (_, list, entry)) in PAYLOADS.into_iter().flat_map(|payload| formats.map(|format| (payload, format)))
    {
        app.query::<()>(&["LPUSH", list, &entry.replace('@', payload)]);
    }
    wait_until("all to be done", || node.count("news", "done") as usize == PAYLOADS.len() * formats.len());
    let listing = node.get("/v1/jobs").body;
    for field in PAYLOADS.iter().flat_map(|payload| ["payload", "result"].map(|name| format!(r#""{name}":{payload},"#)))
    {
        assert_eq!(listing.matches(&field).count(), formats.len(), "{field} in {listing}");
    }
}

fn garbage_becomes_dead_jobs_and_the_list_flows_on(store: Store) {
    let app = Listed::new(store, &format!("{ECHO_POOL}\n[source.news]\nredis\nformat = 'yii'"));
    let node = app.run();
    app.produce(
        r#"$large = json_encode(['id' => 1, 'data' => str_repeat('x', 3 << 20)]);
        $redis->lPush('news', '{"id":1}', "not \xff\0json", '', '{"data":1}', $large, $large, '{"id":2}');"#,
    );
    assert_eq!(app.ran(2), ["1 null", "2 null"]);
    let dead = |reason: &str, count| jobs(&node, &format!("state=dead&error={reason}"), count);
    let mut unparsed: Vec<_> = dead("not+valid+JSON", 2).iter().map(|job| job["payload"].to_string()).collect();
    unparsed.sort();
    assert_eq!(unparsed, [r#""""#, r#""not \\xff\u0000json""#]);
    assert_eq!(dead("id:+is+missing", 1)[0]["payload"], r#"{"data":1}"#);
    let large = node.get("/v1/jobs?state=dead&error=max_payload&limit=1").json();
    assert_eq!(large["jobs"][0]["payload"].as_str().unwrap().len(), (3 << 20) + r#"{"id":1,"data":""}"#.len());
    assert_eq!(node.count("news", "dead"), 5);
}
