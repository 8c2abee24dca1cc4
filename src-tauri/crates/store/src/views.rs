//! Reading the views: logs, their state and their lists.

use rusqlite::{OptionalExtension, Row, params};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use study::{Availability, Code, EventCounts, Failure, Result, Status, View};

use crate::events::unreadable;
use crate::{Change, Store};

#[derive(Debug, Clone, Default)]
pub struct LogQuery {
    /// Runs, or else plans.
    pub runs: bool,
    pub status: Option<Status>,
    /// Words that each occur in the objective or in the id, in any letter case.
    pub text: Option<String>,
    pub archived: bool,
}

/// Rows with the cursor of each, and whether more follow.
pub struct Listing<T> {
    pub rows: Vec<(u64, T)>,
    pub has_more: bool,
}

impl<T> Listing<T> {
    fn of(mut rows: Vec<(u64, T)>, limit: usize) -> Self {
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        Self { rows, has_more }
    }
}

pub(crate) fn view_name(view: View) -> &'static str {
    match view {
        View::Jobs => "job",
        View::Calls => "model call",
        View::Artifacts => "artifact",
        View::Candidates => "candidate",
        View::Entries => "entry",
    }
}

pub(crate) fn parse<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(unreadable)
}

fn with_cursor<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<(u64, T)> {
    Ok((row.get::<_, i64>(0)? as u64, parse(row, 1)?))
}

fn cursor(after: u64) -> i64 {
    i64::try_from(after).unwrap_or(i64::MAX)
}

fn no_such_log(id: &str, is_run: bool) -> Failure {
    if is_run {
        Failure::new(
            Code::RunNotFound,
            format!("There is no run {id}."),
            "If it was purged, only a backup brings it back. In a terminal: `scientific-agent runs` lists those that are here.",
        )
    } else {
        Failure::new(
            Code::PlanNotFound,
            format!("There is no plan {id}."),
            "If it was purged, only a backup brings it back.",
        )
    }
}

impl Store {
    pub(crate) fn log_field<T>(&self, id: &str, column: &str, read: fn(&Row) -> rusqlite::Result<T>) -> Result<T> {
        let sql = format!("SELECT {column} FROM logs WHERE id = ?");
        let found = self.database.read(|connection| connection.prepare_cached(&sql)?.query_row([id], read).optional());
        found?.ok_or_else(|| no_such_log(id, !id.starts_with("plan-")))
    }

    pub(crate) fn log_key(&self, id: &str) -> Result<i64> {
        self.log_field(id, "key", |row| row.get(0))
    }

    pub fn counts(&self, id: &str) -> Result<EventCounts> {
        self.log_field(id, "counts", |row| parse(row, 0))
    }

    pub fn run_state(&self, id: &str) -> Result<study::RunState> {
        self.state(id, true)
    }

    pub fn plan_state(&self, id: &str) -> Result<study::PlanState> {
        self.state(id, false)
    }

    fn state<T: DeserializeOwned>(&self, id: &str, is_run: bool) -> Result<T> {
        let sql = "SELECT id, state FROM logs WHERE id = ? AND is_run = ?";
        let read = |row: &Row| self.shown_state(row, 0, 1);
        let found = self.database.read(|it| it.prepare_cached(sql)?.query_row((id, is_run), read).optional());
        found?.ok_or_else(|| no_such_log(id, is_run))
    }

    /// A run whose disk takes no commit cannot record that it has paused. Until its next commit it is shown so.
    pub fn mark_stalled(&self, id: &str, failure: &Failure) {
        if self.stalled.lock().insert(id.to_owned(), failure.clone()).as_ref() != Some(failure) {
            self.announce(Change { id: id.to_owned(), status: Status::Paused, state_changed: true });
        }
    }

    fn shown_state<T: DeserializeOwned>(&self, row: &Row, id: usize, state: usize) -> rusqlite::Result<T> {
        let Some(failure) = self.stalled.lock().get(row.get_ref(id)?.as_str()?).cloned() else {
            return parse(row, state);
        };
        let mut state: Value = parse(row, state)?;
        let unavailable = json!(Availability { enabled: false, reason: Some(failure.message.clone()) });
        for action in state["actions"].as_object_mut().into_iter().flat_map(|actions| actions.values_mut()) {
            *action = unavailable.clone();
        }
        (state["status"], state["clock_running"]) = (json!(Status::Paused), json!(false));
        state["current_terminal_failure"] = json!(failure);
        serde_json::from_value(state).map_err(unreadable)
    }

