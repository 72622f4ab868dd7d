//! Binds a formula's calls, and their arguments.

use super::lags::LAGS;
use super::seasons::DatePart;
use super::values::{Binder, MAX_DEGREE, truth};
use super::{Design, Expr, Function, PendingTransform, Polynomials, Transform, TransformKind};
use crate::base::{Error, FAMILY, Result, words};
use crate::formula::{Argument, Node, Operator, Syntax};
use crate::source::Kind;

/// Those that give a number or a truth value, besides [`Function::NAMED`].
const OF_NUMBERS: [&str; 7] = ["I", "center", "scale", "ifelse", "is.na", "pmin", "pmax"];
const OF_TERMS: [&str; 9] =
    ["factor", "C", "poly", "ns", "fourier", "i", "cut", "tolower", "offset"];
/// The most values in `c(..)` or `a:b`.
const MAX_MEMBERS: usize = 1_000;

/// Functions of other programs, in lower case, with what does their job here.
const ELSEWHERE: [(&[&str], &str); 18] = [
    (
        &["bs", "s", "rcs", "cr", "cc", "te", "lo", "spline", "pspline"],
        "for a smooth curve, use ns(x, 4)",
    ),
    (&["as.factor", "as.character", "as_factor", "ordered", "str"], "use factor(x)"),
    (&["relevel", "treatment"], "use C(x, ref = \"base\")"),
    (
        &["as.numeric", "as.integer", "as.double", "float", "int"],
        "a column of numbers needs nothing; to turn a comparison into 0 or 1, write I(1 * (x > 0))",
    ),
    (&["min", "minimum", "least"], "for the lesser value in each row, use pmin(a, b)"),
    (&["max", "maximum", "greatest", "clip"], "for the greater value in each row, use pmax(a, b)"),
    (&["if_else", "where", "case_when", "fifelse", "coalesce"], "use ifelse(test, yes, no)"),
    (&["isna", "isnull", "isnan", "is_na", "is_null", "is.nan", "is.null"], "use is.na(x)"),
    (&["lower", "toupper", "upper", "casefold"], "use tolower(text)"),
    (&["ln"], "log(x) is the natural logarithm"),
    (&["standardize", "standardise", "zscore", "mean", "sd"], "use center(x) or scale(x)"),
    (&["pow", "power", "square"], "write a power as I(x^2)"),
    (&["interaction", "paste", "paste0"], "write combinations as a:b"),
    (&["l", "shift", "lagged"], "use lag(x), or lag(x, 12)"),
    (&["f"], "use lead(x)"),
    (&["d", "delta", "pct_change"], "use diff(x), or for growth diff(log(x))"),
    (&["wday", "weekdays", "dayofweek", "day_of_week", "dow"], "use weekday(date)"),
    (
        &["season", "months", "quarters", "harmonic"],
        "use month(date), quarter(date) or fourier(date, 52, 3)",
    ),
];

