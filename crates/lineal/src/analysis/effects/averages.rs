//! The pass that averages predictions and slopes, each with its gradient in the coefficients.

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Scenario};
use super::sample::Sample;
use super::variables::{Value, Variables};
use crate::base::{BLOCK_ROWS, Result, add_all, dot};
use crate::design::{Along, Block, CONSTANT, Design, Evaluator, LinearCombination};
use crate::fit::Fit;
use crate::loss::Link;
use crate::pass::{Pass, Recode};
use crate::source::{Batch, Column, Dictionary, Labels, Levels, MISSING, RowId, Table};

/// An average's sums are of the rows that it lost, of weights, of values, and then of gradients.
const LOST: usize = 0;
const WEIGHT: usize = 1;
const VALUE: usize = 2;
const GRADIENT: usize = 3;

/// A function of the coefficients, near their estimates. Its value is NaN if some row has none.
#[derive(Clone)]
pub(crate) struct Average {
    pub value: f64,
    pub gradient: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AveragesPass {
    design: Design,
    line: LinearCombination,
    /// The same without its constant or origin, for rows of derivatives.
    slopes: LinearCombination,
    link: Link,
    scenarios: Vec<Scenario>,
    averages: usize,
    /// The input that divides the rows, and its levels.
    within: Option<(usize, Levels)>,
}

impl AveragesPass {
    pub fn new(fit: &Fit, design: &Design, link: Link) -> Self {
        let mut slopes = LinearCombination::through_zero(fit.model.line.slopes.clone());
        slopes.slopes[CONSTANT] = 0.0;
        let (design, line) = (design.for_prediction(), fit.model.line.clone());
        Self { design, line, slopes, link, scenarios: Vec::new(), averages: 0, within: None }
    }

    pub(super) fn of(self, variables: &Variables, plan: &Plan) -> Self {
        let within = variables
            .within
            .as_ref()
            .map(|of| (of.inputs[0], of.levels.iter().map(|level| &level.label).collect()));
        Self { scenarios: plan.scenarios.clone(), averages: plan.averages, within, ..self }
    }

    /// The one average of each scenario, over some rows of a sample.
    pub fn over(
        &self,
        sample: &Sample,
        rows: &[u32],
        scenarios: &[Scenario],
    ) -> Result<Vec<Average>> {
        let (mut sums, columns) = (vec![0.0; scenarios.len() * self.width()], sample.columns());
        for rows in rows.chunks(BLOCK_ROWS) {
            let weights = Vec::from_iter(rows.iter().map(|&row| sample.weights[row as usize]));
            self.add_rows(&mut sums, (&columns, rows, &weights), scenarios)?;
        }
        Ok(self.finish(sums))
    }

    fn width(&self) -> usize {
        GRADIENT + self.line.slopes.len()
    }

    /// By level of `within`, and then by average.
    pub(super) fn finish(&self, sums: Vec<f64>) -> Vec<Average> {
        let average = |sums: &[f64]| Average {
            value: if sums[LOST] == 0.0 { sums[VALUE] / sums[WEIGHT] } else { f64::NAN },
            gradient: sums[GRADIENT..].iter().map(|sum| sum / sums[WEIGHT]).collect(),
        };
        sums.chunks_exact(self.width()).map(average).collect()
    }

    /// Adds some rows, all of one level of `within`, under every scenario.
    fn add(&self, sums: &mut [f64], block: &Block<'_>) -> Result<()> {
        self.add_rows(sums, (block.raw, block.places(), block.weights_or_ones()), &self.scenarios)
    }

