//! Hashing a stream while it is copied, in constant memory.

use std::io::{self, BufReader, Read, Write};

use sha2::{Digest, Sha256};
use study::Blob;

pub fn copy_and_hash(from: impl Read, to: impl Write) -> io::Result<Blob> {
    let mut hashing = Hashing(to, Sha256::new());
    let size = io::copy(&mut BufReader::with_capacity(1 << 17, from), &mut hashing)?;
    Ok(Blob { sha256: hex::encode(hashing.1.finalize()), size })
}

struct Hashing<W>(W, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
