//! A model as one SQL expression, which does what a [`Scorer`] does.

mod arithmetic;
mod column;
mod dates;
mod dialect;
mod levels;
mod transforms;

use arithmetic::Writer;
use column::Column;
pub use dialect::Dialect;
use dialect::chain;

use super::scorer::Scorer;
use super::{Fit, Fits, PredictOptions, Scale};
use crate::base::{Error, Result, words};
use crate::design::{CONSTANT, Design, Expr, Input, Label, LinearCombination, Names, ONE};
use crate::estimate::AbsorbedEffects;
use crate::moments::NullSpaceProbe;
use crate::prepare::Effects;
use crate::source::{Field, Form, Kind, Source, Unit, uncross_level};

impl Fit {
    /// One SQL expression of a table's columns, which gives what [`predict`](Self::predict) does,
    /// and NULL where that gives NaN.
    ///
    /// ```
    /// use lineal::{Dialect, Scale};
    ///
    /// let houses = lineal_io::open("sample:houses", &Default::default())?;
    /// let fit = lineal::fit("price ~ area", &houses, &Default::default())?;
    /// let query = format!("SELECT {} FROM houses", fit.to_sql(Dialect::Duckdb, Scale::Response)?);
    /// # Ok::<(), lineal::Error>(())
    /// ```
    pub fn to_sql(&self, dialect: Dialect, scale: Scale) -> Result<String> {
        let scorer = Scorer::new(self, &PredictOptions { scale, ..PredictOptions::default() })?;
        let frame = &scorer.design.frame;
        if let Some(lagged) = frame.inputs.iter().find(|input| input.lag.is_some()) {
            let what = format!("`{}`: a lag reads another row", lagged.name);
            let help = "make that column with a window function, and fit the model to it";
            return Err(dialect.cannot(&what).help(help).in_column(lagged.column()));
        }
        Prediction { writer: Writer { dialect, frame }, design: &scorer.design }.of(&scorer)
    }

    /// Whether `source` has its columns in the types that were fitted, which its SQL takes for
    /// granted. [`predict`](Self::predict) also converts other types, or refuses them.
    pub fn sql_suits(&self, source: &dyn Source) -> bool {
        let names = Names::new(source);
        let form = |Field { kind, notation, .. }: &Field| {
            let is_clock = notation.unit == Unit::Clock;
            (*kind, notation.has_zone == Some(true), notation.is_single, is_clock)
        };
        let is_alike = |(name, fitted): (&str, Option<&Field>)| {
            let found = names.find(name).and_then(|column| source.field(column));
            found.is_ok_and(|found| fitted.map(form) == Some(form(&found)))
        };
        let inputs = self.design.for_prediction().frame.inputs;
        let groups = self.options().by.iter().flat_map(|by| self.design.fields_named(by));
        inputs.iter().map(|of| (of.column(), Some(&of.field))).chain(groups).all(is_alike)
    }
}

impl Fits {
    /// As [`Fit::to_sql`], with each row predicted by its own group's model.
    pub fn to_sql(&self, dialect: Dialect, scale: Scale) -> Result<String> {
        if self.responses() > 1 {
            let responses = words::names(self[..self.responses()].iter().map(|fit| &fit.response));
            let problem =
                format!("one SQL expression cannot predict several responses: {responses}");
            return Err(Error::model(problem).help("fit each by itself"));
        }
        let Some(by) = self.by() else { return self[0].to_sql(dialect, scale) };
        levels::check_count(by, self.len())?;
        let input = |(name, field): (&str, Option<&Field>)| Input {
            // A gap is no group's name, so it needs a test only where a cast would make it zero.
            is_optional: dialect == Dialect::Sqlite,
            ..Input::new(name, field.cloned().unwrap_or(Kind::Text.into()), Form::Labels)
        };
        let inputs = Vec::from_iter(self[0].design.fields_named(by).into_iter().map(input));
        let mut arms = Vec::with_capacity(self.len());
        for fit in self.iter() {
            arms.push((fit.group.as_deref().unwrap_or_default(), fit.to_sql(dialect, scale)?));
        }
        levels::nested(inputs.len(), arms, &|part, arms| {
            let key = Column::new(dialect, &inputs[part])?.key(&levels::names(arms))?;
            Ok(levels::case(dialect, &key, arms))
        })
    }
}

struct Prediction<'a> {
    writer: Writer<'a>,
    design: &'a Design,
}

/// Terms to be added up, and which of the frame's numbers make one of them NULL if they are.
#[derive(Default)]
struct Terms {
    items: Vec<String>,
    numbers: Vec<usize>,
}

impl Terms {
    fn sum(&self) -> String {
        chain(&self.items, "\n  + ")
    }

    fn size(&self) -> String {
        chain(&Vec::from_iter(self.items.iter().map(|item| format!("ABS({item})"))), "\n  + ")
    }
}

