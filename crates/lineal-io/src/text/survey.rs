//! Settles what each column holds, looking as far into the files as that takes.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use lineal::source::{Field, Kind, Levels, Missing};
use lineal::{Error, Note, Result, words};

use super::cell;
use super::evidence::{Doubt, Evidence};
use super::{Buffer, Records, TextFile, Tile};
use crate::input::lock;
use crate::{DateOrder, ReadOptions};

/// Files may each skip another number of lines.
const MOST_REMARKS: usize = 8;

/// How the values of a column are written.
#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub kind: Kind,
    /// The decimal mark. In a column of integers it stays open until a value needs it.
    pub point: Option<u8>,
    pub unit: &'static str,
    pub order: DateOrder,
}

/// The columns of files that have the same separator, and so are taken to share conventions.
pub struct Survey {
    files: Vec<Arc<TextFile>>,
    options: ReadOptions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    names: Levels,
    columns: Vec<Findings>,
    tiles_seen: usize,
    is_complete: bool,
    /// Whether any column of the first tile shows a decimal point, and a decimal comma.
    has_points: bool,
    has_commas: bool,
}

#[derive(Default)]
struct Findings {
    evidence: Evidence,
    is_settled: bool,
    /// The style, once it has been asked for.
    style: Option<Style>,
}

impl Survey {
    pub fn new(first: Arc<TextFile>, options: &ReadOptions) -> Self {
        Self { files: vec![first], options: options.clone(), state: Mutex::default() }
    }

    pub fn covers(&self, file: &TextFile) -> bool {
        file.layout.separator == self.separator()
    }

    pub fn add(&mut self, file: Arc<TextFile>) {
        self.files.push(file);
    }

    pub fn first(&self) -> &TextFile {
        &self.files[0]
    }

    fn separator(&self) -> u8 {
        self.first().layout.separator
    }

    pub fn is_row_name(&self, name: &str) -> bool {
        let layout = &self.first().layout;
        layout.names.find(name).is_some_and(|column| layout.asides.contains(&(column as usize)))
    }

    /// What a column holds, unless it has no values.
    pub fn field(&self, name: &str) -> Result<Option<Field>> {
        let style = self.style(name)?;
        let mut state = lock(&self.state);
        let has_values = state.column(name).evidence.kind().is_some() || style.kind == Kind::Text;
        Ok(has_values.then(|| Field { is_row_name: self.is_row_name(name), ..style.kind.into() }))
    }

    /// How a column is written. Its decimal mark is open only if no value so far has needed one.
    pub fn style(&self, name: &str) -> Result<Style> {
        self.settle(name, |evidence| {
            let is_integers =
                evidence.doubtful_point.is_none() && evidence.doubtful_comma.is_none();
            evidence.kind() == Some(Kind::Number) && is_integers
        })
    }

    /// The decimal mark of a column.
    pub fn point(&self, name: &str) -> Result<u8> {
        Ok(self.settle(name, |_| false)?.point.unwrap_or(b'.'))
    }

    /// Reads on until the column is settled, or is known `well_enough`.
    fn settle(&self, name: &str, well_enough: impl Fn(&Evidence) -> bool) -> Result<Style> {
        let state = &mut *lock(&self.state);
        let is_text = self.options.text.iter().any(|other| other == name);
        let column = state.position(name);
        let is_done = |state: &State| {
            let findings = &state.columns[column];
            state.is_complete || findings.is_settled || well_enough(&findings.evidence)
        };
        if !is_done(state) && !is_text {
            self.look_further(state, is_done)?;
        }
        let evidence = &state.columns[column].evidence;
        let kind = if is_text { Kind::Text } else { evidence.kind().unwrap_or_default() };
        if let Some((example, unit)) = evidence.measure().filter(|_| kind == Kind::Text && !is_text)
        {
            let help = format!(
                "remove the `{unit}` to use them as numbers, or pass --text {name:?} to use them as categories"
            );
            let problem = format!("`{name}` holds numbers with a unit, such as {example:?}");
            return Err(Error::data(problem)
                .help(help)
                .at(self.first().store.place())
                .in_column(name));
        }
        let point = match kind {
            Kind::Number if state.is_complete => Some(self.final_point(name, state, evidence)?),
            Kind::Number => self.known_point(state, evidence),
            _ => Some(self.known_point(state, evidence).unwrap_or(b'.')),
        };
        let order = match (self.options.dates, evidence.order(), &evidence.doubtful_date) {
            (Some(order), ..) => order,
            (None, (_, false), Some(doubt)) if matches!(kind, Kind::Date | Kind::DateTime) => {
                let problem = "no date in the column shows which number is the day";
                let help =
                    "pass --dates dmy if the day comes first, or --dates mdy if the month does";
                return Err(self.ambiguous(name, doubt, problem).help(help));
            }
            (None, (order, _), _) => order,
        };
        let style = Style { kind, point, unit: evidence.unit(), order };
        state.columns[column].style = Some(style);
        Ok(style)
    }

