use std::fmt;
use std::str::FromStr;

use bytesize::ByteSize;

use crate::limits::excerpt;
use crate::scalar::scalar_serde;

/// A number of bytes as users write it. `"256M"` means 256 MiB, as in php.ini.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let binary = if text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']) { "iB" } else { "" };
        format!("{text}{binary}")
            .parse::<ByteSize>()
            .map(|size| Self(size.as_u64()))
            .map_err(|_| format!(r#"{} is not a size; write it like "256M" or "1GiB""#, excerpt(text)))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ByteSize(self.0).display().iec().fmt(f)
    }
}

scalar_serde!(Size, r#"a size such as "256M""#);

impl serde::Serialize for Size {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_letter_is_binary() {
        for (text, bytes) in [("256M", 256 << 20), ("1 g", 1 << 30), ("64MiB", 64 << 20), ("2KB", 2000), ("17", 17)] {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
        assert!("lots".parse::<Size>().is_err());
    }
}
