//! A first look at a table: each column on its own, and against a target.

mod pair;
mod pass;

use serde::{Deserialize, Serialize};

pub(crate) use pass::{CloudsPass, DescribePass};
use pass::{Sums, Target};

use super::picture;
use super::picture::{Cloud, Extent, Sampling, Variable};
use crate::base::{Error, Note, NoteKind, Result, TARGET, finite, note, words};
use crate::design::{Frame, Input, Names};
use crate::pass::Executor;
use crate::source::{Form, Kind, Place, Source};
use crate::spec::Options;

/// How to explore.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct ExploreOptions {
    /// The column to be explained; the last one by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub target: Option<String>,

    /// How many threads to use; all cores by default. It never changes a result
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub threads: Option<usize>,
}

/// Every column of a table. Serialised, this is the output of `explore --json`.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Exploration {
    /// How many rows there are.
    pub n: u64,
    /// The column that the others are set against.
    pub target: Description,
    /// The others, those that go most closely with the target first.
    pub columns: Vec<Description>,
    /// Whatever else shaped the result.
    pub notes: Vec<Note>,
    #[serde(skip)]
    reading: Reading,
}

/// One column. What does not apply to it, or is undefined, is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Its name.
    pub name: String,
    /// The type of its values. Dates count as days since 1970, and times as seconds.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// How many rows lack it.
    pub missing: u64,
    /// Its least value.
    pub min: Option<f64>,
    /// Its greatest value.
    pub max: Option<f64>,
    /// Its mean.
    pub mean: Option<f64>,
    /// Its standard deviation, over `n - 1`.
    pub sd: Option<f64>,
    /// How many levels a text column has, if no more than 1,000.
    pub levels: Option<usize>,
    /// Over the rows that have both it and the target: Pearson's correlation, or for text the
    /// correlation ratio, which is the root of the R² of the target on its levels.
    pub correlation: Option<f64>,
    #[serde(skip)]
    input: usize,
}

/// What it takes to read the same columns again.
#[derive(Clone)]
struct Reading {
    frame: Frame,
    target: Option<Target>,
    sums: Vec<Sums>,
    options: Options,
}

/// Describes every column, and ranks them by their correlation with a target. A gap in one column
/// does not drop its row from the others.
///
/// ```
/// let data = lineal::Table::new().numbers("x", vec![1.0, 2.0, 3.0]).numbers("y", vec![6.0, 4.0, 2.0]);
/// let found = lineal::explore(&data, &Default::default())?;
/// assert_eq!(found.columns[0].correlation, Some(-1.0));
/// # Ok::<(), lineal::Error>(())
/// ```
pub fn explore<'a>(data: impl Into<Executor<'a>>, options: &ExploreOptions) -> Result<Exploration> {
    let (named, options) =
        (&options.target, Options { threads: options.threads, ..Options::default() });
    options.validate()?;
    let executor = options.executor(data);
    executor.until_settled(|| describe_all(&executor, named.as_deref(), options.clone()))
}

fn describe_all(
    executor: &Executor<'_>,
    named: Option<&str>,
    options: Options,
) -> Result<Exploration> {
    let source = executor.source();
    let (frame, at, mut notes) = frame(source, named)?;
    let run = |target: &Option<Target>| {
        executor.run(&frame, &DescribePass { inputs: frame.inputs.len(), target: target.clone() })
    };
    let name = &frame.inputs[at].name;
    let mut target = (frame.inputs[at].form == Form::Numbers).then_some(Target(at, None));
    let mut folded = run(&target)?;
    if folded.tally.read == 0 {
        return Err(Error::data("there are no rows of data").at(Place::whole(source.name())));
    }
    if target.is_none() {
        let message = if let [other, one] =
            folded.state[at].levels.in_order(&frame.inputs[at].field.order)[..]
        {
            let message =
                format!("`{name}` counts as 1 where it is {one:?} and 0 where it is {other:?}.");
            target = Some(Target(at, Some(one.to_owned())));
            folded = run(&target)?;
            message
        } else {
            format!(
                "`{name}` is text, so nothing is correlated with it. Choose numbers or two levels with {TARGET}."
            )
        };
        notes.push(Note::new(NoteKind::TextTarget, message));
    }

    let describe =
        |(index, sums)| describe(index, &frame.inputs[index], sums, folded.tally.missing[index]);
    let mut columns: Vec<Description> = folded.state.iter().enumerate().map(describe).collect();
    notes.extend(remarks(&columns, &folded.state));
    let described = Description { correlation: None, ..columns.remove(at) };
    let strength = |column: &Description| column.correlation.map_or(-1.0, f64::abs);
    columns.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
    notes.splice(0..0, source.notes());
    let reading = Reading { frame, target, sums: folded.state, options };
    Ok(Exploration { n: folded.tally.read, target: described, columns, notes, reading })
}

