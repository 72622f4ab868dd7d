//! Any number of files, of any format, as one table.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use lineal::message::option::{LAST_LINE, SUBHEADER, TEXT};
use lineal::source::{Field, Kind, Levels, Place, Request, RowId, Scan, Unit};
use lineal::{Error, Note, NoteKind, Result, Source, parallel, words};

use crate::member::Member;
use crate::partition::{Partition, partitions};
use crate::scan::InputScan;
use crate::store::Store;
use crate::text::{Markers, Survey, TextFile};
use crate::{ReadOptions, listing, samples};

/// Opens a file, a folder, a glob, `-` for standard input, or `sample:NAME`.
///
/// Workbooks and pipes are read whole here, and other files only begun. The format is known by content, not by name.
pub fn open(data: &str, options: &ReadOptions) -> Result<Input> {
    options.check()?;
    let path = Path::new(data);
    if let Some(sample) = data.strip_prefix("sample:") {
        return Input::from_bytes(data, samples::csv(sample)?, options);
    }
    if data == "-" {
        let store = Store::spool("standard input", std::io::stdin().lock())?;
        let input =
            Input::new("standard input", vec![Member::open(store, options, None)?], options);
        // A shell may have connected standard input to the very file that is to be written.
        return input.map(|input| Input { paths: vec!["/dev/stdin".into()], ..input });
    }
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => {
            Input::gather(data, listing::folder(path)?, Some(path), options)
        }
        Err(error) if error.kind() != std::io::ErrorKind::PermissionDenied => {
            Input::gather(data, listing::glob(data)?, None, options)
        }
        _ => {
            let member = Member::open(Store::at(path)?, options, None)?;
            Ok(Input { paths: vec![path.into()], ..Input::new(data, vec![member], options)? })
        }
    }
}

/// Data that has been [`open`]ed.
pub struct Input {
    name: String,
    paths: Vec<PathBuf>,
    /// The columns of the files, then those of the partitions.
    columns: Vec<String>,
    notes: Vec<Note>,
    pub(crate) options: ReadOptions,
    pub(crate) members: Vec<Member>,
    pub(crate) partitions: Vec<Partition>,
    /// One for each separator among the files of text.
    surveys: Vec<Survey>,
    /// The first part of each file that a scan has reached.
    pub(crate) first_parts: Mutex<Vec<usize>>,
    /// The most missing-value markers that any one scan has counted.
    pub(crate) markers: Mutex<Markers>,
}

impl Input {
    /// Opens the contents of a file, which messages will call `name`.
    pub fn from_bytes(
        name: &str,
        bytes: impl AsRef<[u8]> + Send + 'static,
        options: &ReadOptions,
    ) -> Result<Self> {
        options.check()?;
        let store = Store::memory(name, bytes::Bytes::from_owner(bytes));
        Self::new(name, vec![Member::open(store, options, None)?], options)
    }

