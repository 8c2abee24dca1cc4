//! Large bodies, stored by SHA-256. Each is on the disk before an event can name it.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use study::{Blob, Code, Failure, Result, StorageContext};

const STORING: &str = "store a file";

#[derive(Clone)]
pub struct Blobs {
    root: PathBuf,
    incoming: PathBuf,
}

impl Blobs {
    pub(crate) fn open(data: &Path) -> Result<Self> {
        let (root, incoming) = (data.join("artifacts"), data.join("incoming"));
        // Anything there was cut off by a crash. It is fine if there is no such folder.
        let _ = std::fs::remove_dir_all(&incoming);
        [&root, &incoming].into_iter().try_for_each(std::fs::create_dir_all).storage("create the artifact store")?;
        Ok(Self { root, incoming })
    }

    /// A folder for work in progress, private and on the store's file system. It is removed when dropped.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.incoming).storage("create a scratch folder")
    }

    pub fn put(&self, content: impl Read) -> Result<Blob> {
        let mut file = tempfile::NamedTempFile::new_in(&self.incoming).storage(STORING)?;
        let blob = copy_and_hash(content, &mut file).storage(STORING)?;
        let path = self.path(&blob);
        if path.exists() {
            // Storing a file again must not hide damage that earlier runs should report.
            return self.verified_path(&blob).map(|_| blob);
        }
        file.as_file().sync_all().storage(STORING)?;
        file.persist(&path).storage(STORING)?;
        #[cfg(unix)]
        File::open(&self.root).and_then(|folder| folder.sync_all()).storage(STORING)?;
        Ok(blob)
    }

    pub fn put_file(&self, path: &Path) -> Result<Blob> {
        self.put(File::open(path).storage(&format!("read {}", path.display()))?)
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<Blob> {
        self.put(serde_json::to_vec_pretty(value).map_err(Failure::internal)?.as_slice())
    }

    /// Not checked against its hash: for showing a part of it, never for computing with.
    pub fn path(&self, blob: &Blob) -> PathBuf {
        self.root.join(&blob.sha256)
    }

    pub fn verified_path(&self, blob: &Blob) -> Result<PathBuf> {
        self.copy_verified(blob, std::io::sink())?;
        Ok(self.path(blob))
    }

    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy_verified(blob, &mut content)?;
        Ok(content)
    }

    pub fn read_text(&self, blob: &Blob) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(blob)?).into_owned())
    }

    pub fn read_json<T: DeserializeOwned>(&self, blob: &Blob) -> Result<T> {
        serde_json::from_slice(&self.read(blob)?).map_err(Failure::internal)
    }

    fn copy_verified(&self, blob: &Blob, to: impl Write) -> Result<()> {
        let cause = match File::open(self.path(blob)).and_then(|file| copy_and_hash(file, to)) {
            Ok(found) if found == *blob => return Ok(()),
            Ok(_) => "no longer matches its hash".to_owned(),
            Err(cause) => format!("cannot be read: {cause}"),
        };
        Err(Failure::new(
            Code::ArtifactCorrupt,
            format!("The stored file artifacts/{} {cause}.", blob.sha256),
            "It is kept as it is. Check the disk, and restore the file from a backup or move it away.",
        ))
    }
}

fn copy_and_hash(mut from: impl Read, mut to: impl Write) -> std::io::Result<Blob> {
    let (mut hash, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 1 << 16]);
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return Ok(Blob { sha256: hex::encode(hash.finalize()), size });
        }
        hash.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
        size += length as u64;
    }
}
