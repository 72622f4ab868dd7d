//! The cross-products of a hierarchical model, in bases where plain `f64` is usually enough.
//!
//! The fixed columns are made orthonormal, and the response is replaced by its least-squares
//! residual. Each factor's varying columns are made orthonormal over a level of average size.

use std::ops::Range;

use faer::Mat;

use super::ordering::{Ordering, minimum_degree};
use super::system::{Equations, MixedModelSystem};
use super::tier::{Correlated, Parameter, Tier};
use crate::base::{Double, Entry, Error, Real, Result, Sparse, sum_over, words};
use crate::design::{Design, LinearCombination};
use crate::moments::{Grouping, LevelSums, Measured, Root};
use crate::pass::Executor;

/// The most effects of factors that cross the largest, and stay in a dense matrix.
const MAX_CROSSED: usize = 5_000;
/// The most variances and covariances. A step of the optimiser costs their square.
const MAX_PARAMETERS: usize = 100;

/// A grouping factor with all its random terms.
pub(crate) struct Varying {
    pub factor: usize,
    /// The design's columns whose coefficients vary.
    pub columns: Vec<usize>,
    /// For each of them, the first that it may be correlated with.
    pub block_starts: Vec<usize>,
}

impl Varying {
    pub fn of(design: &Design) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for term in &design.random {
            let known = all.iter().take_while(|varying| varying.factor != term.factor).count();
            if known == all.len() {
                all.push(Self { factor: term.factor, columns: vec![], block_starts: vec![] });
            }
            let Self { columns, block_starts, .. } = &mut all[known];
            let first = columns.len();
            for column in design.random_columns(term) {
                block_starts.push(if term.is_correlated { first } else { columns.len() });
                columns.push(column);
            }
        }
        all
    }

    /// Whether the coefficient of a column with this name varies.
    pub fn has(&self, design: &Design, name: &str) -> bool {
        self.columns.iter().any(|&column| design.columns[column].name == name)
    }

    /// The row and column of each free entry in its triangle of `Λ`.
    pub fn free(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.block_starts.iter().enumerate();
        rows.flat_map(|(row, &start)| (start..=row).map(move |column| (row, column)))
    }

    /// Each set of its columns that may be correlated.
    fn sets(&self) -> impl Iterator<Item = Range<usize>> {
        self.block_starts.chunk_by(usize::eq).map(|set| set[0]..set[0] + set.len())
    }
}

pub(crate) struct Grouped {
    pub measured: Measured,
    pub varying: Vec<Varying>,
    pub sums: LevelSums,
    /// For each grouping and each earlier one, the cross-products of the earlier's effects and its own.
    links: Vec<Vec<Vec<Entry>>>,
}

/// A model's equations, and the way back from them.
pub(crate) struct Arranged {
    pub equations: Box<dyn Equations>,
    pub tiers: Vec<Tier>,
    pub correlated: Vec<Correlated>,
    pub parameters: Vec<Parameter>,
    /// For each of [`Grouped::varying`], its tier.
    pub places: Vec<usize>,
    /// For each, the matrix that turns its tier's effects into those of its own columns.
    pub bases: Vec<Mat<f64>>,
}

impl Arranged {
    /// A `Λ` of zeros.
    pub fn zero_roots(&self) -> Vec<Mat<f64>> {
        self.tiers.iter().map(|tier| Mat::zeros(tier.size, tier.size)).collect()
    }
}

impl Grouped {
    /// One pass, or two if the levels of a predictor must be found first.
    pub fn measure(executor: &Executor<'_>, mut design: Design) -> Result<Self> {
        let plain =
            design.has_levels().then(|| Measured::new(executor, design.clone())).transpose()?;
        match &plain {
            Some(plain) => design = Design::clone(&plain.design),
            None => design.settle(&[])?,
        }
        let (varying, mut spelled) = (Varying::of(&design), design.clone());
        spelled.spell_out()?;
        let has_level = |of: &Varying| of.columns.iter().any(|&at| !design.columns[at].is_dense);
        if !design.has_many_levels() || varying.iter().any(has_level) {
            design = spelled;
        }
        if varying.iter().flat_map(Varying::free).nth(MAX_PARAMETERS).is_some() {
            let problem =
                format!("the model has more variances and covariances than {MAX_PARAMETERS}");
            return Err(Error::model(problem).help("let fewer slopes vary, or use `||`"));
        }
        if let Some(empty) = varying.iter().find(|varying| varying.columns.is_empty()) {
            let name = &design.frame.factors[empty.factor].name;
            return Err(Error::model(format!("nothing is left to vary by `{name}`")));
        }
        let grouping = |varying: &Varying| Grouping {
            factor: varying.factor,
            multipliers: varying.columns.iter().map(|&of| design.columns[of].number).collect(),
            levels: plain.as_ref().map(|plain| plain.levels[varying.factor].len()),
        };
        let groupings: Vec<_> = varying.iter().map(grouping).collect();
        let mut sums = LevelSums::new(executor, design, &groupings)?;
        let mut link = |a, b| Sparse::from(sums.take_links(b, a)).into_exact_rows();
        let links = (0..varying.len()).map(|a| (0..a).map(|b| link(a, b)).collect()).collect();
        let measured = plain.unwrap_or_else(|| sums.measured.clone());
        let grouped = Self { measured, varying, sums, links };
        (0..groupings.len()).try_for_each(|grouping| grouped.check_levels(grouping))?;
        Ok(grouped)
    }

