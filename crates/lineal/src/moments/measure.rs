//! The pass that every fit starts with.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::basis::Factored;
use super::level_sums::{GroupPlan, GroupSums};
use super::rounding::Trial;
use super::{Basis, Grouping, LevelSums, Moments, Plan, Solver, Sums};
use crate::base::{
    BLOCK_ROWS, Double, Error, Place, Result, Shared, Shift, Span, WHERE, dot, finite, words,
};
use crate::design::{Block, Design, LARGE_FACTOR, MAX_COLUMNS, ONE, Tally, too_many_levels};
use crate::pass::{Executor, Folded, Pass, Recode};
use crate::source::{Levels, Source};

/// A design with its columns laid out, and what one pass found.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    pub design: Arc<Design>,
    pub moments: Moments,
    /// The range of each of the frame's numbers.
    pub spans: Shared<Vec<Span>>,
    /// For each factor, in a term or not, the levels that occur.
    pub levels: Vec<Arc<Levels>>,
    pub tally: Shared<Tally>,
    pub rows_by_part: Vec<u64>,
    pub read_by_part: Vec<u64>,
    /// `Σ ln w`, which the likelihood needs.
    pub log_weights: f64,
    factored: OnceLock<Factored>,
}

impl Measured {
    /// Measures a design's columns as they are, whatever it absorbs.
    pub fn new(executor: &Executor<'_>, design: Design) -> Result<Self> {
        Ok(Summed::new(executor, design, &[])?.finish(executor.threads())?.measured)
    }

    /// The same with rounded sums, unless they are known not to serve a solver. A penalty's caller
    /// must still ask whether they [resolve its residuals](Moments::resolves_residuals).
    pub fn rounded(
        executor: &Executor<'_>,
        design: Design,
        solver: Solver,
    ) -> Result<Option<Self>> {
        let Some(summed) = Summed::rounded(executor, design, solver)? else { return Ok(None) };
        Ok(Some(summed.finish(executor.threads())?.measured).filter(|of| of.prepare_for(solver)))
    }

    /// Whether its rounded moments serve a solver. It keeps the basis that shows it.
    pub fn prepare_for(&self, solver: Solver) -> bool {
        let basis = self.moments.rounded_basis(self.design.predictors(), solver);
        basis.is_some_and(|basis| self.factored.set(basis.into()).is_ok())
    }

    /// The rows less the parameters, if so many columns get no coefficient.
    pub fn df_residual(&self, aliases: usize) -> u64 {
        let rank = (self.design.predictors().len() - aliases) as u64;
        self.moments.n.saturating_sub(rank + self.design.absorbed.parameters)
    }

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

    /// Whether a column holds only zeros and ones, or did before effects were absorbed from it.
    pub fn is_binary(&self, column: usize) -> bool {
        let Self { design, moments, spans, .. } = self;
        let before = design
            .absorbed
            .before
            .get(column)
            .map(|&(mean, length)| (mean, length / moments.weight().sqrt()));
        let (mean, spread) =
            before.unwrap_or_else(|| (moments.mean(column), moments.spread(column)));
        let number = design.columns[column].number;
        // Between 0 and 1, only such a column varies this much.
        let is_bounded = before.is_some() || spans[number].min >= 0.0 && spans[number].max <= 1.0;
        number == ONE && before.is_none()
            || is_bounded && (spread * spread / (mean * (1.0 - mean)) - 1.0).abs() < 1e-6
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

    /// The same rows for a design that has these columns spelled out, given their cross-products.
    pub fn spelled_out(&self, design: Design, sum: impl Fn(usize, usize) -> Double) -> Self {
        let mut moments =
            Moments::from_fn(&design, self.moments.n, sum).on_threads(self.moments.threads);
        let mut spans = self.spans.to_vec();
        spans.resize(design.frame.numbers.len(), Span { min: 0.0, max: 1.0 });
        for (column, (own, spelled)) in self.design.columns.iter().zip(&design.columns).enumerate()
        {
            let bound = self.spans[own.number].magnitude();
            moments.spans[column] = self.moments.spans[column];
            spans[spelled.number] =
                self.moments.spans[column].unwrap_or(Span { min: -bound, max: bound });
        }
        Self {
            design: design.into(),
            moments,
            spans: spans.into(),
            factored: OnceLock::new(),
            ..self.clone()
        }
    }

    /// The same rows for one of several responses.
    pub fn of_response(&self, index: usize) -> Self {
        let first = self.design.response_column();
        Self {
            design: self.design.of_response(index).into(),
            moments: self.moments.before_and(first, first + index),
            spans: self.spans.clone(),
            levels: self.levels.clone(),
            tally: self.tally.clone(),
            rows_by_part: self.rows_by_part.clone(),
            read_by_part: self.read_by_part.clone(),
            log_weights: self.log_weights,
            factored: self.factored.clone(),
        }
    }
}

/// From the roots of the residual and the total sums of squares.
pub(crate) fn r_squared(residual: Double, total: Double) -> Option<f64> {
    finite((Double::ONE - (residual / total).powi(2)).value())
}

/// A design's sums before its columns are laid out, when more rows can still be added.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Summed {
    design: Design,
    pass: MomentsPass,
    folded: Folded<RowSums>,
}

