//! Unique keys.
//!
//! Keys come in no order, so deleting one at every job's end would write a page for each job. A row instead counts only
//! while the job that it names is unfinished, and upkeep deletes the spent ones in order, once most are.

use drover_core::JobId;

use super::session::Session;
use crate::Result;

/// Whether the row of `uniques` names an unfinished job that has its key. The states from 5 on are the ended ones.
macro_rules! is_held {
    () => {
        "EXISTS (SELECT 1 FROM jobs LEFT JOIN slots USING (job)
                 WHERE jobs.id = uniques.id AND jobs.queue = uniques.queue AND jobs.unique_key = uniques.unique_key
                   AND placed AND coalesce(slots.state, jobs.state) < 5)"
    };
}

impl Session<'_> {
    /// Returns the job that holds the key, if there is one.
    pub fn take_key(&mut self, key: &str, id: &JobId) -> Result<Option<JobId>> {
        let (queue, row) = (self.queue.number, (self.queue.number, key, id.packed()));
        if self.execute("INSERT OR IGNORE INTO uniques VALUES (?, ?, ?)", row)? == 0 {
            let select = concat!("SELECT id FROM uniques WHERE queue = ? AND unique_key = ? AND ", is_held!());
            if let Some(holder) = self.select_one(select, (queue, key), |row| row.get::<_, Vec<u8>>(0))? {
                return Ok(Some(JobId::unpack(&holder)));
            }
            self.execute("INSERT OR REPLACE INTO uniques VALUES (?, ?, ?)", row)?;
            self.queue.meta.spent_keys -= 1;
        }
        self.queue.meta.held_keys += 1;
        Ok(None)
    }

    pub fn release_key(&mut self) {
        self.queue.meta.held_keys -= 1;
        self.queue.meta.spent_keys += 1;
    }

    /// Looks at up to `limit` keys, if a sweep is under way or due. Says whether it has further to go.
    pub fn sweep_keys(&mut self, limit: usize) -> Result<bool> {
        let is_due = self.queue.meta.spent_keys > 4 * self.queue.meta.held_keys;
        let Some(after) = self.queue.keys_swept_to.take().or_else(|| is_due.then(String::new)) else {
            return Ok(false);
        };
        let select = "SELECT unique_key FROM uniques WHERE queue = ? AND unique_key > ? ORDER BY unique_key LIMIT +?";
        let mut keys = self.select_all(select, (self.queue.number, &after, limit), |row| row.get::<_, String>(0))?;
        let delete =
            concat!("DELETE FROM uniques WHERE queue = ? AND unique_key > ? AND unique_key <= ? AND NOT ", is_held!());
        self.queue.meta.spent_keys -= self.execute(delete, (self.queue.number, &after, keys.last()))? as u64;
        self.queue.keys_swept_to = if keys.len() == limit { keys.pop() } else { None };
        Ok(self.queue.keys_swept_to.is_some())
    }
}
