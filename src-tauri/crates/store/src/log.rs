//! Appending to one log, and keeping its views in step.

use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde_json::Value;
use study::{EventCounts, Fact, Failure, Filter, History, Result};

use crate::events::{PROGRESS_MESSAGE, STATE_MARK, event_key, facts_in, mark};
use crate::projection::{Projection, References, fold, index_text, searchable};
use crate::{Change, Store};

/// The one handle that appends to a plan's or a run's log.
pub struct Log {
    store: Store,
    history: History,
    counts: EventCounts,
    last_time: Timestamp,
    pending: Arc<Vec<Row>>,
    references: References,
    state_changed: bool,
}

#[derive(Clone)]
struct Row {
    seq: u64,
    time_ms: i64,
    marks: i64,
    kind: String,
    level: String,
    summary: String,
    data: String,
    /// What text search finds, if that is more than the summary.
    text: Option<String>,
}

impl Store {
    /// Nothing is stored until the first commit.
    pub fn create_log(&self, id: &str, time: Timestamp, first: Fact) -> Result<Log> {
        let history = History::begin(id, to_the_millisecond(time), &first);
        let history = history.ok_or_else(|| Failure::internal("A log must begin with a plan or a run."))?;
        let mut log = Log::new(self, history, EventCounts::default(), time);
        log.append(time, &first);
        Ok(log)
    }

    /// Folds all but the progress events.
    pub fn open_log(&self, id: &str) -> Result<Log> {
        let mut history = self.fold_edited(id, |fact| fact)?;
        history.changed.clear();
        Ok(Log::new(self, history, self.counts(id)?, self.last_event_time(id)?))
    }

    /// The study that a log would make if each event had gone through `edit`.
    pub fn fold_edited(&self, id: &str, edit: impl Fn(Fact) -> Fact) -> Result<History> {
        let log = self.log_key(id)?;
        let facts = self.database.read(|connection| facts_in(connection, log))?;
        let facts: Vec<_> = facts.into_iter().map(|(seq, time, fact)| (seq, time, edit(fact))).collect();
        fold(id, &facts).ok_or_else(|| Failure::internal(format!("The log of {id} has no first event.")))
    }
}

impl Log {
    fn new(store: &Store, history: History, counts: EventCounts, last_time: Timestamp) -> Self {
        Self {
            store: store.clone(),
            history,
            counts,
            last_time: to_the_millisecond(last_time),
            pending: Arc::default(),
            references: References::default(),
            state_changed: false,
        }
    }

    /// Includes what has been appended and not yet committed.
    pub fn history(&self) -> &History {
        &self.history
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
        self.history.apply(self.counts.all, self.last_time, fact);
        let mut tagged = serde_json::json!(fact);
        let (kind, mut data, summary) = (text_of(tagged["type"].take()), tagged["data"].take(), fact.summary());
        if !fact.is_progress() {
            self.state_changed = true;
            self.references.add(fact, &data);
        } else if let Value::Object(fields) = &mut data {
            fields.shift_remove(PROGRESS_MESSAGE);
        }
        Arc::make_mut(&mut self.pending).push(Row {
            seq: self.counts.all,
            time_ms: self.last_time.as_millisecond(),
            marks,
            level: text_of(serde_json::json!(fact.level())),
            text: (!fact.is_progress()).then(|| searchable(&summary, &kind, &data)),
            data: data.to_string(),
            summary,
            kind,
        });
    }

    /// Returns once the appended events are on the disk. Only then does anyone hear of them. If that fails they stay
    /// appended, and the next commit tries them again.
    pub async fn commit(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let projection = Projection::of(&self.history, self.counts, self.references.clone());
        let rows = self.pending.clone();
        self.store.writer.write(move |it| insert_events(it, projection.write(it)?, &rows)).await?;
        (self.pending, self.references) = Default::default();
        self.history.changed.clear();
        self.store.stalled.lock().remove(&self.history.id);
        let state_changed = std::mem::take(&mut self.state_changed);
        self.store.announce(Change { id: self.history.id.clone(), status: self.history.status, state_changed });
        Ok(())
    }
}

pub(crate) const INSERT_EVENT: &str = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)";

fn insert_events(connection: &Connection, log: i64, rows: &[Row]) -> rusqlite::Result<()> {
    let mut event = connection.prepare_cached(INSERT_EVENT)?;
    for row in rows {
        let key = event_key(log, row.seq);
        event.execute(params![key, row.time_ms, row.marks, row.kind, row.level, row.summary, row.data])?;
        index_text(connection, key, row.text.as_ref().unwrap_or(&row.summary))?;
    }
    Ok(())
}

fn to_the_millisecond(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

fn text_of(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}
