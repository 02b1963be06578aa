use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

use crate::limits::{KEY_BYTES, NAME_BYTES, excerpt};

/// Checks the name of an application, queue, pool, process, schedule, source or alert.
pub fn check_name(name: &str) -> Result<(), String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte);
    if name.is_empty() || name.len() > NAME_BYTES || !name.bytes().all(allowed) {
        return Err(format!("{} is not a valid name; use 1 to {NAME_BYTES} of A-Z a-z 0-9 _ . : -", excerpt(name)));
    }
    Ok(())
}

/// Checks an id, type, unique key or lane.
pub(crate) fn check_key(key: &str) -> Result<(), String> {
    if key.is_empty() {
        Err("must not be empty".into())
    } else if key.len() > KEY_BYTES {
        Err(format!("is {} bytes long; the limit is {KEY_BYTES}", key.len()))
    } else if key.chars().any(char::is_control) {
        Err(format!("{} has a control character; use plain text", excerpt(key)))
    } else {
        Ok(())
    }
}

/// A valid queue name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "CompactString")]
pub struct QueueName(CompactString);

impl QueueName {
    const INTERNAL: char = '~';

    /// A scope for Drover's own records. No user can spell its name, and it is not listed as a queue.
    pub fn internal(name: &'static str) -> Self {
        Self(format_compact!("{}{name}", Self::INTERNAL))
    }

    /// A name read back from a store, which was checked on its way in.
    pub fn stored(name: &str) -> Self {
        Self(name.into())
    }

    pub fn is_internal(&self) -> bool {
        self.0.starts_with(Self::INTERNAL)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for QueueName {
    fn default() -> Self {
        Self(CompactString::const_new("default"))
    }
}

impl TryFrom<CompactString> for QueueName {
    type Error = String;

    fn try_from(name: CompactString) -> Result<Self, String> {
        check_name(&name).map(|()| Self(name))
    }
}

impl FromStr for QueueName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        CompactString::from(name).try_into()
    }
}

impl Borrow<str> for QueueName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
