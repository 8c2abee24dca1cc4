//! The lines of the ledger: one for each request that a provider may bill.

use jiff::Timestamp;
use study::{Charge, LedgerLine, Result, Spender};

use crate::Store;
use crate::views::parse;

impl Store {
    /// Returns once the line is on the disk.
    pub async fn enter_charge(&self, LedgerLine { id, spender, charge }: LedgerLine) -> Result<()> {
        let (log, call) = match spender {
            Spender::Call { log, call } => (Some(log), Some(call)),
            Spender::ConnectionTest => (None, None),
        };
        let values = (id, Timestamp::now().as_millisecond(), log, call, serde_json::json!(charge).to_string());
        self.writer.write(move |it| it.execute("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", values).map(drop)).await
    }

    /// `None` strikes out the line of a request that cannot have been billed.
    pub async fn amend_charge(&self, id: String, charge: Option<Charge>) -> Result<()> {
        let amend = move |connection: &rusqlite::Connection| match charge {
            Some(charge) => connection
                .execute("UPDATE ledger SET charge = ? WHERE id = ?", (serde_json::json!(charge).to_string(), id)),
            None => connection.execute("DELETE FROM ledger WHERE id = ?", [id]),
        };
        self.writer.write(move |connection| amend(connection).map(drop)).await
    }

    /// In the order of their requests.
    pub fn charges_of(&self, log: &str, call: &str) -> Result<Vec<Charge>> {
        let sql = "SELECT charge FROM ledger WHERE log = ? AND call = ? ORDER BY time_ms, rowid";
        self.database.read(|it| it.prepare_cached(sql)?.query_map([log, call], |row| parse(row, 0))?.collect())
    }
}
