//! Runs the real binary in a folder of its own, on either store.

mod app;
mod http;
mod node;

use std::time::{Duration, Instant};

pub use self::app::{App, Outcome, Store};
pub use self::http::Http;
pub use self::node::Node;

/// Far more than anything takes, even on a machine that is busy with other tests.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Makes two tests, `name::sqlite` and `name::redis`, of each `fn name(store: Store)`.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test($crate::support::Store::Sqlite);
            }

            #[test]
            fn redis() {
                super::$test($crate::support::Store::Redis);
            }
        }
    )+};
}
pub(crate) use on_both_stores;

/// Looks again and again until there is something to see.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// A long test's size: shortened, unless `DROVER_TEST_FULL=1`.
pub fn sized<T>(short: T, full: T) -> T {
    if std::env::var_os("DROVER_TEST_FULL").is_some_and(|flag| flag == "1") { full } else { short }
}

/// A value that the environment may override.
pub fn setting<T: std::str::FromStr>(variable: &str, default: T) -> T {
    std::env::var(variable)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable}={text} is not valid")))
}
