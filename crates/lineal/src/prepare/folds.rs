//! Cross-validation from one set of moments for each cell of the rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::assignment::{FoldAssignment, FoldPlan, Scheme};
use super::{BackTransform, Misses};
use crate::base::{BLOCK_ROWS, CV, Error, FOLDS, Result, finite, norm, words};
use crate::design::{Block, CONSTANT, Coding, Design, Inverse, LinearCombination, Term};
use crate::moments::{Measured, Moments, NullSpaceProbe, Plan, Sums};
use crate::pass::{Executor, Folded, Pass, Recode};
use crate::source::RowId;

/// The most entries in the moments of all cells together.
const MAX_ENTRIES: usize = 40_000_000;
const MAX_FOLDS: usize = 10_000;
const MOST_LISTED: usize = 100_000;

/// The error of each fold's rows under a fit to other rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// How many folds were scored.
    pub folds: usize,
    /// How they were made. A model file of format 1 has none of this, `units` and `n_dropped`.
    pub scheme: Option<Scheme>,
    /// The column, or the expression, whose units the errors are in.
    pub units: Option<String>,
    /// How many rows were left out, as the rows that their fold was fitted to cannot predict them.
    #[serde(default)]
    pub n_dropped: u64,
    /// Over all the rows that were scored.
    pub rmse: f64,
    /// The standard deviation of the folds' own RMSEs, if there are several.
    pub rmse_sd: Option<f64>,
    /// R² from the same errors, about those rows' mean.
    pub r_squared: Option<f64>,
    /// Each fold's RMSE.
    pub fold_rmse: Vec<f64>,
}

pub(crate) struct Folds {
    design: Design,
    assignment: FoldAssignment,
    cells: Vec<Moments>,
    /// Their sums from the first up to each, for time; otherwise just their whole sum. Another pass
    /// may have rounded short decimals differently, and would not cancel.
    sums: Vec<Moments>,
    each: Vec<Fold>,
    /// The rows that were left out, in order, unless they are too many to list.
    pub unscored: Option<Vec<RowId>>,
}

struct Fold {
    cell: usize,
    /// The rows that it cannot score, with the moments of the others.
    hidden: Option<(Hidden, Moments)>,
}

/// The rows that a probe picks, and some that are listed in order.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Hidden(Option<NullSpaceProbe>, Arc<Vec<RowId>>);

impl Hidden {
    /// Puts NaN in `values` for each of them.
    pub fn blank(&self, design: &Design, block: &Block<'_>, values: &mut [f64]) {
        self.0.iter().for_each(|probe| _ = probe.blank(design, block, values));
        let listed = (0..block.len()).filter(|&row| self.1.binary_search(&block.id(row)).is_ok());
        listed.for_each(|row| values[row] = f64::NAN);
    }
}

impl Folds {
    pub fn new(executor: &Executor<'_>, measured: &Measured, plan: FoldPlan) -> Result<Self> {
        let (mut design, moments) = (Design::clone(&measured.design), &measured.moments);
        let assignment = FoldAssignment::new(executor, measured, &mut design.frame, plan)?;
        let most = (MAX_ENTRIES / moments.entries()).clamp(2, MAX_FOLDS).min(moments.n as usize);
        if !(2..=most).contains(&assignment.scored().len()) {
            let folds = words::counted(assignment.scored().len() as u64, "fold");
            let (rows, most) = (words::counted(moments.n, "row"), words::count(most.max(2) as u64));
            let help = match assignment.scheme {
                Scheme::Time if assignment.cells < 3 => {
                    format!("folds in time need three times or more; {FOLDS} can name others")
                }
                Scheme::Cluster if assignment.cells < 2 => {
                    format!("folds of clusters need two or more; {FOLDS} can name others")
                }
                _ => format!("use from 2 to {most} folds, with {CV}"),
            };
            return Err(Error::model(format!(
                "cannot cross-validate {rows} of this model in {folds}"
            ))
            .help(help));
        }
        let (cells, _) = FoldsPass::new(&design, &assignment, Vec::new()).run(executor)?;
        let mut sums =
            vec![moments.summed_from(cells.iter().take(if assignment.scheme == Scheme::Time {
                1
            } else {
                cells.len()
            }))];
        for cell in cells[1..].iter().filter(|_| assignment.scheme == Scheme::Time) {
            sums.push(moments.summed_from([&sums[sums.len() - 1], cell].into_iter()));
        }
        let has_rows = |&cell: &usize| {
            cells[cell].n > 0
                && (0..cells.len()).any(|of| assignment.trains(cell, of) && cells[of].n > 0)
        };
        let each =
            assignment.scored().filter(has_rows).map(|cell| Fold { cell, hidden: None }).collect();
        Ok(Self { design, assignment, cells, sums, each, unscored: Some(Vec::new()) })
    }

    pub fn len(&self) -> usize {
        self.each.len()
    }