    pub fn name(&self, grouping: usize) -> &str {
        &self.measured.design.frame.factors[self.varying[grouping].factor].name
    }

    fn levels(&self, grouping: usize) -> usize {
        self.sums.levels(grouping).len()
    }

    fn size(&self, grouping: usize) -> usize {
        self.varying[grouping].columns.len()
    }

    fn check_levels(&self, grouping: usize) -> Result<()> {
        let (name, rows) = (self.name(grouping), self.measured.moments.n);
        let widest = self.varying[grouping].free().map(|(row, column)| row - column + 1).max();
        let effects = (self.levels(grouping) * widest.unwrap_or(1)) as u64;
        let error = if self.levels(grouping) < 2 {
            Error::model(format!("`{name}` has only one level, so its variance is unknown"))
                .help("remove its random term")
        } else if effects >= rows {
            let (effects, rows) = (words::counted(effects, "effect"), words::counted(rows, "row"));
            Error::model(format!("{rows} cannot tell the {effects} of `{name}` from the errors"))
                .help("each group needs more rows than it has effects")
        } else {
            return Ok(());
        };
        Err(error.in_column(name))
    }

    /// The lower triangle that orthonormalises a grouping's columns, block by block.
    fn whitener(&self, grouping: usize) -> Result<Mat<f64>> {
        let (size, levels) = (self.size(grouping), self.levels(grouping));
        let average = |a: usize, b: usize| {
            let sums = (0..levels).map(|level| self.sums.inner(grouping, level * size + a, b));
            sums.sum::<Double>() / levels as f64
        };
        let averages: Vec<Double> =
            (0..size * size).map(|at| average(at / size, at % size)).collect();
        let inner = |a: &[Double], b: &[Double]| {
            (0..size * size).map(|at| a[at / size] * averages[at] * b[at % size]).sum::<Double>()
        };
        let mut rows: Vec<Vec<Double>> = Vec::new();
        for (index, &start) in self.varying[grouping].block_starts.iter().enumerate() {
            let mut row: Vec<_> = (0..size).map(|at| f64::from(at == index).into()).collect();
            for earlier in &rows[start..] {
                let along = inner(&row, earlier);
                row.iter_mut().zip(earlier).for_each(|(entry, &of)| *entry += -along * of);
            }
            let length = inner(&row, &row).sqrt();
            if length.value() <= 1e-11 * averages[index * size + index].value().sqrt() {
                let column = &self.measured.design.columns[self.varying[grouping].columns[index]];
                let (name, group) = (&column.name, self.name(grouping));
                let problem = format!("`{name}` adds nothing to what already varies by `{group}`");
                return Err(Error::model(problem).help("remove it from the random term"));
            }
            rows.push(row.into_iter().map(|entry| entry / length).collect());
        }
        Ok(Mat::from_fn(size, size, |row, column| rows[row][column].value()))
    }

    /// Whether each level of one grouping lies within one level of another.
    fn is_nested(&self, inner: usize, outer: usize) -> bool {
        let mut homes = vec![None; self.levels(inner)];
        self.links[inner.max(outer)][inner.min(outer)].iter().all(|&entry| {
            let Entry { row, column, .. } = if inner < outer { entry } else { entry.transposed() };
            let home = column as usize / self.size(outer);
            *homes[row as usize / self.size(inner)].get_or_insert(home) == home
        })
    }

