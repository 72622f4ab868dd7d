//! Binds a formula's terms, and the columns that options name, to a source.

use super::values::{Binder, Value};
use super::{Coding, Design, Expr, Names, Part, Response, Role, Term};
use crate::base::Result;
use crate::formula;
use crate::formula::{Formula, Node, Operator, Terms};
use crate::source::Source;

/// The jobs that columns have apart from the formula.
#[derive(Clone, Copy, Default)]
pub(crate) struct Roles<'a> {
    pub condition: Option<&'a str>,
    pub weights: Option<&'a str>,
    pub counts: Option<&'a str>,
    pub by: Option<&'a str>,
    pub time: Option<&'a str>,
    pub unit: Option<&'a str>,
    pub folds: Option<&'a str>,
    pub clusters: &'a [String],
    /// Whether the response may be two labels.
    pub is_binary: bool,
}

impl Roles<'_> {
    /// The columns that they take.
    pub fn columns(&self, names: &Names<'_>) -> Vec<usize> {
        let single = [self.weights, self.counts, self.by, self.time, self.unit, self.folds]
            .into_iter()
            .flatten();
        let all = single.chain(self.clusters.iter().map(String::as_str));
        all.flat_map(|name| names.parts(name)).filter_map(|name| names.find(name).ok()).collect()
    }
}

impl Design {
    pub fn bind(formula: &Formula, source: &dyn Source, roles: Roles<'_>) -> Result<Self> {
        let condition = roles.condition.map(Formula::of_condition).transpose()?;
        let mut binder = Binder::new(formula, source, roles);
        let mut predictors = binder.expand(&formula.predictors)?;
        let groups = binder.groups(&predictors)?;
        // Absorbed effects hold the intercept, whatever the formula says of it.
        binder.design.intercept = predictors.intercept && !binder.design.absorbs();
        predictors.intercept |= binder.design.absorbs();
        binder.terms(&predictors, Role::Predictor)?;
        let instrumented = formula.instrumented.as_ref();
        if let Some((endogenous, _)) = instrumented {
            binder.plain_terms(endogenous, Role::Endogenous)?;
        }
        for (node, factors) in predictors.random.iter().zip(&groups) {
            binder.random_term(node, factors)?;
        }
        let offset = binder.offset(std::mem::take(&mut predictors.offsets))?;
        let frame = &binder.design.frame;
        (binder.design.predictor_extent, binder.design.predictors_need) =
            ([frame.inputs.len(), frame.numbers.len(), frame.factors.len()], frame.needed.len());

        if let Some((_, instruments)) = instrumented {
            binder.plain_terms(instruments, Role::Instrument)?;
        }
        for node in &formula.responses {
            binder.response(node, offset.as_ref())?;
        }
        binder.option_columns()?;
        if let Some(condition) = &condition {
            binder.condition(condition)?;
        }
        Ok(binder.finish())
    }
}