    /// The files that it reads, which an [`Output`](crate::Output) must not replace, and the
    /// folders and patterns in which it found them, which an output must not add to.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Opens many files. Folders above `root` name no partitions.
    fn gather(
        name: &str,
        listing: listing::Listing,
        root: Option<&Path>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let listing::Listing { files: paths, left_out, places } = listing;
        let like: OnceLock<Arc<TextFile>> = OnceLock::new();
        let open = |index: usize| {
            let Some(path) = paths.get(index) else { return Ok(None) };
            let store = Store::at(path)?;
            // Spark leaves an empty file, compressed or not, for each empty partition.
            if store.len == 0 {
                return Ok(Some(None));
            }
            match Member::open(store, options, like.get().map(|file| &**file)) {
                Err(error) if error.problem == crate::text::EMPTY => Ok(Some(None)),
                member => Ok(Some(Some((member?, path)))),
            }
        };
        // The first file is opened alone, so that what the others are compared with is fixed.
        let mut opened: Vec<_> = open(0)?.flatten().into_iter().collect();
        if let Some((Member::Text(first), _)) = opened.first() {
            like.get_or_init(|| first.clone());
        }
        let threads = parallel::all_cores().min(paths.len().div_ceil(16));
        let keep = |member| {
            opened.extend(member);
            Ok(())
        };
        parallel::in_order(threads, || |index| open(index + 1), keep)?;

        let (members, kept): (Vec<Member>, Vec<&PathBuf>) = opened.into_iter().unzip();
        if members.is_empty() {
            return Err(Error::data("every file is empty").at(Place::whole(name)));
        }
        check_alike(&members, options)?;
        let below_root = (kept.iter())
            .map(|&path| root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path));
        let mut partitions = partitions(below_root, options);
        let mut input = Self::assemble(name, members, options);
        partitions.retain(|partition| !input.columns.contains(&partition.name));
        input.columns.extend(partitions.iter().map(|partition| partition.name.clone()));
        input.partitions = partitions;
        let files = words::counted(kept.len() as u64, "file");
        let message = match (paths.len() - kept.len()) as u64 {
            0 => format!("Read {files}."),
            empty => {
                format!("Read {files}, and passed over {}.", words::counted(empty, "empty file"))
            }
        };
        input.notes.push(Note::new(NoteKind::FilesRead, message));
        if !left_out.is_empty() {
            let names = words::names(left_out.iter().map(|path| path.to_string_lossy()));
            let message = format!("Left out as hidden, not a table, or read already: {names}.");
            input.notes.push(Note::new(NoteKind::FilesLeftOut, message));
        }
        Self { paths: [paths, places].concat(), ..input }.with_text_columns()
    }

    fn new(name: &str, members: Vec<Member>, options: &ReadOptions) -> Result<Self> {
        Self::assemble(name, members, options).with_text_columns()
    }

    fn assemble(name: &str, members: Vec<Member>, options: &ReadOptions) -> Self {
        let names: Levels = members.iter().flat_map(|member| member.names().names()).collect();
        let mut surveys: Vec<Survey> = Vec::new();
        for file in members.iter().filter_map(Member::as_text) {
            match surveys.iter_mut().find(|survey| survey.covers(file)) {
                Some(survey) => survey.add(file.clone()),
                None => surveys.push(Survey::new(file.clone(), options)),
            }
        }
        Self {
            name: name.to_owned(),
            paths: Vec::new(),
            columns: names.names().map(str::to_owned).collect(),
            notes: Vec::new(),
            options: options.clone(),
            members,
            partitions: Vec::new(),
            surveys,
            first_parts: Mutex::default(),
            markers: Mutex::default(),
        }
    }

    /// Checks the columns that are to be read as text.
    fn with_text_columns(self) -> Result<Self> {
        if let Some(name) = self.options.text.iter().find(|name| !self.columns.contains(name)) {
            let problem = format!("{TEXT} names `{name}`, which is not a column of {}", self.name);
            let help = format!("the columns are {}", words::names(&self.columns));
            return Err(Error::usage(problem).help(help));
        }
        Ok(self)
    }

    /// The partition that a column is, unless the files hold it.
    pub(crate) fn partition(&self, column: usize) -> Option<&Partition> {
        self.partitions.get((column + self.partitions.len()).checked_sub(self.columns.len())?)
    }

    pub(crate) fn survey(&self, file: &TextFile) -> &Survey {
        let found = self.surveys.iter().find(|survey| survey.covers(file));
        found.expect("every file of text is in a survey")
    }

    /// What each file says that a column holds, leaving out those in which it has no values.
    fn opinions(&self, name: &str, fitted: Option<&Field>) -> Result<Vec<(Field, &Store)>> {
        let mut opinions = Vec::new();
        for member in &self.members {
            let column = member.find(name)?;
            if let Member::Columnar(file) = member {
                opinions.extend(file.field(column)?.map(|field| (field, &file.store)));
            }
        }
        for survey in &self.surveys {
            opinions
                .extend(survey.field(name, fitted)?.map(|field| (field, &survey.first().store)));
        }
        Ok(opinions)
    }

    /// What a column holds in all the files together.
    fn agreed_field(&self, column: usize, fitted: Option<&Field>) -> Result<Field> {
        if let Some(partition) = self.partition(column) {
            return Ok(partition.field(fitted));
        }
        let name = &self.columns[column];
        let mut opinions = self.opinions(name, fitted)?.into_iter();
        let Some((mut field, first)) = opinions.next() else {
            let is_row_name = self.surveys.iter().any(|survey| survey.is_row_name(name));
            return Ok(Field { is_row_name, ..fitted.cloned().unwrap_or_default() });
        };
        let is_text = self.options.text.contains(name);
        let is_for_labels = is_text || fitted.is_some_and(|fitted| fitted.kind == Kind::Text);
        let what = |field: &Field| match &field.notation.unit {
            Unit::Percent => "numbers with %".to_owned(),
            Unit::Currency(sign) => format!("numbers with {sign}"),
            _ => field.kind.plural().to_owned(),
        };
        // Typed formats keep amounts without their sign.
        let is_amount = |field: &Field, bare: &Field| {
            matches!((&field.notation.unit, &bare.notation.unit), (Unit::Currency(_), Unit::Bare))
                && bare.kind == Kind::Number
        };
        let mut order: Levels = field.order.iter().collect();
        for (other, store) in opinions {
            if is_amount(&other, &field) {
                field.notation.unit = other.notation.unit.clone();
            }
            if what(&other) != what(&field) && !is_amount(&field, &other) && !is_for_labels {
                let (here, there) = (what(&other), what(&field));
                let problem = format!("`{name}` holds {here} here, but {there} in {}", first.name);
                let help = format!("write it alike in both, or pass {}", TEXT.quoted(name));
                return Err(Error::data(problem).help(help).at(store.place()).in_column(name));
            }
            order.absorb(&other.order.iter().collect());
            field.notation.has_zone = field.notation.has_zone.max(other.notation.has_zone);
            field.notation.is_zone_lost |= other.notation.is_zone_lost;
            field.notation.is_single |= other.notation.is_single;
            field.notation.missing.extend(other.notation.missing);
        }
        field.order = order.names().map(str::to_owned).collect();
        field.notation.percent = self.options.percent;
        let missing: Levels = field.notation.missing.iter().chain(&self.options.na).collect();
        field.notation.missing = missing.names().map(str::to_owned).collect();
        Ok(if is_text { Field { kind: Kind::Text, ..field } } else { field })
    }
}

