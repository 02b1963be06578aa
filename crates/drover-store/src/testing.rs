//! Real Redis deployments for tests, and the means to make trouble for them.
//!
//! Every server listens on loopback only, and ends when it is dropped or when the process that started it dies.

mod cluster;
mod proxy;
mod security;
mod sentinels;
mod server;

use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use self::cluster::Cluster;
pub use self::proxy::Proxy;
pub use self::security::Security;
pub use self::sentinels::Sentinels;
pub use self::server::{RedisServer, Setup};

/// A loopback port below those that outgoing connections get, so that it is still free when a server restarts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| getrandom::u32().expect("a random number").into());
    let mut ports = std::iter::repeat_with(|| 10_000 + (NEXT.fetch_add(1, Relaxed) % 16_000) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn hosts<'a>(servers: impl IntoIterator<Item = &'a RedisServer>) -> String {
    servers.into_iter().map(RedisServer::address).collect::<Vec<_>>().join(",")
}
