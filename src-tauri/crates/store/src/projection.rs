//! What a log's events come to in the other tables. Appending, repair and restore all write them through here.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde_json::Value;
use study::{EventCounts, Fact, History, Setup, View};

use crate::events::{STATE_MARK, all_keys, counts_of, facts_in};
use crate::views::view_name;

/// What events refer to, beyond their own log.
#[derive(Clone, Default)]
pub(crate) struct References {
    /// The fingerprints of test rows, and what conversations have seen of tables.
    looks: BTreeSet<String>,
    /// Hashes, and the ids of attachments.
    files: BTreeSet<String>,
}

impl References {
    pub fn add(&mut self, fact: &Fact, data: &Value) {
        match fact {
            Fact::Chosen { fingerprint, .. } => self.looks.extend(fingerprint.clone()),
            Fact::Seen { sightings } => self.looks.extend(sightings.iter().cloned()),
            Fact::MessageSent(message) => self.files.extend(message.attachments.iter().map(|it| it.id.clone())),
            Fact::ConnectorAttached { attachment, .. } => self.files.extend([attachment.id.clone()]),
            Fact::PlanCreated(plan) => self.files.extend(plan.attachments.iter().map(|it| it.id.clone())),
            Fact::QuestionAsked(question) => self.files.extend(question.table.iter().map(|it| it.id.clone())),
            Fact::ToolFinished { result, .. } if let study::Shown::Table { attachment } = &result.shown => {
                self.files.insert(attachment.id.clone());
            }
            Fact::RunCreated(run) => self.files.extend(run.inputs.values().map(|it| it.attachment.id.clone())),
            _ => {}
        }
        // Taken from wherever it stands, so that no new field of an event can be overlooked by a backup or a purge.
        for_each_string(data, &mut |text| {
            if is_hash(text) {
                self.files.insert(text.to_owned());
            }
        });
    }
}

pub(crate) fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn for_each_string(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(values) => values.iter().for_each(|value| for_each_string(value, visit)),
        Value::Object(fields) => fields.values().for_each(|value| for_each_string(value, visit)),
        _ => {}
    }
}

/// What text search finds of an event that is more than progress. Of progress, it finds the summary.
pub(crate) fn searchable(summary: &str, kind: &str, data: &Value) -> String {
    let mut text = format!("{summary} {kind}");
    for_each_string(data, &mut |more| text.extend([" ", more]));
    text
}

pub(crate) fn fold(id: &str, facts: &[(u64, Timestamp, Fact)]) -> Option<History> {
    let (_, time, first) = facts.first()?;
    let mut history = History::begin(id, *time, first)?;
    facts.iter().for_each(|(seq, time, fact)| history.apply(*seq, *time, fact));
    Some(history)
}

struct Item {
    view: &'static str,
    position: i64,
    id: String,
    name: Option<String>,
    body: String,
}

/// A log's own row, and the items that have changed.
pub(crate) struct Projection {
    id: String,
    is_run: bool,
    status: String,
    busy: bool,
    title: String,
    counts: EventCounts,
    state: String,
    items: Vec<Item>,
    references: References,
}

impl Projection {
    pub fn of(history: &History, counts: EventCounts, references: References) -> Self {
        let (is_run, title, state) = match &history.setup {
            Setup::Run(setup) => (true, &setup.contract.objective, json(&history.run_state(setup, counts.all))),
            Setup::Plan(setup) => (false, &setup.request, json(&history.plan_state(setup, counts.all))),
        };
        let item = |&(view, position): &(View, usize)| {
            let (id, name, body) = match view {
                View::Jobs => history.jobs.get_index(position).map(|(id, job)| (id, None, json(job))),
                View::Calls => history.calls.get_index(position).map(|(id, call)| (id, None, json(call))),
                View::Candidates => history.candidates.get_index(position).map(|(id, it)| (id, None, json(it))),
                View::Entries => history.conversation.entries.get(position).map(|it| (&it.id, None, json(it))),
                View::Artifacts => history.artifacts.get_index(position).map(|(id, it)| (id, Some(&it.name), json(it))),
            }?;
            let (view, position) = (view_name(view), position as i64 + 1);
            Some(Item { view, position, id: id.clone(), name: name.cloned(), body })
        };
        Self {
            id: history.id.clone(),
            is_run,
            status: history.status.to_string(),
            busy: !history.status.is_terminal()
                && (history.status.is_moving() || history.has_open_work() || history.closing.is_some()),
            title: title.to_lowercase(),
            counts,
            state,
            items: history.changed.iter().collect::<BTreeSet<_>>().into_iter().filter_map(item).collect(),
            references,
        }
    }

