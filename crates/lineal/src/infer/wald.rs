//! Joint Wald tests, which obey whichever covariance the fit has.

use foldhash::HashSet;

use super::contrast::Contrast;
use super::spread::directions;
use super::{Estimand, FTest, Inference, Restriction, TermTest};
use crate::base::{ANOVA, Error, Result, TEST, add_scaled, dot, finite, norm};
use crate::design::{CONSTANT, Term};
use crate::moments::{Alias, Basis, Measured, Root, part_along};

/// How many restrictions may be tested together, as the work grows with the cube.
const MOST_RESTRICTIONS: usize = 5_000;
/// From this many, fitting again without the columns is quicker than testing them.
const MANY_RESTRICTIONS: usize = 200;

/// What dropping some columns costs a model, and how many restrictions that makes.
struct Cost {
    chi_square: Option<f64>,
    count: usize,
}

impl Inference<'_> {
    /// A Wald statistic on so many restrictions as an F test, with Hotelling's scaling if that applies.
    pub fn f_test(&self, chi_square: f64, count: usize, df: Option<f64>) -> Option<FTest> {
        let (mean, more) = (chi_square / count as f64, count as f64 - 1.0);
        match df.filter(|_| self.covariance.is_wishart) {
            Some(df) if df <= more => None,
            Some(df) => FTest::new(mean * (df - more) / df, count as u64, Some(df - more)),
            None => FTest::new(mean, count as u64, df),
        }
    }

    /// With its degrees of freedom. `None` if the covariance cannot tell the restrictions apart.
    fn chi_square(&self, restrictions: &[Restriction]) -> Option<(f64, Option<f64>)> {
        match restrictions {
            [] => Some((0.0, self.covariance.df)),
            [only] => {
                let Contrast { estimate, std_error, df } = self.contrast(Estimand::Gap(only))?;
                Some((finite((estimate / std_error).powi(2))?, df))
            }
            _ if restrictions.len() > MOST_RESTRICTIONS => None,
            _ => {
                let spread = self.spread(restrictions)?;
                Some((spread.chi_square(restrictions.iter().map(|of| self.gap(of)))?, spread.df))
            }
        }
    }

    pub fn test(&self, restrictions: &[Restriction]) -> Option<FTest> {
        // Too few degrees of freedom for Hotelling's test show before its costly statistic does.
        let columns = restrictions.iter().flat_map(|of| &of.combination).map(|of| of.0);
        if restrictions.len() >= MANY_RESTRICTIONS && self.covariance.small_sample.is_none() {
            self.f_test(1.0, restrictions.len(), self.covariance.least_df(columns))?;
        }
        let (chi_square, df) = self.chi_square(restrictions)?;
        self.f_test(chi_square, restrictions.len(), df)
    }

    /// The test that the model needs none of these columns. It may keep the combination `kept`.
    pub fn without(
        &self,
        columns: impl IntoIterator<Item = usize>,
        kept: Option<&[(usize, f64)]>,
    ) -> Option<FTest> {
        let columns: Vec<usize> = columns.into_iter().collect();
        if kept.is_some() || self.ordinary.is_none() {
            return self.test(&self.dropping(columns, kept));
        }
        let Cost { chi_square, count } = self.cost(&columns, None);
        self.f_test(chi_square?, count, self.covariance.df)
    }

    /// `constant` is the combination that is 1 in every row, if there is one. It is kept.
    fn cost(&self, columns: &[usize], constant: Option<&[(usize, f64)]>) -> Cost {
        let Some(measured) = self.ordinary.filter(|_| columns.len() >= MANY_RESTRICTIONS) else {
            let restrictions = self.dropping(columns.iter().copied(), constant);
            let chi_square = self.chi_square(&restrictions).map(|(statistic, _)| statistic);
            return Cost { chi_square, count: restrictions.len() };
        };
        let dropped: HashSet<usize> = columns.iter().copied().collect();
        let first = if constant.is_some() { CONSTANT } else { measured.design.predictors().start };
        let rest = (first..measured.design.predictors().end).filter(|at| !dropped.contains(at));
        let bases = [measured.basis(), Basis::new(&measured.moments, rest)];
        let [with, without] =
            bases.each_ref().map(|basis| basis.regress(measured.design.response_column()).residual);
        let scale = self.covariance.scale;
        let gain = (without - with).value().max(0.0) / scale * ((without + with).value() / scale);
        Cost { chi_square: finite(gain), count: bases[0].rank().saturating_sub(bases[1].rank()) }
    }

    /// The restrictions that drop some columns. What the remaining columns could do in their
    /// place is not restricted, so the result does not depend on which alias was left out.
    pub fn dropping(
        &self,
        columns: impl IntoIterator<Item = usize>,
        kept: Option<&[(usize, f64)]>,
    ) -> Vec<Restriction> {
        let mut combinations: Vec<Vec<(usize, f64)>> =
            columns.into_iter().map(|column| vec![(column, 1.0)]).collect();
        let mut free = vec![0.0; self.estimates.len()];
        for relation in self.aliases.iter().map(Alias::direction).chain(kept.map(<[_]>::to_vec)) {
            free.fill(0.0);
            relation.into_iter().for_each(|(column, weight)| free[column] = weight);
            let along =
                |combination: &[(usize, f64)]| part_along(combination, |column| free[column]);
            let last = combinations.iter().rposition(|combination| along(combination).is_some());
            let Some(last) = last else { continue };
            let pivot = combinations.remove(last);
            for combination in &mut combinations {
                if let Some((part, whole)) = along(combination).zip(along(&pivot)) {
                    combination.extend(pivot.iter().map(|&(at, by)| (at, -by * part / whole)));
                }
            }
        }
        let restriction = |combination| Restriction { combination, value: 0.0 };
        combinations.into_iter().map(restriction).collect()
    }

    /// Type II tests: each term after all the others but those that contain it.
    pub fn anova(&self, measured: &Measured) -> Result<Vec<TermTest>> {
        let design = &measured.design;
        if self.ordinary.is_none() && design.predictors().len() > MOST_RESTRICTIONS {
            let problem = format!("{ANOVA} takes up to 5,000 coefficients for this model");
            return Err(Error::model(problem).help(format!("name the ones that matter in {TEST}")));
        }
        let variance = self.ordinary.map(|_| self.covariance.scale * self.covariance.scale);
        let constant = measured.basis().constant();
        let test = |term: &Term| {
            let (higher, constant) = (design.columns_above(term), constant.as_deref());
            let all = [higher.clone(), term.columns.clone().collect()].concat();
            if let Some(root) = &self.covariance.design_root {
                let [fewer, more] = [higher, all].map(|columns| self.dropping(columns, constant));
                let own = beyond(root, fewer, more);
                return TermTest::new(&term.name, own.len(), self.test(&own), None);
            }
            let [fewer, more] = [higher, all].map(|columns| self.cost(&columns, constant));
            let gain = more.chi_square.zip(fewer.chi_square).map(|(more, fewer)| more - fewer);
            let (count, df2) = (more.count.saturating_sub(fewer.count), self.covariance.df);
            let test = gain.and_then(|gain| self.f_test(gain, count, df2));
            let sum_of_squares = test.and(gain).zip(variance).map(|(gain, unit)| gain * unit);
            TermTest { df2, ..TermTest::new(&term.name, count, test, sum_of_squares) }
        };
        Ok(design.predictor_terms().map(test).collect())
    }
}

