//! A checksum in front of each stored record, so that a damaged one is never taken for a job.

use bytes::Bytes;

const CHECKSUM_BYTES: usize = 4;

/// A stored record that does not read back as it was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the job's stored record is damaged and cannot be read")]
pub struct Damaged;

/// The bytes that `write` appends to its argument, behind their checksum.
pub(crate) fn seal(capacity: usize, write: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut record = Vec::with_capacity(CHECKSUM_BYTES + capacity);
    record.resize(CHECKSUM_BYTES, 0);
    let mut record = write(record);
    let (checksum, content) = record.split_at_mut(CHECKSUM_BYTES);
    checksum.copy_from_slice(&crc32fast::hash(content).to_le_bytes());
    record
}

pub(crate) fn unseal(record: &Bytes) -> Result<&[u8], Damaged> {
    let (checksum, content) = record.split_first_chunk::<CHECKSUM_BYTES>().ok_or(Damaged)?;
    if u32::from_le_bytes(*checksum) == crc32fast::hash(content) { Ok(content) } else { Err(Damaged) }
}
