//! Decodes a text file, cuts it into blocks of whole records, and parses those.

use std::io::Read;
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::ByteRecord;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memrchr};
use study::{Separator, TableOptions};

use super::options::{idle, locate_a_table};
use super::problem::{Parsed, Problem};
use super::quotes::whole_records;
use super::separator::{self, Expected};
use super::source::{BATCH_BYTES, Batch, FEWEST_BATCH_ROWS, Shape, Sink, Source, TableFormat};
use super::{content, fixed_width};

pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// What to do with a text that does not say its encoding.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmarked {
    AssumeUtf8,
    Detect,
}

pub fn open(path: &Path, format: TableFormat, options: &TableOptions, unmarked: Unmarked) -> Parsed<Option<Source>> {
    let is_named_table = format == TableFormat::Delimited;
    let Some(text) = Text::open(path, options, unmarked)? else {
        let problem = Problem::unreadable("The file is not text.", "Export it as CSV or xlsx.");
        return if is_named_table { Err(problem.or_as_file()) } else { Ok(None) };
    };
    let mut start = Vec::new();
    let is_whole = read_more(&mut text.reader()?, &mut start)?;
    if !is_whole {
        start.truncate(memrchr(b'\n', &start).map_or(start.len(), |end| end + 1));
    }
    let expected = match format {
        _ if is_named_table || locate_a_table(options) => Expected::Surely,
        TableFormat::OtherText => Expected::Hardly,
        _ => Expected::Perhaps,
    };
    let notes = Vec::from_iter(text.note());
    // A range is one of the whole file's grid, and so has no say in how that is cut.
    let is_a_grid = options.range.is_some();
    let start = if options.has_third_rules() && !is_a_grid { chosen_lines(&start, options) } else { &start };
    let found = match options.separator {
        Some(chosen) => Some(Some(chosen)),
        None if is_a_grid => Some(separator::of_grid(start)?),
        None => separator::find(start, expected, options.has_third_rules())?,
    };
    if options.separator.is_none()
        && options.has_third_rules()
        && expected != Expected::Hardly
        && matches!(found, None | Some(None | Some(Separator::Whitespace)))
        && let Some(cuts) = fixed_width::find(start)
    {
        let scan = Box::new(move |sink: Sink| fixed_width::scan(|sink| scan(text.reader()?, None, sink), &cuts, sink));
        return Ok(Some(Source::new("Fixed-width text", Shape::Lines(None), notes, scan)));
    }
    let Some(separator) = found else { return Ok(None) };
    let format = match separator {
        Some(Separator::Tab) => "TSV",
        Some(Separator::Whitespace) => "Columns of text",
        _ => "CSV",
    };
    let scan = Box::new(move |sink: Sink| scan(text.reader()?, separator, sink));
    Ok(Some(Source::new(format, Shape::Lines(separator), notes, scan)))
}

/// The lines outside those that were chosen say nothing of the table's separator.
fn chosen_lines<'a>(start: &'a [u8], options: &TableOptions) -> &'a [u8] {
    let after = |lines: u64| {
        let mut ends = [0].into_iter().chain(memchr_iter(b'\n', start).map(|end| end + 1));
        ends.nth(usize::try_from(lines).unwrap_or(usize::MAX)).unwrap_or(start.len())
    };
    // Without names above them, two columns of whole numbers can pass for one of decimals.
    let Some(header @ 1..) = options.header_row else { return start };
    let lines = after(header - 1)..options.last_row.map_or(start.len(), after);
    start.get(lines).filter(|lines| !lines.is_empty()).unwrap_or(start)
}

pub struct Text {
    path: PathBuf,
    encoding: &'static Encoding,
    is_marked: bool,
    is_guessed: bool,
}

impl Text {
    /// `None` for a binary file.
    pub fn open(path: &Path, options: &TableOptions, unmarked: Unmarked) -> Parsed<Option<Self>> {
        let start = content::start(path, 4096)?;
        let chosen = options.encoding.as_ref().map(|label| {
            let hint = "Give a label such as utf-8, windows-1252 or shift_jis.";
            let unknown = || Problem::unreadable(format!("The encoding {label:?} is not known."), hint);
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)
        });
        let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
        let chosen = chosen.transpose()?;
        if marked.zip(chosen).is_some_and(|(marked, chosen)| marked != chosen) && options.has_third_rules() {
            return Err(idle("encoding", "a text whose byte-order mark states another"));
        }
        let known = marked.or(chosen).or_else(|| unmarked_utf16(&start));
        if is_binary(known.unwrap_or(UTF_8).decode(&start).0.as_bytes()) {
            return Ok(None);
        }
        let encoding = match known {
            Some(encoding) => encoding,
            None if unmarked == Unmarked::AssumeUtf8 => UTF_8,
            None => detect(content::open(path)?).map_err(content::failed)?,
        };
        Ok(Some(Self {
            path: path.to_owned(),
            encoding,
            is_marked: marked.is_some(),
            is_guessed: known.is_none() && encoding != UTF_8,
        }))
    }

    /// Yields UTF-8, with no byte-order mark.
    pub fn reader(&self) -> Parsed<Box<dyn Read>> {
        let file = content::open(&self.path)?;
        // UTF-8 is not decoded, which would replace bad bytes in silence. Those who read it check it.
        if self.encoding == UTF_8 && !self.is_marked {
            return Ok(file);
        }
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(Some(self.encoding).filter(|_| !self.is_marked)).utf8_passthru(true).strip_bom(true);
        Ok(Box::new(builder.build(file)))
    }

    pub fn note(&self) -> Option<String> {
        self.is_guessed.then(|| format!("The text is not UTF-8, and was read as {}.", self.encoding.name()))
    }
}

