//! The client for a Redis that is the application's.

use drover_store::testing::{Cluster, RedisServer};
use drover_store::{RedisClient, RedisScript, hash_tag};

use crate::rig::*;

const MOVE: &str = "return redis.call('LMOVE', KEYS[1], KEYS[2], 'RIGHT', ARGV[1])";

async fn push(client: &RedisClient, list: &str) -> drover_store::Result<()> {
    client.query(list.as_bytes(), redis::cmd("LPUSH").arg(list).arg("entry")).await
}

#[tokio::test]
async fn it_takes_any_server_comes_back_by_itself_and_leaves_no_key() {
    let mut server = RedisServer::start_with(&["--maxmemory-policy", "allkeys-lru"]);
    server.stop();
    let client = RedisClient::connect(&server.url().replace("//", "//:secret@").parse().unwrap()).await;
    assert!(!push(&client, "list").await.unwrap_err().to_string().contains("secret"));
    server.restart();
    until(async || push(&client, "list").await.is_ok()).await;
    assert_eq!(server.run::<Vec<String>>("KEYS *"), ["list"]);
    drop(client);
    until(async || server.info("connected_clients") == "1").await;
}

#[tokio::test]
async fn scripts_scans_and_blocking_reads_find_their_shards() {
    let cluster = Cluster::start();
    let (client, script) =
        (RedisClient::connect(&cluster.url().parse().unwrap()).await, RedisScript::new(MOVE).confirmed());
    let (lists, mut reader) = (["a", "b", "c", "odd}"], client.reader());
    for list in lists {
        let mut peek = redis::cmd("BLMOVE");
        peek.arg(list).arg(list).arg("RIGHT").arg("RIGHT").arg(60);
        let (seen, pushed) =
            tokio::join!(reader.query::<String>(list.as_bytes(), &peek, secs(60)), push(&client, list));
        assert_eq!((seen, pushed), (Ok("entry".into()), Ok(())));
    }
    assert_eq!(client.scan("*").await.unwrap(), lists.map(str::as_bytes));

    cluster.reshard("a");
    for list in lists.map(str::as_bytes) {
        let holding = [b"holding:{", &*hash_tag(list), b"}"].concat();
        assert_eq!(client.script(&script, &[list, &holding], &[b"LEFT"]).await, Ok("entry".to_owned()));
    }
}
