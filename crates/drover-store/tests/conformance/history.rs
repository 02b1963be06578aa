use drover_core::{Keep, Size, Span, State};
use drover_store::{Entry, To};

use crate::rig::*;

on_every_store!(history_is_trimmed_oldest_first_by_each_limit, dead_jobs_and_totals_outlast_trimming);

async fn history_is_trimmed_oldest_first_by_each_limit(rig: Rig) {
    rig.push_plain(&["a", "b", "c", "d", "e"]).await;
    for (name, state) in
        [("a", State::Done), ("b", State::Cancelled), ("c", State::Done), ("d", State::Cancelled), ("e", State::Done)]
    {
        rig.apply(name, To::Ended(state)).await;
    }
    let kept_by = async |keep| {
        rig.store.maintain(&rig.queue, keep).await.unwrap();
        [rig.all(State::Done).await, rig.all(State::Cancelled).await].concat()
    };
    rig.advance(secs(29));
    assert_eq!(kept_by(Keep { count: 0, ..Keep::default() }).await.len(), 5, "nothing goes within 30 s");
    rig.advance(secs(1));
    assert_eq!(kept_by(Keep { count: 3, ..Keep::default() }).await, ["c", "e", "d"]);
    assert_eq!(kept_by(Keep { size: Size("body of e".len() as u64), ..Keep::default() }).await, ["e"]);
    assert_eq!(kept_by(Keep { age: Span::secs(30), ..Keep::default() }).await, [""; 0]);
    assert_eq!(rig.job("e").await, None);
}

async fn dead_jobs_and_totals_outlast_trimming(rig: Rig) {
    rig.push([
        entry("done", job()),
        Entry { arrives_as: Some(State::Dead), story: b"why".into(), ..entry("dead", job()) },
    ])
    .await;
    rig.apply("done", DONE).await;
    rig.advance(secs(999_999));
    rig.maintain().await;
    let stats = rig.stats().await;
    assert_eq!((stats.counts.0, stats.done), ([0, 0, 0, 0, 0, 0, 1, 0], 1));
    assert_eq!(rig.job("dead").await.unwrap().story, "why");
}
