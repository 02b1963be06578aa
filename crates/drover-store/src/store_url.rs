use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::RedisUrl;
use crate::redis_url::SCHEMES;

/// Which store to use. Neither `Display` nor `Debug` shows a password.
#[derive(Clone, PartialEq, Eq)]
pub enum StoreUrl {
    /// `sqlite://jobs.db` or `sqlite:///var/lib/jobs.db`
    Sqlite(PathBuf),
    Redis(RedisUrl),
}

impl FromStr for StoreUrl {
    type Err = String;

    // No error repeats the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            Some(("sqlite", "")) => Err("sqlite:// needs the path of a file, as in sqlite://jobs.db".into()),
            Some(("sqlite", path)) => Ok(Self::Sqlite(path.into())),
            Some((scheme, _)) if scheme.trim_start().starts_with("redis") => text.parse().map(Self::Redis),
            _ => Err(format!("is not a store that Drover knows; use sqlite, {SCHEMES}")),
        }
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::Redis(url) => url.fmt(f),
        }
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_never_shown() {
        let shown = |text: &str| text.parse::<StoreUrl>().map_or_else(|error| error, |url| format!("{url} {url:?}"));
        assert_eq!(shown("redis://me:secret@host:1/2"), "redis://host:1/2 redis://host:1/2");
        for text in
            ["redis+unix:///r.sock?pass=secret", "redis://:secret@host:port", "redis://:secret@h/x", "x://secret"]
        {
            assert!(!shown(text).contains("secret"), "{}", shown(text));
        }
    }
}
