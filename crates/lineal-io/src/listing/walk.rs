//! Searches folders, following links, and reaches no file twice.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;
use lineal::Result;

use super::names::{Role, is_hidden, is_matched, name, role};
use crate::store::failure;

/// One part of a glob, between slashes.
pub enum Step {
    Name(PathBuf),
    Wildcard(Pattern),
    /// `**`: this folder and all below it.
    Descend,
    /// Every file of this folder.
    Files,
}

/// What a folder stands for.
pub const FOLDER: &[Step] = &[Step::Descend, Step::Files];

impl Step {
    /// The steps of a glob, unless it is malformed.
    pub fn parse(glob: &str) -> Option<Vec<Self>> {
        let step = |part: Component<'_>| match (part, part.as_os_str().to_str()?) {
            (_, "**") => Some(Self::Descend),
            (Component::Normal(_), text) if text.contains(['*', '?', '[']) => {
                Pattern::new(text).ok().map(Self::Wildcard)
            }
            (_, text) => Some(Self::Name(text.into())),
        };
        let mut steps: Vec<_> = Path::new(glob).components().map(step).collect::<Option<_>>()?;
        if let Self::Descend = steps.last()? {
            steps.push(Self::Files);
        }
        Some(steps)
    }
}

#[derive(Default)]
pub struct Found {
    /// The files that a glob's last step matched.
    pub matched: Vec<PathBuf>,
    /// The files of the folders that were taken whole.
    pub in_folders: Vec<PathBuf>,
    pub left_out: Vec<PathBuf>,
    pub places: Vec<PathBuf>,
}

/// A file or folder, as it was reached.
#[derive(Clone)]
struct Entry {
    path: PathBuf,
    /// The same with every link resolved.
    real: PathBuf,
    is_folder: bool,
    is_linked: bool,
}

impl Entry {
    /// A link that leads nowhere counts as a file, so that reading it is an error.
    fn at(path: PathBuf) -> Self {
        let real = Path::new(".").join(&path).canonicalize().unwrap_or_else(|_| path.clone());
        Self { is_folder: real.is_dir(), is_linked: path.is_symlink(), path, real }
    }

    /// The files, folders and links in a folder, in order. Pipes and devices are no tables.
    fn children(&self) -> io::Result<Vec<Self>> {
        let mut children = Vec::new();
        for child in self.real.read_dir()? {
            let child = child?;
            let (path, kind) = (self.path.join(child.file_name()), child.file_type()?);
            if kind.is_dir() || kind.is_file() {
                let (is_folder, is_linked) = (kind.is_dir(), self.is_linked);
                children.push(Self { path, real: child.path(), is_folder, is_linked });
            } else if path.is_dir() || path.is_file() || !path.exists() {
                children.push(Self::at(path));
            }
        }
        children.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(children)
    }
}

/// What is to be done with an entry.
#[derive(Clone, Copy)]
enum Task<'a> {
    Follow(&'a [Step]),
    /// It is a file of a folder that is taken whole.
    Keep,
}

#[derive(Default)]
struct Walk<'a> {
    /// Links wait for all else, so that a file goes by its own name, with its own partitions.
    direct: VecDeque<(Entry, Task<'a>)>,
    linked: VecDeque<(Entry, Task<'a>)>,
    /// Each file that has been reached, and each folder with a step that was taken from it.
    seen: HashSet<(PathBuf, Option<*const Step>)>,
    /// After `**`, a folder that matches is no more than a place to search.
    takes_folders: bool,
    found: Found,
}

pub fn search(root: &Path, steps: &[Step]) -> Result<Found> {
    let takes_folders = !steps.iter().any(|step| matches!(step, Step::Descend));
    let mut walk = Walk { takes_folders, ..Walk::default() };
    walk.push(Entry { is_linked: false, ..Entry::at(root.into()) }, Task::Follow(steps));
    while let Some((entry, task)) = walk.direct.pop_front().or_else(|| walk.linked.pop_front()) {
        walk.visit(&entry, task).map_err(|error| failure(&entry.path.to_string_lossy(), error))?;
    }
    Ok(walk.found)
}

impl<'a> Walk<'a> {
    fn push(&mut self, entry: Entry, task: Task<'a>) {
        let queue = if entry.is_linked { &mut self.linked } else { &mut self.direct };
        queue.push_back((entry, task));
    }

    fn visit(&mut self, entry: &Entry, task: Task<'a>) -> io::Result<()> {
        match (task, entry.is_folder) {
            (Task::Follow([]), true) if self.takes_folders => {
                self.push(entry.clone(), Task::Follow(FOLDER));
            }
            (Task::Follow([step, rest @ ..]), true) if self.is_new(entry, Some(step)) => {
                self.take_step(entry, step, rest, task)?;
            }
            (Task::Follow([]), false) if self.is_new(entry, None) => {
                self.found.matched.push(entry.path.clone());
            }
            (Task::Keep, false) if self.is_new(entry, None) => {
                self.found.in_folders.push(entry.path.clone());
            }
            _ => {}
        }
        Ok(())
    }

    fn is_new(&mut self, entry: &Entry, step: Option<&Step>) -> bool {
        let is_new = self.seen.insert((entry.real.clone(), step.map(std::ptr::from_ref)));
        if !is_new && entry.is_linked {
            self.found.left_out.push(entry.path.clone());
        }
        is_new
    }

    /// `again` is the task of taking the same step.
    fn take_step(
        &mut self,
        folder: &Entry,
        step: &Step,
        rest: &'a [Step],
        again: Task<'a>,
    ) -> io::Result<()> {
        match step {
            Step::Name(name) => {
                let path = folder.path.join(name);
                if path.exists() {
                    let is_linked = folder.is_linked;
                    self.push(Entry { is_linked, ..Entry::at(path) }, Task::Follow(rest));
                } else if rest.is_empty() {
                    self.found.places.push(path);
                }
            }
            Step::Wildcard(pattern) => {
                self.found
                    .places
                    .extend(rest.is_empty().then(|| folder.path.join(pattern.as_str())));
                for child in folder.children()? {
                    if is_matched(pattern, &child.path) {
                        self.push(child, Task::Follow(rest));
                    } else if pattern.matches(&name(&child.path)) {
                        self.pass_over(child);
                    }
                }
            }
            Step::Descend => {
                self.push(folder.clone(), Task::Follow(rest));
                for child in folder.children()?.into_iter().filter(|child| child.is_folder) {
                    let is_loop = folder.real.starts_with(&child.real);
                    match is_loop || is_hidden(&child.path) {
                        true => self.pass_over(child),
                        false => self.push(child, again),
                    }
                }
            }
            Step::Files => {
                self.found.places.push(folder.real.clone());
                for child in folder.children()?.into_iter().filter(|child| !child.is_folder) {
                    match is_hidden(&child.path) {
                        true => self.pass_over(child),
                        false => self.push(child, Task::Keep),
                    }
                }
            }
        }
        Ok(())
    }

    /// Markers and checksums, such as `_SUCCESS`, hold no rows and are not worth a word.
    fn pass_over(&mut self, entry: Entry) {
        if entry.is_folder || matches!(role(&entry.path), Role::Table | Role::Unreadable) {
            self.found.left_out.push(entry.path);
        }
    }
}
