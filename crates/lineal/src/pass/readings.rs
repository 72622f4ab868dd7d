//! What earlier readings of a source gave, so that one which gives something else is noticed.

use foldhash::HashMap;

use crate::design::{Cells, Frame};
use crate::source::{Figure, Fingerprint, Request};

#[derive(Default)]
pub(super) struct Readings(HashMap<(Request, Aspect), Figure>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aspect {
    Values(usize),
    PairedWith(Request),
    Order,
    /// The order among those passes that divide the rows at random by their places.
    ShuffledOrder,
}

/// How a reading differs from an earlier one.
pub(super) enum Change<'a> {
    Values(&'a str),
    Pairing(&'a str, &'a str),
    Order,
}

impl Readings {
    /// Compares a reading of a frame's inputs with the earlier ones, and remembers it.
    pub fn compare<'a>(
        &mut self,
        frame: &'a Frame,
        requests: &[Request],
        found: &Fingerprint,
    ) -> Option<Change<'a>> {
        // A lag depends on the frame's series too.
        let columns = (0..found.width()).filter(|&at| frame.inputs[at].lag.is_none());
        let columns = Vec::from_iter(columns);
        let name = |at: usize| frame.inputs[at].name.as_str();
        let mut differs = |at: usize, aspect, figure: Figure| {
            self.0.entry((requests[at], aspect)).or_insert(figure).differs_from(figure)
        };
        for &at in &columns {
            let mut figures = found.values(at).into_iter().enumerate();
            if figures.any(|(which, figure)| differs(at, Aspect::Values(which), figure)) {
                return Some(Change::Values(name(at)));
            }
        }
        for &[before, at] in columns.array_windows().filter(|[before, at]| before + 1 == *at) {
            if differs(at, Aspect::PairedWith(requests[before]), found.with_previous(at)) {
                return Some(Change::Pairing(name(before), name(at)));
            }
        }
        let uses_earlier_places = !frame.subset.without.is_empty() || frame.series().is_some();
        let is_shuffled =
            frame.subset.is_shuffled() || matches!(frame.cells, Some((Cells::Shuffle { .. }, _)));
        let is_reordered = |&at: &usize| {
            (differs(at, Aspect::Order, found.with_place(at)) && uses_earlier_places)
                || (is_shuffled && differs(at, Aspect::ShuffledOrder, found.with_place(at)))
        };
        columns.iter().any(is_reordered).then_some(Change::Order)
    }
}
