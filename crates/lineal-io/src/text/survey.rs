//! Settles what each column holds, so that the outcome is what all the rows would give.
//!
//! The first rows nearly always settle it, and the reading starts on their word. A value of a new
//! spelling is brought here. If it could change a style, every row is looked at; and if a style
//! does change, the survey counts a revision, and the work that used it starts again.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use lineal::message::option::{CENTURY, DATES, DECIMAL};
use lineal::source::{Field, Kind, Unit};
use lineal::{Error, Note, Result};

use super::TextFile;
use super::census::Census;
use super::declared::Declared;
use super::remarks;
use super::spelling::{Digits, Spelling};
use super::style::{Case, Open, Style};
use crate::ReadOptions;
use crate::input::lock;

/// The columns of files that have the same separator, and so are taken to share conventions.
pub struct Survey {
    files: Vec<Arc<TextFile>>,
    options: ReadOptions,
    state: Mutex<Findings>,
    revisions: AtomicUsize,
}

#[derive(Default)]
struct Findings {
    census: Census,
    /// For each of its columns, what others know of it.
    promises: Vec<Promise>,
    /// The last column to be revised.
    revised: String,
}

#[derive(Default)]
struct Promise {
    /// The style that some work relies on.
    style: Option<Style>,
    fitted: Option<Field>,
}

/// A column's style, and what a reader needs to know when to ask again.
#[derive(Default)]
pub struct Reading {
    pub style: Style,
    /// The spellings that have nothing more to tell.
    pub familiar: Vec<Spelling>,
    /// Whether it is known to have marks between thousands, or is no column of numbers.
    pub is_grouped: bool,
    /// Whether a comma within any field of the file could change it.
    pub is_provisional: bool,
}

impl Survey {
    pub fn new(first: Arc<TextFile>, options: &ReadOptions) -> Self {
        let (files, options) = (vec![first], options.clone());
        Self { files, options, state: Mutex::default(), revisions: 0.into() }
    }

    pub fn covers(&self, file: &TextFile) -> bool {
        file.layout.separator == self.first().layout.separator
    }

    pub fn add(&mut self, file: Arc<TextFile>) {
        self.files.push(file);
    }

    pub fn first(&self) -> &TextFile {
        &self.files[0]
    }

    pub fn is_row_name(&self, name: &str) -> bool {
        let layout = &self.first().layout;
        layout.names.find(name).is_some_and(|column| layout.asides.contains(&(column as usize)))
    }

    /// How often a style that was relied on has changed.
    pub fn revisions(&self) -> usize {
        self.revisions.load(Ordering::Relaxed)
    }

    /// The error that ends work which began before the last revision.
    pub fn revised(&self) -> Error {
        let name = &lock(&self.state).revised;
        let help =
            format!("say how with {DECIMAL}, {DATES} or {CENTURY}, or write to a file with -o");
        let problem = format!("`{name}` is not written in its later rows as it is in its first");
        Error::data(problem).help(help).at(self.first().store.place()).in_column(name)
    }

    /// What a column holds, unless it has no values. New rows for a model have it as `fitted`.
    pub fn field(&self, name: &str, fitted: Option<&Field>) -> Result<Option<Field>> {
        let state = &mut *lock(&self.state);
        let column = state.position(name);
        if state.promises[column].fitted.as_ref() != fitted {
            state.promises[column] = Promise { style: None, fitted: fitted.cloned() };
        }
        let Reading { style, .. } = self.settle(state, column)?;
        self.promise(state, column, &style);
        let mut notation = style.notation();
        let is_fraction = |file: &Arc<TextFile>| {
            file.layout.fractions.iter().any(|&at| file.layout.names.name(at as u32) == name)
        };
        if notation.unit == Unit::Bare && self.files.iter().all(is_fraction) {
            notation.unit = Unit::Fraction;
        }
        let has_values = state.census.columns[column].kind().is_some() || style.kind == Kind::Text;
        let field = Field { is_row_name: self.is_row_name(name), notation, ..style.kind.into() };
        Ok(has_values.then_some(field))
    }

    /// How to read a column. If that changes, there is a revision.
    pub fn reading(&self, name: &str) -> Result<Reading> {
        let state = &mut *lock(&self.state);
        let column = state.position(name);
        let reading = self.settle(state, column)?;
        self.promise(state, column, &reading.style);
        Ok(reading)
    }

    /// How a column that is only being copied is written.
    pub fn style(&self, name: &str) -> Result<Style> {
        let state = &mut *lock(&self.state);
        let column = state.position(name);
        Ok(self.settle(state, column)?.style)
    }

    /// Takes account of a value whose spelling a reader has not met.
    pub fn meet(&self, name: &str, spelling: Spelling, text: &str) -> Result<()> {
        let state = &mut *lock(&self.state);
        let column = state.position(name);
        let count = u64::from(!state.census.is_complete);
        state.census.columns[column].add(spelling, text, Default::default(), count);
        // A change is made once, on the evidence of all the rows.
        let (now, before) = (self.settle(state, column)?.style, &state.promises[column].style);
        if before.as_ref().is_some_and(|before| !now.extends(before)) {
            self.look(state, |_, _| false)?;
        }
        Ok(())
    }

