//! Bytes that can be read again, from any offset and by many threads.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use lineal::source::Place;
use lineal::{Error, ErrorKind, Result};

/// A stream longer than this is spooled to a temporary file.
const SPOOL_IN_MEMORY: u64 = 1 << 22;
const SPOOL_CHUNK: u64 = 1 << 16;

/// Where one file's bytes are. It holds no descriptor, so a folder may have any number of files.
#[derive(Clone)]
pub struct Store {
    pub name: Arc<str>,
    pub len: u64,
    backing: Backing,
}

#[derive(Clone)]
enum Backing {
    Held(Content),
    Disk(PathBuf, Stamp),
}

#[derive(Clone)]
enum Content {
    Memory(Bytes),
    File(Arc<File>, Stamp),
}

/// What shows that a file has changed.
#[derive(Clone, Copy, PartialEq)]
struct Stamp(u64, Option<SystemTime>);

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self(metadata.len(), metadata.modified().ok())
    }
}

impl Store {
    pub fn memory(name: &str, bytes: Bytes) -> Self {
        let len = bytes.len() as u64;
        Self { name: name.into(), len, backing: Backing::Held(Content::Memory(bytes)) }
    }

    /// A file, or a copy of what comes out of a pipe or device.
    pub fn at(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let metadata = path.metadata().map_err(|error| failure(&name, error))?;
        if !metadata.is_file() {
            return Self::spool(&name, File::open(path).map_err(|error| failure(&name, error))?);
        }
        let len = metadata.len();
        Ok(Self { name: name.into(), len, backing: Backing::Disk(path.into(), metadata.into()) })
    }

    pub fn spool(name: &str, mut stream: impl Read) -> Result<Self> {
        let mut fill = |chunk: &mut Vec<u8>, most: u64| {
            chunk.clear();
            stream.by_ref().take(most).read_to_end(chunk).map_err(|error| failure(name, error))
        };
        let mut chunk = Vec::new();
        if (fill(&mut chunk, SPOOL_IN_MEMORY)? as u64) < SPOOL_IN_MEMORY {
            return Ok(Self::memory(name, chunk.into()));
        }
        let no_room = |error| cannot_spool(name, error);
        let mut file = tempfile::tempfile().map_err(no_room)?;
        while !chunk.is_empty() {
            file.write_all(&chunk).map_err(no_room)?;
            fill(&mut chunk, SPOOL_CHUNK)?;
        }
        let metadata = file.metadata().map_err(no_room)?;
        let len = metadata.len();
        let backing = Backing::Held(Content::File(Arc::new(file), metadata.into()));
        Ok(Self { name: name.into(), len, backing })
    }

    pub fn open(&self) -> Result<Handle> {
        let content = match &self.backing {
            Backing::Held(content) => content.clone(),
            Backing::Disk(path, stamp) => {
                let file = File::open(path).map_err(|error| failure(&self.name, error))?;
                Content::File(Arc::new(file), *stamp)
            }
        };
        let handle = Handle { name: self.name.clone(), len: self.len, content, position: 0 };
        handle.check_unchanged()?;
        Ok(handle)
    }

    pub fn place(&self) -> Place {
        Place::whole(&*self.name)
    }

    /// Runs a library's decoder, which may fail or even panic on a damaged file of this `format`.
    pub fn decoding<T, E: std::fmt::Display>(
        &self,
        format: &str,
        decode: impl FnOnce() -> Result<T, E>,
    ) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(decode)) {
            Ok(outcome) => outcome.map_err(|error| self.damaged(format, error)),
            Err(_) => Err(self.damaged(format, "its contents are inconsistent")),
        }
    }

    /// The error for a file that its decoder refused, unless the cause is that it has changed.
    pub fn damaged(&self, format: &str, cause: impl std::fmt::Display) -> Error {
        self.open().err().unwrap_or_else(|| {
            Error::data(format!("this {format} file cannot be read ({cause})"))
                .help("it may be damaged or cut short: copy or export it again")
                .at(self.place())
        })
    }
}

/// An open [`Store`]. Each clone has its own position.
#[derive(Clone)]
pub struct Handle {
    name: Arc<str>,
    pub len: u64,
    content: Content,
    position: u64,
}

impl Handle {
    /// Fills `buffer` from `offset`.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let outcome = self.from(offset).read_exact(buffer);
        self.check_unchanged()?;
        outcome.map_err(|error| failure(&self.name, error))
    }

    /// A reader that starts at `position`.
    pub fn from(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match &self.content {
            Content::File(file, stamp) if file.metadata().ok().map(Stamp::from) != Some(*stamp) => {
                Err(Error::data("the file changed while it was being read")
                    .help("run again once it is complete, or on a copy")
                    .at(Place::whole(&*self.name)))
            }
            _ => Ok(()),
        }
    }
}

impl Read for Handle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.content {
            Content::Memory(bytes) => (&bytes[self.position.min(self.len) as usize..]).read(buffer),
            #[cfg(unix)]
            Content::File(file, _) => {
                std::os::unix::fs::FileExt::read_at(&**file, buffer, self.position)
            }
            #[cfg(windows)]
            Content::File(file, _) => {
                std::os::windows::fs::FileExt::seek_read(&**file, buffer, self.position)
            }
        }?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Handle {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}

/// An error of the system's about the file `name`.
pub fn failure(name: &str, error: io::Error) -> Error {
    let (kind, problem) = match error.kind() {
        io::ErrorKind::BrokenPipe => (ErrorKind::Interrupted, "the reader has gone".to_owned()),
        io::ErrorKind::NotFound => (ErrorKind::Io, "no such file or folder".to_owned()),
        _ => (ErrorKind::Io, error.to_string().to_lowercase()),
    };
    Error::new(kind, problem).at(Place::whole(name))
}

fn cannot_spool(name: &str, error: io::Error) -> Error {
    let cause = failure(name, error).problem.clone();
    let problem = format!("this temporary folder cannot hold a copy of {name} ({cause})");
    Error::new(ErrorKind::Io, problem)
        .help("set TMPDIR to a folder that has room, or give the data as a file")
        .at(Place::whole(std::env::temp_dir().display().to_string()))
}
