use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use redis::IntoConnectionInfo;
use url::Url;

/// Which store to use. Neither `Display` nor `Debug` shows a password.
#[derive(Clone, PartialEq, Eq)]
pub enum StoreUrl {
    /// `sqlite://jobs.db` or `sqlite:///var/lib/jobs.db`
    Sqlite(PathBuf),
    /// `redis://[user:password@]host[:port][/db]` or `redis+unix:///path[?db=0&pass=…]`
    Redis(Url),
}

impl FromStr for StoreUrl {
    type Err = String;

    // No error repeats the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            Some(("sqlite", "")) => Err("sqlite:// needs the path of a file, as in sqlite://jobs.db".into()),
            Some(("sqlite", path)) => Ok(Self::Sqlite(path.into())),
            Some(("redis" | "redis+unix", _)) => {
                let invalid = |why: &dyn fmt::Display| {
                    format!("is not a valid Redis URL ({why}); write redis://[user:password@]host[:port][/db]")
                };
                let url = Url::parse(text).map_err(|error| invalid(&error))?;
                url.clone().into_connection_info().map_err(|error| invalid(&error))?;
                Ok(Self::Redis(url))
            }
            _ => Err("is not a store that Drover knows; use sqlite, redis://host:port or redis+unix:///path".into()),
        }
    }
}

/// The URL without its credentials, which may be in the query too.
pub(crate) fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::Redis(url) => f.write_str(&without_secrets(url)),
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
