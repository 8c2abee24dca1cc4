//! A copy of the database as of one commit, and taking logs back from one.

use std::path::{Path, PathBuf};

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};
use serde::de::DeserializeOwned;
use study::{Code, Failure, Result, StorageContext};

use crate::Store;
use crate::database::connect;
use crate::events::{all_keys, event_key};
use crate::log::INSERT_EVENT;
use crate::projection::{is_hash, rebuild};
use crate::upkeep::{column, damage, log_ids};
use crate::views::parse;

const READING: &str = "read the copy of the database";
const ADD_TO_LEDGER: &str = "INSERT OR IGNORE INTO ledger VALUES (?, ?, ?, ?, ?)";

pub struct Snapshot {
    path: PathBuf,
}

impl Snapshot {
    /// Migrates an older format, and refuses a newer or a damaged one.
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(findings) = damage(&connect(path, true)?).storage(READING)? {
            let message = format!("The copy of the database is damaged: {findings}");
            return Err(Failure::new(Code::ArtifactCorrupt, message, "Check the disk, and use another copy."));
        }
        Ok(Self { path: path.to_owned() })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&connect(&self.path, true)?).storage(READING)
    }

    pub fn log_ids(&self) -> Result<Vec<String>> {
        self.read(log_ids)
    }

    /// Each log's id and state, the newest first.
    pub fn states<T: DeserializeOwned>(&self) -> Result<Vec<(String, T)>> {
        let sql = "SELECT id, state FROM logs WHERE id IS NOT NULL ORDER BY key DESC";
        self.read(|it| it.prepare(sql)?.query_map([], |row| Ok((row.get(0)?, parse(row, 1)?)))?.collect())
    }

    /// The hashes that these logs name.
    pub fn hashes(&self, ids: &[String]) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM files JOIN logs ON key = log WHERE id IN (SELECT value FROM json_each(?))";
        let names: Vec<String> = self.read(|it| column(it, sql, [serde_json::json!(ids).to_string()]))?;
        Ok(names.into_iter().filter(|name| is_hash(name)).collect())
    }

    /// A log with its conversation and all of that conversation's runs, the oldest first.
    pub fn family_of(&self, id: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM logs WHERE id = ?1
                   OR state ->> 'plan_id' = (SELECT state ->> 'plan_id' FROM logs WHERE id = ?1) ORDER BY key";
        self.read(|connection| column(connection, sql, [id]))
    }
}

impl Store {
    /// Commits go on meanwhile, except on a network file system.
    pub fn snapshot(&self, to: &Path) -> Result<Snapshot> {
        let copy = |it: &Connection| Ok(it.execute("VACUUM INTO ?", [to.to_string_lossy()]));
        self.database.read(copy)?.storage("copy the database")?;
        Snapshot::open(to)
    }

    /// Adds a log that this store lacks, in one commit.
    pub async fn import_log(&self, from: &Snapshot, id: &str) -> Result<()> {
        let (from, owned_id) = (connect(&from.path, true)?, id.to_owned());
        self.writer.write_alone(move |connection| import_log(&from, connection, &owned_id)).await?;
        self.announce_state(id)
    }

    /// Adds what belongs to none of its logs: the rest of the ledger, and the looks of runs that had been purged.
    pub async fn import_remainder(&self, from: &Snapshot) -> Result<()> {
        let from = connect(&from.path, true)?;
        self.writer.write_alone(move |connection| import_remainder(&from, connection)).await
    }
}

/// Runs `insert` with each row that `select` gives.
fn copy_rows(
    (from, select): (&Connection, &str),
    parameters: impl rusqlite::Params,
    (to, insert): (&Connection, &str),
) -> rusqlite::Result<()> {
    let (mut select, mut insert) = (from.prepare(select)?, to.prepare(insert)?);
    let (width, mut rows) = (select.column_count(), select.query(parameters)?);
    while let Some(row) = rows.next()? {
        let values = (0..width).map(|index| row.get(index)).collect::<Result<Vec<Value>, _>>()?;
        insert.execute(params_from_iter(values))?;
    }
    Ok(())
}

fn import_log(from: &Connection, to: &Connection, id: &str) -> rusqlite::Result<()> {
    let (theirs, archived): (i64, bool) =
        from.query_row("SELECT key, archived FROM logs WHERE id = ?", [id], |row| row.try_into())?;
    let sql = "INSERT INTO logs (id, archived, status, busy, title, counts, state) VALUES (?, ?, '', 0, '', '', '')";
    to.execute(sql, (id, archived))?;
    let (log, [first, last]) = (to.last_insert_rowid(), all_keys(theirs));
    let select = "SELECT key + ?, time_ms, marks, type, level, summary, data FROM events WHERE key BETWEEN ? AND ?";
    copy_rows((from, select), [event_key(log, 0) - event_key(theirs, 0), first, last], (to, INSERT_EVENT))?;
    rebuild(to, id, log)?;
    copy_rows((from, "SELECT * FROM ledger WHERE log = ?"), [id], (to, ADD_TO_LEDGER))
}

fn import_remainder(from: &Connection, to: &Connection) -> rusqlite::Result<()> {
    copy_rows((from, "SELECT * FROM looks"), [], (to, "INSERT OR IGNORE INTO looks VALUES (?, ?)"))?;
    copy_rows((from, "SELECT * FROM ledger"), [], (to, ADD_TO_LEDGER))?;
    let purged = "INSERT INTO logs (status, busy, title, counts, state) SELECT 'PURGED', 0, '', '', ?1
                  WHERE NOT EXISTS (SELECT 1 FROM logs WHERE id = ?1 ->> 'purged' OR (id IS NULL AND state = ?1))";
    copy_rows((from, "SELECT state FROM logs WHERE id IS NULL"), [], (to, purged))
}
