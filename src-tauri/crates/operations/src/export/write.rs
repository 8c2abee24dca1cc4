//! Writing a crate.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use host::archives::{Archive, may_compress};
use host::copy_and_hash;
use serde::Deserialize;
use serde_json::json;
use store::EventQuery;
use study::{Code, Event, Fact, Failure, Result, StorageContext};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::contents::{Content, Draft, LARGEST_TEXT, Timeline};
use super::paths::PersonalPaths;
use super::without_data::WithoutData;
use super::{Contents, EVENTS_FILE, METADATA_FILE, SEAL_FILE, metadata};
use crate::Operations;

const WRITING: &str = "write the crate";
const EVENTS_AT_ONCE: usize = 1000;

struct Writer {
    /// What `archive` writes to.
    file: File,
    archive: ZipWriter<BufWriter<File>>,
    contents: Contents,
    /// The size, before compression, of the members that were compressed.
    compressed: u64,
}

impl Writer {
    fn add(&mut self, path: &str, size: u64, content: impl Read) -> Result<()> {
        let written = self.file.metadata().storage(WRITING)?.len();
        let mut method = CompressionMethod::Stored;
        if size <= LARGEST_TEXT && may_compress(self.compressed + size, written) {
            (method, self.compressed) = (CompressionMethod::Deflated, self.compressed + size);
        }
        let options = SimpleFileOptions::default().compression_method(method).large_file(size >= 1 << 31);
        self.archive.start_file(path, options).storage(WRITING)?;
        self.contents.insert(path.to_owned(), copy_and_hash(content, &mut self.archive).storage(WRITING)?);
        Ok(())
    }

    fn add_text(&mut self, path: &str, text: &str) -> Result<()> {
        self.add(path, text.len() as u64, text.as_bytes())
    }
}

/// Nobody should learn only from its reader that a crate cannot be opened.
fn check_readable(file: &File) -> Result<()> {
    let archive = Archive::new(BufReader::new(file));
    archive.and_then(|archive| archive.hazards().into_iter().next().map_or(Ok(()), Err)).map_err(|cause| {
        let message = format!("The crate could not be opened again. {}", cause.message);
        Failure::new(
            Code::CrateInvalid,
            message,
            "Leave the inputs out, or share single artifacts. In a terminal: --no-inputs.",
        )
    })
}

fn leave_data_out(event: &mut Event, without_data: &WithoutData) -> Result<()> {
    let fact = Fact::deserialize(json!({"type": event.kind, "data": event.data})).map_err(Failure::internal)?;
    let fact = without_data.fact(fact);
    (event.summary, event.data) = (fact.summary(), json!(fact)["data"].take());
    Ok(())
}

impl Operations {
    /// The crate of a conversation, or of a run that has ended, as a file with no name that is ready to be read.
    pub fn export(&self, id: &str, with_inputs: bool) -> Result<File> {
        let (Draft { subject, files, personal, timeline }, blobs) =
            (self.draft(id, with_inputs)?, &self.services.store.blobs);
        let scratch = blobs.scratch()?;
        let file = tempfile::tempfile_in(scratch.path()).storage(WRITING)?;
        let archive = ZipWriter::new(BufWriter::new(file.try_clone().storage(WRITING)?));
        let mut writer = Writer { file, archive, contents: Contents::new(), compressed: 0 };
        for (path, content) in &files {
            match content {
                Content::Stored(blob) => {
                    writer.add(path, blob.size, File::open(blobs.verified_path(blob)?).storage(WRITING)?)
                }
                Content::Text(text) => writer.add_text(path, text),
                Content::Bytes(bytes) => writer.add(path, bytes.len() as u64, bytes.as_slice()),
                Content::Crate(run) => {
                    let inner = self.export(run, with_inputs)?;
                    writer.add(path, inner.metadata().storage(WRITING)?.len(), inner)
                }
            }?;
        }
        if !matches!(timeline, Timeline::LeftOut) {
            let mut events = tempfile::tempfile_in(scratch.path()).storage(WRITING)?;
            self.write_events(id, &personal, &timeline, BufWriter::new(&events))?;
            let size = events.stream_position().and_then(|size| events.rewind().map(|()| size)).storage(WRITING)?;
            writer.add(EVENTS_FILE, size, events)?;
        }
        writer.add_text(METADATA_FILE, &format!("{:#}\n", metadata::describe(&subject, &writer.contents)))?;
        writer.add_text(SEAL_FILE, &metadata::seal(&writer.contents[METADATA_FILE]))?;
        writer.archive.finish().storage(WRITING)?.flush().storage(WRITING)?;
        check_readable(&writer.file)?;
        writer.file.rewind().storage(WRITING).map(|()| writer.file)
    }

    fn write_events(&self, id: &str, personal: &PersonalPaths, timeline: &Timeline, mut to: impl Write) -> Result<()> {
        let mut query = EventQuery::default();
        loop {
            let (events, has_more) = self.services.store.events(id, &query, EVENTS_AT_ONCE)?;
            for mut event in events {
                query.after = Some(event.seq);
                if let Timeline::WithoutData(without_data) = timeline {
                    leave_data_out(&mut event, without_data)?;
                }
                let line = personal.remove_from(json!(event));
                serde_json::to_writer(&mut to, &line).storage(WRITING)?;
                to.write_all(b"\n").storage(WRITING)?;
            }
            if !has_more {
                return to.flush().storage(WRITING);
            }
        }
    }
}
