//! A folder's ZIP depends only on its files, and gives them back.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use attachments::{MAX_FOLDER_PAYLOAD, lay_out, pack_folder, profile};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use study::{Code, TableOptions};
use tempfile::TempDir;

/// Content and executable bit, by path.
type Files = BTreeMap<String, (Vec<u8>, bool)>;

fn write<'a>(parent: &Path, files: impl Iterator<Item = (&'a String, &'a (Vec<u8>, bool))>, seconds: u64) -> PathBuf {
    let root = parent.join("solver");
    for (path, (content, executable)) in files {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        // The bits of group and others differ between users' machines too.
        let mode = if *executable { 0o700 } else { 0o600 } | (seconds as u32 & 0o066);
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        fs::File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }
    root
}

fn read(root: &Path) -> Files {
    let entries = walkdir::WalkDir::new(root).into_iter().map(Result::unwrap);
    let describe = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(root).unwrap().to_str().unwrap().to_owned();
        (path, (fs::read(entry.path()).unwrap(), entry.metadata().unwrap().permissions().mode() & 0o100 != 0))
    };
    entries.filter(|entry| entry.file_type().is_file()).map(describe).collect()
}

fn files() -> impl Strategy<Value = Files> {
    let content = prop::collection::vec(b'0'..=b'z', 0..200);
    prop::collection::btree_map("([a-c日 -]{1,2}/){0,3}[a-dé]{1,3}\\.x", (content, any::<bool>()), 1..10)
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    #[test]
    fn times_and_order_do_not_change_the_zip(files in files(), early in 0..1u64 << 31, late in 0..1u64 << 32) {
        let (one, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let forwards = pack_folder(&write(one.path(), files.iter(), early)).unwrap();
        let backwards = pack_folder(&write(other.path(), files.iter().rev(), late)).unwrap();
        prop_assert_eq!(forwards.zip, backwards.zip);
    }

    #[test]
    fn a_job_gets_the_files_that_were_packed(files in files()) {
        let scratch = TempDir::new().unwrap();
        let root = write(scratch.path(), files.iter(), 0);
        let (zip, inputs) = (scratch.path().join("zip"), scratch.path().join("inputs"));
        fs::write(&zip, pack_folder(&root).unwrap().zip).unwrap();
        lay_out(&zip, &profile(&root, &TableOptions::default()).unwrap(), &inputs).unwrap();
        prop_assert_eq!(read(&inputs), files);
    }

    #[test]
    fn a_damaged_zip_never_panics_or_writes_outside(files in files(), flips in prop::collection::vec(any::<(usize, u8)>(), 1..6)) {
        let scratch = TempDir::new().unwrap();
        let mut bytes = pack_folder(&write(scratch.path(), files.iter(), 0)).unwrap().zip;
        let length = bytes.len();
        flips.into_iter().for_each(|(at, byte)| bytes[at % length] = byte);
        let (zip, job) = (scratch.path().join("damaged.zip"), scratch.path().join("job"));
        fs::write(&zip, bytes).unwrap();
        fs::create_dir(&job).unwrap();
        if let Ok(profile) = profile(&zip, &TableOptions::default()) {
            let _ = lay_out(&zip, &profile, &job.join("inputs"));
        }
        prop_assert!(read(&job).keys().all(|path| path == "inputs" || path.starts_with("inputs/")));
        prop_assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 3);
    }
}

#[test]
fn the_payload_may_reach_its_limit_and_not_pass_it() {
    let scratch = TempDir::new().unwrap();
    let mut noise = vec![0; MAX_FOLDER_PAYLOAD as usize - 20_000];
    rand::rngs::StdRng::seed_from_u64(1).fill_bytes(&mut noise);
    let (first, second) = noise.split_at(noise.len() / 2);
    fs::write(scratch.path().join("first"), first).unwrap();
    fs::write(scratch.path().join("second"), second).unwrap();
    // Noise this short is stored in one block, so each byte of it adds one to the ZIP.
    let pack_with = |filler: usize| {
        fs::write(scratch.path().join("filler-a"), &noise[..filler / 2]).unwrap();
        fs::write(scratch.path().join("filler-b"), &noise[..filler - filler / 2]).unwrap();
        pack_folder(scratch.path()).map(|packed| packed.zip.len() as u64)
    };
    let edge = 1000 + (MAX_FOLDER_PAYLOAD - pack_with(1000).unwrap()) as usize;
    assert_eq!(pack_with(edge), Ok(MAX_FOLDER_PAYLOAD));
    let failure = pack_with(edge + 1).unwrap_err();
    assert_eq!(failure.code, Code::AttachmentLimit);
    assert!(failure.message.contains("10 MiB") && failure.hint.contains("Link"), "{failure:?}");
}

#[test]
fn a_file_that_grows_while_it_is_read_is_refused() {
    let scratch = TempDir::new().unwrap();
    let log = fs::File::create(scratch.path().join("run.log")).unwrap();
    let is_done = AtomicBool::new(false);
    let failure = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .for_each(|step| log.set_len(4_000_000 + step % 1000).unwrap())
        });
        // The writer may be kept waiting for a whole attempt.
        let failure = (0..10_000).find_map(|_| pack_folder(scratch.path()).err());
        is_done.store(true, Ordering::Relaxed);
        failure.unwrap()
    });
    assert_eq!(failure.code, Code::AttachmentUnreadable);
    assert!(failure.message.contains("run.log") && failure.message.contains("changed while"), "{failure:?}");
}
