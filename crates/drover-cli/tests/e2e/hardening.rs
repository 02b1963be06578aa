//! Everything that reads outside bytes, fed with good input that has been damaged at random.
//!
//! `DROVER_TEST_CASES` sets how many inputs a parser gets, and a node gets a share of that. `DROVER_TEST_SEED` varies them.

mod node;
mod parsers;

use fastrand::Rng;

use crate::support::setting;

const JOBS: &[&str] = &[
    r#"{"type":"a","payload":{"b":[1.0,"\u0000漢"]},"id":"x","priority":-3,"delay":"1h 30m","unique":"u","lane":"l"}"#,
    r#"{"type":"a","run_at":"2030-01-01T00:00:00Z","front":true,"max_retries":"forever","timeout":2.5,"backoff":"10s"}"#,
    r#"{"type":"a","run_at":1700000000.5,"max_retries":3,"backoff":{"first":5,"factor":3,"max":"1h"},"timeout":"none"}"#,
    r#"{"type":"a","delay":7,"backoff":[{"wait":6,"times":10},{"wait":"1m"}],"then":[{"type":"b","delay":1}]}"#,
];

/// Values at the edges of what a field may be read into.
const ODD_VALUES: &[&str] = &[
    "0",
    "-1",
    "0.0001",
    "1e308",
    "-1e308",
    "1e999",
    "255",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999",
    "null",
    "true",
    "[]",
    "{}",
    "\"\"",
    "\"0s\"",
    "\"500000000000y\"",
    "\"\\ud800\"",
    "\"\\u0000\"",
    "\"~nodes\"",
    "\"-9999-01-01T00:00:00Z\"",
    "\"9999-12-31T23:59:59Z\"",
    "\"漢字\"",
    "nan",
    "inf",
];

fn kept(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/formats/{}/{name}", env!("CARGO_MANIFEST_DIR"), drover_store::FORMAT)).unwrap()
}

fn export_lines() -> Vec<String> {
    String::from_utf8(kept("sqlite.jsonl")).unwrap().lines().map(String::from).collect()
}

/// One in `share` of the cases that a parser gets.
fn damaged(samples: &[impl AsRef<[u8]>], share: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = Rng::with_seed(setting("DROVER_TEST_SEED", 1));
    (0..setting("DROVER_TEST_CASES", 3_000_usize).div_ceil(share)).map(move |_| {
        let mut bytes = samples[random.usize(..samples.len())].as_ref().to_vec();
        (0..random.usize(1..=2)).for_each(|_| damage(&mut bytes, &mut random));
        bytes
    })
}

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=bytes.len());
    let span = at..random.usize(at..=bytes.len().min(at + 12));
    let (span, new) = match random.u8(..12) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (span, Vec::new()),
        2 => (at..at, bytes[span].repeat(random.usize(1..40))),
        3 => (span.clone(), span.map(|_| random.u8(..)).collect()),
        4 => (at..bytes.len().min(at + 1), vec![random.u8(..)]),
        5 => (next_value(bytes, at), [b"[", b"]"].map(|bracket| bracket.repeat(1 << (at % 14))).concat()),
        _ => (next_value(bytes, at), random.choice(ODD_VALUES).unwrap().as_bytes().to_vec()),
    };
    bytes.splice(span, new);
}

/// Roughly, in JSON, TOML or a query. Replacing a whole value gets past the syntax, to the code that uses it.
fn next_value(bytes: &[u8], from: usize) -> std::ops::Range<usize> {
    let find = |from: usize, marks: &[u8]| (from..bytes.len()).find(|at| marks.contains(&bytes[*at]));
    let start = find(from, b":=").map_or(from, |at| at + 1);
    start..find(start, b",}]&\n").unwrap_or(bytes.len())
}
