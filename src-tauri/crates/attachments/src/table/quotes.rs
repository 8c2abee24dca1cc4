//! Follows the quotes of a text, to find where its records end and to mend what the parser would misread.

use memchr::{memchr, memchr_iter, memrchr};
use study::Separator;

use super::text::delimiter;

/// In a line that starts like a comment, a quote is given up if it stays open for more bytes than this.
const LONGEST_NAME: usize = 1 << 16;

/// Where the last whole record ends, or where a stray quote opens. The parser would let such a quote swallow the
/// following lines without a word. It also takes a quote after a space, as in `1, "two"`, for part of the cell, so
/// such a quote is moved before its spaces.
pub fn whole_records(bytes: &mut [u8], separator: Option<Separator>, has_ended: bool) -> Result<usize, usize> {
    let delimiter = delimiter(separator);
    let is_edge = |byte: u8| byte == delimiter || byte == b'\n' || (delimiter == b' ' && byte == b'\t');
    let (mut end, mut at) = (0, 0);
    loop {
        let quote = memchr(b'"', &bytes[at..]).map(|offset| at + offset);
        if let Some(offset) = memrchr(b'\n', &bytes[at..quote.unwrap_or(bytes.len())]) {
            end = at + offset + 1;
        }
        let Some(open) = quote else { return Ok(if has_ended { bytes.len() } else { end }) };
        at = open + 1;
        let spaces = bytes[..open].iter().rev().take_while(|&&byte| byte == b' ' && delimiter != b' ').count();
        if open > spaces && !is_edge(bytes[open - spaces - 1]) {
            continue;
        }
        bytes.swap(open - spaces, open);
        let close = closing_quote(bytes, at);
        let inside = &bytes[at..close.unwrap_or(bytes.len())];
        if memchr(b'\n', inside).is_some() || close.is_none() {
            let ends_cell =
                close.is_some_and(|close| bytes.get(close + 1).is_none_or(|&byte| is_edge(byte) || byte == b'\r'));
            // More of the file may close it.
            let is_undecided = close.is_none() && !has_ended;
            // In a comment, a quote that no cell's end closes is a sign for inches or the like.
            if matches!(bytes[end], b'#' | b'%')
                && (delimiter == b' ' || !ends_cell)
                && (!is_undecided || inside.len() > LONGEST_NAME)
            {
                bytes[open - spaces] = b'\'';
                continue;
            } else if is_undecided {
                return Ok(end);
            } else if !ends_cell || is_ditto(&bytes[end..open], inside, bytes.get(at + inside.len() + 1), delimiter) {
                return Err(open);
            }
        }
        at += inside.len() + 1;
        // Among spaces the parser cannot tell `""` from no cell, or `"#"` from a remark. A NUL is trimmed later.
        if delimiter == b' ' && matches!(inside, b"" | b"#") && (at < bytes.len() || has_ended) {
            (bytes[open], bytes[at - 1]) = (0, 0);
        }
    }
}

/// Passes over doubled quotes.
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Whether two quotes are lone cells of one column, for "as above". The parser would make one row of their lines.
fn is_ditto(before: &[u8], between: &[u8], after: Option<&u8>, delimiter: u8) -> bool {
    let column = |start: &[u8]| memchr_iter(delimiter, start).count();
    let beside = [between[0], between[between.len() - 1]];
    beside.contains(&delimiter)
        && (between[0] == delimiter) == (after == Some(&delimiter))
        && beside.iter().all(|byte| [delimiter, b'\n', b'\r'].contains(byte))
        && between.rsplit(|&byte| byte == b'\n').next().map(column) == Some(column(before))
}
