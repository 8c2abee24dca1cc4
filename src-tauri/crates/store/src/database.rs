//! Opening the SQLite file, and migrating it.

use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, OpenFlags};
use study::{Code, Failure, Result, StorageContext};

/// The format's version is the number of migrations that have been applied.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_first.sql")];
const READERS: usize = 4;
const OPENING: &str = "open the database";

pub(crate) struct Database {
    writer: Mutex<Connection>,
    /// Empty on a network file system, where the writer's connection serves reads too.
    readers: Vec<Mutex<Connection>>,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("studies.sqlite");
        let mut writer = Connection::open(&path).storage(OPENING)?;
        let shared_memory = !is_on_network(folder);
        if !shared_memory {
            // With one connection that never lets go, SQLite keeps the WAL's index in the heap and maps no file.
            writer.pragma_update(None, "locking_mode", "EXCLUSIVE").storage(OPENING)?;
        }
        let version: u32 = writer.pragma_query_value(None, "user_version", |row| row.get(0)).storage(OPENING)?;
        if version as usize > MIGRATIONS.len() {
            return Err(Failure::new(
                Code::StorageError,
                format!("{} has format {version}, from a newer Scientific Agent.", folder.display()),
                "Upgrade Scientific Agent, or use another data directory. Nothing was changed.",
            ));
        }
        writer.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;").storage(OPENING)?;
        migrate(&mut writer, version).storage("migrate the database")?;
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

fn migrate(connection: &mut Connection, version: u32) -> rusqlite::Result<()> {
    for (next, migration) in (1..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Shared memory is unsafe on the file systems that hold clusters' homes.
#[cfg(target_os = "linux")]
fn is_on_network(folder: &Path) -> bool {
    // NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, CephFS, AFS, PanFS, 9P, WekaFS and FUSE (such as sshfs).
    const MAGIC_NUMBERS: [u32; 13] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
        0x00c3_6400,
        0x5346_414f,
        0xaad7_aaea,
        0x0102_1997,
        0x1803_1977,
        0x6573_5546,
    ];
    rustix::fs::statfs(folder).map_or(true, |status| MAGIC_NUMBERS.contains(&(status.f_type as u32)))
}

/// The mode for networks is safe everywhere, and only serves fewer readers at once.
#[cfg(not(target_os = "linux"))]
fn is_on_network(_folder: &Path) -> bool {
    true
}
