//! Quotes that are escaped with a backslash, as Spark writes them.

use std::io::{self, BufRead, BufReader, Read};

use super::quotes::split_quoted;

/// Whether some text has a quote after a backslash.
pub fn has_escape(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"\\\"").is_some()
}

/// Whether RFC 4180 would close a quoted field at a quote that follows a backslash, with more of
/// the field to come. In `"C:\data\"` nothing more comes.
pub fn breaks_field(field: &[u8]) -> bool {
    split_quoted(field).is_some_and(|(_, rest)| !rest.trim_ascii().is_empty() && has_escape(field))
}

/// The same text as RFC 4180 writes it: within quotes, `\"` becomes `""` and `\\` becomes `\`.
pub fn doubled(text: impl Read + Send + 'static) -> Box<dyn Read + Send> {
    let text = BufReader::with_capacity(1 << 17, text);
    Box::new(Doubled { text, is_inside: false, has_backslash: false, owed: None })
}

struct Doubled<R> {
    text: BufReader<R>,
    is_inside: bool,
    /// Whether the last byte was a backslash whose meaning the next decides.
    has_backslash: bool,
    /// The second of two bytes, which had no room.
    owed: Option<u8>,
}

impl<R: Read> Read for Doubled<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut count = 0;
        while count < out.len() {
            if let Some(byte) = self.owed.take() {
                out[count] = byte;
                count += 1;
                continue;
            }
            let text = self.text.fill_buf()?;
            let text = &text[..text.len().min(out.len() - count)];
            let special = memchr::memchr2(b'"', b'\\', text).unwrap_or(text.len());
            let used = match (text.first(), std::mem::take(&mut self.has_backslash)) {
                (None, _) => break,
                (Some(&byte), true) => {
                    out[count] = if byte == b'"' { b'"' } else { b'\\' };
                    (count, self.owed) = (count + 1, Some(byte).filter(|&byte| byte != b'\\'));
                    1
                }
                (Some(b'\\'), false) if self.is_inside => {
                    self.has_backslash = true;
                    1
                }
                (Some(&byte), false) => {
                    let run = special.max(1);
                    out[count..count + run].copy_from_slice(&text[..run]);
                    (count, self.is_inside) = (count + run, self.is_inside ^ (byte == b'"'));
                    run
                }
            };
            self.text.consume(used);
        }
        Ok(count)
    }
}