pub fn is_binary(start: &[u8]) -> bool {
    let is_control = |byte: &&u8| **byte < 0x20 && !b"\t\n\r\x0c\x1a\x1b".contains(byte);
    start.iter().filter(is_control).count() > 2 + start.len() / 50
}

/// Digits and separators have a zero for their other byte.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let is_mostly = |low: usize| {
        let is_plain =
            |pair: &&[u8]| pair[1 - low] == 0 && (pair[low].is_ascii_graphic() || pair[low].is_ascii_whitespace());
        start.chunks_exact(2).filter(is_plain).count() > start.len() / 3
    };
    is_mostly(0).then_some(UTF_16LE).or_else(|| is_mostly(1).then_some(UTF_16BE))
}

/// The one accent that tells may be in the last line, so the whole file is looked at.
fn detect(mut file: impl Read) -> std::io::Result<&'static Encoding> {
    let (mut chunk, mut telling, mut is_utf8) = (Vec::new(), Vec::new(), true);
    while telling.len() < BATCH_BYTES / 16 && file.by_ref().take(1 << 17).read_to_end(&mut chunk)? > 0 {
        match std::str::from_utf8(&chunk) {
            Ok(_) if is_utf8 => {}
            // A character that the chunk's end cuts in two is finished by the next chunk.
            Err(cut) if is_utf8 && cut.error_len().is_none() => {
                chunk.drain(..cut.valid_up_to());
                continue;
            }
            _ => {
                is_utf8 = false;
                telling.extend(chunk.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.is_ascii()).flatten());
            }
        }
        chunk.clear();
    }
    is_utf8 &= chunk.is_empty();
    telling.extend(chunk);
    // The detector knows languages, not units: it takes the lone signs of "°C" and "µg" for Chinese.
    let is_ascii = |at: usize| telling.get(at).is_none_or(u8::is_ascii);
    let is_unit =
        |at: usize| b"\xb0\xb1\xb2\xb3\xb5".contains(&telling[at]) && is_ascii(at.wrapping_sub(1)) && is_ascii(at + 1);
    let telling: Vec<_> = (0..telling.len()).filter(|&at| !is_unit(at)).map(|at| telling[at]).collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&telling, true);
    Ok(if is_utf8 { UTF_8 } else { detector.guess(None, Utf8Detection::Deny) })
}

/// Adds a batch's worth to `buffer`, with each lone CR made an LF. Returns whether the file has ended.
/// CR CR LF, which Python's `csv` can write on Windows, is one line end.
fn read_more(reader: &mut impl Read, buffer: &mut Vec<u8>) -> Parsed<bool> {
    loop {
        let known = buffer.len().saturating_sub(2);
        buffer.reserve(BATCH_BYTES + 1);
        let count = reader.take(BATCH_BYTES as u64).read_to_end(buffer).map_err(content::failed)?;
        let has_ended = count < BATCH_BYTES;
        // The last two bytes wait, since an LF may follow them.
        let end = buffer.len().saturating_sub(2 * usize::from(!has_ended));
        let mut at = known;
        while let Some(offset) = memchr(b'\r', &buffer[at..end]) {
            at += offset + 1;
            if !matches!(buffer[at..], [b'\n', ..] | [b'\r', b'\n', ..]) {
                buffer[at - 1] = b'\n';
            }
        }
        if has_ended || buffer.len() > MAX_RECORD_BYTES || memchr_iter(b'\n', buffer).nth(FEWEST_BATCH_ROWS).is_some() {
            return Ok(has_ended);
        }
    }
}

