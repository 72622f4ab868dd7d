//! Finds the totals and averages that a spreadsheet leaves under a table.

use super::cell::{self, Spelled};
use super::evidence::is_value;
use super::index::{Line, Records};

const TOTALS: &[&str] = &["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];
const AVERAGES: &[&str] = &["average", "mean", "avg", "mittelwert", "durchschnitt", "moyenne"];
const MEDIANS: &[&str] = &["median", "mediana", "médiane"];
/// How many rows from the end the first of them may be.
const DEEPEST: usize = 12;

/// The last rows of a file.
pub struct Tail<'a> {
    pub bytes: &'a [u8],
    pub records: &'a Records,
    /// Whether they are all its rows, so that a sum can be checked and not just seen to be large.
    pub is_whole_file: bool,
}

/// What a row claims to be.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Total,
    Average,
    Median,
    /// It has no label, but may be exact sums.
    Nothing,
}

fn claim(label: &str) -> Option<Claim> {
    let is_it = |word: &&str| word.eq_ignore_ascii_case(label.trim_end_matches(':'));
    match () {
        _ if TOTALS.iter().any(is_it) => Some(Claim::Total),
        _ if AVERAGES.iter().any(is_it) => Some(Claim::Average),
        _ if MEDIANS.iter().any(is_it) => Some(Claim::Median),
        _ => is_value(label).then_some(Claim::Nothing),
    }
}

impl Tail<'_> {
    /// The first row that sums up those above it, if only labelled rows and footnotes follow.
    pub fn first_summary(&self) -> Option<usize> {
        let (mut first, mut has_numbers_below) = (None, false);
        for row in (2..self.records.lines.len()).rev().take(DEEPEST) {
            let cells = self.filled(self.records.lines[row]);
            let Some((label, rest)) = cells.split_first() else { continue };
            if !rest.iter().all(|cell| is_value(cell)) {
                break;
            }
            match claim(label) {
                Some(Claim::Nothing) if has_numbers_below => break,
                Some(Claim::Nothing) if self.is_borne_out(row, Claim::Nothing) != Some(true) => {
                    break;
                }
                Some(Claim::Nothing) => first = Some(row),
                // A firm may be called Total, and a grade Average.
                Some(claim)
                    if !self.recurs(row, label)
                        && self.is_borne_out(row, claim).unwrap_or(!has_numbers_below) =>
                {
                    first = Some(row);
                }
                _ => has_numbers_below |= !rest.is_empty(),
            }
        }
        first
    }

    pub fn last_filled(&self) -> Option<usize> {
        self.records.lines.iter().rposition(|&line| !self.filled(line).is_empty())
    }

    fn filled(&self, line: Line) -> Vec<String> {
        let cells = self.records.fields(self.bytes, line).map(cell::text);
        cells.map(|text| cell::trim(&text).to_owned()).filter(|text| !text.is_empty()).collect()
    }

    fn recurs(&self, row: usize, label: &str) -> bool {
        self.records.lines[..row]
            .iter()
            .any(|&line| self.filled(line).iter().any(|cell| cell == label))
    }

    /// Whether a row's numbers are what it claims, under either decimal mark. `None` if it has none.
    fn is_borne_out(&self, row: usize, claim: Claim) -> Option<bool> {
        if claim == Claim::Nothing && (!self.is_whole_file || row < 4) {
            return None;
        }
        let verdict = |point| {
            let mut columns =
                self.columns(row, point).map(|(stated, above)| self.agrees(claim, stated, &above));
            match claim {
                Claim::Total => columns.reduce(|any, next| any || next),
                Claim::Average | Claim::Median => columns.reduce(|all, next| all && next),
                Claim::Nothing => {
                    Some(columns.try_fold(0, |count, is| is.then_some(count + 1)) >= Some(2))
                }
            }
        };
        [b'.', b','].into_iter().filter_map(verdict).max()
    }

    fn agrees(&self, claim: Claim, stated: f64, above: &[f64]) -> bool {
        let (sum, count) = (above.iter().sum::<f64>(), above.len() as f64);
        let is_near = |found: f64, share: f64| (found - stated).abs() < share * stated.abs();
        match (claim, self.is_whole_file) {
            (Claim::Nothing, _) => is_near(sum, 1e-9),
            (Claim::Total, true) => is_near(sum, 1e-2),
            (Claim::Average, true) => is_near(sum / count, 1e-2),
            (Claim::Median, is_whole_file) => {
                // Half lie on each side: to rounding, or within four standard errors of a count.
                let (rounding, chance) = (1e-2 * stated.abs(), 2.0 * count.sqrt());
                let most = count / 2.0 + if is_whole_file { 0.0 } else { chance };
                [-1.0, 1.0].iter().all(|side| {
                    let beyond = above.iter().filter(|value| side * (*value - stated) > rounding);
                    beyond.count() as f64 <= most
                })
            }
            (Claim::Total, false) => above.iter().all(|value| 3.0 * value.abs() < stated.abs()),
            // Within four standard errors of these rows' own mean.
            (Claim::Average, false) => {
                let squares: f64 = above.iter().map(|value| (value - sum / count).powi(2)).sum();
                (stated - sum / count).abs() <= 4.0 * squares.sqrt() / count
            }
        }
    }

    /// Each number of a row, with those above it that are not summaries themselves.
    fn columns(&self, row: usize, point: u8) -> impl Iterator<Item = (f64, Vec<f64>)> {
        let lines = &self.records.lines;
        let number = move |line: Line, column: usize| -> Option<f64> {
            let span = (column < line.width()).then(|| self.records.span(line, column..column + 1));
            let text = cell::text(&self.bytes[span?]);
            Spelled::new(cell::trim(&text)).value(point, &mut String::new())
        };
        let is_data = |&above: &usize| {
            let label = || self.filled(lines[above]).first().and_then(|label| claim(label));
            above + DEEPEST < row || label().is_none_or(|claim| claim == Claim::Nothing)
        };
        let above: Vec<Line> = (0..row).filter(is_data).map(|above| lines[above]).collect();
        (0..lines[row].width()).filter_map(move |column| {
            let stated = number(lines[row], column)?;
            let values: Vec<f64> = above.iter().filter_map(|&line| number(line, column)).collect();
            (2 * values.len() > above.len()).then_some((stated, values))
        })
    }
}
