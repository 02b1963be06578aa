//! A queue's records and follow-ups.

use bytes::Bytes;

use super::reads::read_bytes;
use super::session::Session;
use crate::place::Budget;
use crate::{BATCH_JOBS, FollowUp, Result, Wake};

impl Session<'_> {
    pub fn record(&self, key: &str) -> Result<Option<Bytes>> {
        let select = "SELECT value FROM records WHERE queue = ? AND key = ?";
        self.select_one(select, (self.queue.number, key), |row| read_bytes(row, 0))
    }

    pub fn records(&self, after: &str, limit: usize) -> Result<Vec<(String, Bytes)>> {
        let select = "SELECT key, value FROM records WHERE queue = ? AND key > ? ORDER BY key LIMIT +?";
        let range = (self.queue.number, after, limit.min(BATCH_JOBS));
        self.select_all(select, range, |row| Ok((row.get(0)?, read_bytes(row, 1)?)))
    }

    pub fn set_record(&self, key: &str, value: Option<&[u8]>) -> Result<()> {
        let queue = self.queue.number;
        match value {
            Some(value) => self.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (queue, key, value))?,
            None => self.execute("DELETE FROM records WHERE queue = ? AND key = ?", (queue, key))?,
        };
        Ok(())
    }

    pub fn add_follow_ups(&mut self, follow_ups: &[Bytes]) -> Result<()> {
        for content in follow_ups {
            self.queue.meta.follow_ups_added += 1;
            let row = (self.queue.number, self.queue.meta.follow_ups_added, &**content);
            self.execute("INSERT INTO follow_ups VALUES (?, ?, ?)", row)?;
            self.wake(Wake::FollowUps);
        }
        Ok(())
    }

    pub fn follow_ups(&mut self, delivered: u64) -> Result<Vec<FollowUp>> {
        let meta = &mut self.queue.meta;
        meta.follow_ups_dropped = delivered.clamp(meta.follow_ups_dropped, meta.follow_ups_added);
        self.execute("DELETE FROM follow_ups WHERE queue = ? AND number <= ?", (self.queue.number, delivered))?;

        let mut select =
            self.connection.prepare_cached("SELECT number, content FROM follow_ups WHERE queue = ? ORDER BY number")?;
        let mut rows = select.query([self.queue.number])?;
        let (mut page, mut budget) = (Vec::new(), Budget::default());
        while page.len() < BATCH_JOBS
            && let Some(row) = rows.next()?
            && let content = read_bytes(row, 1)?
            && budget.admits(content.len())
        {
            page.push(FollowUp { number: row.get(0)?, content });
        }
        Ok(page)
    }
}
