//! How a Cluster divides keys among its shards.

use std::ops::RangeInclusive;

const COUNT: u16 = 16_384;
pub(super) const ALL: RangeInclusive<u16> = 0..=COUNT - 1;

/// In order, and without overlap.
pub(super) type Slots = Vec<RangeInclusive<u16>>;

/// The part of a key that decides its slot: the text in its first braces, if there is any, or else all of it.
fn hashed(key: &[u8]) -> &[u8] {
    let tag = key.iter().position(|byte| *byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|byte| *byte == b'}')?])
    });
    tag.filter(|tag| !tag.is_empty()).unwrap_or(key)
}

pub(super) fn slot(key: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(hashed(key)) % COUNT
}

/// Text that, put in braces, places another key in the Cluster slot of `key`.
pub fn hash_tag(key: &[u8]) -> Vec<u8> {
    let (own, wanted) = (hashed(key), slot(key));
    if !own.is_empty() && !own.contains(&b'}') {
        return own.to_vec();
    }
    let mut numbers = (0u32..).map(|number| number.to_string().into_bytes());
    numbers.find(|tag| slot(tag) == wanted).expect("every slot has a number")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_shares_the_slot_of_any_key() {
        assert_eq!((slot(b"123456789"), slot(b"a{123456789}{b}")), (0x31C3, 0x31C3));
        for key in ["list", "a{b}c", "a{}b{c}", "}", "{", "{{a}}", ""].map(str::as_bytes) {
            assert_eq!(slot(&[b"x{", &*hash_tag(key), b"}y"].concat()), slot(key));
        }
    }
}