    /// The moments of the rows that a fold is fitted to.
    pub fn training(&self, fold: usize) -> Moments {
        let own = self.each[fold].cell;
        let others = || (0..self.cells.len()).filter(|&cell| self.assignment.trains(own, cell));
        match self.assignment.scheme {
            Scheme::Time => self.sums[own - 1].clone(),
            Scheme::Cluster if self.design.clusters.len() > 1 => {
                self.sums[0].summed_from(others().map(|cell| &self.cells[cell]))
            }
            _ => self.sums[0].without(&self.cells[own]),
        }
    }

    /// The design, confined to the rows that a fold is fitted to, and to those that it is scored on.
    pub fn designs(&self, fold: usize) -> [Design; 2] {
        let (own, FoldAssignment { cells, rule, .. }) = (self.each[fold].cell, &self.assignment);
        [true, false].map(|trains| {
            let is_used =
                |cell| if trains { self.assignment.trains(own, cell) } else { cell == own };
            let mut design = self.design.clone();
            design.frame.cells = Some((rule.clone(), (0..*cells).map(is_used).collect()));
            design
        })
    }

    fn scored(&self, fold: usize) -> &Moments {
        let Fold { cell, hidden } = &self.each[fold];
        hidden.as_ref().map_or(&self.cells[*cell], |(_, rest)| rest)
    }

    /// Picks out a fold's rows that have a level which its training rows lack.
    pub fn unseen_levels(&self, fold: usize) -> Option<NullSpaceProbe> {
        let (design, own) = (&self.design, &self.cells[self.each[fold].cell]);
        let training = design.has_levels().then(|| self.training(fold))?;
        let is_new = |&at: &usize| {
            !design.columns[at].is_dense && training.length(at) == 0.0 && own.length(at) > 0.0
        };
        let mut directions: Vec<_> = design
            .predictors()
            .filter(is_new)
            .map(|at| vec![(at, own.length(at).recip())])
            .collect();
        // A reference level has no column: its rows are those that have none of the others.
        let has_reference = |term: &&Term| matches!(&term.parts[..], [part] if matches!(part.coding, Coding::Contrasts(_)));
        for term in design.predictor_terms().filter(has_reference) {
            let mut slopes = vec![0.0; term.columns.end];
            slopes[term.columns.clone()].fill(-1.0);
            slopes[CONSTANT] = 1.0;
            let reference = LinearCombination::through_zero(slopes);
            let has_it =
                |rows: &Moments| rows.length_of(&reference).value() > 1e-7 * rows.length(CONSTANT);
            if has_it(own) && !has_it(&training) {
                directions.push(reference.slopes.into_iter().enumerate().collect());
            }
        }
        NullSpaceProbe::new(design.predictors().end, directions)
    }

    /// Leaves out of each fold's score the rows that its probe picks and those listed, which takes
    /// another reading.
    pub fn leave_out(
        &mut self,
        executor: &Executor<'_>,
        probes: Vec<Option<NullSpaceProbe>>,
        listed: &[RowId],
    ) -> Result<()> {
        if probes.iter().any(Option::is_some) || !listed.is_empty() {
            let listed = Arc::new(listed.to_vec());
            let hidden = |probe: Option<_>| {
                (probe.is_some() || !listed.is_empty()).then(|| Hidden(probe, listed.clone()))
            };
            let mut by_cell = vec![None; self.cells.len()];
            self.each
                .iter()
                .zip(probes)
                .for_each(|(fold, probe)| by_cell[fold.cell] = hidden(probe));
            let (rest, mut rows) =
                FoldsPass::new(&self.design, &self.assignment, by_cell.clone()).run(executor)?;
            let mut hidden: Vec<_> =
                by_cell.into_iter().zip(rest).map(|(probe, rest)| Some((probe?, rest))).collect();
            self.each.iter_mut().for_each(|fold| fold.hidden = hidden[fold.cell].take());
            rows.sort_unstable();
            self.unscored = Some(rows).filter(|rows| rows.len() < MOST_LISTED);
        }
        match (0..self.len()).any(|fold| self.scored(fold).n > 0) {
            true => Ok(()),
            false => Err(nothing_to_score()),
        }
    }

    /// The root of a fold's sum of squared errors.
    pub fn error(&self, fold: usize, line: &LinearCombination) -> f64 {
        self.scored(fold).length_of(&line.subtracted_from(self.design.response_column())).value()
    }

    /// From each fold's [`error`](Self::error), on the model's scale.
    pub fn score(&self, errors: &[f64]) -> CrossValidation {
        let response = self.design.response_column();
        let misses = |(fold, &error): (usize, &f64)| {
            let rows = self.scored(fold);
            let (mean, variation) = (rows.mean(response), rows.variation(response).value());
            Misses {
                rows: rows.n,
                root_weight: rows.length(CONSTANT),
                error,
                size: 0.0,
                mean,
                variation,
            }
        };
        self.summarize(
            errors.iter().enumerate().map(misses).collect(),
            &self.design.responses[0].name,
        )
    }

