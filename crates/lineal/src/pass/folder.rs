//! One thread's share of a pass.

use std::ops::Range;

use super::{Folded, Pass};
use crate::base::Result;
use crate::design::{Counting, Evaluator, Frame};
use crate::source::{Batch, Fingerprinter, Reader, RowId, Source};

pub(super) struct Folder<'a> {
    reader: Box<dyn Reader + 'a>,
    evaluator: Evaluator<'a>,
    frame: &'a Frame,
    fingerprinter: Option<Fingerprinter>,
}

impl<'a> Folder<'a> {
    pub fn new<P: Pass>(
        reader: Box<dyn Reader + 'a>,
        frame: &'a Frame,
        source: &'a dyn Source,
        takes_fingerprint: bool,
    ) -> Self {
        let mut evaluator = Evaluator::new(frame, source);
        evaluator.counting = if P::WEIGHS_COUNTS { Counting::Weighed } else { Counting::Repeated };
        let fingerprinter = takes_fingerprint.then(Fingerprinter::default);
        Self { reader, evaluator, frame, fingerprinter }
    }

    /// Folds some parts into one state, unless they all lie past the end.
    pub fn parts<P: Pass>(
        &mut self,
        pass: &P,
        parts: Range<usize>,
    ) -> Result<Option<Folded<P::State>>> {
        let Self { reader, evaluator, frame, fingerprinter } = self;
        let is_wanted =
            |first, rows| frame.sample.as_ref().is_none_or(|of| !of.runs(first, rows).is_empty());
        let (mut state, mut counts) = (None, Vec::new());
        for part in parts {
            let before = evaluator.counts();
            let mut fold = |batch: &Batch<'_>| {
                fingerprinter.iter_mut().for_each(|of| of.add(batch));
                let state = state.get_or_insert_with(|| pass.start());
                evaluator.blocks(batch, batch.first, &mut |block| pass.fold(state, block))
            };
            if !reader.read_some(part, &is_wanted, &mut fold)? {
                break;
            }
            counts.push([0, 1].map(|which| evaluator.counts()[which] - before[which]));
        }
        Ok((!counts.is_empty())
            .then(|| self.finish(state.unwrap_or_else(|| pass.start()), &counts)))
    }

    /// Folds the whole source, as one part of a larger one.
    pub fn whole<P: Pass>(&mut self, pass: &P, part: u32) -> Result<Folded<P::State>> {
        let (mut state, mut first, mut next) = (pass.start(), RowId { part, row: 0 }, 0);
        let mut fold = |batch: &Batch<'_>| {
            self.fingerprinter.iter_mut().for_each(|of| of.add(batch));
            self.evaluator.blocks(batch, first, &mut |block| pass.fold(&mut state, block))?;
            first.row = first.row.wrapping_add(batch.rows as u32);
            Ok(())
        };
        while self.reader.read(next, &mut fold)? {
            next += 1;
        }
        Ok(self.finish(state, &[self.evaluator.counts()]))
    }

    fn finish<S>(&mut self, state: S, counts: &[[u64; 2]]) -> Folded<S> {
        let (levels, mut tally) = self.evaluator.finish_part();
        tally.fingerprint = self.fingerprinter.as_mut().map(|of| of.finish().into());
        let (rows_by_part, read_by_part) = counts.iter().map(|&[used, read]| (used, read)).unzip();
        Folded { state, levels, tally, rows_by_part, read_by_part }
    }
}
