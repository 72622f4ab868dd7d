//! Passes: the only way in which a model reaches rows.

pub(crate) mod cluster;
mod executor;
mod folder;
mod readings;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use executor::{Executor, Progress};

use crate::base::Result;
use crate::design::{Block, Frame, Tally};
use crate::source::Levels;

/// A pass's name on other machines. Only the list in `remote` gives one, so no pass can be left out.
pub(crate) trait Registered {
    const NAME: &'static str;
}

/// Folds blocks of rows into a small state.
///
/// Each part of a source is folded into a state of its own, and the states are merged in order. A
/// pass and its state serialise, so that this can happen on other machines.
pub(crate) trait Pass: Registered + Sync + Serialize + DeserializeOwned {
    type State: Send + Serialize + DeserializeOwned;

    /// Whether it may fold several parts into one state, which pays if that is large for having
    /// sums for many levels.
    const JOINS_PARTS: bool = false;

    /// Whether it can take a row that stands for several as one of more weight. Otherwise it gets
    /// each row as often as that counts.
    const WEIGHS_COUNTS: bool = false;

    fn start(&self) -> Self::State;

    fn fold(&self, state: &mut Self::State, block: &Block<'_>) -> Result<()>;

    /// Adds the state of the rows that follow. Its codes go through `recode`.
    fn merge(&self, state: &mut Self::State, later: Self::State, recode: &Recode<'_>)
    -> Result<()>;

    /// Whether no later row could change the state, so that the reading may stop.
    fn is_complete(&self, _state: &Self::State) -> bool {
        false
    }
}

/// Translates a later state's codes for factors whose levels are still being found.
pub(crate) struct Recode<'a> {
    codes: Vec<Option<Vec<u32>>>,
    levels: &'a [Arc<Levels>],
}

impl<'a> Recode<'a> {
    /// Adds to each factor's levels those of a later state.
    pub fn absorbing(levels: &'a mut [Arc<Levels>], more: &[Arc<Levels>]) -> Self {
        let absorb = |(levels, more): (&mut Arc<Levels>, &Arc<Levels>)| {
            Some(Arc::make_mut(levels).absorb(more))
        };
        Self { codes: levels.iter_mut().zip(more).map(absorb).collect(), levels }
    }

    pub fn code(&self, factor: usize, code: u32) -> u32 {
        self.codes[factor].as_ref().map_or(code, |codes| codes[code as usize])
    }

    /// The levels of both states together.
    pub fn levels(&self, factor: usize) -> &Levels {
        &self.levels[factor]
    }
}

/// What a pass gives back.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Folded<S> {
    pub state: S,
    /// For each factor, the levels that the state's codes refer to.
    pub levels: Vec<Arc<Levels>>,
    pub tally: Tally,
    /// How many rows were used in each part.
    pub rows_by_part: Vec<u64>,
    /// How many were read.
    pub read_by_part: Vec<u64>,
}

impl<A, B> Folded<(A, B)> {
    /// The first half of a state, and the result as if the second were all of it.
    pub fn split(self) -> (A, Folded<B>) {
        let Self { state: (first, state), levels, tally, rows_by_part, read_by_part } = self;
        (first, Folded { state, levels, tally, rows_by_part, read_by_part })
    }
}

impl<S> Folded<S> {
    /// The result for no rows.
    pub fn empty<P: Pass<State = S>>(frame: &Frame, pass: &P) -> Self {
        let levels =
            frame.factors.iter().map(|factor| factor.levels.clone().unwrap_or_default()).collect();
        let (state, tally) = (pass.start(), Tally::new(frame));
        Self { state, levels, tally, rows_by_part: Vec::new(), read_by_part: Vec::new() }
    }

    /// Adds `later` to `total`, or makes it the total.
    pub fn merge<P: Pass<State = S>>(
        total: &mut Option<Self>,
        later: Self,
        frame: &Frame,
        pass: &P,
    ) -> Result<()> {
        let Some(total) = total else {
            *total = Some(later);
            return Ok(());
        };
        let codes = (frame.factors.iter().zip(&mut total.levels).zip(&later.levels))
            .map(|((factor, levels), more)| {
                factor.levels.is_none().then(|| Arc::make_mut(levels).absorb(more))
            })
            .collect();
        total.tally.merge(&later.tally);
        total.rows_by_part.extend(later.rows_by_part);
        total.read_by_part.extend(later.read_by_part);
        pass.merge(&mut total.state, later.state, &Recode { codes, levels: &total.levels })
    }
}