    fn add_rows(
        &self,
        sums: &mut [f64],
        (raw, places, weights): (&[Column<'_>], &[u32], &[f64]),
        scenarios: &[Scenario],
    ) -> Result<()> {
        let (frame, rows, nowhere) = (&self.design.frame, places.len(), Table::new());
        let own = Vec::from_iter(
            raw[..frame.inputs.len()].iter().map(|column| Held::picked(column, places)),
        );
        let mut evaluator = Evaluator::new(frame, &nowhere);
        for Scenario { setting, averages } in scenarios {
            let dictionary = |(_, value): &(usize, Value)| {
                let mut dictionary = Dictionary::default();
                (dictionary.text(&value.label), dictionary)
            };
            let dictionaries = Vec::from_iter(setting.iter().map(dictionary));
            let set =
                setting.iter().zip(&dictionaries).map(|((input, value), (code, dictionary))| {
                    match own[*input] {
                        Held::Numbers(_) => (*input, Held::Numbers(vec![value.number; rows])),
                        Held::Labels(..) => (*input, Held::Labels(vec![*code; rows], dictionary)),
                    }
                });
            let (set, mut columns) =
                (Vec::from_iter(set), Vec::from_iter(own.iter().map(Held::column)));
            set.iter().for_each(|(input, held)| columns[*input] = held.column());
            let (batch, mut is_whole) =
                (Batch { first: RowId::default(), rows, columns: &columns }, false);
            evaluator.blocks(&batch, batch.first, &mut |changed| {
                is_whole = changed.len() == rows;
                if is_whole {
                    self.add_scenario(sums, (changed, weights), averages);
                }
                Ok(())
            })?;
            averages.iter().for_each(|(average, _)| {
                sums[average * self.width() + LOST] += f64::from(!is_whole)
            });
        }
        Ok(())
    }

    fn add_scenario(
        &self,
        sums: &mut [f64],
        (block, weights): (&Block<'_>, &[f64]),
        averages: &[(usize, Option<usize>)],
    ) {
        let (design, rows, origin) = (&self.design, block.len(), &self.slopes.origin);
        let mut linear = [0.0; BLOCK_ROWS];
        self.line.predict(design, block, &mut linear[..rows]);
        let curves = Vec::from_iter(linear[..rows].iter().map(|&eta| self.link.curve(eta)));
        let [means, slopes, bends] = [0, 1, 2].map(|order| {
            Vec::from_iter(curves.iter().zip(weights).map(|(curve, weight)| weight * curve[order]))
        });

        for &(average, input) in averages {
            let sums = &mut sums[average * self.width()..][..self.width()];
            let Some(input) = input else {
                sums[WEIGHT] += weights.iter().sum::<f64>();
                sums[VALUE] += means.iter().sum::<f64>();
                design.add_rows(block, origin, &slopes, &mut sums[GRADIENT..]);
                continue;
            };
            // A row that lacks the variable, as `is.na` allows, has no slope to count.
            if let Column::Numbers(values) = block.raw[input] {
                sums[WEIGHT] +=
                    dot(values, weights, |value, weight| if value.is_nan() { 0.0 } else { weight });
            }
            let along = Along { inputs: block.raw, learned: &design.frame.learned, rows, input };
            let changes =
                Vec::from_iter(design.frame.numbers.iter().map(|number| along.slope(&number.expr)));
            let change = block.with_numbers(
                changes
                    .iter()
                    .map(|of| of.as_deref().unwrap_or(&[0.0; BLOCK_ROWS][..rows]))
                    .collect(),
            );
            self.slopes.predict(design, &change, &mut linear[..rows]);
            sums[VALUE] += dot(&linear[..rows], &slopes, |a, b| a * b);
            design.add_rows(&change, origin, &slopes, &mut sums[GRADIENT..]);
            if self.link != Link::Identity {
                linear.iter_mut().zip(&bends).for_each(|(change, bend)| *change *= bend);
                design.add_rows(block, origin, &linear[..rows], &mut sums[GRADIENT..]);
            }
        }
    }
}

/// A column of a block's own rows.
enum Held<'a> {
    Numbers(Vec<f64>),
    Labels(Vec<u32>, &'a Dictionary),
}

impl<'a> Held<'a> {
    fn picked(column: &Column<'a>, places: &[u32]) -> Self {
        let rows = places.iter().map(|&row| row as usize);
        match *column {
            Column::Numbers(values) => Self::Numbers(rows.map(|row| values[row]).collect()),
            Column::Labels(Labels { codes, dictionary }) => {
                Self::Labels(rows.map(|row| codes[row]).collect(), dictionary)
            }
        }
    }

    fn column(&self) -> Column<'_> {
        match self {
            Self::Numbers(values) => Column::Numbers(values),
            Self::Labels(codes, dictionary) => Column::Labels(Labels { codes, dictionary }),
        }
    }
}

impl Pass for AveragesPass {
    type State = Vec<f64>;

    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Vec<f64> {
        vec![
            0.0;
            self.within.as_ref().map_or(1, |(_, levels)| levels.len())
                * self.averages
                * self.width()
        ]
    }

    fn fold(&self, sums: &mut Vec<f64>, block: &Block<'_>) -> Result<()> {
        let Some((Column::Labels(labels), levels)) =
            self.within.as_ref().map(|(input, levels)| (block.raw[*input], levels))
        else {
            return self.add(sums, block);
        };
        let code = |row: &u32| labels.codes[block.places()[*row as usize] as usize];
        let mut rows = Vec::from_iter((0..block.len() as u32).filter(|row| code(row) != MISSING));
        rows.sort_by_key(code);
        for same in rows.chunk_by(|a, b| code(a) == code(b)) {
            let Some(level) = levels.find(labels.dictionary.levels().name(code(&same[0]))) else {
                continue;
            };
            let sums = &mut sums[level as usize * self.averages * self.width()..];
            block.select(same, |own| self.add(sums, own))?;
        }
        Ok(())
    }

    fn merge(&self, sums: &mut Vec<f64>, later: Vec<f64>, _: &Recode<'_>) -> Result<()> {
        add_all(sums, &later);
        Ok(())
    }
}
