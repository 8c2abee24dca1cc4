//! Appending to one log, and keeping its views in step.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde_json::Value;
use study::{EventCounts, Fact, Failure, Filter, Result, Setup, Study, View};

use crate::events::{STATE_MARK, event_key, mark};
use crate::views::view_name;
use crate::{Change, Store};

/// The one handle that appends to a plan's or a run's log. After a failed commit it is ahead of the disk, and must
/// be dropped.
pub struct Log {
    store: Store,
    study: Study,
    counts: EventCounts,
    last_time: Timestamp,
    pending: Vec<Row>,
    looks: Vec<String>,
    state_changed: bool,
}

struct Row {
    seq: u64,
    time_ms: i64,
    marks: i64,
    kind: String,
    level: String,
    summary: String,
    data: String,
    /// What text search finds beyond the summary.
    more_text: Option<String>,
}

struct Item {
    view: View,
    position: usize,
    id: String,
    name: Option<String>,
    body: String,
}

impl Store {
    /// Nothing is stored until the first commit.
    pub fn create_log(&self, id: &str, time: Timestamp, first: Fact) -> Result<Log> {
        let study = Study::begin(id, to_the_millisecond(time), &first);
        let study = study.ok_or_else(|| Failure::internal("A log must begin with a plan or a run."))?;
        let mut log = Log::new(self, study, EventCounts::default(), time);
        log.append(time, &first);
        Ok(log)
    }

    /// Folds all but the progress events.
    pub fn open_log(&self, id: &str) -> Result<Log> {
        let mut study: Option<Study> = None;
        for (seq, time, fact) in self.facts(id)? {
            study = study.or_else(|| Study::begin(id, time, &fact));
            if let Some(study) = &mut study {
                study.apply(seq, time, &fact);
            }
        }
        let mut study = study.ok_or_else(|| Failure::internal(format!("The log of {id} has no first event.")))?;
        study.changed.clear();
        Ok(Log::new(self, study, self.counts(id)?, self.last_event_time(id)?))
    }
}

impl Log {
    fn new(store: &Store, study: Study, counts: EventCounts, last_time: Timestamp) -> Self {
        let last_time = to_the_millisecond(last_time);
        Self { store: store.clone(), study, counts, last_time, pending: vec![], looks: vec![], state_changed: false }
    }

    /// Includes what has been appended and not yet committed.
    pub fn study(&self) -> &Study {
        &self.study
    }

    pub fn append(&mut self, time: Timestamp, fact: &Fact) {
        // Times never go back within a log, so a time range is a range of events.
        self.last_time = self.last_time.max(to_the_millisecond(time));
        self.counts.all += 1;
        let mut marks = if fact.is_progress() { 0 } else { STATE_MARK };
        for filter in Filter::ALL.into_iter().filter(|&filter| fact.is_under(filter)) {
            marks |= mark(filter);
            *self.counts.under(filter) += 1;
        }
        self.study.apply(self.counts.all, self.last_time, fact);
        self.state_changed |= !fact.is_progress();
        if let Fact::Chosen { fingerprint: Some(fingerprint), .. } = fact {
            self.looks.push(fingerprint.clone());
        }
        let mut tagged = serde_json::json!(fact);
        let kind = text_of(tagged["type"].take());
        self.pending.push(Row {
            seq: self.counts.all,
            time_ms: self.last_time.as_millisecond(),
            marks,
            level: text_of(serde_json::json!(fact.level())),
            summary: fact.summary(),
            more_text: (!fact.is_progress()).then(|| strings_in(&tagged["data"], kind.clone())),
            data: tagged["data"].to_string(),
            kind,
        });
    }

    /// Returns once the appended events are on the disk. Only then does anyone hear of them.
    pub async fn commit(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let (rows, looks, items) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.looks), self.items());
        let study = &self.study;
        let (is_run, title, state) = match &study.setup {
            Setup::Run(setup) => (true, &setup.contract.objective, json(&study.run_state(setup, self.counts.all))),
            Setup::Plan(setup) => (false, &setup.request, json(&study.plan_state(setup, self.counts.all))),
        };
        let (id, status, title) = (study.id.clone(), study.status, title.to_lowercase());
        let (busy, counts) = (status.is_moving() || study.has_open_work(), json(&self.counts));
        let change = Change { id: id.clone(), status, state_changed: std::mem::take(&mut self.state_changed) };
        let write = move |connection: &Connection| {
            let log: i64 = connection
                .prepare_cached(
                    "INSERT INTO logs (id, is_run, status, busy, title, counts, state) VALUES (?, ?, ?, ?, ?, ?, ?)
                     ON CONFLICT (id) DO UPDATE SET status = excluded.status, busy = excluded.busy,
                         counts = excluded.counts, state = excluded.state
                     RETURNING key",
                )?
                .query_row(params![id, is_run, status.to_string(), busy, title, counts, state], |row| row.get(0))?;
            insert_events(connection, log, &rows)?;
            let mut replace = connection.prepare_cached("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)")?;
            for Item { view, position, id, name, body } in items {
                replace.execute(params![log, view_name(view), position as i64 + 1, id, name, body])?;
            }
            for fingerprint in looks {
                connection.execute("INSERT OR IGNORE INTO looks VALUES (?, ?)", params![fingerprint, id])?;
            }
            Ok(())
        };
        self.store.writer.write(write).await?;
        // Nobody may be listening.
        let _ = self.store.changes.send(change);
        Ok(())
    }

    fn items(&mut self) -> Vec<Item> {
        let mut changed = std::mem::take(&mut self.study.changed);
        changed.sort_unstable();
        changed.dedup();
        let study = &self.study;
        let item = |(view, position): (View, usize)| {
            let (id, name, body) = match view {
                View::Jobs => study.jobs.get_index(position).map(|(id, job)| (id, None, json(job))),
                View::Calls => study.calls.get_index(position).map(|(id, call)| (id, None, json(call))),
                View::Candidates => study.candidates.get_index(position).map(|(id, it)| (id, None, json(it))),
                View::Artifacts => study.artifacts.get_index(position).map(|(id, it)| (id, Some(&it.name), json(it))),
            }?;
            Some(Item { view, position, id: id.clone(), name: name.cloned(), body })
        };
        changed.into_iter().filter_map(item).collect()
    }
}

fn insert_events(connection: &Connection, log: i64, rows: &[Row]) -> rusqlite::Result<()> {
    let mut event = connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    let mut text = connection.prepare_cached("INSERT INTO event_text (rowid, text) VALUES (?, ?)")?;
    for row in rows {
        let key = event_key(log, row.seq);
        event.execute(params![key, row.time_ms, row.marks, row.kind, row.level, row.summary, row.data])?;
        match &row.more_text {
            Some(more) => text.execute(params![key, format!("{} {more}", row.summary)]),
            None => text.execute(params![key, row.summary]),
        }?;
    }
    Ok(())
}

fn to_the_millisecond(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("state has only string keys")
}

fn text_of(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn strings_in(value: &Value, so_far: String) -> String {
    match value {
        Value::String(text) => so_far + " " + text,
        Value::Array(values) => values.iter().fold(so_far, |so_far, value| strings_in(value, so_far)),
        Value::Object(fields) => fields.values().fold(so_far, |so_far, value| strings_in(value, so_far)),
        _ => so_far,
    }
}