    /// Refuses two names for the same groups, if a coefficient varies by both.
    fn check_repeats(&self) -> Result<()> {
        let columns = &self.sums.measured.design.columns;
        let numbers = |of: usize| self.varying[of].columns.iter().map(|&at| columns[at].number);
        for (first, second) in (0..self.varying.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            if self.is_nested(first, second)
                && self.is_nested(second, first)
                && numbers(first).any(|number| numbers(second).any(|other| other == number))
            {
                let names = words::names([first, second].map(|of| self.name(of)));
                let problem = format!("the data cannot determine the variances of both {names}");
                return Err(Error::model(problem).help("they make the same groups: remove one"));
            }
        }
        Ok(())
    }

    /// For each level of one grouping, the levels of another that it meets.
    fn meetings(&self, own: usize, other: usize) -> Vec<Vec<u32>> {
        let mut met = vec![Vec::new(); self.levels(own)];
        for &entry in &self.links[own.max(other)][own.min(other)] {
            let Entry { row, column, .. } = if own < other { entry } else { entry.transposed() };
            met[row as usize / self.size(own)].push(column / self.size(other) as u32);
        }
        met
    }

    /// The groupings in order of elimination, how many at the start are nested in the next, and the
    /// levels of the one after those that are eliminated one by one too.
    fn order(&self) -> Result<(Vec<usize>, usize, Vec<u32>)> {
        let mut crossed: Vec<usize> = (0..self.varying.len()).collect();
        crossed.sort_by_key(|&grouping| std::cmp::Reverse(self.levels(grouping)));
        let mut nested: Vec<usize> = Vec::new();
        crossed.retain(|&outer| {
            let holds = nested.last().is_none_or(|&inner| self.is_nested(inner, outer));
            nested.extend(holds.then_some(outer));
            !holds
        });
        let effects: usize = crossed.iter().map(|&of| self.levels(of) * self.size(of)).sum();
        let sparse = crossed.first().map_or_else(Vec::new, |&first| {
            minimum_degree(self.levels(first), || self.meetings(nested[nested.len() - 1], first))
        });
        if effects - crossed.first().map_or(0, |&first| sparse.len() * self.size(first))
            > MAX_CROSSED
        {
            let problem = format!(
                "`{}` is crossed with {} effects of {}, which are linked too widely to be solved for sparsely; the limit is {}",
                self.name(nested[0]),
                words::count(effects as u64),
                words::names(crossed.iter().map(|&grouping| self.name(grouping))),
                words::count(MAX_CROSSED as u64),
            );
            let help = "if levels are numbered within each group, nest them with (1 | a/b); \
                        otherwise absorb the factors: `y ~ x | a + b`";
            return Err(Error::model(problem).help(help));
        }
        Ok(([&nested[..], &crossed].concat(), nested.len(), sparse))
    }

    /// `Z'[X y]` for one effect, where `y` is `residuals` over their `length`.
    fn border(&self, (grouping, effect): (usize, usize), fixed: &Fixed<'_>) -> Vec<Double> {
        let about = |column, origin| self.sums.about(grouping, effect, column, origin);
        let Fixed { root, line, length } = fixed;
        let sums: Vec<_> = root.columns.iter().map(|&of| about(of, root.origin[of])).collect();
        let fitted = root.columns.iter().zip(&sums).map(|(&of, &sum)| sum * line.slopes[of]);
        let response = about(self.measured.design.response_column(), 0.0);
        let residual = (response - fitted.sum::<Double>()) / *length;
        sums.into_iter().chain([residual]).collect()
    }

    pub fn arrange<T: Real>(&self, fixed: &Fixed<'_>) -> Result<Arranged> {
        let count = self.varying.len();
        self.check_repeats()?;
        let (order, nested, sparse) = self.order()?;
        let whiteners: Vec<_> = (0..count).map(|of| self.whitener(of)).collect::<Result<_>>()?;
        let (mut tiers, mut places) = (Vec::<Tier>::new(), vec![0; count]);
        let (mut inner, mut border, mut correlated) = (Vec::new(), Vec::<T>::new(), Vec::new());
        for (place, &grouping) in order.iter().enumerate() {
            let start = tiers.last().map_or(0, |tier| tier.end());
            let tier = Tier { levels: self.levels(grouping), size: self.size(grouping), start };
            self.add_levels((grouping, tier), &whiteners[grouping], fixed, &mut inner, &mut border);
            correlated
                .extend(self.varying[grouping].sets().map(|rows| Correlated { tier: place, rows }));
            places[grouping] = place;
            tiers.push(tier);
        }
        for (second, links) in self.links.iter().enumerate() {
            for (first, entries) in links.iter().enumerate() {
                let spread = |of: usize, effect| spread(tiers[places[of]], &whiteners[of], effect);
                for entry in entries {
                    for (a, left) in spread(first, entry.row) {
                        for (b, right) in spread(second, entry.column) {
                            push(
                                &mut inner,
                                a.min(b),
                                a.max(b),
                                T::from(left) * entry.value * right,
                            );
                        }
                    }
                }
            }
        }
        let basis = |(varying, whitener): (&Varying, &Mat<f64>)| {
            let scale = |at: usize| self.sums.measured.moments.shifts[varying.columns[at]].scale;
            Mat::from_fn(whitener.nrows(), whitener.ncols(), |a, b| scale(a) * whitener[(b, a)])
        };
        let bases = self.varying.iter().zip(&whiteners).map(basis).collect();
        let parameters = correlated.iter().enumerate().flat_map(|(index, set)| {
            (0..set.rows.len())
                .flat_map(move |row| (0..=row).map(move |column| (index, row, column)))
        });
        let (parameters, fixed) = (parameters.collect(), [border, self.corner(fixed)]);
        let equations =
            Box::new(MixedModelSystem::new(Ordering::new(&tiers, nested, &sparse), inner, fixed));
        Ok(Arranged { equations, tiers, correlated, parameters, places, bases })
    }

