//! The pass that every fit starts with.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::survey::{GroupPlan, GroupSums, UNCOUNTED};
use super::{Grouping, Moments, Plan, Sums, Survey, demean};
use crate::design::{Block, Design, MAX_COLUMNS, ONE, Tally, too_many_levels};
use crate::numeric::{BLOCK_ROWS, Double, Shift, Span};
use crate::pass::{Folded, Pass, Recode};
use crate::solve::{Basis, Factored};
use crate::source::{Levels, Place, Source};
use crate::{Error, Executor, Result, words};

/// A design with its columns laid out, and what one pass found.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    pub design: Arc<Design>,
    pub moments: Moments,
    /// The range of each of the frame's numbers.
    pub spans: Vec<Span>,
    /// For each factor, in a term or not, the levels that occur.
    pub levels: Vec<Arc<Levels>>,
    pub tally: Tally,
    pub rows_by_part: Vec<u64>,
    pub read_by_part: Vec<u64>,
    /// `Σ ln w`, which the likelihood needs.
    pub log_weights: f64,
    pub(super) factored: OnceLock<Factored>,
}

impl Measured {
    /// The predictors, which are factorised once however many ask.
    pub fn basis(&self) -> Basis<'_> {
        let factorise = || Basis::new(&self.moments, self.design.predictors()).into();
        self.factored.get_or_init(factorise).of(&self.moments)
    }

    /// The same with the instruments in place of any endogenous predictors.
    pub fn exogenous_basis(&self) -> Basis<'_> {
        match self.design.is_instrumented() {
            true => Basis::new(&self.moments, self.design.exogenous()),
            false => self.basis(),
        }
    }

    /// Whether some combination of the predictors is 1 in every row.
    pub fn has_constant(&self) -> bool {
        self.design.intercept || self.basis().constant().is_some()
    }

    /// The root of a response's total sum of squares: about its mean if the model can fit one,
    /// and otherwise about zero.
    pub fn total(&self, response: usize) -> Double {
        if self.has_constant() {
            self.moments.variation(response)
        } else {
            self.moments.length(response).into()
        }
    }

    /// The same rows for one of several responses.
    pub fn of_response(&self, index: usize) -> Self {
        Self { design: self.design.of_response(index).into(), ..self.clone() }
    }
}

/// If the design absorbs effects, its columns are measured with those removed.
pub(crate) fn measure(executor: &Executor<'_>, design: Design) -> Result<Measured> {
    if design.absorbs() {
        return Ok(demean(executor, design)?.within);
    }
    Summed::new(executor, design)?.finish(executor.threads())
}

/// Measures the columns as they are, and sums them by the levels of each grouping too.
pub(super) fn measure_groups(
    executor: &Executor<'_>,
    design: Design,
    groupings: &[Grouping],
) -> Result<Survey> {
    Summed::by_groups(executor, design, groupings)?.survey(executor.threads())
}

/// A design's sums before its columns are laid out, when more rows can still be added.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Summed {
    design: Design,
    pass: MomentsPass,
    folded: Folded<State>,
}

impl Summed {
    pub fn new(executor: &Executor<'_>, design: Design) -> Result<Self> {
        Self::by_groups(executor, design, &[])
    }

    fn by_groups(
        executor: &Executor<'_>,
        mut design: Design,
        groupings: &[Grouping],
    ) -> Result<Self> {
        design.check_width()?;
        let run = |design: &Design| {
            let mut pass = MomentsPass::new(design, groupings);
            let known = |factor| groupings.iter().find(|of| of.factor == factor)?.levels;
            let checked = pass.check_levels(|factor| known(factor).unwrap_or(0));
            let mut folded = checked.and_then(|()| executor.run(&design.frame, &pass));
            if folded.as_ref().is_err_and(|error| error.problem == UNCOUNTED) {
                pass.groups.count(executor, &design.frame, pass.plan.width())?;
                folded = executor.run(&design.frame, &pass);
            }
            folded.map(|folded| (pass, folded))
        };
        let (mut pass, mut folded) = run(&design)?;
        if folded.tally.used == 0 {
            return Err(no_rows(executor.source(), &design, &folded.tally));
        }
        let shifts = safe_shifts(&design, &folded.state.spans);
        if shifts.iter().enumerate().any(|(number, shift)| *shift != design.shift(number)) {
            design.shifts = shifts;
            (pass, folded) = run(&design)?;
        }
        Ok(Self { design, pass, folded })
    }

    /// Adds other rows, under the shifts that the first ones chose.
    pub fn add(&mut self, executor: &Executor<'_>) -> Result<()> {
        let later = executor.run(&self.design.frame, &self.pass)?;
        let mut total = Some(self.folded.clone());
        Folded::merge(&mut total, later, &self.design.frame, &self.pass)?;
        let Some(total) = total else { return Ok(()) };
        for (number, needed) in safe_shifts(&self.design, &total.state.spans).iter().enumerate() {
            if (needed.scale / self.design.shift(number).scale).log2().abs() > 300.0 {
                let name = &self.design.frame.numbers[number].name;
                let problem = format!("`{name}` is on too different a scale from its earlier rows");
                return Err(Error::data(problem).in_column(name).help("fit all the rows at once"));
            }
        }
        self.folded = total;
        Ok(())
    }

    pub fn finish(self, threads: usize) -> Result<Measured> {
        Ok(self.survey(threads)?.measured)
    }

