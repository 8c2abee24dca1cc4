//! Keeps the start and the end of what a cell prints, and finds the marks between cells.

use std::io::{ErrorKind, Read};

use memchr::memmem;
use parking_lot::Mutex;

/// Of each end of a text.
const KEPT_BYTES: usize = 8 << 10;

pub(in crate::supervisor) enum Mark {
    /// The kernel is up, or has taken a cell.
    Begin,
    /// With all that was printed since the last.
    End(String),
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
    length: u64,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(KEPT_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    fn text(&self) -> String {
        if self.length == (self.head.len() + self.tail.len()) as u64 {
            return String::from_utf8_lossy(&[&self.head[..], &self.tail].concat()).into_owned();
        }
        // Half a number would mislead, so the cuts are at the ends of lines where one is near.
        let head = memchr::memrchr(b'\n', &self.head).filter(|&end| end > KEPT_BYTES / 2).unwrap_or(KEPT_BYTES);
        let tail = memchr::memchr(b'\n', &self.tail).filter(|&end| end < KEPT_BYTES / 2).map_or(0, |end| end + 1);
        let (head, tail) = (&self.head[..head], &self.tail[tail..]);
        let missing = self.length - (head.len() + tail.len()) as u64;
        format!("{}\n[{missing} bytes left out]\n{}", String::from_utf8_lossy(head), String::from_utf8_lossy(tail))
    }
}

/// The start and the end of a long text.
pub(super) fn ends_of(text: &str) -> String {
    let mut ends = Ends::default();
    ends.push(text.as_bytes());
    ends.text()
}

/// One of the kernel's streams, since its last cell ended.
#[derive(Default)]
pub(super) struct Printed(Mutex<Ends>);

impl Printed {
    pub fn text(&self) -> String {
        self.0.lock().text()
    }

    /// Reads the stream to its end. A mark is a zero byte, the kernel's own word, and a letter.
    pub fn pump(&self, mut stream: impl Read, word: &str, tell: impl Fn(Mark)) {
        let mark = format!("\0{word}").into_bytes();
        let (mut buffer, mut unread) = (vec![0; 64 << 10], Vec::new());
        loop {
            match stream.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return self.0.lock().push(&unread),
                Ok(length) => unread.extend(&buffer[..length]),
            }
            while let Some(start) = memmem::find(&unread, &mark).filter(|start| start + mark.len() < unread.len()) {
                let mut ends = self.0.lock();
                ends.push(&unread[..start]);
                tell(match unread[start + mark.len()] {
                    b'E' => Mark::End(std::mem::take(&mut *ends).text()),
                    _ => Mark::Begin,
                });
                unread.drain(..=start + mark.len());
            }
            // A read can end within a mark.
            let partial = memchr::memrchr(0, &unread).filter(|&start| mark.starts_with(&unread[start..]));
            self.0.lock().push(unread.drain(..partial.unwrap_or(unread.len())).as_slice());
        }
    }
}
