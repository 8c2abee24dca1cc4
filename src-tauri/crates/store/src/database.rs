//! Opening the SQLite file, and migrating it.

use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use study::{Code, Failure, Result, StorageContext};

/// The format's version is the number of migrations that have been applied.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_first.sql")];
pub const FORMAT: usize = MIGRATIONS.len();
pub const DATABASE_FILE: &str = "studies.sqlite";
const READERS: usize = 4;
const OPENING: &str = "open the database";

pub(crate) struct Database {
    writer: Mutex<Connection>,
    /// Empty on a network file system, where the writer's connection serves reads too.
    readers: Vec<Mutex<Connection>>,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, shared_memory) = (folder.join(DATABASE_FILE), !host::is_on_network(folder));
        let writer = connect(&path, !shared_memory)?;
        let reader = |_| {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Connection::open_with_flags(&path, flags).map(Mutex::new).storage(OPENING)
        };
        let readers = (0..if shared_memory { READERS } else { 0 }).map(reader).collect::<Result<_>>()?;
        Ok(Self { writer: Mutex::new(writer), readers })
    }

    pub fn writer(&self) -> MutexGuard<'_, Connection> {
        self.writer.lock()
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = self.readers.iter().find_map(Mutex::try_lock);
        let connection = idle.unwrap_or_else(|| self.readers.last().unwrap_or(&self.writer).lock());
        query(&connection).storage("read the database")
    }
}

/// Opens a file in the present format. A connection that is `alone` keeps the WAL's index in the heap, and maps no file.
pub(crate) fn connect(path: &Path, alone: bool) -> Result<Connection> {
    let mut connection = Connection::open(path).storage(OPENING)?;
    if alone {
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE").storage(OPENING)?;
    }
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(|cause| {
        let hint = "If the disk is in order, restore a backup into a new data directory. Nothing was changed.";
        Failure::new(Code::StorageError, format!("{} cannot be opened: {cause}", path.display()), hint)
    })?;
    if version as usize > FORMAT {
        // Closing would otherwise move a journal that a crash left into the file.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).storage(OPENING)?;
        return Err(Failure::new(
            Code::NewerFormat,
            format!("The data have format {version}, from a newer Scientific Agent. This one reads up to {FORMAT}."),
            "Upgrade Scientific Agent, or use another data directory. Nothing was changed.",
        ));
    }
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;";
    connection.execute_batch(settings).storage(OPENING)?;
    migrate(&mut connection, version).storage("migrate the database")?;
    Ok(connection)
}

fn migrate(connection: &mut Connection, version: u32) -> rusqlite::Result<()> {
    for (next, migration) in (1..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(())
}
