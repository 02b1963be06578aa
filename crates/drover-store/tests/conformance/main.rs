//! What every store must do. Each behaviour is written once, and runs on real SQLite and on each kind of Redis
//! deployment.

/// Declares a test of each function for each store.
macro_rules! on_every_store {
    ($($test:ident),+ $(,)?) => {
        on_every_store!(@on sqlite: $($test),+);
        on_every_store!(@on redis: $($test),+);
        on_every_store!(@on unix_socket: $($test),+);
        on_every_store!(@on tls_and_acl: $($test),+);
        on_every_store!(@on sentinel: $($test),+);
        on_every_store!(@on cluster: $($test),+);
        on_every_store!(@on valkey: $($test),+);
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
mod redis_access;
mod redis_client;
mod redis_layouts;
mod redis_replicas;
mod redis_server;
mod rig;
mod sqlite_file;
