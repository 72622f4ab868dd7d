//! A binomial response given as two labels, or as successes and failures.

use super::values::{Binder, Value};
use super::{Design, Expr, Label, Response};
use crate::base::Result;
use crate::formula::{Node, Operator, Syntax};
use crate::source::Kind;

impl Binder<'_> {
    /// The share of successes in `cbind(won, lost)`, whose rows are weighted by their trials.
    pub fn successes(&mut self, node: &Node) -> Result<Option<Expr>> {
        let Some(("cbind", arguments)) = node.call().filter(|_| self.roles.is_binary) else {
            return Ok(None);
        };
        let ([won, lost], [_]) = (arguments, &self.formula.responses[..]) else {
            let error =
                self.formula.error(&node.span, "expected one pair of successes and failures here");
            return Err(error.help("write cbind(won, lost) ~ x"));
        };
        let [name, other] = [won, lost].map(|of| self.formula.typed(&of.value));
        let won = self.number(&won.value)?;
        let trials = Expr::total([won.clone(), self.number(&lost.value)?]);
        let weights = self.design.frame.number(&format!("{name} + {other}"), trials.clone());
        self.design.frame.weigh_by(weights);
        Ok(Some(Expr::binary(Operator::Divide, won, trials)))
    }

    /// A binomial response, if it is text or a `factor`. Which label counts as 1 is not yet known.
    pub fn outcome(&mut self, node: &Node) -> Result<Option<Expr>> {
        let is_labels = match &node.bare().syntax {
            _ if !self.roles.is_binary => false,
            Syntax::Call(name, _) => matches!(name.as_str(), "factor" | "C"),
            Syntax::Name(_) => self.source.field(self.column(node)?)?.kind == Kind::Text,
            _ => false,
        };
        if !is_labels {
            return Ok(None);
        }
        match self.variable(node.bare())? {
            Value::Factor(at) if let Label::Input(input) = self.design.frame.factors[at].label => {
                if self.design.predictor_terms().any(|term| term.factor == Some(at)) {
                    return Err(self.formula.error(&node.span, "the response is also a predictor"));
                }
                Ok(Some(Expr::Is(input, String::new())))
            }
            _ => Err(self.formula.error(&node.span, "expected a column in factor() here")),
        }
    }
}

impl Design {
    /// The factor whose levels are the response's, if it was bound as labels.
    pub fn outcome_factor(&self) -> Option<usize> {
        let response = &self.frame.numbers[self.responses[0].number];
        let Expr::Is(input, _) = response.expr else { return None };
        let factor = self.frame.factors.iter().rposition(|each| each.label == Label::Input(input));
        factor.filter(|_| self.responses[0].is_labels)
    }

    /// Says which of such a response's labels counts as 1.
    pub fn set_outcome(&mut self, label: &str) {
        let Response { number, is_labels, .. } = self.responses[0];
        if is_labels && let Expr::Is(_, level) = &mut self.frame.numbers[number].expr {
            label.clone_into(level);
        }
    }
}