    /// Looks at every row.
    pub fn complete(&self) -> Result<()> {
        self.look(&mut lock(&self.state), |_, _| false)
    }

    fn promise(&self, state: &mut Findings, column: usize, style: &Style) {
        let before = state.promises[column].style.replace(style.clone());
        if before.is_some_and(|before| !style.extends(&before)) {
            state.revised = state.census.names.name(column as u32).to_owned();
            self.revisions.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// The codes that may mark gaps in a column. One is in doubt if a file does not declare it, or
    /// if its line names only other columns.
    fn declared(&self, name: &str) -> Vec<Declared> {
        let mut declared: Vec<Declared> = Vec::new();
        for more in self.files.iter().flat_map(|file| file.declared()) {
            if declared.iter().any(|other| other.marker == more.marker) {
                continue;
            }
            let is_named = |name: &str| more.words.contains(&name.to_lowercase());
            let has_it = |file: &Arc<TextFile>| {
                file.declared().any(|own| own.is_certain && own.value == more.value)
            };
            let is_certain = self.files.iter().all(has_it)
                && (is_named(name) || !self.first().layout.names.names().any(is_named));
            declared.push(Declared { is_certain, ..more.clone() });
        }
        declared
    }

    fn case<'a>(
        &'a self,
        (census, promises): (&'a Census, &'a [Promise]),
        column: usize,
        declared: &'a [Declared],
    ) -> Case<'a> {
        Case {
            name: census.names.name(column as u32),
            evidence: &census.columns[column],
            is_complete: census.is_complete,
            neighbours: &census.neighbours,
            separator: self.first().layout.separator,
            options: &self.options,
            declared,
            fitted: promises[column].fitted.as_ref(),
        }
    }

    /// Reads on until the column's style is settled.
    fn settle(&self, state: &mut Findings, column: usize) -> Result<Reading> {
        let is_settled = |census: &Census, promises: &[Promise]| {
            self.case((census, promises), column, &[]).style().is_ok()
        };
        if !state.census.is_begun() {
            self.look(state, |_, _| true)?;
        }
        if !is_settled(&state.census, &state.promises) {
            self.look(state, is_settled)?;
        }
        let declared = self.declared(state.census.names.name(column as u32));
        let case = self.case((&state.census, &state.promises), column, &declared);
        let style = case.style().map_err(|open| {
            let Open::Refused(entry, problem, help) = open else {
                unreachable!("a look ends only when the column is settled or no row is left")
            };
            let (name, (file, part, row)) = (case.name, entry.at);
            let error = Error::data(format!("`{name}` holds {:?}, {problem}", entry.example));
            error.help(help).at(self.files[file].locate(part, row)).in_column(name)
        })?;
        // It matters which marker a text has, and how many measures.
        let is_open = |spelling: &Spelling| match spelling {
            Spelling::Marker => true,
            Spelling::Word { is_measure: true } => {
                !case.evidence.has_many_words() && case.evidence.measure_unit().is_some()
            }
            _ => false,
        };
        let familiar = case.evidence.spellings().filter(|of| !is_open(of)).collect();
        let (is_number, is_comma) = (style.kind == Kind::Number, style.point == Some(b','));
        let groups = |(of, _): (Digits, _)| if is_comma { of.has_point } else { of.has_comma };
        let is_grouped = !is_number || case.evidence.numbers().any(groups);
        let is_provisional = is_number && case.is_provisional();
        Ok(Reading { style, familiar, is_grouped, is_provisional })
    }

    /// Takes the census further, until it `is_enough`, and revises the promises that it breaks.
    fn look(
        &self,
        state: &mut Findings,
        is_enough: impl Fn(&Census, &[Promise]) -> bool + Sync,
    ) -> Result<()> {
        if state.census.is_complete {
            return Ok(());
        }
        let Findings { census, promises, .. } = state;
        census.extend(&self.files, &self.options, |census| is_enough(census, promises))?;
        promises.resize_with(census.names.len(), Promise::default);
        for column in 0..state.promises.len() {
            if state.promises[column].style.is_some()
                && let declared = self.declared(state.census.names.name(column as u32))
                && let Ok(style) =
                    self.case((&state.census, &state.promises), column, &declared).style()
            {
                self.promise(state, column, &style);
            }
        }
        Ok(())
    }

    /// Says in one sentence what was inferred, unless the files are plain CSV.
    pub fn note(&self) -> Option<Note> {
        let Findings { census, promises, .. } = &*lock(&self.state);
        let columns = census.names.names().zip(&census.columns).zip(promises);
        let used = columns.filter_map(|((name, evidence), promise)| {
            Some((name, evidence, promise.style.as_ref()?))
        });
        remarks::note(&self.files, used, &self.options)
    }
}

impl Findings {
    fn position(&mut self, name: &str) -> usize {
        let position = self.census.position(name);
        self.promises.resize_with(self.census.names.len(), Promise::default);
        position
    }
}