    /// The decimal mark, if the user, the column or the rest of the file shows it.
    fn known_point(&self, state: &State, evidence: &Evidence) -> Option<u8> {
        let by_file = match (self.separator(), state.has_points, state.has_commas) {
            (_, true, false) | (b',', false, false) => Some(b'.'),
            (b';', false, true) => Some(b','),
            (b',', ..) => None,
            (_, false, true) if evidence.doubtful_comma.is_some() => Some(b','),
            _ => None,
        };
        self.options.decimal.map(|point| point as u8).or(evidence.point()).or(by_file)
    }

    /// The decimal mark of a column that has been read to its end.
    fn final_point(&self, name: &str, state: &State, evidence: &Evidence) -> Result<u8> {
        // `1.234` is in doubt only where something hints at decimal commas.
        let is_continental = self.separator() == b';' || state.has_commas;
        let doubt = (evidence.doubtful_comma.as_ref())
            .or(evidence.doubtful_point.as_ref().filter(|_| is_continental));
        match (self.known_point(state, evidence), doubt) {
            (None, Some(doubt)) => {
                let problem = "no value shows whether its mark is for decimals or for thousands";
                Err(self.ambiguous(name, doubt, problem).help("pass --decimal . or --decimal ,"))
            }
            (point, _) => Ok(point.unwrap_or(b'.')),
        }
    }

    fn ambiguous(&self, name: &str, doubt: &Doubt, problem: &str) -> Error {
        let (file, part, row) = doubt.at;
        Error::data(format!("`{name}` holds {:?}, which is ambiguous: {problem}", doubt.text))
            .at(self.files[file].locate(part, row))
            .in_column(name)
    }

    /// Gathers evidence on every open column, from where the last look ended until `is_done`.
    ///
    /// Each look goes at least twice as far as the last, so all of them together cost no more
    /// than two readings. A settled column takes no more evidence, so their order does not matter.
    fn look_further(&self, state: &mut State, is_done: impl Fn(&State) -> bool) -> Result<()> {
        let (mut buffer, mut records) = (Buffer::default(), Records::default());
        let (resume_at, mut tiles) = (state.tiles_seen, 0);
        for (index, file) in self.files.iter().enumerate() {
            let columns: Vec<usize> =
                file.layout.names.names().map(|name| state.position(name)).collect();
            let mut cursor = file.cursor()?;
            while let Some(claim) = cursor.claim(&mut buffer)? {
                let is_unfinished = claim.load(&mut buffer)?.tiles(&mut records, |tile| {
                    tiles += 1;
                    if tiles > resume_at {
                        self.observe(state, index, &columns, tile);
                    }
                    Ok(tiles < 2 * resume_at || !is_done(state))
                })?;
                if !is_unfinished {
                    return Ok(());
                }
            }
        }
        state.is_complete = true;
        Ok(())
    }

