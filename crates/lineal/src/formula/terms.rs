//! The algebra of terms: what `a * b - 1` and `(a + b)^2` stand for.

use foldhash::{HashMap, HashSet};

use super::{Formula, Node, Operator, Syntax};
use crate::base::{Error, Result, words};

const MAX_TERMS: usize = 20_000;

/// A column or an expression that takes part in terms.
pub(crate) struct Variable {
    pub name: String,
    pub node: Node,
}

/// One side of a formula, multiplied out.
#[derive(Default)]
pub(crate) struct Terms {
    pub variables: Vec<Variable>,
    /// Each term's variables as typed. Terms of lower degree come first.
    pub terms: Vec<Vec<usize>>,
    pub intercept: bool,
    /// The `offset(...)` calls.
    pub offsets: Vec<Node>,
    /// The `(1 + x | g)` terms, without their brackets.
    pub random: Vec<Node>,
}

/// Multiplies out `side`. `dot` lists the columns that `.` stands for, and `column` gives the
/// position of the column that a name node refers to.
pub(crate) fn expand(
    formula: &Formula,
    side: &Node,
    dot: &dyn Fn() -> Vec<String>,
    column: &dyn Fn(&Node) -> Result<usize>,
) -> Result<Terms> {
    let terms = Terms { intercept: true, ..Terms::default() };
    let mut expander = Expander { formula, dot, column, found: terms, known: HashMap::default() };
    let mut terms = expander.expand(side, Some(false))?.terms;
    terms.sort_by_key(Vec::len);
    Ok(Terms { terms, ..expander.found })
}

/// Terms in order, without repeats: `a:b` and `b:a` are one.
#[derive(Clone, Default)]
struct Set {
    terms: Vec<Vec<usize>>,
    keys: HashSet<Vec<usize>>,
}

fn key(term: &[usize]) -> Vec<usize> {
    let mut key = term.to_vec();
    key.sort_unstable();
    key
}

fn joined(left: &[usize], right: &[usize]) -> Vec<usize> {
    left.iter().chain(right.iter().filter(|variable| !left.contains(variable))).copied().collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Column(usize),
    Expression(String),
}

struct Expander<'a> {
    formula: &'a Formula,
    dot: &'a dyn Fn() -> Vec<String>,
    column: &'a dyn Fn(&Node) -> Result<usize>,
    found: Terms,
    known: HashMap<Identity, usize>,
}