impl Source for Input {
    fn name(&self) -> &str {
        &self.name
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.agreed_field(column, None)
    }

    fn field_like(&self, column: usize, fitted: &Field) -> Result<Field> {
        self.agreed_field(column, Some(fitted))
    }

    fn revisions(&self) -> usize {
        let files = self.members.iter().filter_map(Member::as_text).map(|file| file.revisions());
        files.chain(self.surveys.iter().map(Survey::revisions)).sum()
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(InputScan::new(self, requests, false)))
    }

    fn locate(&self, row: RowId) -> Place {
        let first_parts = lock(&self.first_parts).clone();
        let reached = first_parts.partition_point(|&first| first <= row.part as usize);
        let Some(file) = reached.checked_sub(1) else { return Place::whole(&self.name) };
        let part = row.part as usize - first_parts[file];
        match &self.members[file] {
            Member::Text(file) => file.locate(part, row.row as usize),
            Member::Columnar(file) => file.locate(part, row.row as usize),
        }
    }

    fn notes(&self) -> Vec<Note> {
        let inferred = self.surveys.iter().filter_map(Survey::note);
        let markers = lock(&self.markers).note(&self.columns);
        self.notes.iter().cloned().chain(inferred).chain(markers).collect()
    }
}

/// Refuses files of text that cannot be read as one table.
fn check_alike(members: &[Member], options: &ReadOptions) -> Result<()> {
    let files = members.iter().filter_map(Member::as_text);
    if options.last_line.is_some() && files.clone().count() > 1 {
        return Err(Error::usage(format!("{LAST_LINE} would cut every one of these files short"))
            .help("remove the lines from the file that has them, or read it alone"));
    }
    let mut units = HashMap::new();
    for file in files.filter(|_| options.subheader.is_none()) {
        for (name, own) in file.layout.units() {
            let (first, other) = *units.entry(name).or_insert((own, &file.store.name));
            if own != first {
                let problem = format!("`{name}` is in {own} here, but in {first} in {other}");
                let rows = file.layout.subheaders.len();
                let subheader = SUBHEADER.is(rows);
                let help = format!("convert one of them; if they are the same, pass {subheader}");
                return Err(Error::data(problem).help(help).at(file.store.place()).in_column(name));
            }
        }
    }
    Ok(())
}

/// Locks a mutex. A panic elsewhere already fails the run, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