fn scan(mut reader: impl Read, separator: Option<Separator>, sink: Sink) -> Parsed<()> {
    let (mut bytes, mut first_line) = (Vec::new(), 1);
    loop {
        let has_ended = read_more(&mut reader, &mut bytes)?;
        let line_at = |bytes: &[u8], at: usize| first_line + memchr_iter(b'\n', &bytes[..at]).count() as u64;
        let end = match whole_records(&mut bytes, separator, has_ended) {
            // A full line may still wait for its CR and LF.
            Ok(0) if bytes.len() > MAX_RECORD_BYTES + 1 => return Err(too_long(first_line)),
            Ok(end) => end,
            Err(at) => {
                let cause =
                    format!("Line {} opens a quote that is not closed at the end of a cell.", line_at(&bytes, at));
                return Err(Problem::unreadable(
                    cause,
                    "Close the quote, or double it inside a quoted cell. Write out what a ditto mark stands for.",
                )
                .or_as_file());
            }
        };
        if end > MAX_RECORD_BYTES {
            let mut lines = bytes[..end].split(|&byte| byte == b'\n').zip(first_line..);
            if let Some((_, line)) = lines.find(|(line, _)| line.trim_ascii_end().len() > MAX_RECORD_BYTES) {
                return Err(too_long(line));
            }
        }
        let valid = Encoding::utf8_valid_up_to(&bytes[..end]);
        if valid < end {
            let cause = format!("Line {} is not valid UTF-8.", line_at(&bytes, valid));
            let mut problem = Problem::unreadable(cause, "Save the whole file in one encoding.").or_as_file();
            problem.is_not_utf8 = true;
            return Err(problem);
        }
        let rest = bytes.split_off(end);
        let block = Block::new(bytes, first_line, separator);
        let next_line = first_line + block.line_ends as u64;
        if !sink(Batch::Text(block))? || has_ended {
            return Ok(());
        }
        (bytes, first_line) = (rest, next_line);
    }
}

fn too_long(line: u64) -> Problem {
    Problem::limit(format!("Line {line} is past the limit of 16 MiB, or opens a quote that never closes."))
}

pub fn delimiter(separator: Option<Separator>) -> u8 {
    match separator {
        Some(Separator::Comma) => b',',
        Some(Separator::Semicolon) => b';',
        Some(Separator::Tab) => b'\t',
        Some(Separator::Pipe) => b'|',
        Some(Separator::Whitespace) => b' ',
        // No valid UTF-8 holds this byte.
        None => 0xff,
    }
}

pub struct Block {
    pub bytes: Vec<u8>,
    first_line: u64,
    line_ends: usize,
    separator: Option<Separator>,
}

impl Block {
    pub fn new(mut bytes: Vec<u8>, first_line: u64, separator: Option<Separator>) -> Self {
        if separator == Some(Separator::Whitespace) {
            bytes.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        Self { line_ends: memchr_iter(b'\n', &bytes).count(), bytes, first_line, separator }
    }

    pub fn last_filled_line(&self) -> u64 {
        let is_filled = |byte: &u8| !byte.is_ascii_whitespace() && ![b'"', delimiter(self.separator)].contains(byte);
        let end = self.bytes.iter().rposition(is_filled).unwrap_or(0);
        self.first_line + (self.line_ends - memchr_iter(b'\n', &self.bytes[end..]).count()) as u64
    }

    pub fn each_row(&self, mut visit: impl FnMut(u64, &ByteRecord) -> Parsed<bool>) -> Parsed<()> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter(self.separator)).has_headers(false).flexible(true).buffer_capacity(1 << 16);
        let mut reader = builder.from_reader(&self.bytes[..]);
        let (mut record, mut words) = (ByteRecord::new(), ByteRecord::new());
        while reader.read_byte_record(&mut record).map_err(Problem::damaged)? {
            // The parser's position is that of the blank lines before the record.
            let (start, line) = record.position().map_or((0, 1), |position| (position.byte(), position.line()));
            let blank = self.bytes[start as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
            let line = self.first_line + line - 1 + blank.filter(|&&byte| byte == b'\n').count() as u64;
            let cells = if self.separator == Some(Separator::Whitespace) {
                words.clear();
                let is_quoted = self.bytes[start as usize..].trim_ascii_start().starts_with(b"\"");
                for word in record.iter().filter(|word| !word.is_empty()) {
                    // A remark after the values is dropped. A line that is all remark may name the columns.
                    if word == b"#" && words.get(0).is_some_and(|first| !first.starts_with(b"#")) {
                        break;
                    }
                    match word {
                        // A NUL, which is trimmed later, keeps it from being taken for a comment.
                        [b'#' | b'%', ..] if is_quoted && words.is_empty() => words.push_field(&[b"\0", word].concat()),
                        _ => words.push_field(word),
                    }
                }
                &words
            } else {
                &record
            };
            if !visit(line, cells)? {
                break;
            }
        }
        Ok(())
    }
}
