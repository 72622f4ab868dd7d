//! A factor's values to the codes that a pass sees.

use std::sync::Arc;

use super::frame::{Factor, Frame, Label};
use super::tally::Unseen;
use crate::base::{BLOCK_ROWS, Pairs};
use crate::source::{Column, Dictionary, Kind, Levels, MISSING, cross_level};

const NOT_LOOKED_UP: u32 = MISSING - 1;

/// Codes one factor on one thread. A name is looked up once, not once for each row.
pub(super) struct Coder {
    known: Option<Arc<Levels>>,
    /// Whether its labels are an input's own.
    is_input: bool,
    found: Levels,
    /// From the codes of `dictionary`, `numbers` or `pairs` to those of the levels.
    translation: Vec<u32>,
    /// The entries of `translation` that this part has filled, of perhaps millions.
    filled: Vec<u32>,
    dictionary: u64,
    /// Whether `found` has levels from an earlier dictionary.
    has_changed: bool,
    numbers: Dictionary,
    pairs: Pairs,
}

impl Drop for Coder {
    fn drop(&mut self) {
        if let Some(known) =
            self.known.as_ref().filter(|_| self.is_input && !self.translation.is_empty())
        {
            known.remember(self.dictionary, std::mem::take(&mut self.translation));
        }
    }
}

impl Coder {
    pub fn new(factor: &Factor) -> Self {
        let (found, translation, filled, numbers, pairs) = Default::default();
        let (known, is_input) = (factor.levels.clone(), matches!(factor.label, Label::Input(_)));
        Self {
            known,
            is_input,
            found,
            translation,
            filled,
            dictionary: 0,
            has_changed: false,
            numbers,
            pairs,
        }
    }

    pub fn levels(&self) -> &Levels {
        self.known.as_deref().unwrap_or(&self.found)
    }

    /// Each part numbers its levels afresh, so that its state does not depend on its thread.
    pub fn finish_part(&mut self) -> Arc<Levels> {
        self.known.clone().unwrap_or_else(|| {
            self.filled.drain(..).for_each(|raw| self.translation[raw as usize] = NOT_LOOKED_UP);
            (self.pairs, self.has_changed) = (Pairs::default(), false);
            Arc::new(std::mem::take(&mut self.found))
        })
    }

    /// Fills one factor's codes for the kept rows, and drops those with a level not known.
    pub fn code(
        frame: &Frame,
        (coders, codes): (&mut [Self], &mut [[u32; BLOCK_ROWS]]),
        factor: usize,
        (inputs, numbers): (&[Column<'_>], &[&[f64]]),
        keep: &mut [bool],
        unseen: &mut Unseen,
    ) {
        let ((earlier, [coder, ..]), (earlier_codes, [codes, ..])) =
            (coders.split_at_mut(factor), codes.split_at_mut(factor))
        else {
            unreachable!("there is a coder for each factor")
        };
        let label = &frame.factors[factor].label;
        let codes = &mut codes[..keep.len()];
        let kept = codes.iter_mut().enumerate().filter(|(row, _)| keep[*row]);
        let mut dictionary = None;
        match *label {
            Label::Input(input) => {
                let Column::Labels(labels) = inputs[input] else {
                    unreachable!("this input is requested as labels")
                };
                if std::mem::replace(&mut coder.dictionary, labels.dictionary.id())
                    != labels.dictionary.id()
                {
                    coder.translation = coder.levels().recall(coder.dictionary);
                    coder.filled.clear();
                    coder.has_changed = !coder.found.is_empty();
                }
                codes.copy_from_slice(labels.codes);
                dictionary = Some(labels.dictionary);
            }
            Label::Number(number) => {
                kept.for_each(|(row, code)| *code = coder.numbers.number(numbers[number][row]))
            }
            Label::Made(ref made) => {
                if std::mem::replace(&mut coder.dictionary, made.dictionaries(inputs))
                    != coder.dictionary
                {
                    coder.translation.clear();
                    coder.filled.clear();
                }
                // Different choices may spell one name.
                coder.has_changed = true;
                kept.for_each(|(row, code)| {
                    let (choice, of_input) = made.pick(inputs, numbers, row);
                    *code = coder.pairs.index(choice, of_input) as u32;
                });
            }
            // A factor that is spared has one level, which needs no translating once it has been met.
            Label::Truth(super::ONE) if coder.known.is_none() && !coder.found.is_empty() => {
                return codes.fill(0);
            }
            Label::Truth(number) => {
                kept.for_each(|(row, code)| *code = u32::from(numbers[number][row] != 0.0))
            }
            Label::Cross(left, right) => kept.for_each(|(row, code)| {
                *code =
                    coder.pairs.index(earlier_codes[left][row], earlier_codes[right][row]) as u32;
            }),
        }

        let Self { known, found, translation, filled, has_changed, numbers, pairs, .. } = coder;
        // After a part's first rows, nearly every block has only codes that were met before.
        let mut translated = [0; BLOCK_ROWS];
        let translate = |(to, &raw): (&mut u32, &u32)| {
            *to = translation.get(raw as usize).copied().unwrap_or(NOT_LOOKED_UP);
            *to
        };
        if translated.iter_mut().zip(&*codes).map(translate).fold(0, u32::max) < NOT_LOOKED_UP {
            return codes.copy_from_slice(&translated[..codes.len()]);
        }
        let name = |raw: u32| -> std::borrow::Cow<'_, str> {
            match *label {
                Label::Input(_) | Label::Number(_) => {
                    dictionary.unwrap_or(numbers).levels().name(raw).into()
                }
                Label::Made(ref made) => made.name(inputs, pairs.list()[raw as usize]),
                Label::Truth(_) => (raw == 1).to_string().into(),
                Label::Cross(left, right) => {
                    let (a, b) = pairs.list()[raw as usize];
                    let (a, b) = (earlier[left].levels().name(a), earlier[right].levels().name(b));
                    match frame.factors[left].label {
                        Label::Cross(..) => format!("{a}:{}", cross_level([b])).into(),
                        _ => cross_level([a, b]).into(),
                    }
                }
            }
        };
        for (code, keep) in codes.iter_mut().zip(keep).filter(|(_, keep)| **keep) {
            let raw = *code;
            if translation.len() <= raw as usize {
                translation.resize(raw as usize + 1, NOT_LOOKED_UP);
            }
            let translated = &mut translation[raw as usize];
            if *translated == NOT_LOOKED_UP {
                *translated = match known {
                    Some(known) => find(frame, label, known, &name(raw)).unwrap_or(MISSING),
                    None => {
                        filled.push(raw);
                        // Only after a change of dictionary can a new code have an old name.
                        match *has_changed {
                            true => found.intern(&name(raw)),
                            false => found.push(&name(raw)),
                        }
                    }
                };
            }
            *code = *translated;
            if *code == MISSING {
                *keep = false;
                if frame.lenient || !frame.factors[factor].is_group {
                    unseen.add(&name(raw));
                }
            }
        }
    }
}

/// The code of a known level. New rows may write a column of truth values as 0 and 1.
fn find(frame: &Frame, label: &Label, known: &Levels, name: &str) -> Option<u32> {
    match (label, name) {
        (&Label::Input(input), "0" | "1") if frame.inputs[input].field.kind == Kind::Boolean => {
            known.find(if name == "1" { "true" } else { "false" })
        }
        _ => known.find(name),
    }
}