    /// `[X y]'[X y]`, which is the identity to the digits of an `f64`.
    fn corner<T: Real>(&self, Fixed { root, line, length }: &Fixed<'_>) -> Vec<T> {
        let width = root.rows.len() + 1;
        let pairs = (0..width * width).map(|at| (at / width, at % width));
        if !T::IS_DOUBLE {
            return pairs.map(|(a, b)| T::from(f64::from(a == b))).collect();
        }
        let only = |at: usize| (1..width).map(|row| f64::from(row == at + 1)).collect::<Vec<_>>();
        let mut lines: Vec<_> = (0..width - 1).map(|at| root.weighted_sum(&only(at))).collect();
        lines.push(line.subtracted_from(self.measured.design.response_column()));
        let moments = self.sums.measured.moments.with_lines(&lines);
        let first = moments.shifts.len() - width;
        let unit = |at: usize| {
            moments.shifts[first + at].scale * if at + 1 == width { *length } else { 1.0 }
        };
        pairs
            .map(|(a, b)| T::nearest(moments.get(first + a, first + b) / unit(a) / unit(b)))
            .collect()
    }

    /// Appends each level's own block of `Z'Z`, and its rows of `Z'[X y]`.
    fn add_levels<T: Real>(
        &self,
        (grouping, tier): (usize, Tier),
        whitener: &Mat<f64>,
        fixed: &Fixed<'_>,
        inner: &mut Vec<Entry>,
        border: &mut Vec<T>,
    ) {
        let whitened = |row: usize, value: &dyn Fn(usize) -> Double| {
            (0..=row).map(|at| value(at) * whitener[(row, at)]).sum::<Double>()
        };
        for first in tier.firsts() {
            let effect = |at: usize| first - tier.start + at;
            let raw: Vec<_> =
                (0..tier.size).map(|at| self.border((grouping, effect(at)), fixed)).collect();
            for row in 0..tier.size {
                for column in 0..tier.size {
                    let sum = |a, b| self.sums.inner(grouping, effect(a), b);
                    let value = whitened(row, &|a| whitened(column, &|b| sum(a, b)));
                    push(inner, (first + row) as u32, (first + column) as u32, T::nearest(value));
                }
                let sums = (0..raw[0].len()).map(|of| T::nearest(whitened(row, &|at| raw[at][of])));
                let sums: Vec<T> = sums.collect();
                let along = fixed.root.rows.iter().map(|of| {
                    sum_over(0..of.entries.len(), |at| sums[of.start + at] * of.entries[at])
                });
                border.extend(along.chain(sums.last().copied()));
            }
        }
    }
}

/// Appends an entry, in two parts if one cannot hold it.
fn push(entries: &mut Vec<Entry>, row: u32, column: u32, value: impl Real) {
    let Double(high, low) = value.exactly();
    entries.push((row, column, high).into());
    entries.extend((low != 0.0).then_some(Entry { row, column, value: low }));
}

/// The least-squares fit of the fixed columns alone.
pub(crate) struct Fixed<'a> {
    pub root: &'a Root,
    pub line: &'a LinearCombination,
    /// The root of its residual sum of squares.
    pub length: f64,
}

/// The whitened effects that a raw one contributes to, each with its weight.
fn spread(tier: Tier, whitener: &Mat<f64>, effect: u32) -> impl Iterator<Item = (u32, f64)> {
    let own = effect as usize % tier.size;
    let first = tier.start + effect as usize - own;
    (own..tier.size).map(move |row| ((first + row) as u32, whitener[(row, own)]))
}
