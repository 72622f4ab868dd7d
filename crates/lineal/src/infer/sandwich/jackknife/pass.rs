//! One reading of the rows, for the sums of every clustering.
//!
//! Where a part has nearly as many clusters as rows, its own sums would be larger than those rows.
//! They then wait, and are added straight to the total when the part is merged.

use std::hint::black_box;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::effects::Nesting;
use super::information::Layout;
use super::rows::{RowForm, Rows};
use super::swept::Sweeping;
use super::{Clustering, Jackknife};
use crate::base::{Pairs, Result, add_all, vectorized};
use crate::design::Block;
use crate::infer::sandwich::ByGroup;
use crate::infer::sandwich::scores::Scoring;
use crate::moments::Sums;
use crate::pass::{Pass, Recode};
use crate::source::Levels;

/// The most numbers that waiting rows may take: 16 MB.
const MOST_WAITING: usize = 1 << 21;
/// How many rows' sums are fetched from memory together.
const FETCHED: usize = 16;
/// With so many sums for each cluster, its rows are added together, while those are in the cache.
const WIDE: usize = 1 << 10;

/// What is summed for each cluster.
#[derive(Serialize, Deserialize)]
pub(super) enum Collector {
    /// Its score and all its information.
    Whole(Layout),
    /// Its score, and its information on each coefficient alone.
    Swept(Sweeping),
    /// Its score alone, which is so many numbers.
    Scores(RowForm, usize),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ClusterSums {
    pub(super) groups: ByGroup,
    /// The cell of each of the groups, for two factors.
    cells: Pairs,
    pub(super) waiting: Rows,
    pub(super) nesting: Nesting,
    /// The moments under an irregular weight for each cluster, if they are wanted.
    pub(super) mixed: Option<Sums>,
}

pub(super) struct Collected {
    pub collector: Collector,
    pub sums: ClusterSums,
    pub levels: Vec<Arc<Levels>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JackknifePass {
    scoring: Scoring,
    ways: Vec<(Clustering, Collector)>,
}

impl Jackknife<'_> {
    pub(super) fn collect(&self, ways: Vec<(Clustering, Collector)>) -> Result<Vec<Collected>> {
        let pass = JackknifePass { scoring: self.sandwich.scoring(), ways };
        for (of, collector) in &pass.ways {
            let mut frame = self.frame.clone();
            let factor =
                frame.cross(&of.factors[..1 + usize::from(of.is_cells())]).unwrap_or_default();
            match frame.factors[factor].levels {
                Some(_) => ByGroup::check_count(of.count, collector.width())?,
                None => ByGroup::new(factor, collector.width()).check_size(
                    self.executor,
                    &frame,
                    self.sandwich.n.min(of.count as u64),
                )?,
            }
        }
        let folded = self.executor.run(self.frame, &pass)?;
        let finish = |((of, collector), mut sums): ((Clustering, Collector), ClusterSums)| {
            sums.flush(&of, &collector)?;
            Ok(Collected { collector, sums, levels: folded.levels.clone() })
        };
        pass.ways.into_iter().zip(folded.state).map(finish).collect()
    }
}

impl Collector {
    fn width(&self) -> usize {
        match self {
            Self::Whole(layout) => layout.width(),
            Self::Swept(sweeping) => sweeping.width(),
            Self::Scores(_, width) => *width,
        }
        .max(1)
    }
}

impl ClusterSums {
    /// Makes room for the groups that some keys name, and returns their places.
    fn places(
        &mut self,
        of: &Clustering,
        keys: impl Iterator<Item = [u32; 2]>,
    ) -> Result<Vec<usize>> {
        let place =
            |[a, b]: [u32; 2]| if of.is_cells() { self.cells.index(a, b) } else { a as usize };
        let places: Vec<usize> = keys.map(place).collect();
        self.groups.grow(places.iter().max().map_or(0, |last| last + 1)).map(|()| places)
    }

