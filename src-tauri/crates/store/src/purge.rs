//! Removing logs for good. A row with no id stays in a log's place, and names it in the ledger's sums.

use std::collections::HashSet;

use rusqlite::Connection;
use study::{Result, Status, StorageContext};

use crate::events::all_keys;
use crate::projection::is_hash;
use crate::upkeep::column;
use crate::{Change, Store};

const REMOVING: &str = "remove a file";

impl Store {
    /// The hashes and attachments that these logs name, and no others do.
    pub fn files_only_of(&self, ids: &[String]) -> Result<Vec<String>> {
        let sql = "WITH these AS (SELECT key FROM logs WHERE id IN (SELECT value FROM json_each(?)))
                   SELECT DISTINCT name FROM files AS own WHERE log IN these
                       AND NOT EXISTS (SELECT 1 FROM files WHERE name = own.name AND log NOT IN these)";
        self.database.read(|connection| column(connection, sql, [serde_json::json!(ids).to_string()]))
    }

    /// Deletes a run and its plan in one commit. `remove_unused_files` and `scrub` must follow.
    pub async fn delete_logs(&self, run: &str, ids: &[String]) -> Result<()> {
        let logs = ids.iter().map(|id| self.log_key(id)).collect::<Result<Vec<_>>>()?;
        let run_id = run.to_owned();
        self.writer.write(move |it| logs.into_iter().try_for_each(|log| delete_log(it, log, &run_id))).await?;
        self.announce(Change { id: run.to_owned(), status: Status::Cancelled, state_changed: true });
        Ok(())
    }

    /// Removes the files that no log names. False if one of `doomed`, which a deleted log named, had to stay for now:
    /// it was stored a second time, perhaps by work that has yet to commit.
    pub fn remove_unused_files(&self, doomed: &[String]) -> Result<bool> {
        let doomed: HashSet<_> = doomed.iter().collect();
        self.blobs.while_still(|root, unrecorded| {
            let named = self.database.read(|it| column::<String>(it, "SELECT DISTINCT name FROM files", []))?;
            let (named, mut is_done) = (HashSet::<String>::from_iter(named), true);
            let damaged = std::fs::read_dir(root.with_file_name("damaged")).into_iter().flatten();
            for entry in std::fs::read_dir(root).storage(REMOVING)?.chain(damaged) {
                let entry = entry.storage(REMOVING)?;
                let name = entry.file_name().to_string_lossy().into_owned();
                match (unrecorded.files.get(&name), doomed.contains(&name)) {
                    _ if named.contains(&name) || !is_hash(&name) => {}
                    (None, _) | (Some((_, false)), true) => std::fs::remove_file(entry.path()).storage(REMOVING)?,
                    (Some(_), is_doomed) => is_done &= !is_doomed,
                }
            }
            Ok(is_done)
        })
    }

    /// Rewrites the text index and the database, and empties its journal, so that no trace of a deleted log is left.
    pub fn scrub(&self) -> Result<()> {
        self.database.remove_old_copies()?;
        let connection = self.database.writer();
        let rewrite = || {
            connection.execute_batch("INSERT INTO event_text (event_text) VALUES ('optimize'); VACUUM;")?;
            // Each try waits a few seconds for those who are still reading the old pages.
            while connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))? {}
            connection.execute_batch("UPDATE logs SET status = 'PURGED' WHERE status = 'PURGING'")
        };
        rewrite().storage("clear the database's free pages")
    }

    /// Completes a purge that a crash cut off.
    pub(crate) fn finish_purges(&self) -> Result<()> {
        if self.database.read(|it| it.prepare("SELECT 1 FROM logs WHERE status = 'PURGING'")?.exists([]))? {
            self.remove_unused_files(&[])?;
            self.scrub()?;
        }
        Ok(())
    }
}

fn delete_log(connection: &Connection, log: i64, run_id: &str) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM events WHERE key BETWEEN ? AND ?", all_keys(log))?;
    connection.execute("DELETE FROM event_text WHERE rowid BETWEEN ? AND ?", all_keys(log))?;
    connection.execute("DELETE FROM files WHERE log = ?", [log])?;
    connection.execute("DELETE FROM items WHERE log = ?", [log])?;
    let sql = "UPDATE logs SET id = NULL, is_run = NULL, status = 'PURGING', busy = 0, title = '', counts = '',
                   state = json_object('purged', id, 'run_id', ?, 'objective', 'A purged study')
               WHERE key = ?";
    connection.execute(sql, (run_id, log)).map(drop)
}
