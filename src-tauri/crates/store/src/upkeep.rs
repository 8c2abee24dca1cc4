//! Checking the database, rebuilding views, and finding failures across logs.

use jiff::Timestamp;
use rusqlite::Connection;
use sha2::{Digest, Sha256};
use study::{Artifact, Candidate, Failure, Job, ModelCall, PlanState, Result, RunState, Status};
use utoipa::OpenApi;

use crate::events::timestamp;
use crate::projection::{Projection, rebuild};
use crate::views::parse;
use crate::{Change, Store};

/// A failure in some log.
pub struct Occurrence {
    pub log: String,
    pub time: Timestamp,
    /// The type of the event that holds it.
    pub kind: String,
    pub failure: Failure,
}

pub(crate) fn column<T: rusqlite::types::FromSql>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_map(parameters, |row| row.get(0))?.collect()
}

pub(crate) fn log_ids(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    column(connection, "SELECT id FROM logs WHERE id IS NOT NULL ORDER BY key", [])
}

/// What SQLite finds wrong with a file's structure.
pub(crate) fn damage(connection: &Connection) -> rusqlite::Result<Option<String>> {
    let findings: Vec<String> = column(connection, "PRAGMA quick_check(3)", [])?;
    Ok((findings != ["ok"]).then(|| findings.join(" ")))
}

/// Changes whenever the JSON that the views hold changes its shape.
fn shape_of_views() -> i32 {
    #[derive(OpenApi)]
    #[openapi(components(schemas(RunState, PlanState, Job, ModelCall, Candidate, Artifact)))]
    struct Views;
    let hash = Sha256::digest(serde_json::json!(Views::openapi().components).to_string());
    i32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]])
}

impl Store {
    /// Folds every log again if another version wrote its views, so that only a change to events needs a migration.
    pub(crate) fn renew_views(&self) -> rusqlite::Result<()> {
        let (mut connection, shape) = (self.database.writer(), shape_of_views());
        if connection.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0))? == shape {
            return Ok(());
        }
        let transaction = connection.transaction()?;
        for id in log_ids(&transaction)? {
            let log = transaction.query_row("SELECT key FROM logs WHERE id = ?", [&id], |row| row.get(0))?;
            match Projection::afresh(&transaction, &id, log) {
                Ok(projection) => drop(projection.write(&transaction)?),
                // The cause could quote the event. `repair` gives it.
                Err(_) => tracing::error!("the events of {id} cannot be read"),
            }
        }
        transaction.pragma_update(None, "application_id", shape)?;
        transaction.commit()
    }

    /// Of every plan and run, archived or not, the oldest first.
    pub fn log_ids(&self) -> Result<Vec<String>> {
        self.database.read(log_ids)
    }

    /// Lets go of the database's files, for good.
    pub fn close(&self) -> Result<()> {
        self.database.close()
    }

    pub fn damage(&self) -> Result<Option<String>> {
        self.database.read(damage)
    }

    /// Of the runs, or else of the conversations.
    pub fn count_by_status(&self, runs: bool) -> Result<Vec<(String, u32)>> {
        let sql = "SELECT status, count(*) FROM logs WHERE is_run = ? GROUP BY status";
        self.database.read(|it| it.prepare(sql)?.query_map([runs], |row| row.try_into())?.collect())
    }

    /// The hashes that a log names, and the ids of its attachments.
    pub fn files_of(&self, id: &str) -> Result<Vec<String>> {
        let log = self.log_key(id)?;
        self.database.read(|connection| column(connection, "SELECT name FROM files WHERE log = ?", [log]))
    }

    /// Whether a log's views are what its events come to.
    pub fn has_true_views(&self, id: &str) -> Result<bool> {
        let log = self.log_key(id)?;
        self.database.read(|connection| {
            let _one_moment = connection.unchecked_transaction()?;
            Projection::afresh(connection, id, log)?.is_stored(connection, log)
        })
    }

    pub async fn rebuild_views(&self, id: &str) -> Result<()> {
        let (log, owned_id) = (self.log_key(id)?, id.to_owned());
        self.writer.write_alone(move |connection| rebuild(connection, &owned_id, log)).await?;
        self.announce_state(id)
    }

    pub(crate) fn announce_state(&self, id: &str) -> Result<()> {
        let status: Status = self.log_field(id, "json_quote(status)", |row| parse(row, 0))?;
        self.announce(Change { id: id.to_owned(), status, state_changed: true });
        Ok(())
    }

    /// The newest first. What was ended because it was no longer wanted has not failed.
    pub fn failures(&self, since: Timestamp, limit: u32) -> Result<Vec<Occurrence>> {
        let sql = "SELECT logs.id, time_ms, type, data -> 'failure'
                   FROM events INDEXED BY troubled_events JOIN logs ON logs.key = events.key >> 32
                   WHERE marks & 32 AND level != 'info' AND time_ms >= ? AND json_type(data, '$.failure') = 'object'
                   ORDER BY time_ms DESC LIMIT ?";
        let read = |row: &rusqlite::Row| {
            Ok(Occurrence {
                log: row.get(0)?,
                time: timestamp(row.get(1)?)?,
                kind: row.get(2)?,
                failure: parse(row, 3)?,
            })
        };
        self.database.read(|it| it.prepare_cached(sql)?.query_map((since.as_millisecond(), limit), read)?.collect())
    }
}
