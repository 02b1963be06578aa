//! The URLs of Redis deployments. No error repeats a URL's text, which may hold a password.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer};

pub(crate) const SCHEMES: &str = "redis://, rediss://, redis+unix://, redis+sentinel:// or redis+cluster://";
const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// Where a Redis is, and how to be let in. Neither `Display` nor `Debug` shows a password.
///
/// ```text
/// redis[s]://[user:password@]host[:port][/db]
/// redis+unix://[user:password@]/path[?db=0]
/// redis[s]+sentinel://[user:password@]host[:port],host[:port]/master[/db]
/// redis[s]+cluster://[user:password@]host[:port],host[:port]
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct RedisUrl(pub(crate) Box<Parts>);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Parts {
    shown: String,
    pub layout: Layout,
    /// Of the server, the sentinels, or some of the cluster's nodes.
    pub addresses: Vec<Address>,
    pub database: u16,
    pub login: Login,
    pub tls: Option<Tls>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Layout {
    Standalone,
    Sentinel { master: String, login: Login },
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

/// PEM files.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Tls {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl RedisUrl {
    /// Makes the paths of its certificates relative to `root`.
    #[must_use]
    pub fn rooted_at(&self, root: &Path) -> Self {
        let mut url = self.clone();
        let paths = url.0.tls.iter_mut().flat_map(|tls| [&mut tls.ca, &mut tls.cert, &mut tls.key]);
        paths.flatten().for_each(|path| *path = root.join(&*path));
        url
    }

    /// Whether both lead to the same memory, as whichever user and in whichever database.
    pub fn is_same_server(&self, other: &Self) -> bool {
        let alike = match (&self.0.layout, &other.0.layout) {
            (Layout::Sentinel { master, .. }, Layout::Sentinel { master: other, .. }) => master == other,
            (layout, other) => layout == other,
        };
        alike && self.0.addresses.iter().any(|address| other.0.addresses.contains(address))
    }

    /// Whether it names a deployment that replaces a failed primary with a replica.
    pub fn fails_over(&self) -> bool {
        self.0.layout != Layout::Standalone
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.0.layout == Layout::Cluster
    }
}

impl FromStr for RedisUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let form = match scheme {
            "redis" | "rediss" => "host[:port][/db]",
            "redis+unix" => "/path[?db=0]",
            "redis+sentinel" | "rediss+sentinel" => "host:port,host:port/master[/db]",
            "redis+cluster" | "rediss+cluster" => "host:port,host:port",
            _ => return Err(format!("is not a Redis URL; it must start with {SCHEMES}")),
        };
        let parts = Parts::parse(scheme, rest);
        let parts =
            parts.map_err(|why| format!("is not a valid Redis URL ({why}); write {scheme}://[user:password@]{form}"));
        Ok(Self(Box::new(parts?)))
    }
}

impl Parts {
    fn parse(scheme: &str, rest: &str) -> Result<Self, &'static str> {
        let (rest, query) = split_query(rest);
        // At the last `@`, so that a password from the environment works without being percent-encoded.
        let (login, place) = rest.rsplit_once('@').filter(|_| !rest.starts_with('/')).unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        let mut parts = Self {
            shown: format!("{scheme}://{place}"),
            layout: Layout::Standalone,
            addresses: Vec::new(),
            database: 0,
            login: Login { user: decoded(user)?, password: decoded(password)? },
            tls: scheme.starts_with("rediss").then(Tls::default),
        };
        parts.locate(scheme.split_once('+').map(|(_, kind)| kind), place)?;
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            parts.set(name, decoded(value)?)?;
        }
        match &parts {
            Self { login: Login { user: Some(_), password: None }, .. } => Err("it has a user but no password"),
            Self { tls: Some(tls), .. } if tls.cert.is_some() != tls.key.is_some() => Err("cert and key go together"),
            Self { layout: Layout::Cluster, database: 1.., .. } => Err("a cluster has only database 0"),
            _ => Ok(parts),
        }
    }

    fn locate(&mut self, kind: Option<&str>, place: &str) -> Result<(), &'static str> {
        let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
        let (mut database, mut default_port) = (path.trim_end_matches('/'), REDIS_PORT);
        match kind {
            Some("unix") => {
                let path = decoded(place)?.filter(|_| hosts.is_empty()).ok_or("the socket's path must be absolute")?;
                self.addresses.push(Address::Unix(path.into()));
                return Ok(());
            }
            Some("sentinel") => {
                let master;
                (master, database) = database.split_once('/').unwrap_or((database, ""));
                let master = decoded(master)?.ok_or("the master's name is missing")?;
                (self.layout, default_port) = (Layout::Sentinel { master, login: Login::default() }, SENTINEL_PORT);
            }
            Some(_) => self.layout = Layout::Cluster,
            None if hosts.contains(',') => return Err("several hosts need redis+sentinel:// or redis+cluster://"),
            None => {}
        }
        self.addresses =
            hosts.split(',').map(|host| Address::parse(host.trim(), default_port)).collect::<Result<_, _>>()?;
        self.set("db", decoded(database)?)
    }

    fn set(&mut self, option: &str, value: Option<String>) -> Result<(), &'static str> {
        match (option, &mut self.tls, &mut self.layout) {
            ("db", ..) => {
                self.database = value.map_or(Ok(0), |db| db.parse()).map_err(|_| "the database must be a number")?;
            }
            ("user", ..) => self.login.user = value,
            ("password" | "pass", ..) => self.login.password = value,
            ("ca", Some(tls), _) => tls.ca = value.map(PathBuf::from),
            ("cert", Some(tls), _) => tls.cert = value.map(PathBuf::from),
            ("key", Some(tls), _) => tls.key = value.map(PathBuf::from),
            ("ca" | "cert" | "key", None, _) => {
                return Err("ca, cert and key are for TLS, whose schemes start with rediss");
            }
            ("sentinel_user", _, Layout::Sentinel { login, .. }) => login.user = value,
            ("sentinel_password", _, Layout::Sentinel { login, .. }) => login.password = value,
            _ => {
                return Err("it has an unknown option; there are db, user, password, ca, cert and key, \
                            and for Sentinel sentinel_user and sentinel_password");
            }
        }
        Ok(())
    }
}

/// The query starts at the first `?name=`. Any other `?` may be part of a password.
fn split_query(text: &str) -> (&str, &str) {
    let starts_option = |rest: &str| {
        let after_name = rest.trim_start_matches(|letter: char| letter.is_ascii_lowercase() || letter == '_');
        !rest.contains('@') || (after_name.len() < rest.len() && after_name.starts_with('='))
    };
    let mut splits = text.match_indices('?').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(_, rest)| starts_option(rest)).unwrap_or((text, ""))
}

/// `None` for empty text, which is what a variable with no value leaves.
fn decoded(text: &str) -> Result<Option<String>, &'static str> {
    let text = percent_decode_str(text).decode_utf8().map_err(|_| "a % in it has to be written as %25")?;
    Ok(Some(text.into_owned()).filter(|text| !text.is_empty()))
}

impl Address {
    fn parse(text: &str, default_port: u16) -> Result<Self, &'static str> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| "the port must be a number up to 65535")?),
            None => (text, default_port),
        };
        let is_name = |host: &&str| {
            !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let host = ipv6.filter(|host| host.parse::<std::net::Ipv6Addr>().is_ok()).or(Some(host).filter(is_name));
        Ok(Self::Tcp(host.ok_or("a host is missing or misspelt")?.into(), port))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.shown)
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<'de> Deserialize<'de> for RedisUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests;