impl Summed {
    /// It is also summed by the levels of each grouping.
    pub fn new(data: &Executor<'_>, design: Design, groupings: &[Grouping]) -> Result<Self> {
        Self::sum(data, design, groupings, None)
    }

    /// With rounded sums, unless the first rows show that they would not serve a solver.
    pub fn rounded(data: &Executor<'_>, design: Design, solver: Solver) -> Result<Option<Self>> {
        let mut summed = Self::sum(data, design, &[], Some(solver))?;
        summed.folded.state.sums.dense.move_to_zero();
        // Any rows that are added later are summed exactly.
        (summed.pass.plan.is_rounded, summed.pass.trial) = (false, None);
        Ok(Some(summed).filter(|summed| !summed.folded.state.needs_exact))
    }

    /// The sums of a design that has only a sparse table's plain columns, if few enough are filled.
    pub fn of_sparse(data: &Executor<'_>, design: &Design) -> Result<Option<Self>> {
        design.check_width()?;
        let pass = MomentsPass::new(design, &[]);
        let is_safe = |folded: &Folded<RowSums>| {
            safe_shifts(design, &folded.state.spans).iter().all(|shift| *shift == Shift::NONE)
        };
        let folded = pass.fold_sparse(data, design)?.filter(is_safe);
        Ok(folded.map(|folded| Self { design: design.clone(), pass, folded }))
    }

    fn sum(
        data: &Executor<'_>,
        mut design: Design,
        groupings: &[Grouping],
        rounded_for: Option<Solver>,
    ) -> Result<Self> {
        design.check_width()?;
        let run = |design: &Design| {
            let mut pass = MomentsPass::new(design, groupings);
            pass.plan.is_rounded = rounded_for.is_some();
            pass.trial = rounded_for.map(|solver| Trial::new(design, solver));
            let known = |factor| groupings.iter().find(|of| of.factor == factor)?.levels;
            pass.check_levels(|factor| known(factor).unwrap_or(0))?;
            let mut folded = data.run(&design.frame, &pass)?;
            if folded.state.needs_count {
                pass.groups.count(data, &design.frame, pass.plan.breadth())?;
                folded = data.run(&design.frame, &pass)?;
            }
            Result::<_>::Ok((pass, folded))
        };
        let (mut pass, mut folded) = run(&design)?;
        if folded.state.needs_exact {
            return Ok(Self { design, pass, folded });
        }
        if folded.tally.used == 0 {
            return Err(no_rows(data.source(), &design, &folded.tally));
        }
        let shifts = safe_shifts(&design, &folded.state.spans);
        if shifts.iter().enumerate().any(|(number, shift)| *shift != design.shift(number)) {
            design.shifts = shifts.into();
            (pass, folded) = run(&design)?;
        }
        Ok(Self { design, pass, folded })
    }

