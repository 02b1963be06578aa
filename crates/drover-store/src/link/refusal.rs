//! Putting a server's errors in words, and telling those that will pass from those that need somebody.

use redis::{ErrorKind, RedisError, RedisResult, Value};

use crate::Error;

pub(super) fn is_redirection(answer: &RedisResult<Value>) -> bool {
    answer.as_ref().is_err_and(|error| matches!(error.code(), Some("MOVED" | "ASK" | "TRYAGAIN")))
}

pub(super) fn is_about_login(error: &RedisError) -> bool {
    matches!(error.code(), Some("WRONGPASS" | "NOAUTH")) || error.kind() == ErrorKind::AuthenticationFailed
}

pub(super) fn no_room(server: &str) -> Error {
    Error::Full(format!("{server} has reached its maxmemory; pushes work again once jobs have drained"))
}

pub(super) fn explain(error: &RedisError, server: &str) -> Error {
    let text = error.to_string();
    let unusable = |fix: &str| Error::Unusable(format!("{server} {fix}"));
    match error.code() {
        Some("OOM") => no_room(server),
        Some("MOVED" | "ASK" | "TRYAGAIN") => Error::Unavailable(format!(
            "{server} is moving the keys to another shard; if this lasts, finish that with `redis-cli --cluster fix`"
        )),
        _ if is_about_login(error) => unusable("wants a valid password; put user:password@ before the host"),
        _ if error.kind() == ErrorKind::RESP3NotSupported => {
            unusable("is too old; Drover needs Redis 7.0 or later, or Valkey")
        }
        code if code == Some("NOPERM")
            || text.contains("The user executing the script")
            || text.contains("ACL failure") =>
        {
            unusable(&format!("denies this user something ({text}); docs/redis.md has the ACL rules that Drover needs"))
        }
        _ if text.contains("cluster support disabled") => unusable("is no cluster; use redis:// for it"),
        _ if text.contains("DB index is out of range") => unusable("has no database with that number"),
        _ if text.contains("UnknownIssuer") => unusable(
            "has a certificate from an authority that this machine does not know; name its PEM file with ?ca=FILE",
        ),
        _ if text.contains("invalid peer certificate") => unusable(&format!("cannot be trusted: {text}")),
        _ if text.contains("CertificateRequired") || text.contains("UnknownCA") => {
            unusable("wants a client certificate that it trusts; name one with ?cert=FILE&key=FILE")
        }
        _ if error.kind() == ErrorKind::InvalidClientConfig => unusable(&format!("cannot be used: {text}")),
        _ => Error::Unavailable(format!("{server}: {text}")),
    }
}