    fn observe(&self, state: &mut State, file: usize, columns: &[usize], tile: &Tile<'_>) {
        let (mut scratch, declared) = (String::new(), Missing::new(&self.options.na));
        for (local, &column) in columns.iter().enumerate() {
            let findings = &mut state.columns[column];
            for row in 0..tile.rows() {
                if findings.is_settled || findings.evidence.is_plainly_decimal() {
                    break;
                }
                let text = cell::text(tile.field(row, local));
                let text = cell::trim(&text);
                if !declared.is_spelled(text) {
                    let at = (file, tile.part(), tile.first_row + row);
                    findings.evidence.add(text, at, &mut scratch);
                }
            }
        }
        if state.tiles_seen == 0 {
            let numeric = (state.columns.iter().map(|findings| &findings.evidence))
                .filter(|evidence| evidence.kind() == Some(Kind::Number));
            let points: Vec<u8> = numeric.filter_map(Evidence::point).collect();
            (state.has_points, state.has_commas) = (points.contains(&b'.'), points.contains(&b','));
        }
        state.tiles_seen += 1;
        for &column in columns {
            let evidence = &state.columns[column].evidence;
            state.columns[column].is_settled = match evidence.kind() {
                Some(Kind::Number) => self.known_point(state, evidence).is_some(),
                Some(Kind::Date | Kind::DateTime) if evidence.has_numeric_dates => {
                    self.options.dates.is_some() || evidence.order().1
                }
                _ => evidence.knows_kind(),
            };
        }
    }

    /// Says in one sentence what was inferred, unless the files are plain CSV.
    pub fn note(&self) -> Option<Note> {
        let state = lock(&self.state);
        let remarks: Levels = self.files.iter().flat_map(|file| &file.layout.remarks).collect();
        let mut clauses: Vec<String> =
            remarks.names().take(MOST_REMARKS).map(str::to_owned).collect();
        if self.files.iter().any(|file| file.has_totals.load(Ordering::Relaxed)) {
            clauses.push(
                "the totals or averages at the end left out (--totals no keeps them)".to_owned(),
            );
        }
        let mut conventions: Vec<(String, Vec<&str>)> = Vec::new();
        for (name, findings) in state.names.names().zip(&state.columns) {
            for convention in findings.conventions() {
                match conventions.iter_mut().find(|(other, _)| *other == convention) {
                    Some((_, names)) => names.push(name),
                    None => conventions.push((convention, vec![name])),
                }
            }
        }
        clauses.extend(conventions.into_iter().map(|(convention, names)| match names.len() {
            1..=3 => format!("{convention} in {}", words::names(names)),
            many => format!("{convention} in {many} columns"),
        }));
        let message = format!("Read with {}.", clauses.join("; "));
        (!clauses.is_empty()).then(|| Note::new("file_format", message))
    }
}

impl State {
    fn position(&mut self, name: &str) -> usize {
        let position = self.names.intern(name) as usize;
        self.columns.resize_with(self.names.len(), Findings::default);
        position
    }

    fn column(&mut self, name: &str) -> &Findings {
        let position = self.position(name);
        &self.columns[position]
    }
}

impl Findings {
    /// What is unusual in a column that has been read.
    fn conventions(&self) -> Vec<String> {
        let (Some(style), evidence) = (self.style, &self.evidence) else { return Vec::new() };
        let is_number = style.kind == Kind::Number;
        let is_comma = is_number && style.point == Some(b',');
        let has_commas = evidence.commas > 0 || evidence.doubtful_comma.is_some();
        let is_dated =
            matches!(style.kind, Kind::Date | Kind::DateTime) && evidence.has_numeric_dates;
        let unit = format!("the sign {} left off the numbers", style.unit);
        let conventions = [
            (is_comma && has_commas, "decimal commas"),
            (is_comma && evidence.doubtful_point.is_some(), "points between thousands"),
            (is_number && !is_comma && has_commas, "commas between thousands"),
            (is_number && !style.unit.is_empty(), &unit),
            (is_dated && style.order == DateOrder::Dmy, "the day first"),
            (is_dated && style.order == DateOrder::Mdy, "the month first"),
            (is_dated && style.order == DateOrder::Ymd, "the year first"),
        ];
        conventions
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, text)| text.to_owned())
            .collect()
    }
}