    /// Adds other rows, under the shifts that the first ones chose.
    pub fn add(&mut self, executor: &Executor<'_>) -> Result<()> {
        let later = match self.pass.fold_sparse(executor, &self.design)? {
            Some(later) => later,
            None => executor.run(&self.design.frame, &self.pass)?,
        };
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

    pub fn finish(mut self, threads: usize) -> Result<LevelSums> {
        self.design.settle(&self.folded.levels)?;
        Ok(self.pass.finish(self.design.into(), self.folded, threads))
    }
}

/// Shifts for the rare columns that even 30 digits cannot hold as they are: those whose squares
/// overflow or underflow, and those that vary by a tiny share of their size.
pub(crate) fn safe_shifts(design: &Design, spans: &[Span]) -> Vec<Shift> {
    let root_weight = design.frame.weights.map_or(1.0, |weights| spans[weights].max.sqrt());
    // Weighting rounds each value, so it tolerates less.
    let least_variation = if design.frame.is_weighted() { 1e-4 } else { 1e-7 };
    let shift = |(number, span): (usize, &Span)| {
        // Such values lie within a factor of two of the origin, so subtracting it is exact.
        let is_offset = design.intercept
            && span.radius() > 0.0
            && span.radius() < least_variation * span.magnitude();
        let origin = if is_offset { span.middle() } else { design.shift(number).origin };
        Shift { origin, scale: Shift::scale_for(span.magnitude() * root_weight) }
    };
    let mut shifts: Vec<Shift> = spans.iter().enumerate().map(shift).collect();
    let summed = design.terms.iter().flat_map(|term| term.numbers.iter().copied());
    let mut summed: Vec<usize> =
        summed.chain(design.absorbed.slopes.iter().map(|slope| slope.1)).collect();
    summed.sort_unstable();
    for (number, shift) in shifts.iter_mut().enumerate() {
        if *shift != Shift::NONE && summed.binary_search(&number).is_err() {
            *shift = Shift::NONE;
        }
    }
    shifts
}

pub(crate) fn no_rows(source: &dyn Source, design: &Design, tally: &Tally) -> Error {
    let rows = words::counted(tally.wanted(), "row");
    let error = if tally.read == 0 {
        Error::data("there are no rows of data")
    } else if tally.wanted() == 0 {
        let help = match tally.unmet(&design.frame).first() {
            Some(unmet) => format!("no row has {unmet}: check the spelling and letter case"),
            None => format!("loosen {WHERE}, or hold out fewer"),
        };
        Error::data(format!("none of {} is left to use", words::counted(tally.read, "row")))
            .help(help)
    } else if tally.zero_weight > 0 {
        Error::data(format!("of {rows}, no complete one has a weight above zero"))
    } else {
        // How the data was read may be why a column is empty, and no result will carry its notes.
        let notes =
            source.notes().into_iter().map(|note| format!("\nnote: {}", note.message.unspelled()));
        let gaps = tally.gaps_in_words(&design.frame);
        Error::data(format!("of {rows}, none is complete; missing values: {gaps}")).help(format!(
            "{}leave the emptiest columns out of the formula{}",
            design.frame.series().and_then(|of| of.calendar.as_ref()).map_or(
                String::new(),
                |of| format!(
                    "a lag counts steps of {}, so see that it reaches a row; or ",
                    of.step
                )
            ),
            String::from_iter(notes)
        ))
    };
    error.at(Place::whole(source.name()))
}

/// Sums a design. Passes that regroup or reweight the rows keep their sums through it too.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MomentsPass {
    pub(super) plan: Plan,
    groups: GroupPlan,
    pub(super) numbers: usize,
    factor_names: Vec<String>,
    #[serde(default)]
    trial: Option<Trial>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RowSums {
    pub(super) sums: Sums,
    groups: GroupSums,
    pub(super) spans: Vec<Span>,
    pub(super) log_weights: f64,
    /// Whether the pass stopped so that the groups could be counted first.
    #[serde(default)]
    needs_count: bool,
    /// Whether it stopped because rounded sums would not serve.
    #[serde(default)]
    needs_exact: bool,
    #[serde(default)]
    was_tried: bool,
}

impl MomentsPass {
    pub fn new(design: &Design, groupings: &[Grouping]) -> Self {
        let factor_names = design.frame.factors.iter().map(|factor| factor.name.clone()).collect();
        let mut plan = Plan::new(design);
        let groups = GroupPlan::new(&mut plan, design, groupings);
        Self { plan, groups, numbers: design.frame.numbers.len(), factor_names, trial: None }
    }

    /// Stops at an ID used as a predictor, before its sums fill memory. Returns whether the groups
    /// must be counted before any more are summed.
    pub(super) fn check_levels(&self, levels: impl Fn(usize) -> usize) -> Result<bool> {
        let needs_count =
            self.groups.check_levels(self.plan.breadth(), &levels, &self.factor_names)?;
        match self.plan.factors().find(|&factor| levels(factor) > MAX_COLUMNS) {
            Some(factor) => Err(too_many_levels(&self.factor_names[factor])),
            None => Ok(needs_count),
        }
    }

    /// Whether the sums are rounded although a factor is large: only exact ones are solved by blocks.
    fn has_blocks_to_round(&self, levels: impl Fn(usize) -> usize) -> bool {
        self.plan.is_rounded && self.plan.factors().any(|factor| levels(factor) >= LARGE_FACTOR)
    }