    /// From the stored events alone.
    pub fn afresh(connection: &Connection, id: &str, log: i64) -> rusqlite::Result<Self> {
        let facts = facts_in(connection, log)?;
        let history = fold(id, &facts).ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        let mut references = References::default();
        facts.iter().for_each(|(_, _, fact)| references.add(fact, &serde_json::json!(fact)));
        let groups = connection
            .prepare("SELECT marks, count(*) FROM events WHERE key BETWEEN ? AND ? GROUP BY marks")?
            .query_map(all_keys(log), |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?
            .collect::<Result<_, _>>()?;
        Ok(Self::of(&history, counts_of(groups), references))
    }

    /// Gives the log's key.
    pub fn write(&self, connection: &Connection) -> rusqlite::Result<i64> {
        let Self { id, is_run, status, busy, title, counts, state, items, references } = self;
        let log = connection
            .prepare_cached(
                "INSERT INTO logs (id, is_run, status, busy, title, counts, state) VALUES (?, ?, ?, ?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET is_run = excluded.is_run, status = excluded.status,
                     busy = excluded.busy, title = excluded.title, counts = excluded.counts, state = excluded.state
                 RETURNING key",
            )?
            .query_row(params![id, is_run, status, busy, title, json(counts), state], |row| row.get(0))?;
        let mut replace = connection.prepare_cached("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)")?;
        for Item { view, position, id, name, body } in items {
            replace.execute(params![log, view, position, id, name, body])?;
        }
        for fingerprint in &references.looks {
            connection.execute("INSERT OR IGNORE INTO looks VALUES (?, ?)", params![fingerprint, id])?;
        }
        for name in &references.files {
            connection.prepare_cached("INSERT OR IGNORE INTO files VALUES (?, ?)")?.execute(params![name, log])?;
        }
        Ok(log)
    }

    /// Whether the tables hold all of a projection that was made afresh, and no other items.
    pub fn is_stored(&self, connection: &Connection, log: i64) -> rusqlite::Result<bool> {
        let Self { id, is_run, status, busy, title, counts, state, items, references } = self;
        let has = |sql: &str, values: &[&dyn rusqlite::ToSql]| connection.prepare_cached(sql)?.exists(values);
        let [first, last] = all_keys(log);
        let mut holds = has(
            "SELECT 1 FROM logs WHERE (key, is_run, status, busy, title, counts, state) = (?, ?, ?, ?, ?, ?, ?)
                 AND (SELECT count(*) FROM items WHERE log = ?1) = ?
                 AND (SELECT count(*) FROM event_text WHERE rowid BETWEEN ? AND ?) = ?",
            params![
                log,
                is_run,
                status,
                busy,
                title,
                json(counts),
                state,
                items.len() as i64,
                first,
                last,
                counts.all as i64
            ],
        )?;
        for Item { view, position, id, name, body } in items {
            let sql = "SELECT 1 FROM items WHERE (log, view, position, id, body) = (?, ?, ?, ?, ?) AND name IS ?";
            holds &= has(sql, params![log, view, position, id, body, name])?;
        }
        for fingerprint in &references.looks {
            holds &= has("SELECT 1 FROM looks WHERE fingerprint = ? AND run_id = ?", params![fingerprint, id])?;
        }
        for name in &references.files {
            holds &= has("SELECT 1 FROM files WHERE name = ? AND log = ?", params![name, log])?;
        }
        Ok(holds)
    }
}

/// Replaces every view of a log with what its events come to.
pub(crate) fn rebuild(connection: &Connection, id: &str, log: i64) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM items WHERE log = ?", [log])?;
    connection.execute("DELETE FROM event_text WHERE rowid BETWEEN ? AND ?", all_keys(log))?;
    Projection::afresh(connection, id, log)?.write(connection)?;
    let mut events =
        connection.prepare("SELECT key, marks, summary, type, data FROM events WHERE key BETWEEN ? AND ?")?;
    let mut rows = events.query(all_keys(log))?;
    while let Some(row) = rows.next()? {
        let mut text: String = row.get(2)?;
        if row.get::<_, i64>(1)? & STATE_MARK != 0 {
            text = searchable(&text, row.get_ref(3)?.as_str()?, &crate::views::parse(row, 4)?);
        }
        index_text(connection, row.get(0)?, &text)?;
    }
    Ok(())
}

pub(crate) fn index_text(connection: &Connection, key: i64, text: &str) -> rusqlite::Result<()> {
    connection.prepare_cached("INSERT INTO event_text (rowid, text) VALUES (?, ?)")?.execute((key, text)).map(drop)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("state has only string keys")
}
