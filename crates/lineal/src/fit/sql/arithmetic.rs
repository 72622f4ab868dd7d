//! A formula's arithmetic, with NULL for NaN and never an error for a value out of range.

use super::Dialect;
use super::column::{Column, Key};
use super::dialect::{EXP_RANGE, chain, when};
use super::{dates, transforms};
use crate::base::Result;
use crate::design::{Expr, Frame, Function};
use crate::formula::Operator;

/// Each guard repeats what it guards, so deep nesting would fill the memory.
const MOST_BYTES: usize = 1 << 22;

/// Writes a frame's values. Each is one operand: it needs no brackets.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    pub dialect: Dialect,
    pub frame: &'a Frame,
}

impl Writer<'_> {
    pub fn column(&self, input: usize) -> Result<Column<'_>> {
        Column::new(self.dialect, &self.frame.inputs[input])
    }

    /// One of the frame's numbers.
    pub fn number(&self, number: usize) -> Result<String> {
        self.finite(&self.frame.numbers[number].expr)
    }

    /// NULL where it is infinite, which spoils any sum or product that it is in.
    pub fn finite(&self, expr: &Expr) -> Result<String> {
        self.value(expr, false)
    }

    /// With its infinities, for the likes of `pmax(log(x), 0)`, which make a number of them.
    pub fn extended(&self, expr: &Expr) -> Result<String> {
        self.value(expr, true)
    }

    fn may_be_infinite(&self, expr: &Expr) -> bool {
        use Function::*;
        match expr {
            Expr::Input(input) => self.frame.inputs[*input].is_optional,
            Expr::Constant(value) => value.is_infinite(),
            Expr::Apply(Log | Log2 | Log10 | Log1p | Exp, _)
            | Expr::Binary(Operator::Divide | Operator::Power, ..) => true,
            _ => expr.children().into_iter().any(|child| self.may_be_infinite(child)),
        }
    }

    fn value(&self, expr: &Expr, keeps_infinity: bool) -> Result<String> {
        let (dialect, keeps) = (self.dialect, keeps_infinity && self.may_be_infinite(expr));
        if let Some(value) = expr.constant() {
            return Ok(dialect.number(if keeps || value.is_finite() { value } else { f64::NAN }));
        }
        // Infinities that cancel give NaN.
        let defined = |sql: String| if keeps { dialect.unless_nan(&sql) } else { sql };
        let sql = match expr {
            Expr::Input(input) => {
                let column = self.column(*input)?;
                column.where_present(column.number()?, keeps)?
            }
            Expr::Versus(input, other) => self.versus(&self.column(*input)?, other)?,
            Expr::Apply(function, of) => self.apply(*function, of, keeps)?,
            Expr::Sum(items) => {
                let item = |(minus, item): &(bool, Expr)| {
                    let item = self.value(item, keeps)?;
                    Ok(if *minus { format!("(- {item})") } else { item })
                };
                defined(chain(&items.iter().map(item).collect::<Result<Vec<_>>>()?, " + "))
            }
            Expr::Binary(Operator::Times, left, right) => {
                defined(format!("({} * {})", self.value(left, keeps)?, self.value(right, keeps)?))
            }
            Expr::Binary(Operator::Divide, left, right) => {
                let (left, right) = (self.value(left, keeps)?, self.extended(right)?);
                let quotient = format!("({left} / NULLIF({right}, 0))");
                let by_zero = format!("{left} * {}", dialect.infinity());
                match keeps {
                    true => {
                        defined(format!("CASE {right} WHEN 0 THEN {by_zero} ELSE {quotient} END"))
                    }
                    false => quotient,
                }
            }
            Expr::Binary(Operator::Power, base, exponent) => self.power(base, exponent, keeps)?,
            Expr::Power(of, exponent) => format!("POWER({}, {exponent})", self.value(of, keeps)?),
            Expr::Is(..) | Expr::IsLower(..) | Expr::Binary(..) => {
                dialect.double(&self.indicator(expr)?)
            }
            Expr::If(parts) => {
                let [test, yes, no] = &**parts;
                let (yes, no) = (self.value(yes, keeps)?, self.value(no, keeps)?);
                let test = self.indicator(test)?;
                dialect.double(&format!("CASE {test} WHEN 1 THEN {yes} WHEN 0 THEN {no} END"))
            }
            Expr::Greatest(items) if let [only] = &items[..] => self.value(only, keeps)?,
            Expr::Greatest(items) => {
                let items = items.iter().map(|item| self.extended(item));
                let greatest = dialect.greatest(&items.collect::<Result<Vec<_>>>()?);
                match !keeps && self.may_be_infinite(expr) {
                    true => when(&dialect.is_finite(&greatest), &greatest),
                    false => greatest,
                }
            }
            Expr::Learned { of, family, degree } => {
                transforms::apply(dialect, &self.frame.learned[*family], *degree, &self.finite(of)?)
            }
            Expr::Constant(_) | Expr::Lot(..) | Expr::PowerError(..) => {
                unreachable!("no prediction computes these from a row")
            }
        };
        if sql.len() > MOST_BYTES {
            let error = dialect.cannot("functions that are nested this deeply");
            return Err(error.help("make a column of the inner part, and fit the model to that"));
        }
        Ok(sql)
    }

    /// 1 where it is true, 0 where it is false, and otherwise NULL.
    pub fn indicator(&self, expr: &Expr) -> Result<String> {
        Ok(format!("CAST({} AS INTEGER)", self.condition(expr)?))
    }

    /// SQL's logic of three values is R's.
    fn condition(&self, expr: &Expr) -> Result<String> {
        let is = |key: Key, level| match key.literals(level).join(", ") {
            none if none.is_empty() => format!("({0} <> {0})", key.sql),
            literals => format!("({} IN ({literals}))", key.sql),
        };
        Ok(match expr {
            Expr::Is(input, level) => is(self.column(*input)?.key(&[level])?, level),
            Expr::IsLower(input, level) => is(self.column(*input)?.lower_key(&[level])?, level),
            Expr::Binary(operator, left, right) if operator.is_logical() => {
                let sign = match operator {
                    Operator::Equal => "=",
                    Operator::NotEqual => "<>",
                    Operator::Less => "<",
                    Operator::AtMost => "<=",
                    Operator::Greater => ">",
                    Operator::AtLeast => ">=",
                    Operator::And => "AND",
                    _ => "OR",
                };
                let side = if operator.is_comparison() { Self::extended } else { Self::condition };
                format!("({} {sign} {})", side(self, left)?, side(self, right)?)
            }
            _ => format!("({} <> 0)", self.extended(expr)?),
        })
    }

    /// The column is not cast, so that a long integer keeps its digits.
    fn versus(&self, column: &Column<'_>, other: &str) -> Result<String> {
        let (own, other) = (&column.quoted, other.parse::<i128>().map_err(|_| column.too_fine())?);
        let order =
            format!("CASE WHEN {own} < {other} THEN -1 WHEN {own} > {other} THEN 1 ELSE 0 END");
        column.where_present(self.dialect.double(&order), true)
    }

    fn apply(&self, function: Function, of: &Expr, keeps: bool) -> Result<String> {
        let dialect = self.dialect;
        let x = &match function {
            Function::Exp | Function::IsMissing => self.extended(of),
            Function::Sin | Function::Cos | Function::Positive | Function::OfDate(_) => {
                self.finite(of)
            }
            _ => self.value(of, keeps),
        }?;
        let log = |name: &str, x: &str| match keeps {
            true => {
                let at_zero = dialect.number(f64::NEG_INFINITY);
                format!("CASE WHEN {x} > 0 THEN {name}({x}) WHEN {x} = 0 THEN {at_zero} END")
            }
            false => format!("{name}({})", when(&format!("{x} > 0"), x)),
        };
        Ok(match function {
            Function::Log => log("LN", x),
            Function::Log10 => log("LOG10", x),
            Function::Log2 if dialect != Dialect::Postgres => log("LOG2", x),
            Function::Log2 => format!("({} / LN({}))", log("LN", x), dialect.double("2")),
            Function::Log1p if keeps => log("LN", &format!("1 + {x}")),
            // The second part gives back what the sum rounded away.
            Function::Log1p => format!(
                "({} + ({x} - (1 + {x} - 1)) / NULLIF(1 + {x}, 0))",
                log("LN", &format!("1 + {x}"))
            ),
            Function::Exp => dialect.exp(x, keeps),
            Function::Sqrt => format!("SQRT({})", when(&format!("{x} >= 0"), x)),
            Function::Abs => format!("ABS({x})"),
            Function::Sin => format!("SIN({x})"),
            Function::Cos => format!("COS({x})"),
            Function::Single => dialect.single(x),
            Function::Positive => format!("CASE WHEN {x} > 0 THEN {x} ELSE 0e0 END"),
            Function::IsMissing => dialect.double(&format!("CAST({x} IS NULL AS INTEGER)")),
            Function::Floor => dialect.floor(x),
            Function::Ceiling => format!("(0 - {})", dialect.floor(&format!("- {x}"))),
            Function::OfDate(part) => dates::part(dialect, part, x),
        })
    }

    fn power(&self, base: &Expr, exponent: &Expr, keeps: bool) -> Result<String> {
        let (a, b) = (self.finite(base)?, self.finite(exponent)?);
        let infinite = self.dialect.number(if keeps { f64::INFINITY } else { f64::NAN });
        let (size, [least, most]) = (format!("{b} * LN(NULLIF(ABS({a}), 0))"), EXP_RANGE);
        let is_fraction = format!("{b} <> {}", self.dialect.floor(&b));
        let exceptions = match exponent.constant() {
            Some(root) if 0.0 < root && root < 1.0 => {
                format!("WHEN {a} < 0 THEN NULL")
            }
            _ => format!(
                "WHEN {a} < 0 AND {is_fraction} THEN NULL \
                 WHEN {a} = 0 AND {b} < 0 OR {size} > {most} THEN {infinite} \
                 WHEN {size} < {least} THEN 0e0"
            ),
        };
        Ok(format!("CASE {exceptions} ELSE POWER({a}, {b}) END"))
    }
}
