//! Errors that say where, what, and what to do next.

use std::fmt;
use std::ops::{Deref, Range};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use super::Place;
use super::message::{Message, Spelling};

/// The result of anything in lineal that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is at fault. Front ends turn this into an exit status or an exception type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// Options that are invalid or do not combine.
    Usage,
    /// A formula that cannot be understood, or that does not suit the columns.
    Formula,
    /// Data that cannot be read or used.
    Data,
    /// A model that the data cannot support, or a damaged model file.
    Model,
    /// An iterative method that diverged or ran out of steps.
    Convergence,
    /// A file that could not be opened, read or written.
    Io,
    /// The caller asked to stop, or the reader of the output went away.
    Interrupted,
}

/// A failure. It dereferences to its [`Details`] and displays as a complete message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<Details>);

/// The facts of an [`Error`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Details {
    /// What is at fault.
    pub kind: ErrorKind,
    /// What went wrong.
    pub problem: Message,
    /// What to do next.
    pub help: Option<Message>,
    /// The file, and the line or row.
    pub place: Option<Place>,
    /// The column concerned.
    pub column: Option<String>,
    /// A formula, and the bytes of it to point at.
    pub span: Option<(String, Range<usize>)>,
}

impl Error {
    /// An error of any kind. `problem` starts in lower case and has no full stop.
    pub fn new(kind: ErrorKind, problem: impl Into<Message>) -> Self {
        let problem = problem.into();
        Self(Box::new(Details { kind, problem, help: None, place: None, column: None, span: None }))
    }

    /// An [`ErrorKind::Usage`] error.
    pub fn usage(problem: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Usage, problem)
    }

    /// The first of these usage errors that applies.
    pub(crate) fn first_of<const N: usize>(rules: [(bool, fmt::Arguments<'_>); N]) -> Result<()> {
        let broken = rules.iter().find(|(applies, _)| *applies);
        broken.map_or(Ok(()), |(_, problem)| Err(Self::usage(problem.to_string())))
    }

    /// An [`ErrorKind::Data`] error.
    pub fn data(problem: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Data, problem)
    }

    /// An [`ErrorKind::Model`] error.
    pub fn model(problem: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Model, problem)
    }

    /// An [`ErrorKind::Formula`] error with a caret under `span` of `text`.
    pub(crate) fn formula(text: &str, span: Range<usize>, problem: impl Into<Message>) -> Self {
        let mut error = Self::new(ErrorKind::Formula, problem);
        error.0.span = Some((text.to_owned(), span));
        error
    }

    /// Puts a caret under the part of a formula that led to it, unless a line is at fault.
    pub(crate) fn pointing(mut self, text: &str, span: &Range<usize>) -> Self {
        if self.place.as_ref().is_none_or(|place| place.line.is_none()) {
            self.0.kind = ErrorKind::Formula;
            self.0.span = Some((text.to_owned(), span.clone()));
        }
        self
    }

    /// The same error, with the options that it names spelled in a front end's own way.
    pub fn spelled(mut self, spelling: Spelling) -> Self {
        let Details { problem, help, .. } = &mut *self.0;
        help.iter_mut().chain([problem]).for_each(|words| *words = words.spelled(spelling).into());
        self
    }

    /// Adds what to do next.
    pub fn help(mut self, help: impl Into<Message>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Says where, unless that is already known.
    pub fn at(mut self, place: Place) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    /// Names the column concerned. The message names it too, in `problem`.
    pub fn in_column(mut self, column: impl Into<String>) -> Self {
        self.0.column = Some(column.into());
        self
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = match &self.place {
            Some(place) => format!("{place}: {}", self.problem),
            None => self.problem.to_string(),
        };
        match &self.span {
            Some((text, span)) => {
                let snippet =
                    Snippet::source(text).annotation(AnnotationKind::Primary.span(span.clone()));
                let report = [Level::ERROR.no_name().primary_title(problem).element(snippet)];
                f.write_str(&Renderer::plain().render(&report))?;
            }
            None => f.write_str(&problem)?,
        }
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}
