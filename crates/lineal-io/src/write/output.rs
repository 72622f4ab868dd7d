//! Where results go.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use lineal::source::Place;
use lineal::{Error, Result};

use crate::store::failure;

/// Standard output, or a file that appears whole at [`finish`](Output::finish) or not at all.
///
/// Until then the bytes go to a file that has no name, so even a killed process leaves nothing.
pub struct Output {
    name: String,
    path: Option<PathBuf>,
    sink: BufWriter<Sink>,
}

enum Sink {
    Standard(io::Stdout),
    /// A device or a pipe.
    Direct(File),
    Staged {
        file: File,
        target: PathBuf,
    },
}

impl Output {
    /// Writes to `path`, or to standard output if that is `None` or `-`. It is an error for the
    /// path to be one of `inputs`, under any name.
    pub fn create(path: Option<&Path>, inputs: &[PathBuf]) -> Result<Self> {
        let path = path.filter(|&path| path != Path::new("-") && path != Path::new("/dev/stdout"));
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let place = path.unwrap_or(Path::new("/dev/stdout"));
        if place.is_file() && inputs.iter().any(|input| is_same_file(input, place)) {
            return Err(Error::usage("this is also an input, which is never written over")
                .help("choose another name for the output")
                .at(Place::whole(name)));
        }
        let sink = path.map_or(Ok(Sink::Standard(io::stdout())), Sink::open);
        let sink = sink.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => failure(&name, error).help("create its folder first"),
            _ => failure(&name, error),
        })?;
        Ok(Self { name, path: path.map(Path::to_owned), sink: BufWriter::new(sink) })
    }

    /// The path, unless this is standard output.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The error for a write that failed: [`Interrupted`](lineal::ErrorKind) for a closed pipe.
    pub fn error(&self, error: io::Error) -> Error {
        failure(&self.name, error)
    }

    /// Writes `bytes`, and finishes.
    pub fn write_whole(mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_all(bytes.as_ref()).map_err(|error| self.error(error))?;
        self.finish()
    }

    /// Puts the file in place.
    pub fn finish(mut self) -> Result<()> {
        let outcome = self.sink.flush().and_then(|()| match self.sink.get_mut() {
            Sink::Staged { file, target } => publish(file, target),
            _ => Ok(()),
        });
        outcome.map_err(|error| self.error(error))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        let is_descriptor = path.starts_with("/dev/fd") || path == Path::new("/dev/stderr");
        if path.exists() {
            // Opening it shows whether it may be written, which renaming over it would not.
            let existing = File::options().append(true).open(path)?;
            if is_descriptor || !path.is_file() {
                return Ok(Self::Direct(existing));
            }
        } else if path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        // A symbolic link stays, and the file that it points to is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        Ok(Self::Staged { file: tempfile::tempfile_in(folder(&target))?, target })
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Standard(stdout) => stdout,
            Self::Direct(file) | Self::Staged { file, .. } => file,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Gives the contents of a nameless `file` the name `target`.
fn publish(file: &mut File, target: &Path) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".lineal-");
    let earlier = fs::metadata(target).ok();
    let permissions = match &earlier {
        Some(earlier) => earlier.permissions(),
        // Those that the system gives to any new file.
        None => builder
            .make_in(folder(target), |path| File::create_new(path))?
            .as_file()
            .metadata()?
            .permissions(),
    };
    let settle = |file: &File| {
        // Some file systems keep no permissions.
        let _ = file.set_permissions(permissions.clone());
        // A crash must not cost the earlier file, so what replaces it reaches the disk first.
        if earlier.is_some() { file.sync_all() } else { Ok(()) }
    };
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let descriptor = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
        let link = |path: &Path| Ok(linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
        settle(file)?;
        if let Ok(linked) = builder.make_in(folder(target), link) {
            return Ok(linked.persist(target)?);
        }
    }
    let mut copy = builder.tempfile_in(folder(target))?;
    file.rewind()?;
    io::copy(file, copy.as_file_mut())?;
    settle(copy.as_file())?;
    Ok(copy.persist(target).map(drop)?)
}

#[cfg(unix)]
fn is_same_file(one: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

#[cfg(not(unix))]
fn is_same_file(one: &Path, other: &Path) -> bool {
    fs::canonicalize(one).is_ok_and(|one| fs::canonicalize(other).is_ok_and(|other| one == other))
}