    /// Scores each fold's line, in the units of the response's column if there is a way back to them.
    pub fn validate(
        &self,
        executor: &Executor<'_>,
        lines: &[LinearCombination],
    ) -> Result<CrossValidation> {
        let Some(inverse) = Inverse::of_transformed(&self.design) else {
            let errors = lines.iter().enumerate().map(|(fold, line)| self.error(fold, line));
            return Ok(self.score(&errors.collect::<Vec<_>>()));
        };
        let units = &self.design.frame.inputs[inverse.input].name;
        let fits = self
            .each
            .iter()
            .zip(lines)
            .map(|(fold, line)| (fold.cell, line, fold.hidden.as_ref().map(|of| of.0.clone())));
        let back =
            BackTransform::of_folds(&self.design, inverse, Some(self.assignment.clone()), fits);
        let smearings = back.smearings(executor)?;
        self.of_misses(back.misses(executor, smearings)?, units)
    }

    /// From how far each fold's predictions were, in some units.
    pub fn of_misses(&self, folds: Vec<Misses>, units: &str) -> Result<CrossValidation> {
        Some(self.summarize(folds, units)).filter(|of| of.folds > 0).ok_or_else(nothing_to_score)
    }

    fn summarize(&self, mut folds: Vec<Misses>, units: &str) -> CrossValidation {
        folds.retain(|fold| fold.rows > 0);
        let mut whole = Misses::default();
        folds.iter().for_each(|&fold| whole.merge(fold));
        let fold_rmse: Vec<f64> = folds.iter().map(Misses::rmse).collect();
        let mean = fold_rmse.iter().sum::<f64>() / folds.len() as f64;
        let deviations: Vec<f64> = fold_rmse.iter().map(|rmse| rmse - mean).collect();
        CrossValidation {
            folds: folds.len(),
            scheme: Some(self.assignment.scheme),
            units: Some(units.to_owned()),
            n_dropped: self.assignment.scored().map(|cell| self.cells[cell].n).sum::<u64>()
                - whole.rows,
            rmse: whole.rmse(),
            rmse_sd: finite(norm(&deviations) / (folds.len() as f64 - 1.0).sqrt()),
            r_squared: whole.r_squared(),
            fold_rmse,
        }
    }
}

fn nothing_to_score() -> Error {
    Error::model("no row can be cross-validated: each has a level, or needs a coefficient, that the rows fitted without it lack")
        .help(format!("leave out any term that follows the folds, or make other folds with {FOLDS}"))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FoldsPass {
    design: Design,
    plan: Plan,
    assignment: FoldAssignment,
    /// If there are any, only the cells that have one are summed, less the rows that it picks.
    probes: Vec<Option<Hidden>>,
}

impl FoldsPass {
    fn new(design: &Design, assignment: &FoldAssignment, probes: Vec<Option<Hidden>>) -> Self {
        Self {
            design: design.clone(),
            plan: Plan::new(design),
            assignment: assignment.clone(),
            probes,
        }
    }

    fn run(&self, executor: &Executor<'_>) -> Result<(Vec<Moments>, Vec<RowId>)> {
        let Folded { state, levels, .. } = executor.run(&self.design.frame, self)?;
        let sums = state.cells.into_iter().map(|sums| sums.unwrap_or_else(|| self.plan.start()));
        Ok((
            sums.map(|sums| self.plan.moments(&sums, &self.design, &levels)).collect(),
            state.hidden,
        ))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FoldSums {
    cells: Vec<Option<Sums>>,
    seen: u64,
    hidden: Vec<RowId>,
}

impl Pass for FoldsPass {
    type State = FoldSums;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> FoldSums {
        FoldSums { cells: vec![None; self.assignment.cells], seen: 0, hidden: Vec::new() }
    }

    fn fold(&self, state: &mut FoldSums, block: &Block<'_>) -> Result<()> {
        let roots = &mut [0.0; BLOCK_ROWS];
        self.assignment.assign(block, &mut state.seen, |cell, block| {
            let mut add = |block: &Block<'_>| {
                let sums = state.cells[cell].get_or_insert_with(|| self.plan.start());
                self.plan.add(sums, &block.numbers, &block.factors, block.root_weights(roots));
            };
            match self.probes.get(cell) {
                None => add(block),
                Some(None) => {}
                Some(Some(probe)) => {
                    let mut values = [0.0; BLOCK_ROWS];
                    probe.blank(&self.design, block, &mut values);
                    let rows: Vec<u32> = (0..block.len() as u32)
                        .filter(|&row| values[row as usize] == 0.0)
                        .collect();
                    let hidden = (0..block.len()).filter(|&row| values[row].is_nan());
                    state.hidden.extend(
                        hidden.map(|row| block.id(row)).take(MOST_LISTED - state.hidden.len()),
                    );
                    if !rows.is_empty() {
                        block.select(&rows, add);
                    }
                }
            }
        });
        Ok(())
    }

    fn merge(&self, state: &mut FoldSums, later: FoldSums, recode: &Recode<'_>) -> Result<()> {
        state.hidden.extend(later.hidden.into_iter().take(MOST_LISTED - state.hidden.len()));
        for (sums, more) in state.cells.iter_mut().zip(later.cells) {
            match (sums, more) {
                (Some(sums), Some(more)) => self.plan.merge(sums, &more, recode),
                (sums @ None, more) => *sums = more,
                (_, None) => {}
            }
        }
        Ok(())
    }
}
