//! Compares a column with a value that is written in the formula, losing no digit of either.

use std::cmp::Ordering;

use super::values::Binder;
use super::{Expr, Function};
use crate::base::Result;
use crate::formula::{Node, Operator, Syntax};
use crate::source::dates::{Instant, Written};
use crate::source::{Form, Kind, Unit, dates};

/// From here on, whole numbers share doubles.
const CROWDED: f64 = (1_u64 << 53) as f64;

impl Binder<'_> {
    /// The two sides of `column operator literal`, if the literal must be read in that column's
    /// terms: as a time, in single precision, or with more digits than a double has.
    pub fn beside(
        &mut self,
        operator: Operator,
        column: &Node,
        literal: &Node,
    ) -> Result<Option<[Expr; 2]>> {
        let Ok(position) = self.column(column) else { return Ok(None) };
        let field = self.field(position)?;
        // A model of format 1 compared doubles, and its file has the range of such a column.
        let compares = operator.is_comparison() && field.notation.unit != Unit::Unknown;
        let by_label = |binder: &mut Self, label: String| {
            let input = binder.input(position, Form::Labels)?;
            Ok(Some([Expr::Versus(input, label), Expr::Constant(0.0)]))
        };
        let value = match (&literal.bare().syntax, field.kind) {
            (Syntax::Text(text), Kind::Date | Kind::DateTime) => {
                let time = instant(text).ok_or_else(|| {
                    let problem = "expected a date like 2024-03-15 or 2024-03-15 14:30:00";
                    self.formula.error(&literal.span, problem)
                })?;
                // A time that names no zone is one on the clocks of the column's own.
                let is_local = field.notation.zone.as_deref().is_some_and(|zone| zone != "UTC")
                    && Written::parse(text.trim()).is_some_and(|written| !written.has_zone);
                match field.kind {
                    Kind::Date => time.value() / 86_400.0,
                    _ if compares && is_local => {
                        let clock = Expr::Input(self.input(position, Form::Clock)?);
                        return Ok(Some([clock, Expr::Constant(time.value())]));
                    }
                    _ if compares && !time.suits_a_double() => return by_label(self, text.clone()),
                    _ => time.value(),
                }
            }
            (Syntax::Text(text), Kind::Number) if field.notation.unit == Unit::Clock => {
                let expected = || self.formula.error(&literal.span, "expected a time like 08:30");
                dates::time_of_day(text.trim()).ok_or_else(expected)?.value()
            }
            (Syntax::Text(_), _) => return Ok(None),
            (_, Kind::Number) if compares && !literal.uses_columns() => {
                let digits = self.formula.typed(literal.bare()).replace(' ', "");
                match self.number(literal)?.constant() {
                    Some(value) if field.notation.is_single => {
                        let single = Expr::Apply(Function::Single, self.number(column)?.into());
                        return Ok(Some([single, Expr::Constant(value as f32 as f64)]));
                    }
                    Some(value) if value.abs() >= CROWDED && digits.parse::<i128>().is_ok() => {
                        return by_label(self, digits);
                    }
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some([self.number(column)?, Expr::Constant(value)]))
    }
}

fn instant(text: &str) -> Option<Instant> {
    Written::parse(text.trim())?.certain_instant()
}

/// How the number or the time that a label spells compares with another.
pub(super) fn versus(other: &str) -> impl Fn(&str) -> Option<Ordering> {
    let (whole, time) = (other.parse::<i128>().ok(), instant(other));
    move |label| {
        let Some(whole) = whole else { return Some(instant(label)?.cmp(&time?)) };
        let (digits, decimals) = label.split_once('.').unwrap_or((label, ""));
        let beyond = match decimals.bytes().all(|digit| digit == b'0') {
            true => Ordering::Equal,
            false if label.starts_with('-') => Ordering::Less,
            false => Ordering::Greater,
        };
        match digits.parse::<i128>() {
            Ok(own) if !decimals.contains(['e', 'E']) => Some(own.cmp(&whole).then(beyond)),
            _ => label.parse::<f64>().ok()?.partial_cmp(&(whole as f64)),
        }
    }
}
