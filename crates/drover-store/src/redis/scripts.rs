//! The Lua scripts, each joined from the files that it needs.
//!
//! A full Redis refuses a script that has no flags. All but the one for pushes may run then, or it could never drain.

use std::sync::LazyLock;

pub(super) struct Script {
    pub source: &'static str,
    pub hash: String,
    /// Whether it needs its queue to have been declared.
    pub changes: bool,
}

impl Script {
    fn new(source: &'static str) -> Self {
        let changes = !source.starts_with("#!lua flags=no-writes");
        Self { source, hash: redis::Script::new(source).get_hash().into(), changes }
    }
}

macro_rules! scripts {
    ($($name:ident = $flags:literal $(, $file:literal)+;)+) => {$(
        pub(super) static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new(concat!("#!lua", $flags, "\n", $(include_str!(concat!("lua/", $file, ".lua"))),+)));
    )+};
}

scripts! {
    ENQUEUE = "", "queue", "runs", "place", "lanes", "admission", "enqueue";
    ENQUEUE_ESSENTIAL = " flags=allow-oom", "queue", "runs", "place", "lanes", "admission", "enqueue";
    EXCHANGE = " flags=allow-oom", "queue", "runs", "place", "lanes", "admission", "moves", "limits", "exchange";
    APPLY = " flags=allow-oom", "queue", "runs", "place", "lanes", "admission", "moves", "apply";
    MAINTAIN = " flags=allow-oom", "queue", "runs", "place", "maintain";
    FORGET = " flags=allow-oom", "queue", "forget";
    FOLLOW_UPS = " flags=allow-oom", "queue", "follow_ups";
    SET_PAUSED = " flags=allow-oom", "queue", "set_paused";
    JOBS = " flags=no-writes", "queue", "jobs";
    PAGE = " flags=no-writes", "queue", "runs", "page";
    RECORDS = " flags=no-writes", "queue", "records";
    STATS = " flags=no-writes", "queue", "limits", "stats";
    REGISTER = " flags=allow-oom", "register";
    INITIALISE = " flags=allow-oom", "initialise";
}