impl Prediction<'_> {
    fn of(&self, scorer: &Scorer) -> Result<String> {
        let (Writer { dialect, frame }, mut terms) = (self.writer, self.line(&scorer.line)?);
        if let Some(offset) = self.design.offset {
            terms.items.push(self.writer.number(offset)?);
            terms.numbers.push(offset);
        }
        let mut tests = Vec::new();
        for random in &scorer.effects.random {
            // A new group has no effect, so a gap must not pass for one.
            let levels = random.levels.names();
            let levels = match frame.factors[random.factor].label {
                Label::Cross(..) => levels.flat_map(uncross_level).collect(),
                _ => Vec::from_iter(levels.map(str::to_owned)),
            };
            for input in frame.inputs_of(random.factor) {
                if !frame.inputs[input].is_optional {
                    tests.extend(self.writer.column(input)?.is_no_marker(&levels));
                }
            }
            for (index, &number) in random.numbers.iter().enumerate() {
                let effects = random.effects.iter().skip(index).step_by(random.numbers.len());
                let effect =
                    self.writer.look_up(random.factor, &random.levels, effects.copied())?;
                self.add(&mut terms, format!("COALESCE({effect}, 0e0)"), number)?;
            }
        }
        if let Some(NullSpaceProbe(probe)) = &scorer.unestimable {
            tests.push(self.cancels(&self.line(probe)?, 0.0));
        }
        if let Some(absorbed) = &scorer.effects.absorbed {
            self.add_absorbed(&mut terms, &absorbed.effects, 1.0)?;
            tests.extend(self.is_determined(absorbed)?);
        }
        for needed in &frame.needed {
            if !terms.numbers.iter().any(|&used| frame.numbers[used].expr == needed.expr) {
                tests.push(format!("{} IS NOT NULL", self.writer.extended(&needed.expr)?));
            }
        }
        for (index, number) in frame.numbers.iter().enumerate().skip(1) {
            let is_tested = match number.expr {
                Expr::Input(input) => !frame.inputs[input].is_optional,
                Expr::PowerError(..) => true,
                _ => terms.numbers.contains(&index),
            };
            if !is_tested {
                tests.push(format!("{} IS NOT NULL", self.writer.number(index)?));
            }
        }
        let required = frame.inputs.iter().filter(|input| !input.is_optional);
        let is_present = |of| Column::new(dialect, of)?.is_present(of.form == Form::Labels);
        // AND does not promise to stop early, and a gap could make the later tests an error.
        let guards = [tests, required.map(is_present).collect::<Result<_>>()?];
        let guarded = |value: String, tests: &Vec<String>| {
            format!("CASE WHEN {}\nTHEN {value} END", chain(tests, "\n  AND "))
        };
        let value = dialect.double(&self.undo(scorer, terms.sum())?);
        Ok(guards.iter().filter(|tests| !tests.is_empty()).fold(value, guarded))
    }

    /// From the linear predictor to the scale that was asked for.
    fn undo(&self, scorer: &Scorer, eta: String) -> Result<String> {
        let dialect = self.writer.dialect;
        let mean = scorer.link.map(|link| transforms::mean(dialect, link, &eta)).transpose()?;
        let mean = mean.unwrap_or(eta);
        let Some(inverse) = &scorer.inverse else { return Ok(mean) };
        let errors = scorer.smearing.as_ref().map_or(&[(0.0, 1.0)][..], |of| &of.errors);
        let part = |&(error, share): &(f64, f64)| {
            let value = transforms::undo(dialect, inverse, dialect.less(&mean, -error));
            if share == 1.0 { value } else { format!("{} * {value}", dialect.number(share)) }
        };
        Ok(chain(&Vec::from_iter(errors.iter().map(part)), " + "))
    }

    fn add(&self, terms: &mut Terms, effect: String, number: usize) -> Result<()> {
        let times = |number| format!("{effect} * {number}");
        let product = (number != ONE).then(|| self.writer.number(number).map(times));
        terms.items.push(product.transpose()?.unwrap_or(effect));
        terms.numbers.push(number);
        Ok(())
    }

    fn line(&self, LinearCombination { origin, slopes }: &LinearCombination) -> Result<Terms> {
        let (Writer { dialect, frame }, mut terms) = (self.writer, Terms::default());
        for (column, number) in self.design.dense_columns(slopes.len()) {
            if column != CONSTANT && slopes[column] != 0.0 {
                let value = dialect.less(&self.writer.number(number)?, origin[column]);
                terms.items.push(format!("{} * {value}", dialect.number(slopes[column])));
                terms.numbers.push(number);
            }
        }
        for set in &self.design.factor_columns {
            let slope = |&column: &u32| slopes.get(column as usize).copied().unwrap_or(0.0);
            let (levels, slopes) = (frame.levels(set.factor), set.columns.iter().map(slope));
            self.add(&mut terms, self.writer.look_up(set.factor, levels, slopes)?, set.number)?;
        }
        terms.items.push(dialect.number(slopes[CONSTANT]));
        Ok(terms)
    }

    fn add_absorbed(&self, terms: &mut Terms, tables: &[Vec<f64>], sign: f64) -> Result<()> {
        let absorbed = &self.design.absorbed;
        for (table, (position, multiplier)) in tables.iter().zip(absorbed.sets()) {
            let (factor, effects) = (absorbed.factors[position], table.iter().map(|of| sign * of));
            let effect = self.writer.look_up(factor, self.design.frame.levels(factor), effects)?;
            self.add(terms, effect, multiplier)?;
        }
        Ok(())
    }

    fn cancels(&self, terms: &Terms, slack: f64) -> String {
        let [share, slack] =
            [NullSpaceProbe::CANCELLED, slack].map(|of| self.writer.dialect.number(of));
        format!("ABS({}) <= {share} * {} + {slack}", terms.sum(), terms.size())
    }

    /// The tests of [`AbsorbedEffects::add`].
    fn is_determined(&self, absorbed: &AbsorbedEffects) -> Result<Vec<String>> {
        let mut tests = Vec::new();
        if let Some(drift) = &absorbed.drift {
            let (mut terms, most) =
                (Terms::default(), self.writer.dialect.number(Effects::NO_DRIFT));
            self.add_absorbed(&mut terms, drift, 1.0)?;
            tests.push(format!("ABS({}) <= {most}", terms.sum()));
        }
        if let Some((NullSpaceProbe(line), effects)) = &absorbed.relation {
            let mut terms = self.line(line)?;
            self.add_absorbed(&mut terms, effects, -1.0)?;
            tests.push(self.cancels(&terms, AbsorbedEffects::SLACK));
        }
        Ok(tests)
    }
}