    /// Adds rows under the roots of some weights, which include any counts.
    pub fn add(
        &self,
        to: &mut RowSums,
        numbers: &[&[f64]],
        codes: &[&[u32]],
        [roots, counts]: [Option<&[f64]>; 2],
    ) {
        self.plan.add(&mut to.sums, numbers, codes, roots);
        to.sums.rows +=
            counts.unwrap_or_default().iter().map(|&count| count as u64 - 1).sum::<u64>();
        self.groups.add(&mut to.groups, codes, &to.sums.panel, counts);
    }

    /// The moments of a design whose columns are laid out.
    pub fn finish(&self, design: Arc<Design>, read: Folded<RowSums>, threads: usize) -> LevelSums {
        let Folded { state, levels, tally, rows_by_part, read_by_part } = read;
        let RowSums { mut sums, groups, spans, log_weights, .. } = state;
        let by_level = self.plan.take_groupings(&mut sums, &design, &levels);
        let mut moments = self.plan.moments(&sums, &design, &levels).on_threads(threads);
        for (column, number) in design.dense_columns(usize::MAX) {
            moments.spans[column] = Some(spans[number]);
        }
        let measured = Measured {
            design,
            moments,
            spans: spans.into(),
            levels,
            tally: tally.into(),
            rows_by_part,
            read_by_part,
            log_weights,
            factored: OnceLock::new(),
        };
        LevelSums::of_sums(measured, &self.plan, self.groups.clone(), by_level, groups)
    }
}

impl RowSums {
    /// Takes in the ranges of some rows, and their own weights.
    pub(super) fn observe(&mut self, numbers: &[&[f64]], weights: Option<&[f64]>) {
        self.spans.iter_mut().zip(numbers).skip(1).for_each(|(span, values)| span.include(values));
        self.log_weights += weights.unwrap_or_default().iter().map(|w| w.ln()).sum::<f64>();
    }
}

impl Pass for MomentsPass {
    type State = RowSums;
    const WEIGHS_COUNTS: bool = true;
    const JOINS_PARTS: bool = true;

    fn start(&self) -> RowSums {
        let (sums, groups) = (self.plan.start(), self.groups.start());
        let mut spans = vec![Span::default(); self.numbers];
        spans[ONE] = Span { min: 1.0, max: 1.0 };
        RowSums {
            sums,
            groups,
            spans,
            log_weights: 0.0,
            needs_count: false,
            needs_exact: false,
            was_tried: false,
        }
    }

    fn fold(&self, state: &mut RowSums, block: &Block<'_>) -> Result<()> {
        state.needs_count |= self.check_levels(|factor| block.levels(factor).len())?;
        state.needs_exact |= self.has_blocks_to_round(|factor| block.levels(factor).len());
        if !self.is_complete(state) {
            state.observe(&block.numbers, block.weights.filter(|_| block.counts.is_none()));
            if let Some(counts) = block.counts {
                state.log_weights +=
                    dot(counts, &block.own_weights(), |count, weight| count * weight.ln());
            }
            let roots = &mut [0.0; BLOCK_ROWS];
            self.add(
                state,
                &block.numbers,
                &block.factors,
                [block.root_weights(roots), block.counts],
            );
        }
        Ok(())
    }

    fn merge(&self, state: &mut RowSums, later: RowSums, recode: &Recode<'_>) -> Result<()> {
        state.needs_count |= self.check_levels(|of| recode.levels(of).len())? || later.needs_count;
        state.needs_exact |=
            later.needs_exact || self.has_blocks_to_round(|factor| recode.levels(factor).len());
        if !self.is_complete(state) {
            state.was_tried |= later.was_tried;
            state.spans.iter_mut().zip(later.spans).for_each(|(span, more)| span.merge(more));
            state.log_weights += later.log_weights;
            self.plan.merge(&mut state.sums, &later.sums, recode);
            self.groups.merge(&mut state.groups, later.groups, recode);
            let is_due = |trial: &&Trial| !state.was_tried && trial.has_enough(state.sums.rows);
            if let Some(trial) = self.trial.as_ref().filter(is_due) {
                (state.was_tried, state.needs_exact) = (true, !trial.succeeds(&state.sums));
            }
        }
        Ok(())
    }

    fn is_complete(&self, state: &RowSums) -> bool {
        state.needs_count || state.needs_exact
    }
}
