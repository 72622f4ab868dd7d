//! Where results go.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use lineal::source::Place;
use lineal::{Error, Result, Source};
use tempfile::TempPath;

use crate::input::lock;
use crate::listing::would_read;
use crate::store::failure;

/// Standard output, or a file that appears whole at [`finish`](Output::finish) or not at all.
///
/// Until then the bytes go to a file that has no name, so even a killed process leaves nothing.
pub struct Output {
    name: String,
    path: Option<PathBuf>,
    sink: BufWriter<Sink>,
    /// Where the file waits once it is finished, if it is one of several [`Outputs`].
    waiting: Option<Waiting>,
    /// Whether bytes have gone where they cannot be taken back.
    has_sent: Arc<AtomicBool>,
    /// If the work may guess and be done again: where it says that its guess was wrong.
    pub(super) misguessed: Option<Arc<AtomicBool>>,
}

type Waiting = Arc<Mutex<Vec<(String, Draft)>>>;

/// Files that appear together at [`publish`](Outputs::publish), so that work which fails after
/// finishing one of them changes none.
#[derive(Default)]
pub struct Outputs {
    targets: Vec<PathBuf>,
    waiting: Waiting,
}

impl Outputs {
    /// As [`Output::create`]. It is also an error for two outputs to be one file.
    pub fn create(&mut self, path: Option<&Path>, inputs: &[PathBuf]) -> Result<Output> {
        let output = Output::create(path, inputs)?;
        if let Sink::Staged(Draft { target, .. }) = output.sink.get_ref() {
            if self.targets.contains(target) {
                let problem = format!("two outputs name the same file, {}", target.display());
                return Err(Error::usage(problem));
            }
            self.targets.push(target.clone());
        }
        Ok(Output { waiting: Some(self.waiting.clone()), ..output })
    }

    /// Puts every finished file in place.
    pub fn publish(self) -> Result<()> {
        Draft::publish(std::mem::take(&mut lock(&self.waiting)))
    }
}

enum Sink {
    Standard(io::Stdout),
    /// A device or a pipe.
    Direct(File),
    Staged(Draft),
}

impl Output {
    /// Writes to `path`, or to standard output if that is `None` or `-`. It is an error for the
    /// path to be one of `inputs`, under any name, or to be read with them from then on.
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
        if matches!(&sink, Sink::Staged(draft) if would_read(inputs, &draft.target)) {
            let help =
                "write it outside the input's folder, or where the input's glob does not match";
            let error = Error::usage("the next run on this input would read this file as data");
            return Err(error.help(help).at(Place::whole(name)));
        }
        let (path, sink) = (path.map(Path::to_owned), BufWriter::new(sink));
        Ok(Self { name, path, sink, waiting: None, has_sent: Arc::default(), misguessed: None })
    }

    /// Creates an output for `work`, and starts afresh if that fails because `source` has revised
    /// what it holds, or the types of its first rows do not suit the rest. Once a pipe has been sent some bytes, the failure stands.
    pub fn until_settled<T>(
        (path, inputs): (Option<&Path>, &[PathBuf]),
        source: &dyn Source,
        mut work: impl FnMut(Self) -> Result<T>,
    ) -> Result<T> {
        let misguessed = Arc::new(AtomicBool::new(false));
        loop {
            let (mut output, revisions) = (Self::create(path, inputs)?, source.revisions());
            let may_guess = matches!(output.sink.get_ref(), Sink::Staged(_))
                && !misguessed.load(Ordering::Relaxed);
            output.misguessed = may_guess.then(|| misguessed.clone());
            let has_sent = output.has_sent.clone();
            let outcome = work(output);
            let is_revised =
                source.revisions() != revisions || may_guess && misguessed.load(Ordering::Relaxed);
            if outcome.is_ok() || has_sent.load(Ordering::Relaxed) || !is_revised {
                return outcome;
            }
        }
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

    /// Puts the file in place, or leaves that to the [`Outputs`] that it is one of.
    pub fn finish(mut self) -> Result<()> {
        self.sink.flush().map_err(|error| self.error(error))?;
        match (self.sink.into_parts().0, self.waiting) {
            (Sink::Staged(draft), Some(waiting)) => lock(&waiting).push((self.name, draft)),
            (Sink::Staged(draft), None) => Draft::publish(vec![(self.name, draft)])?,
            _ => {}
        }
        Ok(())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_sent.store(!matches!(self.sink.get_ref(), Sink::Staged(_)), Ordering::Relaxed);
        self.sink.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        let is_descriptor = path.starts_with("/dev/fd") || path == Path::new("/dev/stderr");
        if path.try_exists()? {
            // Opening it shows whether it may be written, which renaming over it would not.
            let existing = File::options().append(true).open(path)?;
            if is_descriptor || !path.is_file() {
                return Ok(Self::Direct(existing));
            }
        } else if path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let target = resolve(path)?;
        Ok(Self::Staged(Draft { file: tempfile::tempfile_in(folder(&target))?, target }))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Standard(stdout) => stdout,
            Self::Direct(file) | Self::Staged(Draft { file, .. }) => file,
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

/// The file that writing to `path` makes or changes. A symbolic link stays, even a dangling one.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    while let Ok(link) = path.read_link() {
        path = folder(&path).join(link);
    }
    let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
    Ok(folder(&path).canonicalize()?.join(name))
}

/// A file that has no name yet, and the name that it is to have.
struct Draft {
    file: File,
    target: PathBuf,
}

impl Draft {
    /// Does all that may fail for want of room, so that only a renaming is left.
    fn prepare(&mut self) -> io::Result<TempPath> {
        let (file, folder) = (&mut self.file, folder(&self.target));
        let mut builder = tempfile::Builder::new();
        builder.prefix(".lineal-");
        let earlier = fs::metadata(&self.target).ok();
        let model = match &earlier {
            Some(earlier) => earlier.clone(),
            // What the system gives to any new file.
            None => builder.make_in(folder, |path| File::create_new(path))?.as_file().metadata()?,
        };
        let settle = |file: &File| {
            copy_access(&model, file);
            // A crash must not cost the earlier file, so what replaces it reaches the disk first.
            if earlier.is_some() { file.sync_all() } else { Ok(()) }
        };
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{AtFlags, CWD, linkat};
            let descriptor = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
            let link =
                |path: &Path| Ok(linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
            settle(file)?;
            if let Ok(linked) = builder.make_in(folder, link) {
                return Ok(linked.into_temp_path());
            }
        }
        let mut copy = builder.tempfile_in(folder)?;
        file.rewind()?;
        io::copy(file, copy.as_file_mut())?;
        settle(copy.as_file())?;
        Ok(copy.into_temp_path())
    }

    /// Puts files in place, each of which comes with its name for messages.
    fn publish(mut drafts: Vec<(String, Self)>) -> Result<()> {
        let prepare =
            |(name, draft): &mut (String, Self)| draft.prepare().map_err(|why| failure(name, why));
        let prepared: Vec<TempPath> = drafts.iter_mut().map(prepare).collect::<Result<_>>()?;
        prepared.into_iter().zip(drafts).try_for_each(|(path, (name, draft))| {
            path.persist(draft.target).map_err(|why| failure(&name, why.error))
        })
    }
}

/// Copies the group, the owner and the permissions, as far as the system allows and keeps them.
fn copy_access(model: &Metadata, file: &File) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, None, Some(model.gid()));
        let _ = fchown(file, Some(model.uid()), None);
    }
    let _ = file.set_permissions(model.permissions());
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
