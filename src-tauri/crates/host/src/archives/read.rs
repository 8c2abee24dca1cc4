//! Lists a ZIP from its directory alone, says what makes it dangerous, and unpacks one that is not.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use study::{Code, Failure, Result, StorageContext};
use zip::read::{Config, OwnedZipFileEntry, ZipFileEntry};
use zip::unstable::read::ZipIterable;
use zip::{CompressionMethod, ZipReadOptions};

use super::{MIB, PathSet};

/// An archive with more is not even listed.
pub const MAX_MEMBERS: usize = 100_000;
const MAX_NAME_BYTES_IN_ALL: usize = 16 * MIB as usize;
const MAX_UNPACKED_SIZE: u64 = 16 * 1024 * MIB;
/// Real data seldom shrinks twentyfold. Small archives may exceed this, since they can do no harm.
const MAX_EXPANSION: u64 = 100;
const HARMLESS_SIZE: u64 = 50 * MIB;
/// Enough of a file for `is_program`.
pub const HEADER_BYTES: u64 = 4096;

const FILE_TYPE_BITS: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;

/// A member that is not a folder.
pub struct Member {
    pub path: String,
    /// As declared. Reading never yields more.
    pub size: u64,
    pub executable: bool,
    entry: OwnedZipFileEntry,
}

pub struct Archive<R> {
    reader: R,
    size: u64,
    /// In order of path. Callers may drop those that they do not want.
    pub members: Vec<Member>,
}

impl Archive<BufReader<File>> {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(BufReader::new(File::open(path).map_err(damaged)?))
    }
}

impl<R> Archive<R> {
    /// The one folder that holds every member, if there is one.
    pub fn root(&self) -> Option<&str> {
        let (root, _) = self.members.first()?.path.split_once('/')?;
        let is_inside = |member: &Member| member.path.split_once('/').is_some_and(|(first, _)| first == root);
        self.members.iter().all(is_inside).then_some(root)
    }
}