    fn survey(self, threads: usize) -> Result<Survey> {
        let Self { mut design, pass, folded } = self;
        let Folded { state, levels, tally, rows_by_part, read_by_part } = folded;
        design.settle(&levels)?;
        let State { mut sums, groups, spans, log_weights } = state;
        let by_level = pass.plan.take_groupings(&mut sums);
        let mut moments = pass.plan.moments(&sums, &design, &levels).on_threads(threads);
        design
            .dense_columns(usize::MAX)
            .for_each(|(column, number)| moments.spans[column] = Some(spans[number]));
        let design = design.into();
        let measured = Measured {
            design,
            moments,
            spans,
            levels,
            tally,
            rows_by_part,
            read_by_part,
            log_weights,
            factored: OnceLock::new(),
        };
        Ok(Survey::new(measured, &pass.plan, pass.groups, by_level, groups))
    }
}

/// Shifts for the rare columns that even 30 digits cannot hold as they are: those whose squares
/// overflow or underflow, and those that vary by a tiny share of their size.
pub(super) fn safe_shifts(design: &Design, spans: &[Span]) -> Vec<Shift> {
    let root_weight = design.frame.weights.map_or(1.0, |weights| spans[weights].max.sqrt());
    // Weighting rounds each value, so it tolerates less.
    let least_variation = if design.frame.weights.is_some() { 1e-4 } else { 1e-7 };
    let shift = |(number, span): (usize, &Span)| {
        // Such values lie within a factor of two of the origin, so subtracting it is exact.
        let is_offset = design.intercept
            && span.radius() > 0.0
            && span.radius() < least_variation * span.magnitude();
        let origin = if is_offset { span.middle() } else { design.shift(number).origin };
        Shift { origin, scale: Shift::scale_for(span.magnitude() * root_weight) }
    };
    let mut shifts: Vec<Shift> = spans.iter().enumerate().map(shift).collect();
    let summed: Vec<usize> =
        design.terms.iter().flat_map(|term| term.numbers.iter().copied()).collect();
    for (number, shift) in shifts.iter_mut().enumerate() {
        if *shift != Shift::NONE && !summed.contains(&number) {
            *shift = Shift::NONE;
        }
    }
    shifts
}

pub(super) fn no_rows(source: &dyn Source, design: &Design, tally: &Tally) -> Error {
    let rows = words::counted(tally.wanted(), "row");
    let error = if tally.read == 0 {
        Error::data("there are no rows of data")
    } else if tally.wanted() == 0 {
        let help = match tally.unmet(&design.frame).first() {
            Some(unmet) => format!("no row has {unmet}: check the spelling and letter case"),
            None => "loosen --where, or hold out fewer".to_owned(),
        };
        Error::data(format!("none of {} is left to use", words::counted(tally.read, "row")))
            .help(help)
    } else if tally.zero_weight > 0 {
        Error::data(format!("of {rows}, no complete one has a weight above zero"))
    } else {
        // How the data was read may be why a column is empty, and no result will carry its notes.
        let notes = source.notes().into_iter().map(|note| format!("\nnote: {}", note.message));
        Error::data(format!(
            "of {rows}, none is complete; missing values: {}",
            tally.gaps_in_words(&design.frame)
        ))
        .help(format!("leave the emptiest columns out of the formula{}", String::from_iter(notes)))
    };
    error.at(Place::whole(source.name()))
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MomentsPass {
    plan: Plan,
    groups: GroupPlan,
    numbers: usize,
    factor_names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    sums: Sums,
    groups: GroupSums,
    spans: Vec<Span>,
    log_weights: f64,
}

impl MomentsPass {
    fn new(design: &Design, groupings: &[Grouping]) -> Self {
        let factor_names = design.frame.factors.iter().map(|factor| factor.name.clone()).collect();
        let mut plan = Plan::new(design);
        let groups = GroupPlan::new(&mut plan, design, groupings);
        Self { plan, groups, numbers: design.frame.numbers.len(), factor_names }
    }

    /// Stops at an ID used as a predictor, before its sums fill memory.
    fn check_levels(&self, levels: impl Fn(usize) -> usize) -> Result<()> {
        self.groups.check_levels(self.plan.width(), &levels, &self.factor_names)?;
        match self.plan.factors().find(|&factor| levels(factor) > MAX_COLUMNS) {
            Some(factor) => Err(too_many_levels(&self.factor_names[factor])),
            None => Ok(()),
        }
    }
}

impl Pass for MomentsPass {
    type State = State;
    const JOINS_PARTS: bool = true;

    fn start(&self) -> State {
        let mut spans = vec![Span::default(); self.numbers];
        spans[ONE] = Span { min: 1.0, max: 1.0 };
        State { sums: self.plan.start(), groups: self.groups.start(), spans, log_weights: 0.0 }
    }

    fn fold(&self, state: &mut State, block: &Block<'_>) -> Result<()> {
        self.check_levels(|factor| block.levels(factor).len())?;
        state
            .spans
            .iter_mut()
            .zip(&block.numbers)
            .skip(1)
            .for_each(|(span, values)| span.include(values));
        state.log_weights +=
            block.weights.unwrap_or_default().iter().map(|weight| weight.ln()).sum::<f64>();
        self.plan.add(
            &mut state.sums,
            &block.numbers,
            &block.factors,
            block.root_weights(&mut [0.0; BLOCK_ROWS]),
        );
        self.groups.add(&mut state.groups, block, &state.sums.panel);
        Ok(())
    }

    fn merge(&self, state: &mut State, later: State, recode: &Recode<'_>) -> Result<()> {
        self.check_levels(|factor| recode.levels(factor).len())?;
        state.spans.iter_mut().zip(later.spans).for_each(|(span, more)| span.merge(more));
        state.log_weights += later.log_weights;
        self.plan.merge(&mut state.sums, &later.sums, recode);
        self.groups.merge(&mut state.groups, later.groups, recode);
        Ok(())
    }
}
