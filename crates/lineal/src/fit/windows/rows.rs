//! The rows of windows, each as a few numbers side by side.

use serde::{Deserialize, Serialize};

use crate::base::{Result, Span};
use crate::design::{Block, Design, ONE};
use crate::pass::{Pass, Recode};

/// A row is its group, then its time, then its weight if it has one, then the rest.
pub(super) const GROUP: usize = 0;
pub(super) const TIME: usize = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WindowRowsPass {
    pub(super) group: Option<usize>,
    /// The frame's numbers that a row holds after its group.
    numbers: Vec<usize>,
    spans: usize,
    most_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Gathered {
    /// `None` once they are too many.
    pub(super) rows: Option<Vec<f64>>,
    pub(super) groups: Vec<Run>,
    /// Whether no group's time ever falls.
    pub(super) is_in_order: bool,
    /// Of each of the frame's numbers.
    pub(super) spans: Vec<Span>,
}

/// Some consecutive rows of one group.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Run {
    pub rows: u64,
    first: f64,
    last: f64,
}

impl Gathered {
    fn follow(&mut self, group: usize, more: Run) {
        self.groups.resize(self.groups.len().max(group + 1), Run::default());
        let run = &mut self.groups[group];
        self.is_in_order &= run.rows == 0 || run.last <= more.first;
        *run = Run {
            rows: run.rows + more.rows,
            first: if run.rows == 0 { more.first } else { run.first },
            ..more
        };
    }
}

impl WindowRowsPass {
    /// For a design whose columns have no levels.
    pub(super) fn new(design: &Design, group: Option<usize>) -> Self {
        let columns = design.columns[1..]
            .iter()
            .flat_map(|of| [Some(of.number), design.rounding_error(of.number)]);
        let mut numbers = vec![design.time.expect("a window needs a time")];
        for number in [design.frame.weights].into_iter().chain(columns).flatten() {
            numbers.extend(Some(number).filter(|new| !numbers.contains(new)));
        }
        Self { group, numbers, spans: design.frame.numbers.len(), most_bytes: 0 }
    }

    pub(super) fn keeping(&self, most_bytes: usize) -> Self {
        Self { most_bytes, ..self.clone() }
    }

    pub(super) fn width(&self) -> usize {
        1 + self.numbers.len()
    }

    /// Where a row has one of the frame's numbers.
    pub(super) fn position(&self, number: usize) -> Option<usize> {
        self.numbers.iter().position(|&own| own == number).map(|at| at + 1)
    }

    /// The rows of each of these groups in turn, in order of time.
    pub(super) fn sorted<'r>(
        &self,
        rows: &'r [f64],
        found: &Gathered,
        order: &[u32],
    ) -> impl Iterator<Item = &'r [f64]> + use<'r> {
        let width = self.width();
        let mut by_group: Vec<Vec<u32>> =
            found.groups.iter().map(|group| Vec::with_capacity(group.rows as usize)).collect();
        rows.chunks_exact(width)
            .zip(0..)
            .for_each(|(row, at)| by_group[row[GROUP] as usize].push(at));
        let row = move |at: u32| &rows[at as usize * width..][..width];
        let ordered: Vec<_> =
            order.iter().map(|&group| std::mem::take(&mut by_group[group as usize])).collect();
        ordered.into_iter().flat_map(move |mut own| {
            own.sort_by(|&a, &b| row(a)[TIME].total_cmp(&row(b)[TIME]));
            own.into_iter().map(row)
        })
    }
}

impl Pass for WindowRowsPass {
    type State = Gathered;

    fn start(&self) -> Gathered {
        let mut spans = vec![Span::default(); self.spans];
        spans[ONE] = Span { min: 1.0, max: 1.0 };
        Gathered { rows: Some(Vec::new()), groups: Vec::new(), is_in_order: true, spans }
    }

    fn fold(&self, state: &mut Gathered, block: &Block<'_>) -> Result<()> {
        state.spans.iter_mut().zip(&block.numbers).for_each(|(span, values)| span.include(values));
        for (row, &time) in block.numbers[self.numbers[0]].iter().enumerate() {
            let group = self.group.map_or(0, |factor| block.factors[factor][row]);
            state.follow(group as usize, Run { rows: 1, first: time, last: time });
            if let Some(rows) = &mut state.rows {
                rows.push(group.into());
                rows.extend(self.numbers.iter().map(|&number| block.numbers[number][row]));
            }
        }
        state.rows.take_if(|rows| rows.len() > self.most_bytes / 8);
        Ok(())
    }

    fn merge(&self, state: &mut Gathered, later: Gathered, recode: &Recode<'_>) -> Result<()> {
        let recoded = |code: u32| self.group.map_or(0, |factor| recode.code(factor, code));
        state.is_in_order &= later.is_in_order;
        state.spans.iter_mut().zip(later.spans).for_each(|(span, more)| span.merge(more));
        for (code, run) in (0..).zip(later.groups).filter(|(_, run)| run.rows > 0) {
            state.follow(recoded(code) as usize, run);
        }
        let both = state
            .rows
            .take()
            .zip(later.rows)
            .filter(|(rows, more)| rows.len() + more.len() <= self.most_bytes / 8);
        state.rows = both.map(|(mut rows, mut more)| {
            more.chunks_exact_mut(self.width())
                .for_each(|row| row[GROUP] = recoded(row[GROUP] as u32).into());
            rows.append(&mut more);
            rows
        });
        Ok(())
    }
}