impl Expander<'_> {
    /// `subtracted` is `None` inside a product, where only plain terms make sense.
    fn expand(&mut self, node: &Node, subtracted: Option<bool>) -> Result<Set> {
        let mut set = Set::default();
        match (&node.syntax, subtracted) {
            (&Syntax::Number(number @ (0.0 | 1.0)), Some(minus)) => {
                self.found.intercept = (number == 1.0) != minus
            }
            (Syntax::Number(_), _) => return Err(self.arithmetic(node, "a number is not a term")),
            (Syntax::Dot, _) => {
                for name in (self.dot)() {
                    let term = self.variable(&Node::leaf(Syntax::Name(name), node.span.clone()))?;
                    self.add(&mut set, term, node)?;
                }
            }
            (Syntax::Group(inner), _) => return self.expand(inner, subtracted),
            (Syntax::Sum(items), _) => {
                for (minus, item) in items {
                    let Set { terms, keys } =
                        self.expand(item, subtracted.map(|outer| outer != *minus))?;
                    if *minus {
                        set.terms.retain(|term| !keys.contains(&key(term)));
                        set.keys.retain(|key| !keys.contains(key));
                    } else {
                        terms.into_iter().try_for_each(|term| self.add(&mut set, term, node))?;
                    }
                }
            }
            (Syntax::Call(name, _), Some(false)) if name == "offset" => {
                self.found.offsets.push(node.clone())
            }
            (Syntax::Binary(Operator::Bar | Operator::DoubleBar, ..), Some(false)) => {
                self.found.random.push(node.clone())
            }
            (Syntax::Binary(Operator::Bar | Operator::DoubleBar | Operator::Tilde, ..), _) => {
                return Err(self.formula.error(&node.span, "this cannot be part of a term"));
            }
            (Syntax::Binary(Operator::Power, base, exponent), _) if is_several(base) => {
                return self.power(node, base, exponent);
            }
            (&Syntax::Binary(operator, ref left, ref right), _)
                if matches!(operator, Operator::Colon | Operator::Times | Operator::Divide) =>
            {
                let (left, right) = (self.expand(left, None)?, self.expand(right, None)?);
                return self.product(node, operator, &left, &right);
            }
            (Syntax::Binary(operator, left, right), _)
                if operator.is_logical() && [left, right].iter().any(|side| adds_terms(side)) =>
            {
                let error = self.formula.error(&node.span, "it is not clear what is compared");
                return Err(
                    error.help("put the comparison inside I(): `a + I(b > 0)` or `I(a + b > 0)`")
                );
            }
            _ => {
                let term = self.variable(node)?;
                self.add(&mut set, term, node)?;
            }
        }
        Ok(set)
    }

    fn product(&self, node: &Node, operator: Operator, left: &Set, right: &Set) -> Result<Set> {
        let mut set = if operator == Operator::Colon { Set::default() } else { left.clone() };
        let nest;
        let outer = if operator == Operator::Divide {
            nest = [left.terms.iter().fold(Vec::new(), |all, term| joined(&all, term))];
            &nest[..]
        } else {
            &left.terms
        };
        if outer.len() * right.terms.len() > 50 * MAX_TERMS {
            return Err(self.too_many(node));
        }
        if operator == Operator::Times {
            right.terms.iter().try_for_each(|term| self.add(&mut set, term.clone(), node))?;
        }
        for first in outer {
            right.terms.iter().try_for_each(|of| self.add(&mut set, joined(first, of), node))?;
        }
        Ok(set)
    }

    /// `(a + b + c)^2`: all interactions up to that degree.
    fn power(&mut self, node: &Node, base: &Node, exponent: &Node) -> Result<Set> {
        let terms = self.expand(base, None)?;
        let degree = match exponent.bare().syntax {
            Syntax::Number(degree) if degree >= 1.0 && degree.fract() == 0.0 => degree as usize,
            _ => return Err(self.arithmetic(node, "interactions need a whole degree")),
        };
        if terms.terms.len() < 2
            && matches!(base.bare().syntax, Syntax::Sum(_) | Syntax::Binary(..))
        {
            return Err(self.arithmetic(node, "there is nothing here to interact"));
        }
        let mut set = terms.clone();
        for _ in 1..degree.min(terms.terms.len()) {
            set = self.product(node, Operator::Times, &set, &terms)?;
        }
        Ok(set)
    }

    fn variable(&mut self, node: &Node) -> Result<Vec<usize>> {
        let typed = self.formula.typed(node);
        let (identity, name) = match &node.syntax {
            Syntax::Name(name) => (Identity::Column((self.column)(node)?), name.as_str()),
            _ if typed.contains(['`', '"', '\'']) => {
                (Identity::Expression(typed.to_owned()), typed)
            }
            _ => (Identity::Expression(typed.split_whitespace().collect()), typed),
        };
        let variables = &mut self.found.variables;
        Ok(vec![*self.known.entry(identity).or_insert_with(|| {
            variables.push(Variable { name: name.to_owned(), node: node.clone() });
            variables.len() - 1
        })])
    }

    fn add(&self, set: &mut Set, term: Vec<usize>, node: &Node) -> Result<()> {
        if set.keys.insert(key(&term)) {
            set.terms.push(term);
        }
        if set.terms.len() > MAX_TERMS { Err(self.too_many(node)) } else { Ok(()) }
    }

    fn too_many(&self, node: &Node) -> Error {
        let problem =
            format!("this makes more terms than the limit of {}", words::count(MAX_TERMS as u64));
        self.formula
            .error(&node.span, problem)
            .help("use fewer columns or interactions of lower degree")
    }

    fn arithmetic(&self, node: &Node, problem: &str) -> Error {
        self.formula
            .error(&node.span, problem)
            .help("arithmetic goes inside I(), as in `I(x / 1000)` or `I((x - 5)^2)`")
    }
}

/// Whether a power of this is a set of interactions, not arithmetic.
fn is_several(base: &Node) -> bool {
    match base.bare().syntax {
        Syntax::Binary(operator, ..) => {
            matches!(operator, Operator::Colon | Operator::Times | Operator::Divide)
        }
        Syntax::Dot | Syntax::Sum(_) => true,
        _ => false,
    }
}

fn adds_terms(node: &Node) -> bool {
    matches!(&node.syntax, Syntax::Sum(items) if items.len() > 1)
}