    /// The states of runs or of plans, the newest first.
    pub fn logs<T: DeserializeOwned>(&self, query: &LogQuery, after: Option<u64>, limit: usize) -> Result<Listing<T>> {
        let sql = "SELECT key, id, state FROM logs
                   WHERE key < ?1 AND is_run = ?2 AND archived = ?3 AND (?4 IS NULL OR status = ?4)
                       AND NOT EXISTS (SELECT 1 FROM json_each(?5) AS word
                                       WHERE NOT (instr(title, word.value) OR instr(logs.id, word.value)))
                   ORDER BY key DESC LIMIT ?6";
        let text = query.text.as_deref().unwrap_or_default().to_lowercase();
        let parameters = params![
            cursor(after.unwrap_or(u64::MAX)),
            query.runs,
            query.archived,
            query.status.map(|status| status.to_string()),
            json!(Vec::from_iter(text.split_whitespace())).to_string(),
            limit as i64 + 1,
        ];
        let read = |row: &Row| Ok((row.get::<_, i64>(0)? as u64, self.shown_state(row, 1, 2)?));
        let rows = self.database.read(|it| it.prepare_cached(sql)?.query_map(parameters, read)?.collect())?;
        Ok(Listing::of(rows, limit))
    }

    /// The logs that were moving, or had open work, at their last commit.
    pub fn busy_logs(&self) -> Result<Vec<String>> {
        let sql = "SELECT id FROM logs WHERE busy";
        self.database.read(|connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    pub async fn set_archived(&self, id: &str, archived: bool) -> Result<()> {
        let log = self.log_key(id)?;
        self.writer
            .write(move |it| it.execute("UPDATE logs SET archived = ? WHERE key = ?", (archived, log)).map(drop))
            .await?;
        self.announce_state(id)
    }

    /// In the order in which they first appeared.
    pub fn items<T: DeserializeOwned>(&self, id: &str, view: View, after: u64, limit: usize) -> Result<Listing<T>> {
        let sql =
            "SELECT position, body FROM items WHERE log = ? AND view = ? AND position > ? ORDER BY position LIMIT ?";
        let parameters = (self.log_key(id)?, view_name(view), cursor(after), limit as i64 + 1);
        let rows = self.database.read(|it| it.prepare_cached(sql)?.query_map(parameters, with_cursor)?.collect())?;
        Ok(Listing::of(rows, limit))
    }

    /// By id, or else the newest of that name.
    pub fn item<T: DeserializeOwned>(&self, id: &str, view: View, item: &str) -> Result<T> {
        let parameters = (self.log_key(id)?, view_name(view), item);
        for column in ["id", "name"] {
            let sql =
                format!("SELECT body FROM items WHERE log = ? AND view = ? AND {column} = ? ORDER BY position DESC");
            let read = |row: &Row| parse(row, 0);
            if let Some(found) =
                self.database.read(|it| it.prepare_cached(&sql)?.query_row(parameters, read).optional())?
            {
                return Ok(found);
            }
        }
        let kind = view_name(view);
        Err(Failure::new(Code::NotFound, format!("{id} has no {kind} {item}."), format!("List its {kind}s.")))
    }

    /// What conversations have seen of a table or a column with this key: each sighting, less the key.
    pub fn sightings(&self, key: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT substr(fingerprint, length(?1) + 2) FROM looks
                   WHERE fingerprint > ?1 || '/' AND fingerprint < ?1 || '0'";
        self.database.read(|it| it.prepare_cached(sql)?.query_map([key], |row| row.get(0))?.collect())
    }

    /// How many runs have chosen a candidate for a table, and how many of those tries differ. A stored look may name its
    /// test `rows` alone.
    pub fn looks(&self, table: &str, rows: &str) -> Result<(u64, u64)> {
        let sql = "SELECT count(*), count(DISTINCT fingerprint) FROM looks
                   WHERE fingerprint = ?2 OR (fingerprint > ?1 || '/' AND fingerprint < ?1 || '0')";
        let counts = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, i64>(1)? as u64));
        self.database.read(|it| it.query_row(sql, [table, rows], counts))
    }
}