/// A frame of every column that can be read, and the target's place in it.
fn frame(source: &dyn Source, target: Option<&str>) -> Result<(Frame, usize, Vec<Note>)> {
    let wanted = target.map(|name| Names::new(source).find(name)).transpose()?;
    let (mut frame, mut at, mut notes) =
        (Frame { keeps_gaps: true, ..Frame::default() }, None, Vec::new());
    for (column, name) in source.columns().iter().enumerate() {
        match source.field(column) {
            Ok(field) if field.is_row_name && wanted != Some(column) => {}
            Ok(field) => {
                if wanted.is_none_or(|wanted| wanted == column) {
                    at = Some(frame.inputs.len());
                }
                let form = if field.kind == Kind::Text { Form::Labels } else { Form::Numbers };
                frame.inputs.push(Input::new(name, field, form));
            }
            Err(error) if wanted == Some(column) => return Err(error),
            Err(error) => {
                notes.push(note!(ColumnLeftOut, "`{name}` is left out: {}.", error.problem))
            }
        }
    }
    let at = at.ok_or_else(|| {
        Error::data("there is no column to explore").at(Place::whole(source.name()))
    })?;
    if target.is_none() {
        let last = &frame.inputs[at].name;
        let message = format!("No target was given, so the last column, `{last}`, is used.");
        notes.push(Note::new(NoteKind::DefaultTarget, message));
    }
    Ok((frame, at, notes))
}

fn describe(index: usize, input: &Input, sums: &Sums, missing: u64) -> Description {
    let (Sums { own, joint, by_level, .. }, is_text) = (sums, input.form == Form::Labels);
    let correlation = if is_text {
        let part =
            |(rows, mean): &(f64, f64)| rows * ((mean - joint.means[0]) / joint.lengths[0]).powi(2);
        // With a level for every row or two, as for names, any target would seem explained.
        let is_fair = by_level.len() > 1 && 3.0 * by_level.len() as f64 <= joint.rows;
        finite(by_level.iter().map(part).sum::<f64>().sqrt())
            .filter(|_| is_fair && !sums.has_too_many_levels())
    } else {
        joint.lengths.iter().all(|&length| length > 0.0).then_some(joint.correlation)
    };
    Description {
        name: input.name.clone(),
        kind: input.field.kind,
        missing,
        min: finite(own.span.min),
        max: finite(own.span.max),
        mean: finite(own.means[0]).filter(|_| own.rows > 0.0),
        sd: finite(own.lengths[0] / (own.rows - 1.0).sqrt()),
        levels: (is_text && !sums.has_too_many_levels()).then_some(sums.levels.len()),
        correlation: correlation.and_then(finite).map(|r| r.clamp(-1.0, 1.0)),
        input: index,
    }
}

fn remarks(columns: &[Description], sums: &[Sums]) -> Option<Note> {
    let infinite = columns.iter().zip(sums).filter(|(_, sums)| sums.infinite > 0);
    let each =
        infinite.map(|(of, sums)| format!("{} in `{}`", words::count(sums.infinite), of.name));
    let counts = words::list(each);
    (!counts.is_empty()).then(|| note!(Infinite, "Infinite values are left out: {counts}."))
}

impl Exploration {
    /// The target against each of the first `most` columns that can be drawn, in one more reading
    /// of the same data. Text with more than 60 levels cannot be drawn, nor can an empty column.
    pub fn clouds<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        most: usize,
    ) -> Result<Vec<(&Description, Cloud)>> {
        let Reading { frame, target, options, .. } = &self.reading;
        let Some(target) = target else { return Ok(Vec::new()) };
        let (executor, sampling) = (options.executor(data), Sampling::of(self.n));
        let drawn: Vec<&Description> = self.drawable().take(most).collect();
        let is = |level| Variable::named(format!("{} is {level}", self.target.name));
        let (y, up) = match &target.1 {
            Some(level) => (is(level), Extent::between(0.0, 1.0)),
            None => self.axis(&self.target),
        };
        let axes: Vec<_> = drawn.iter().map(|column| self.axis(column)).collect();
        let mut grids: Vec<_> =
            axes.iter().map(|(_, across)| sampling.grid(*across, up, true)).collect();
        let gathered = picture::gather(&mut grids, |grids| {
            let levels = axes.iter().map(|(x, _)| x.levels.iter().collect());
            let columns = drawn.iter().map(|column| column.input).zip(levels).collect();
            let pass =
                CloudsPass { target: target.clone(), columns, grids: grids.to_vec(), sampling };
            let folded = executor.run(frame, &pass)?;
            match folded.tally.read == self.n {
                true => Ok(folded.state),
                false => Err(Error::data("this is not the data that was explored")
                    .at(Place::whole(executor.source().name()))),
            }
        })?;
        let each = grids.iter().zip(gathered).zip(axes);
        let clouds = each.map(|((grid, state), (x, _))| grid.cloud(state, x, y.clone()));
        Ok(drawn.into_iter().zip(clouds).collect())
    }

    /// The columns that [`Self::clouds`] can draw.
    pub fn drawable(&self) -> impl Iterator<Item = &Description> {
        self.columns.iter().filter(|column| {
            let (sums, has_target) =
                (&self.reading.sums[column.input], self.reading.target.is_some());
            has_target && sums.joint.rows > 0.0 && sums.levels.len() <= picture::MOST_LEVELS
        })
    }

    fn axis(&self, column: &Description) -> (Variable, Extent) {
        let (input, sums) =
            (&self.reading.frame.inputs[column.input], &self.reading.sums[column.input]);
        let levels: Vec<String> =
            sums.levels.in_order(&input.field.order).into_iter().map(str::to_owned).collect();
        let extent = match input.form {
            Form::Labels => Extent::levels(levels.len()),
            Form::Numbers | Form::Clock => {
                Extent::around(sums.own.means[0], column.sd.unwrap_or(0.0)).within(sums.own.span)
            }
        };
        (Variable { name: column.name.clone(), kind: column.kind, levels }, extent)
    }
}
