//! Opening the SQLite file, and migrating it.

use std::path::{Path, PathBuf};

pub use host::DATABASE_FILE;
use parking_lot::{Mutex, MutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use study::{Code, Failure, Result, StorageContext};

/// The format's version is the number of migrations that have been applied.
pub const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/0001_first.sql"), include_str!("../migrations/0002_ledger.sql")];
pub const FORMAT: usize = MIGRATIONS.len();
/// Holds the database as it was before each upgrade.
const OLD_COPIES: &str = "before-upgrade";
const READERS: usize = 4;
const OPENING: &str = "open the database";
const MIGRATING: &str = "migrate the database";

pub(crate) struct Database {
    writer: Mutex<Connection>,
    /// Empty on a network file system, where the writer's connection serves reads too.
    readers: Vec<Mutex<Connection>>,
    old_copies: PathBuf,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, shared_memory) = (folder.join(DATABASE_FILE), !host::is_on_network(folder));
        let mut writer = connect_as_it_is(&path, !shared_memory)?;
        upgrade(&mut writer, folder, MIGRATIONS)?;
        let reader = |_| {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Connection::open_with_flags(&path, flags).map(Mutex::new).storage(OPENING)
        };
        let readers = (0..if shared_memory { READERS } else { 0 }).map(reader).collect::<Result<_>>()?;
        Ok(Self { writer: Mutex::new(writer), readers, old_copies: folder.join(OLD_COPIES) })
    }

    /// They would keep a purged study's text.
    pub fn remove_old_copies(&self) -> Result<()> {
        match std::fs::remove_dir_all(&self.old_copies) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.storage("remove the copies of the database from before an upgrade"),
        }
    }

    /// Every later query fails.
    pub fn close(&self) -> Result<()> {
        for connection in self.readers.iter().chain([&self.writer]) {
            *connection.lock() = Connection::open_in_memory().storage("close the database")?;
        }
        Ok(())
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

/// Opens a copy of the database, and brings it to the present format.
pub(crate) fn connect(path: &Path, alone: bool) -> Result<Connection> {
    let mut connection = connect_as_it_is(path, alone)?;
    migrate(&mut connection, MIGRATIONS).storage(MIGRATING)?;
    Ok(connection)
}

/// A connection that is `alone` keeps the WAL's index in the heap, and maps no file.
fn connect_as_it_is(path: &Path, alone: bool) -> Result<Connection> {
    let connection = Connection::open(path).storage(OPENING)?;
    if alone {
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE").storage(OPENING)?;
    }
    let version = format_of(&connection).map_err(|cause| {
        let hint = "If the disk is in order, restore a backup into a new data directory. Nothing was changed.";
        Failure::new(Code::StorageError, format!("{} cannot be opened: {cause}", path.display()), hint)
    })?;
    if version > FORMAT {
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
    Ok(connection)
}

fn format_of(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|format| format as usize)
}

/// Applies the migrations that the data directory's database lacks, once a copy of it is safe on the disk.
pub fn upgrade(connection: &mut Connection, folder: &Path, migrations: &[&str]) -> Result<()> {
    let format = format_of(connection).storage(OPENING)?;
    let has_tables = || connection.prepare("SELECT 1 FROM sqlite_schema")?.exists([]);
    if format < migrations.len() && has_tables().storage(OPENING)? {
        let action = "back up the database before its upgrade";
        let copies = folder.join(OLD_COPIES);
        std::fs::create_dir_all(&copies).storage(action)?;
        let draft = tempfile::NamedTempFile::new_in(&copies).storage(action)?.into_temp_path();
        // With `synchronous = FULL`, SQLite syncs what it writes here.
        connection.execute("VACUUM INTO ?", [draft.to_string_lossy()]).storage(action)?;
        let copy = copies.join(format!("format-{format}.sqlite"));
        draft.persist(&copy).storage(action)?;
        tracing::info!("the database of format {format} is kept as {}", copy.display());
    }
    migrate(connection, migrations).storage(MIGRATING)
}

/// In one transaction, so that the earlier version can still open what a failure leaves.
fn migrate(connection: &mut Connection, migrations: &[&str]) -> rusqlite::Result<()> {
    let format = format_of(connection)?;
    let transaction = connection.transaction()?;
    for (next, migration) in (1..).zip(migrations).skip(format) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
    }
    transaction.commit()
}