    fn add(&mut self, (of, collector): (&Clustering, &Collector), rows: &Rows) -> Result<()> {
        let (places, width) = (self.places(of, rows.keys.iter().copied())?, self.groups.width);
        let (sums, mut scratch) = (&mut self.groups.sums[..], Vec::new());
        let (mut order, row_at) = (Vec::from_iter(0..places.len()), rows.getter());
        if width >= WIDE {
            order.sort_by_key(|&row| places[row]);
        }
        vectorized!(for index in order {
            let (row, place) = (row_at(index), places[index]);
            // Loads that depend on nothing wait for memory side by side.
            if index % FETCHED == 0 && sums.len() > 1 << 15 && width < WIDE {
                let lines = |&place: &usize| sums[place * width..][..width].iter().step_by(8);
                black_box(
                    places[index..]
                        .iter()
                        .take(FETCHED)
                        .flat_map(lines)
                        .fold(0, |all, of| all ^ of.to_bits()),
                );
            }
            let sums = &mut sums[place * width..][..width];
            match collector {
                Collector::Whole(layout) => layout.add(sums, &row, &mut scratch),
                Collector::Swept(sweeping) => sweeping.add(sums, &row),
                Collector::Scores(..) => row.add_to(sums, row.multipliers[0]),
            }
        });
        Ok(())
    }

    fn flush(&mut self, of: &Clustering, collector: &Collector) -> Result<()> {
        let mut rows = std::mem::take(&mut self.waiting);
        self.add((of, collector), &rows)?;
        rows.clear();
        self.waiting = rows;
        Ok(())
    }
}

impl Pass for JackknifePass {
    type State = Vec<ClusterSums>;
    const JOINS_PARTS: bool = true;

    fn start(&self) -> Self::State {
        let start = |(of, collector): &(Clustering, Collector)| {
            let (cells, waiting, nesting) = Default::default();
            let mixed = if let Collector::Swept(sweeping) = collector {
                sweeping.start_mixing()
            } else {
                None
            };
            ClusterSums {
                groups: ByGroup::new(of.factors[0], collector.width()),
                cells,
                waiting,
                nesting,
                mixed,
            }
        };
        self.ways.iter().map(start).collect()
    }

    fn fold(&self, state: &mut Self::State, block: &Block<'_>) -> Result<()> {
        let (filled, rows) = (self.scoring.fill(block), (&*self.scoring.design, block));
        for ((of, collector), sums) in self.ways.iter().zip(state) {
            let [first, second] = of.factors.map(|factor| block.factors[factor]);
            sums.waiting.keys.extend(first.iter().zip(second).map(|(&a, &b)| [a, b]));
            match collector {
                Collector::Whole(layout) => layout.write(sums, rows, &filled, first),
                Collector::Swept(sweeping) => sweeping.write(sums, rows, &filled, of.factors[0]),
                Collector::Scores(form, _) => {
                    form.write(&mut sums.waiting, rows, &filled[..1], &[])
                }
            }
            let most = of.count.saturating_mul(sums.groups.width).min(MOST_WAITING);
            if !sums.groups.sums.is_empty() || sums.waiting.size() > most || of.count == usize::MAX
            {
                sums.flush(of, collector)?;
            } else if sums.waiting.keys.len() == block.len() {
                sums.waiting.reserve_for_part();
            }
        }
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, more: Self::State, recode: &Recode<'_>) -> Result<()> {
        for (((of, collector), sums), mut more) in self.ways.iter().zip(state).zip(more) {
            sums.flush(of, collector)?;
            let recoded = |key: [u32; 2]| [0, 1].map(|at| recode.code(of.factors[at], key[at]));
            let key =
                |at: usize| more.cells.list().get(at).map_or([at as u32; 2], |&(a, b)| [a, b]);
            let places = sums.places(of, (0..more.groups.groups().len()).map(key).map(recoded))?;
            for (place, more) in places.into_iter().zip(more.groups.groups()) {
                add_all(&mut sums.groups.sums[place * more.len()..], more);
            }
            more.waiting.keys.iter_mut().for_each(|key| *key = recoded(*key));
            sums.add((of, collector), &more.waiting)?;
            sums.nesting.merge(more.nesting, |code| recode.code(of.factors[0], code));
            if let (
                Collector::Swept(Sweeping { mixing: Some(plan), .. }),
                Some(mixed),
                Some(more),
            ) = (collector, &mut sums.mixed, &more.mixed)
            {
                plan.merge(mixed, more, recode);
            }
        }
        Ok(())
    }
}
