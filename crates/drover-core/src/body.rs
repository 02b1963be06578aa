use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::seal::{Damaged, seal, unseal};
use crate::{Job, JobId, Json, QueueName, Time};

/// The part of a job that is written once, at its push.
#[derive(Debug, Clone, PartialEq)]
pub struct Body {
    pub created_at: Time,
    /// Without its `id` and `queue`, under which the store keeps it.
    pub job: Job,
    pub lineage: Option<Box<Lineage>>,
}

/// Where a job came from, when another job or a batch brought it about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// The batch that counts this job as a member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<JobId>,
    /// The step before this one in a chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<(QueueName, JobId)>,
    /// That step's result or, for a batch's callback, the batch's tally.
    #[serde(skip_serializing_if = "Json::is_null")]
    pub previous: Json,
}

/// Precedes the payload. The rarer fields are JSON, empty when unused, so that a plain job pays nothing for them.
#[derive(Serialize, Deserialize)]
struct Head<'a> {
    created_at: Time,
    kind: &'a str,
    options: &'a [u8],
    lineage: &'a [u8],
}

impl Body {
    /// The `type` of a job that stands for bytes which could not be read as one.
    pub const UNREADABLE: &str = "(unreadable)";

    pub fn new(job: Job, created_at: Time) -> Self {
        Self { created_at, job: Job { id: None, queue: None, ..job }, lineage: None }
    }

    /// A stand-in that holds `bytes` as its payload: a JSON string, with `\xNN` for what is not UTF-8.
    pub fn unreadable(bytes: &[u8], created_at: Time) -> Self {
        let text: String =
            bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect();
        Self::new(Job { kind: Self::UNREADABLE.into(), payload: Json::text(&text), ..Job::default() }, created_at)
    }

    pub fn batch(&self) -> Option<&JobId> {
        self.lineage.as_ref()?.batch.as_ref()
    }

    /// The result of the step before in a chain, or the tally of the batch that this job is a callback of.
    pub fn previous(&self) -> Option<&Json> {
        self.lineage
            .as_ref()
            .filter(|lineage| lineage.after.is_some() || !lineage.previous.is_null())
            .map(|lineage| &lineage.previous)
    }

    pub fn encode(mut self) -> Vec<u8> {
        let kind = std::mem::take(&mut self.job.kind);
        let payload = std::mem::take(&mut self.job.payload);
        let options = if self.job == Job::default() { Vec::new() } else { to_json(&self.job) };
        let lineage = self.lineage.as_ref().map(to_json).unwrap_or_default();
        let head = Head { created_at: self.created_at, kind: &kind, options: &options, lineage: &lineage };
        seal(16 + kind.len() + options.len() + lineage.len() + payload.as_bytes().len(), |record| {
            let mut record = postcard::to_extend(&head, record).expect("a head has only numbers and strings");
            record.extend_from_slice(payload.as_bytes());
            record
        })
    }

    pub fn decode(record: &Bytes) -> Result<Self, Damaged> {
        let (head, payload) = postcard::take_from_bytes::<Head>(unseal(record)?).map_err(|_| Damaged)?;
        let mut job: Job = from_json(head.options)?;
        job.kind = head.kind.into();
        job.payload = Json::trusted(record.slice_ref(payload));
        Ok(Self { created_at: head.created_at, job, lineage: from_json(head.lineage)? })
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a job's fields are all plain JSON")
}

fn from_json<'a, T: Deserialize<'a> + Default>(json: &'a [u8]) -> Result<T, Damaged> {
    if json.is_empty() { Ok(T::default()) } else { serde_json::from_slice(json).map_err(|_| Damaged) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_json;

    #[test]
    fn a_body_reads_back_whole() {
        let json =
            br#"{"type":"a","payload":{"b":1.0,"a":{}},"priority":-3,"run_at":1700000000.5,"max_retries":"forever",
            "backoff":[{"wait":1.5}],"timeout":"none","unique":"u","lane":"l","then":[{"type":"b","payload":[1.0]}]}"#;
        let mut body = Body::new(parse_json(json).unwrap(), Time(5));
        let after = Some((QueueName::default(), JobId::generate()));
        body.lineage = Some(Box::new(Lineage { batch: Some(JobId::generate()), after, previous: Json::text("x") }));
        assert_eq!(Body::decode(&body.clone().encode().into()), Ok(body));
    }

    #[test]
    fn any_changed_or_missing_byte_is_noticed() {
        let record = Body::new(Job::new("email", &[1, 2]).unwrap(), Time(5)).encode();
        for index in 0..record.len() {
            let mut changed = record.clone();
            changed[index] ^= 1;
            assert_eq!(Body::decode(&changed.into()), Err(Damaged));
            assert_eq!(Body::decode(&record[..index].to_vec().into()), Err(Damaged));
        }
    }
}