impl<R: Read + Seek> Archive<R> {
    pub fn new(mut reader: R) -> Result<Self> {
        let size = reader.seek(std::io::SeekFrom::End(0)).map_err(damaged)?;
        let mut directory = ZipIterable::try_new(&mut reader, Config::default()).map_err(damaged)?;
        let too_many = |cause: String| {
            Failure::new(Code::AttachmentLimit, cause, "Unpack it yourself if you trust it, and link the folder.")
        };
        if directory.len() > MAX_MEMBERS {
            let count = directory.len();
            return Err(too_many(format!("The archive has {count} members, and the limit is {MAX_MEMBERS}.")));
        }
        let (mut members, mut name_bytes) = (Vec::new(), 0);
        for entry in directory.files().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            name_bytes += entry.name_raw().len() + entry.comment_raw().len();
            if name_bytes > MAX_NAME_BYTES_IN_ALL {
                return Err(too_many("The names in the archive take more than the limit of 16 MiB.".to_owned()));
            }
            if !entry.is_dir() {
                // Windows PowerShell 5 writes backslashes, and `tar` starts with "./". The rules apply to what is left.
                let path = entry.name().map_err(damaged)?.replace('\\', "/").trim_start_matches("./").to_owned();
                let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
                members.push(Member { path, size: entry.size(), executable, entry: entry.into() });
            }
        }
        members.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(Self { reader, size, members })
    }

    pub fn unpacked_size(&self) -> u64 {
        self.members.iter().fold(0, |sum, member| sum.saturating_add(member.size))
    }

    /// Members that share their bytes are caught too, since each one's size counts.
    pub fn dangerous_expansion(&self) -> Option<Failure> {
        let unpacked = self.unpacked_size();
        (unpacked > expansion_limit(self.size)).then(|| {
            Failure::new(
                Code::AttachmentLimit,
                format!(
                    "The archive has a dangerous expansion, from {} bytes to {unpacked}. The limit is \
                     {MAX_EXPANSION} times its size, and 16 GiB.",
                    self.size
                ),
                "Unpack it yourself if you trust it, and attach or link what it holds.",
            )
        })
    }

    /// The first case of each thing that forbids unpacking.
    pub fn hazards(&self) -> Vec<Failure> {
        let mut paths = PathSet::default();
        let bad_path = self.members.iter().find_map(|member| paths.add_file(&member.path).err());
        let first = |is_bad: fn(&ZipFileEntry) -> bool, fault: &str, hint: &str| {
            let member = self.members.iter().find(|member| is_bad(&member.entry.as_ref()))?;
            Some(Failure::new(Code::AttachmentUnsafe, format!("{:?} {fault}.", member.path), hint))
        };
        let irregular = first(
            |entry| entry.unix_mode().is_some_and(|mode| !matches!(mode & FILE_TYPE_BITS, 0 | REGULAR_FILE)),
            "is a link or a special file",
            "Put a copy of the file in its place.",
        );
        let encrypted = first(|entry| entry.encrypted(), "is encrypted", "Pack the files again with no password.");
        let unsupported = first(
            |entry| {
                !entry.encrypted()
                    && !matches!(entry.compression(), CompressionMethod::Stored | CompressionMethod::Deflated)
            },
            "is compressed by a method other than Deflate",
            "Unpack the archive and attach the folder.",
        );
        [bad_path, irregular, encrypted, unsupported, self.dangerous_expansion()].into_iter().flatten().collect()
    }

    pub fn content(&mut self, index: usize) -> Result<impl Read> {
        // The library fails a member that outgrows its declared size, and checks the CRC at its end.
        self.members[index].entry.as_ref().with_reader(&mut self.reader, ZipReadOptions::new()).map_err(damaged)
    }

    /// At most the first `limit` bytes of a member.
    pub fn read(&mut self, index: usize, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.content(index)?.take(limit).read_to_end(&mut bytes).map_err(damaged)?;
        Ok(bytes)
    }

    /// Writes the members under a new folder, less their one root if they have one. Programs and scripts are made
    /// executable by their content too, since browsers and Windows lose the bit.
    pub fn unpack(&mut self, folder: &Path) -> Result<()> {
        if let Some(hazard) = self.hazards().into_iter().next() {
            return Err(hazard);
        }
        let root_length = self.root().map_or(0, |root| root.len() + 1);
        std::fs::create_dir_all(folder).storage("unpack an archive")?;
        for index in 0..self.members.len() {
            let (path, executable) = (self.members[index].path.clone(), self.members[index].executable);
            let (target, action) = (folder.join(&path[root_length..]), format!("unpack {path:?}"));
            std::fs::create_dir_all(target.parent().unwrap_or(folder)).storage(&action)?;
            let mut content = self.content(index)?;
            let mut header = Vec::new();
            content.by_ref().take(HEADER_BYTES).read_to_end(&mut header).map_err(damaged)?;
            let runs = executable || is_program(&header) || header.starts_with(b"#!");
            let mut file = create(&target, runs).storage(&action)?;
            file.write_all(&header).storage(&action)?;
            match std::io::copy(&mut content, &mut file) {
                Err(cause) if cause.raw_os_error().is_none() => return Err(damaged(cause)),
                copied => copied.storage(&action)?,
            };
        }
        Ok(())
    }
}

/// For a writer: whether so many bytes in all may be compressed, in an archive that already has `written` bytes.
/// However well they shrink, and whatever is stored uncompressed beside them, the expansion is then not dangerous.
pub fn may_compress(in_all: u64, written: u64) -> bool {
    in_all <= written.max(HARMLESS_SIZE / MAX_EXPANSION).saturating_mul(MAX_EXPANSION - 1)
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn create(path: &Path, executable: bool) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o755 } else { 0o644 });
    options.write(true).create_new(true).open(path)
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        Code::AttachmentUnreadable,
        format!("The archive is damaged or incomplete: {cause}"),
        "Download or pack it again.",
    )
}

pub fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

/// Whether a file starts as an ELF, PE or Mach-O program does. Object files and core dumps do not count.
pub fn is_program(start: &[u8]) -> bool {
    let word = |at: usize| start.get(at..)?.first_chunk::<4>().copied();
    match start {
        // Position-independent programs have the type of a shared object, 3.
        [0x7f, b'E', b'L', b'F', 1 | 2, order, ..] => {
            matches!((order, word(16)), (1, Some([2 | 3, 0, ..])) | (2, Some([0, 2 | 3, ..])))
        }
        [b'M', b'Z', ..] => word(0x3c).and_then(|at| word(u32::from_le_bytes(at) as usize)) == Some(*b"PE\0\0"),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => word(12) == Some([2, 0, 0, 0]),
        [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => word(12) == Some([0, 0, 0, 2]),
        // A universal binary counts its architectures where a Java class, with the same start, has a version from 45.
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, architectures, ..] => (1..45).contains(architectures),
        _ => false,
    }
}

/// The most that so many compressed bytes may expand to.
pub fn expansion_limit(size: u64) -> u64 {
    size.saturating_mul(MAX_EXPANSION).clamp(HARMLESS_SIZE, MAX_UNPACKED_SIZE)
}
