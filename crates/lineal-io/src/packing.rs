//! What turns a file's bytes into text: decompression and decoding.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;
use lineal::{Error, Result};

use crate::store::{Handle, Store, failure};

/// The widest window that `zstd --long` can use: 2 GiB.
const WINDOW_BITS: u32 = 31;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Packing {
    compression: Option<Compression>,
    /// The encoding, unless it is UTF-8.
    pub encoding: Option<&'static Encoding>,
}

#[derive(Clone, Copy, PartialEq)]
enum Compression {
    Gzip,
    Zstd,
}

impl Packing {
    /// The compression of a file that starts with `magic`.
    pub fn of_magic(magic: &[u8]) -> Self {
        let compression = match magic {
            [0x1F, 0x8B, ..] => Some(Compression::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..0x60, 0x2A, 0x4D, 0x18, ..] => {
                Some(Compression::Zstd)
            }
            _ => None,
        };
        Self { compression, encoding: None }
    }

    pub fn is_plain(self) -> bool {
        self == Self::default()
    }

    pub fn is_compressed(self) -> bool {
        self.compression.is_some()
    }

    /// The text from `offset` on.
    pub fn stream(self, handle: &Handle, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        if self.is_plain() {
            return Ok(Box::new(handle.from(offset)));
        }
        let buffered = || BufReader::with_capacity(1 << 17, handle.from(0));
        let mut stream: Box<dyn Read + Send> = match self.compression {
            None => Box::new(handle.from(0)),
            Some(Compression::Gzip) => Box::new(Members(Some(GzDecoder::new(buffered())))),
            Some(Compression::Zstd) => {
                let mut decoder = zstd::Decoder::with_buffer(buffered())?;
                decoder.window_log_max(WINDOW_BITS)?;
                Box::new(decoder)
            }
        };
        if self.encoding.is_some() {
            let mut builder = DecodeReaderBytesBuilder::new();
            stream = Box::new(builder.encoding(self.encoding).bom_override(true).build(stream));
        }
        io::copy(&mut stream.by_ref().take(offset), &mut io::sink())?;
        Ok(stream)
    }

    /// The error for a stream that failed.
    pub fn failure(self, store: &Store, error: io::Error) -> Error {
        let format = match self.compression {
            Some(Compression::Gzip) if error.raw_os_error().is_none() => "gzip",
            Some(Compression::Zstd) if error.raw_os_error().is_none() => "zstd",
            _ => return failure(&store.name, error),
        };
        store.damaged(format, error)
    }

    /// The first `length` bytes of the text, or all of it.
    pub fn head(self, store: &Store, handle: &Handle, length: usize) -> Result<Vec<u8>> {
        let mut head = Vec::with_capacity(length.min(1 << 16));
        let read =
            self.stream(handle, 0).and_then(|text| text.take(length as u64).read_to_end(&mut head));
        read.map_err(|error| self.failure(store, error))?;
        Ok(head)
    }
}

/// The members of a gzip file in turn. As gzip does, it passes over the zeros that pad a block.
struct Members(Option<GzDecoder<BufReader<Handle>>>);

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.buffer().is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|old| GzDecoder::new(old.into_inner()));
        }
        Ok(0)
    }
}