/// What `more` restricts besides `fewer`, made uncorrelated with those under a root by Gram and
/// Schmidt's method. Taken from the last to the first, these are the type II contrasts of SAS.
fn beyond(root: &Root, fewer: Vec<Restriction>, more: Vec<Restriction>) -> Vec<Restriction> {
    if fewer.is_empty() {
        return more;
    }
    let (given, wanted) = (fewer.len(), more.len());
    let all: Vec<Restriction> = fewer.into_iter().chain(more.into_iter().rev()).collect();
    let (directions, lengths) = directions(root, &all);
    let mut found: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
    for (index, restriction) in all.iter().enumerate() {
        if found.len() >= wanted {
            break;
        }
        let mut direction: Vec<f64> =
            directions.col(index).iter().map(|at| at * lengths[index]).collect();
        let mut weights = vec![0.0; root.origin.len()];
        restriction.combination.iter().for_each(|&(column, weight)| weights[column] += weight);
        for (earlier, its_weights) in &found {
            let length = norm(earlier);
            let share = dot(earlier, &direction, |a, b| a / length * (b / length));
            add_scaled(&mut direction, -share, earlier);
            add_scaled(&mut weights, -share, its_weights);
        }
        if index < given || norm(&direction) > 1e-9 * lengths[index] {
            found.push((direction, weights));
        }
    }
    let restriction = |(_, weights): (_, Vec<f64>)| {
        let combination = weights.into_iter().enumerate().filter(|of| of.1 != 0.0).collect();
        Restriction { combination, value: 0.0 }
    };
    found.into_iter().skip(given).map(restriction).collect()
}
