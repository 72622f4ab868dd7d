//! Joint Wald tests, which obey whichever covariance the fit has.

use faer::Mat;
use foldhash::HashSet;

use super::contrast::Contrast;
use super::{FTest, Inference, Restriction, TermTest};
use crate::base::{ANOVA, Error, Result, TEST, finite};
use crate::design::{Design, Term};
use crate::moments::{Alias, Basis, part_along};

/// How many restrictions may be tested together, as the work grows with the cube.
const MOST_RESTRICTIONS: usize = 5_000;
/// From this many, fitting again without the columns is quicker than testing them.
const MANY_RESTRICTIONS: usize = 200;

/// What dropping some columns costs a model, and how many restrictions that makes.
struct Cost {
    chi_square: Option<f64>,
    count: usize,
}

fn f_test(chi_square: f64, count: usize, df: Option<f64>) -> Option<FTest> {
    FTest::new(chi_square / count as f64, count as u64, df)
}

impl Inference<'_> {
    /// `None` if the covariance cannot tell the restrictions apart, as with too few clusters.
    fn chi_square(&self, restrictions: &[Restriction]) -> Option<f64> {
        const INDEPENDENT: f64 = 1e-11;
        if restrictions.len() > MOST_RESTRICTIONS {
            return None;
        }
        let mut spread = Mat::<f64>::zeros(self.covariance.root.rows.len(), restrictions.len());
        let mut gaps = Vec::new();
        for (index, restriction) in restrictions.iter().enumerate() {
            let Contrast { estimate, std_error, .. } =
                self.gap(restriction, spread.col_as_slice_mut(index))?;
            gaps.push(estimate / std_error);
        }
        if restrictions.is_empty() {
            return Some(0.0);
        }
        if restrictions.len() > spread.nrows() || !gaps.iter().all(|gap| gap.is_finite()) {
            return None;
        }
        let factored = spread.qr();
        let triangle = factored.thin_R();
        for index in 0..gaps.len() {
            let explained: f64 =
                (0..index).map(|earlier| triangle[(earlier, index)] * gaps[earlier]).sum();
            gaps[index] = (gaps[index] - explained)
                / Some(triangle[(index, index)]).filter(|left| left.abs() > INDEPENDENT)?;
        }
        Some(gaps.iter().map(|gap| gap * gap).sum())
    }

    pub fn test(&self, restrictions: &[Restriction]) -> Option<FTest> {
        let columns = restrictions.iter().flat_map(|of| &of.combination).map(|&(column, _)| column);
        f_test(self.chi_square(restrictions)?, restrictions.len(), self.df(columns))
    }

    /// The test that the model needs none of these columns. It may keep the combination `kept`.
    pub fn without(
        &self,
        columns: impl IntoIterator<Item = usize>,
        kept: Option<&[(usize, f64)]>,
    ) -> Option<FTest> {
        let columns: Vec<usize> = columns.into_iter().collect();
        if kept.is_some() {
            return self.test(&self.dropping(columns, kept));
        }
        let Cost { chi_square, count } = self.cost(&columns);
        f_test(chi_square?, count, self.df(columns.into_iter()))
    }

    fn cost(&self, columns: &[usize]) -> Cost {
        let Some(measured) = self.ordinary.filter(|_| columns.len() >= MANY_RESTRICTIONS) else {
            let restrictions = self.dropping(columns.iter().copied(), None);
            return Cost { chi_square: self.chi_square(&restrictions), count: restrictions.len() };
        };
        let dropped: HashSet<usize> = columns.iter().copied().collect();
        let rest = measured.design.predictors().filter(|column| !dropped.contains(column));
        let bases = [measured.basis(), Basis::new(&measured.moments, rest)];
        let [with, without] =
            bases.each_ref().map(|basis| basis.regress(measured.design.response_column()).residual);
        let scale = self.covariance.scale;
        let gain = (without - with).value().max(0.0) / scale * ((without + with).value() / scale);
        Cost { chi_square: finite(gain), count: bases[0].rank().saturating_sub(bases[1].rank()) }
    }

    /// The restrictions that drop some columns. What the remaining columns could do in their
    /// place is not restricted, so the result does not depend on which alias was left out.
    pub(super) fn dropping(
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
    pub fn anova(&self, design: &Design) -> Result<Vec<TermTest>> {
        if self.ordinary.is_none() && design.predictors().len() > MOST_RESTRICTIONS {
            let problem = format!("{ANOVA} takes up to 5,000 coefficients for this model");
            return Err(Error::model(problem).help(format!("name the ones that matter in {TEST}")));
        }
        let variance = self.ordinary.map(|_| self.covariance.scale * self.covariance.scale);
        let test = |term: &Term| {
            let higher = design.predictor_terms().filter(|other| other.contains(term));
            let mut columns: Vec<usize> = higher.flat_map(|other| other.columns.clone()).collect();
            let fewer = self.cost(&columns);
            columns.extend(term.columns.clone());
            let more = self.cost(&columns);
            let gain = more.chi_square.zip(fewer.chi_square).map(|(more, fewer)| more - fewer);
            let count = more.count.saturating_sub(fewer.count);
            let df2 = self.df(term.columns.clone());
            let test = gain.and_then(|gain| f_test(gain, count, df2));
            let sum_of_squares = test.and(gain).zip(variance).map(|(gain, unit)| gain * unit);
            let (value, p_value) = test.map(|test| (test.value, test.p_value)).unzip();
            let (term, df1) = (term.name.clone(), count as u64);
            TermTest { term, sum_of_squares, value, df1, df2, p_value }
        };
        Ok(design.predictor_terms().map(test).collect())
    }
}
