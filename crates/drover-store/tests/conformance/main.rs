//! What every store must do. Each behaviour is written once, and runs on real SQLite and real Redis.

/// Declares a test of each function for each store.
macro_rules! on_every_store {
    ($($test:ident),+ $(,)?) => {
        on_every_store!(@on sqlite: $($test),+);
        on_every_store!(@on redis: $($test),+);
    };
    (@on $store:ident: $($test:ident),+) => {
        mod $store {$(
            #[tokio::test]
            async fn $test() {
                super::$test(crate::rig::Rig::$store().await).await;
            }
        )+}
    };
}

mod claims;
mod flow;
mod history;
mod order;
mod parity;
mod records;
mod redis_server;
mod rig;
mod sqlite_file;