impl Binder<'_> {
    pub fn expand(&self, side: &Node) -> Result<Terms> {
        formula::expand(self.formula, side, &|| self.other_columns(), &|node| self.column(node))
    }

    /// What `.` stands for: the columns that have no other job.
    fn other_columns(&self) -> Vec<String> {
        let formula = self.formula;
        let instrumented = formula.instrumented.iter().flat_map(|(left, right)| [left, right]);
        let nodes = formula.responses.iter().chain(&formula.absorbed).chain(instrumented);
        let names = nodes.flat_map(Node::names);
        let names = names.chain(super::groups::group_names(&formula.predictors));
        let mut taken = self.roles.columns(&self.names);
        taken.extend(names.filter_map(|name| self.names.find(name).ok()));
        taken.sort_unstable();
        // A column that cannot be read stays in: it may yet be subtracted, or else is refused.
        let is_row_name = |column| self.source.field(column).is_ok_and(|field| field.is_row_name);
        let columns = self.source.columns().iter().enumerate();
        let free = columns
            .filter(|&(column, _)| taken.binary_search(&column).is_err() && !is_row_name(column));
        free.map(|(_, name)| name.clone()).collect()
    }

    fn plain_terms(&mut self, side: &Node, role: Role) -> Result<()> {
        self.terms(&self.expand_plain(side)?, role)
    }

    /// The terms of a side that has no intercept or offset of its own.
    pub fn expand_plain(&self, side: &Node) -> Result<Terms> {
        let terms = self.expand(side)?;
        if !terms.intercept
            || terms.terms.is_empty()
            || !terms.offsets.is_empty()
            || !terms.random.is_empty()
        {
            return Err(self.formula.error(&side.span, "expected columns joined by `+` here"));
        }
        Ok(terms)
    }

    pub fn terms(&mut self, side: &Terms, role: Role) -> Result<()> {
        let mut values: Vec<Option<Value>> = vec![None; side.variables.len()];
        let mut lacks_constant = !side.intercept;
        for (index, term) in side.terms.iter().enumerate() {
            let mut parts = Vec::new();
            let mut products = vec![Expr::Constant(1.0)];
            for &variable in term {
                let formula::Variable { name, node } = &side.variables[variable];
                let bound = match node.call() {
                    Some(("i", arguments)) => {
                        self.indexed(node, arguments, !std::mem::take(&mut lacks_constant))?
                    }
                    _ => {
                        let value = match &mut values[variable] {
                            Some(value) => value,
                            unbound => unbound.insert(self.variable(node)?),
                        };
                        let coding = match *value {
                            Value::Numbers(ref exprs) => Coding::Numbers(exprs.len()),
                            // Without an intercept, the first factor's indicators stand in for it.
                            Value::Factor(factor) if std::mem::take(&mut lacks_constant) => {
                                Coding::Indicators(factor)
                            }
                            Value::Factor(factor)
                                if has_margin(term, variable, &side.terms[..index]) =>
                            {
                                Coding::Contrasts(factor)
                            }
                            Value::Factor(factor) => Coding::Indicators(factor),
                        };
                        vec![(
                            Part {
                                labels: self.lag_labels(node)?,
                                ..Part::new(name.clone(), coding)
                            },
                            value.clone(),
                        )]
                    }
                };
                for (part, value) in bound {
                    if let Value::Numbers(exprs) = value {
                        if products.len() * exprs.len() > super::MAX_COLUMNS {
                            return Err(self
                                .formula
                                .error(&node.span, "this term has too many columns"));
                        }
                        let with = |next| products.iter().map(move |so_far| times(so_far, next));
                        products = exprs.iter().flat_map(with).collect();
                    }
                    parts.push(part);
                }
            }
            let name = term
                .iter()
                .map(|&of| side.variables[of].name.as_str())
                .collect::<Vec<_>>()
                .join(":");
            let factors: Vec<usize> =
                parts.iter().filter_map(|part| part.coding.factor()).collect();
            let design = &mut self.design;
            let numbers =
                products.into_iter().map(|of| design.number_with_error(&name, of)).collect();
            let factor = design.frame.cross(&factors);
            design.terms.push(Term { name, role, parts, numbers, factor, columns: 0..0 });
        }
        Ok(())
    }

    fn offset(&mut self, calls: Vec<Node>) -> Result<Option<Expr>> {
        if calls.is_empty() {
            return Ok(None);
        }
        let items = calls.iter().map(|call| Ok((false, self.offset_value(call)?)));
        let items = items.collect::<Result<_>>()?;
        let name =
            calls.iter().map(|call| self.formula.typed(call)).collect::<Vec<_>>().join(" + ");
        let sum = Expr::Sum(items);
        self.design.offset = Some(self.design.frame.number(&name, sum.clone()));
        Ok(Some(sum))
    }

    fn response(&mut self, node: &Node, offset: Option<&Expr>) -> Result<()> {
        let name = self.name_of(node);
        let labels = self.outcome(node)?;
        let is_labels = labels.is_some();
        let expr = match labels {
            Some(labels) => labels,
            None => self.successes(node)?.map_or_else(|| self.number(node), Ok)?,
        };
        if expr.inputs().is_empty() {
            return Err(self.formula.error(&node.span, "the response must come from a column"));
        }
        let design = &mut self.design;
        let number = design.frame.number(&name, expr.clone());
        let is_it = |term: &&Term| {
            term.role != Role::Extra && term.factor.is_none() && term.numbers == [number]
        };
        let others = design.responses.first().map_or(design.terms.len(), |first| first.term);
        if let Some(term) = design.terms[..others].iter().find(is_it) {
            let role = if term.role == Role::Instrument { "an instrument" } else { "a predictor" };
            let error = self.formula.error(&node.span, format!("the response is also {role}"));
            return Err(error.help("remove it from the right-hand side"));
        }
        let term = design.add_extra(&name, offset.into_iter().cloned().fold(expr, Expr::minus));
        design.responses.push(Response { name, number, term, is_labels });
        Ok(())
    }

    fn option_columns(&mut self) -> Result<()> {
        let Roles { weights, counts, by, time, unit, folds, clusters, .. } = self.roles;
        if let Some(name) = weights {
            let weights = self.named_number(name)?;
            self.design.frame.weigh_by(weights);
        }
        self.design.frame.counts = counts.map(|name| self.named_number(name)).transpose()?;
        self.design.time = time.map(|name| self.named_number(name)).transpose()?;
        self.design.folds = folds.map(|name| self.named_factor(name)).transpose()?;
        // The groups and the units are no part of the design, but new rows must name them alike.
        for name in by.into_iter().chain(unit) {
            self.names
                .find_parts(name)?
                .into_iter()
                .try_for_each(|column| self.field(column).map(drop))?;
        }
        self.design.clusters =
            clusters.iter().map(|name| self.named_factor(name)).collect::<Result<_>>()?;
        Ok(())
    }
}

pub(super) fn times(left: &Expr, right: &Expr) -> Expr {
    match left {
        Expr::Constant(1.0) => right.clone(),
        _ => Expr::binary(Operator::Times, left.clone(), right.clone()),
    }
}

/// Whether an earlier term covers what is left of `term` without `variable`. If so, that factor's
/// first level would add nothing, and it is coded by contrasts.
fn has_margin(term: &[usize], variable: usize, earlier: &[Vec<usize>]) -> bool {
    let covers =
        |other: &Vec<usize>| term.iter().all(|part| *part == variable || other.contains(part));
    term.len() == 1 || earlier.iter().any(covers)
}