impl Binder<'_> {
    pub fn call(&mut self, node: &Node, name: &str, arguments: &[Argument]) -> Result<Expr> {
        if name == "log"
            && let [Some(of), Some(base)] = self.arguments(node, arguments, ["x", "base"])?
        {
            let mut log = |of| Ok(Expr::Apply(Function::Log, self.number(of)?.into()));
            return Ok(Expr::binary(Operator::Divide, log(of)?, log(base)?));
        }
        if let Some(&(_, function)) = Function::NAMED.iter().find(|(known, _)| *known == name) {
            return Ok(Expr::Apply(function, self.only_argument(node, arguments)?.into()));
        }
        let refuse = |problem: String| self.formula.error(&node.span, problem);
        match name {
_ if let Some(part) = DatePart::named(name) => self.date_part(node, part, arguments),
_ if self.makes_text(node) => Err(refuse("this gives text, but a number is needed here".into())
                .help("make it a term of its own, or compare it with ==")),
            "I" => self.only_argument(node, arguments),
_ if LAGS.contains(&name) => self.lags(node, name, arguments).and_then(|all| self.only(node, all)),
            "center" | "scale" => {
                let [of] = self.arguments(node, arguments, ["x"])?;
                let of = self.learned_from(of.unwrap_or(node))?;
                let kind = if name == "scale" { TransformKind::Scale } else { TransformKind::Center };
                let family = self.family(node, &of, kind)?;
                Ok(Expr::Learned { family, of: of.into(), degree: 1 })
            }
            "pmin" | "pmax" => {
                let signed = |of: Expr| if name == "pmin" { of.negated() } else { of };
                let item = |Argument { name, value }: &Argument| match name {
                    None => self.number(value).map(signed),
                    Some(_) => Err(self.formula.error(&value.span, "the function takes no such argument")),
                };
                Ok(signed(Expr::Greatest(arguments.iter().map(item).collect::<Result<_>>()?)))
            }
            "ifelse" => {
                let [test, yes, no] = self.branches(node, arguments)?;
                let expr = self.across_gaps(|of| Ok(Expr::choose(of.number(test)?, of.number(yes)?, of.number(no)?)))?;
                self.need(node, &expr);
                Ok(expr)
            }
            "is.na" => {
                let [of] = self.arguments(node, arguments, ["x"])?;
                let of = of.unwrap_or(node);
                let value = self.across_gaps(|binder| match binder.is_labelled(of)? {
                    true => Ok(binder.text(of)?.index()),
                    false => binder.number(of),
                })?;
                Ok(Expr::Apply(Function::IsMissing, value.into()))
            }
            "%in%" => {
                let [of, set] = [0, 1].map(|side| &arguments[side].value);
                let members = self.members(set)?;
                if members.iter().any(|member| self.column(member).is_ok()) {
                    let error = self.formula.error(&set.span, "expected values here, as in c(\"a\", \"b\")");
                    return Err(error.help("to nest one factor in another, write `a/b`"));
                }
                // A missing value is in no set.
                let matches = self.across_gaps(|binder| binder.equals_any(of, &members))?;
                Ok(Expr::Apply(Function::Positive, matches.into()))
            }
            "[" => Err(refuse("square brackets belong after the `|`, for a slope in each absorbed level".into())
  .help("write y ~ x | state[year]; put backticks round a name that holds a `[`")),
"cbind" => Err(refuse("cbind() can only be the response of a binomial model".into())
                .help(format!("for successes and failures add {}; several responses are written `y1 + y2 ~ x`", FAMILY.is("binomial")))),
            _ if OF_TERMS.contains(&name) => {
                Err(refuse(format!("{name}() cannot be used here")).help("make it a term of its own"))
            }
            _ => Err(refuse(format!("there is no function `{name}`")).help(instead_of(name))),
        }
    }

    /// Whether it is text, as a column or as a call.
    pub fn is_labelled(&self, node: &Node) -> Result<bool> {
        match self.column(node) {
            Ok(column) => Ok(self.field(column)?.kind == Kind::Text),
            Err(_) => Ok(self.makes_text(node)),
        }
    }

    pub fn equals_any(&mut self, of: &Node, members: &[Node]) -> Result<Expr> {
        let matches = members.iter().map(|member| self.binary(Operator::Equal, of, member));
        let count = Expr::total(matches.collect::<Result<Vec<_>>>()?);
        Ok(Expr::binary(Operator::Greater, count, Expr::Constant(0.0)))
    }

    /// Binds something that has a value where its columns have gaps.
    pub fn across_gaps<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = std::mem::replace(&mut self.allows_gaps, true);
        let bound = bind(self);
        self.allows_gaps = before;
        bound
    }

    /// Drops the rows in which a call's value is missing, unless an outer call deals with those.
    pub fn need(&mut self, call: &Node, value: &Expr) {
        if !self.allows_gaps {
            self.design.frame.need(self.formula.typed(call), value.clone());
        }
    }

    /// What a transform learns from, which can have no gaps.
    pub fn learned_from(&mut self, node: &Node) -> Result<Expr> {
        let before = std::mem::take(&mut self.allows_gaps);
        let of = self.number(node);
        self.allows_gaps = before;
        of
    }

    pub fn branches<'n>(&self, call: &Node, arguments: &'n [Argument]) -> Result<[&'n Node; 3]> {
        match self.arguments(call, arguments, ["test", "yes", "no"])? {
            [Some(test), Some(yes), Some(no)] => Ok([test, yes, no]),
            _ => Err(self
                .formula
                .error(&call.span, "ifelse() needs a test and two values")
                .help("write ifelse(x > 0, x, 0)")),
        }
    }

    /// The values of `c(a, b)` or of `1:5`, or else the one that is given.
    pub fn members(&mut self, node: &Node) -> Result<Vec<Node>> {
        let too_many = |of: &Self| -> Error {
            of.formula.error(&node.span, format!("expected up to {MAX_MEMBERS} values here"))
        };
        let (mut all, node) = (Vec::new(), node.bare());
        if let Some(("c", items)) = node.call() {
            for item in items {
                all.extend(self.members(&item.value)?);
                if all.len() > MAX_MEMBERS {
                    return Err(too_many(self));
                }
            }
            return Ok(all);
        }
        // A leading minus belongs to the first number, as in R.
        let (sign, range) = match &node.syntax {
            Syntax::Sum(items) if let [(true, range)] = &items[..] => (-1.0, &range.syntax),
            other => (1.0, other),
        };
        let Syntax::Binary(Operator::Colon, from, to) = range else {
            return Ok(vec![node.clone()]);
        };
        let (from, to) = (sign * self.constant(from)?, self.constant(to)?);
        let (steps, way) = ((to - from).abs().floor(), (to - from).signum());
        let number =
            |step: usize| Node::leaf(Syntax::Number(from + way * step as f64), node.span.clone());
        if steps < MAX_MEMBERS as f64 {
            Ok((0..=steps as usize).map(number).collect())
        } else {
            Err(too_many(self))
        }
    }

    pub fn constant(&mut self, node: &Node) -> Result<f64> {
        let value = self.number(node)?.constant().filter(|value| !value.is_nan());
        value.ok_or_else(|| self.formula.error(&node.span, "expected a number here"))
    }

    pub fn constants(&mut self, node: &Node) -> Result<Vec<f64>> {
        self.members(node)?.iter().map(|member| self.constant(member)).collect()
    }

    /// An argument that is TRUE or FALSE.
    pub fn flag(&self, given: Option<&Node>, usual: bool) -> Result<bool> {
        let read = |node: &Node| {
            truth(self.formula.typed(node))
                .ok_or_else(|| self.formula.error(&node.span, "expected TRUE or FALSE here"))
        };
        given.map_or(Ok(usual), read)
    }

    pub fn offset_value(&mut self, call: &Node) -> Result<Expr> {
        let Syntax::Call(_, arguments) = &call.syntax else { unreachable!("an offset is a call") };
        self.only_argument(call, arguments)
    }

    pub fn polynomials(&mut self, node: &Node, arguments: &[Argument]) -> Result<Vec<Expr>> {
        let [of, degree, raw] = self.arguments(node, arguments, ["x", "degree", "raw"])?;
        let degree = match degree.map(|degree| &degree.syntax) {
            Some(&Syntax::Number(degree @ 1.0..=MAX_DEGREE)) if degree.fract() == 0.0 => {
                degree as usize
            }
            _ => {
                let problem =
                    format!("poly() needs a whole degree from 1 to {MAX_DEGREE}, as in poly(x, 2)");
                return Err(self.formula.error(&degree.unwrap_or(node).span, problem));
            }
        };
        let (is_raw, of) = (self.flag(raw, false)?, self.learned_from(of.unwrap_or(node))?);
        if is_raw {
            let powers =
                (2..=degree as u32).map(|exponent| Expr::Power(of.clone().into(), exponent));
            return Ok(std::iter::once(of.clone()).chain(powers).collect());
        }
        let family = self.family(node, &of, TransformKind::Orthogonal(degree))?;
        Ok((1..=degree)
            .map(|degree| Expr::Learned { of: of.clone().into(), family, degree })
            .collect())
    }

    /// The position of a transform that learns from the rows. It is added if it is new.
    pub fn family(&mut self, node: &Node, of: &Expr, kind: TransformKind) -> Result<usize> {
        if of.inputs().is_empty() {
            return Err(self.formula.error(&node.span, "this uses no column"));
        } else if self.lag != 0 {
            let error = self
                .formula
                .error(&node.span, "what learns from the rows cannot stand inside a lag");
            return Err(error.help("put the lag inside it, as in scale(lag(x))"));
        }
        let Design { pending, frame, .. } = &mut self.design;
        let known = pending.iter().position(|other| other.of == *of && other.kind == kind);
        Ok(known.unwrap_or_else(|| {
            let name = self.formula.typed(node).to_owned();
            pending.push(PendingTransform { name, of: of.clone(), kind });
            frame.learned.push(Transform::Polynomials(Polynomials::IDENTITY));
            pending.len() - 1
        }))
    }

    fn only_argument(&mut self, call: &Node, arguments: &[Argument]) -> Result<Expr> {
        let [of] = self.arguments(call, arguments, ["x"])?;
        self.number(of.unwrap_or(call))
    }

    /// Matches arguments to parameters, by name or by position. The first is always there.
    pub fn arguments<'n, const N: usize>(
        &self,
        call: &Node,
        arguments: &'n [Argument],
        parameters: [&str; N],
    ) -> Result<[Option<&'n Node>; N]> {
        let mut matched = [None; N];
        let help = || format!("its arguments are {}", words::names(parameters));
        for (position, Argument { name, value }) in arguments.iter().enumerate() {
            let index = name
                .as_ref()
                .map_or(Some(position), |name| parameters.iter().position(|known| known == name));
            match index.and_then(|index| matched.get_mut(index)) {
                Some(free @ None) => *free = Some(value),
                _ => {
                    let problem = "the function takes no such argument";
                    return Err(self.formula.error(&value.span, problem).help(help()));
                }
            }
        }
        match matched[0] {
            Some(_) => Ok(matched),
            None => Err(self
                .formula
                .error(&call.span, "the function lacks its first argument")
                .help(help())),
        }
    }
}

/// What to write for a function that there is not: the nearest in meaning, never in spelling.
fn instead_of(name: &str) -> String {
    let mut known = Function::NAMED
        .map(|(name, _)| name)
        .into_iter()
        .chain(OF_NUMBERS)
        .chain(OF_TERMS)
        .chain(LAGS)
        .chain(DatePart::NAMED.map(|(name, _)| name));
    let (all, name) = (known.clone().collect::<Vec<_>>().join(", "), name.to_lowercase());
    // Python's formulas name a module first.
    let names = [&name, name.rsplit('.').next().unwrap_or_default()];
    match ELSEWHERE.iter().find(|(theirs, _)| names.iter().any(|name| theirs.contains(name))) {
        Some((_, help)) => (*help).to_owned(),
        None => match known.find(|known| names.contains(known)) {
            Some(same) => format!("did you mean {same}()?"),
            None => format!("the functions are {all}"),
        },
    }
}
