//! Changes to a formula's text that leave the rest as it was typed.

use std::ops::Range;

use super::{Formula, Node, Operator, Syntax};

impl Formula {
    /// The predictors that are added, not subtracted.
    fn added(&self) -> Vec<&Node> {
        match &self.predictors.syntax {
            Syntax::Sum(items) => items.iter().filter(|of| !of.0).map(|of| &of.1).collect(),
            _ => vec![&self.predictors],
        }
    }

    fn spliced(&self, span: &Range<usize>, new: &str) -> String {
        [&self.text[..span.start], new, &self.text[span.end..]].concat()
    }

    /// The formula with one term in place of another, if that is written out or comes from `.`.
    pub(crate) fn replacing(&self, old: &str, new: &str) -> Option<String> {
        let plain = |text: &str| text.to_lowercase().replace([' ', '`'], "");
        let added = self.added();
        match added.iter().find(|node| plain(self.typed(node)) == plain(old)) {
            Some(node) => Some(self.spliced(&node.span, new)),
            None => self.has_dot().then(|| self.extended(&format!(" - {old} + {new}"))),
        }
    }

    /// A model of the same response with only these predictors.
    pub(crate) fn with_only(&self, predictors: &str) -> String {
        [&self.text[..self.predictors.span.start], predictors].concat()
    }

    /// The formula with more typed after its absorbed effects.
    pub(crate) fn absorbing(&self, more: &str) -> String {
        let end = self.absorbed.as_ref().unwrap_or(&self.predictors).span.end;
        self.spliced(&(end..end), more)
    }

    /// A label as a formula must spell it.
    pub(crate) fn text_of(label: &str) -> String {
        format!("\"{}\"", label.replace('\\', "\\\\").replace('"', "\\\""))
    }

    pub(crate) fn has_dot(&self) -> bool {
        self.added().iter().any(|node| matches!(node.syntax, Syntax::Dot))
    }

    /// The formula with these predictors, and its response rewritten.
    pub(crate) fn with_sides(&self, response: impl Fn(&str) -> String, predictors: &str) -> String {
        let (left, right) = (&self.responses[0].span, &self.predictors.span);
        let (between, after) = (&self.text[left.end..right.start], &self.text[right.end..]);
        [&response(&self.text[left.clone()]), between, predictors, after].concat()
    }

    /// The formula with one more slope in the random term of some groups.
    pub(crate) fn with_random_slope(&self, groups: &str, slope: &str) -> Option<String> {
        self.added().into_iter().find_map(|node| match &node.bare().syntax {
            Syntax::Binary(Operator::Bar | Operator::DoubleBar, varying, own)
                if own.names().join(":").eq_ignore_ascii_case(groups) =>
            {
                Some(self.spliced(&varying.span, &format!("{} + {slope}", self.typed(varying))))
            }
            _ => None,
        })
    }
}
