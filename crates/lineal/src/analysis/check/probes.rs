//! Looks for patterns that the model misses, by offering it squares, logs, products and cubes.

use std::sync::Arc;

use crate::base::{Distribution, Double, Result};
use crate::design::{CONSTANT, Design, Expr, Function, Label, LinearCombination, Sample, Term};
use crate::fit::{Fit, Residuals};
use crate::formula::{Formula, Operator};
use crate::moments::{Basis, Measured, Moments, Regression};
use crate::pass::Executor;
use crate::prepare::measure;
use crate::source::Kind;

/// How many variables get a square, and how many of those a log and a cube.
const SQUARED: usize = 100;
const CURVED: usize = 20;
/// How many variables are multiplied in pairs, when the rows are few and when they are not.
const PAIRED: [usize; 2] = [20, 10];
/// How many variables get a slope for each level of a factor, and how many levels it may have.
const BY_LEVEL: usize = 6;
/// How many such factors are crossed in pairs.
const CROSSED: usize = 4;
/// A probe is entangled if its variance inflation factor is over this.
const ENTANGLED: f64 = 10.0;
/// Over a narrower [`log_range`], such as that of years, a log is as good as straight.
pub(super) const BENT: f64 = 1.25;
const MOST_CHOSEN: usize = 8;
/// How many of the best probes get a robust test.
const TESTED: usize = 4;

/// A term that the model might lack.
#[derive(Clone)]
pub(super) struct Probe {
    /// What the model would be missing, such as "a curve in `x`".
    pub pattern: String,
    /// The term that adds it to a formula.
    pub term: String,
    pub expr: Expr,
    pub curve: Option<Curve>,
    /// Whether the model's columns nearly determine it. A product of two predictors that seldom
    /// vary apart predicts wildly where they do.
    pub is_entangled: bool,
}

impl Probe {
    /// One that bends no single variable.
    pub fn new(pattern: String, term: String, expr: Expr) -> Self {
        Self { pattern, term, expr, curve: None, is_entangled: false }
    }

    fn interaction([a, b]: [&str; 2], term: String, [x, y]: [&Expr; 2]) -> Self {
        let product = Expr::binary(Operator::Times, x.clone(), y.clone());
        Self::new(format!("an interaction of `{a}` and `{b}`"), term, product)
    }
}

/// The variable that a probe bends, as a formula spells things.
#[derive(Clone)]
pub(super) struct Curve {
    pub typed: String,
    pub square: String,
    pub cube: String,
    /// Whether it takes `log1p`, as it has zeros.
    pub is_amount: bool,
    /// The model's term for it, and how many columns that has.
    pub term: String,
    pub columns: usize,
}

#[derive(Default)]
pub(super) struct Probed {
    /// The model's design, with the probes that the lines below use.
    pub design: Design,
    /// The residuals for the other checks to use, so that a missed curve is not blamed on them.
    pub residual: LinearCombination,
    pub sigma: f64,
    /// How many probes were tried.
    pub tried: usize,
    /// The best probes, each as what the model's columns leave of it, with unit length.
    pub best: Vec<(Probe, LinearCombination)>,
    /// The probes that together catch the missed pattern, and its size in noise deviations.
    pub chosen: Vec<Probe>,
    pub missed: f64,
    /// The same two for the constant, if the model cannot fit one.
    pub constant: Option<(LinearCombination, f64)>,
}

pub(super) fn probe(
    executor: &Executor<'_>,
    fit: &Fit,
    measured: &Arc<Measured>,
    residuals: &Residuals,
) -> Result<Probed> {
    let Measured { design, moments, .. } = &**measured;
    let response = design.response_column();
    let residual = fit.model.line.subtracted_from(response);
    let sigma = residuals.sigma;
    let mut probed = Probed { design: Design::clone(design), residual, sigma, ..Probed::default() };
    if design.is_instrumented() {
        return Ok(probed);
    }
    let own = 0..design.predictors().end;
    if !design.intercept && !design.absorbs() {
        let basis = measured.basis();
        if basis.constant().is_none() {
            let (with, df) =
                (Basis::new(moments, own.clone()).regress(response), residuals.df - 1.0);
            let smaller = with.residual.value() / df.sqrt();
            probed.constant = Some((direction(&basis, CONSTANT, 1.0), missed(sigma, smaller)));
            if smaller > 0.0 {
                (probed.residual, probed.sigma) = (with.line.subtracted_from(response), smaller);
            }
        }
    }

    // A sample would leave most absorbed levels with too few rows.
    let sample = Sample::of(&measured.read_by_part, moments.n).filter(|_| !design.absorbs());
    let mut probes = candidates(measured, PAIRED[usize::from(moments.n > 10_000)]);
    let with_probes = |probes: &[Probe]| {
        let mut design = Design::clone(design);
        probes.iter().for_each(|probe| _ = design.add_extra(&probe.term, probe.expr.clone()));
        design
    };
    let mut screening = with_probes(&probes);
    screening.frame.sample = sample.clone();
    let screened = measure(executor, screening)?;
    let (first, basis) = (design.columns.len(), Basis::new(&screened.moments, own.clone()));
    let error = |column| basis.regress(column).residual.value();
    let Selection { tried, best, chosen } =
        select(&screened.moments, &basis, first..first + probes.len(), response);
    probed.tried = tried;
    for &index in best.iter().chain(&chosen) {
        let length = screened.moments.centered_length(first + index).value();
        probes[index].is_entangled = (length / error(first + index)).powi(2) > ENTANGLED;
    }
    probed.chosen = chosen.iter().map(|&index| probes[index].clone()).collect();

    // Only the few probes that are kept are evaluated from here on.
    let kept: Vec<usize> =
        chosen.iter().chain(best.iter().filter(|index| !chosen.contains(index))).copied().collect();
    let kept_probes: Vec<Probe> = kept.iter().map(|&index| probes[index].clone()).collect();
    probed.design = with_probes(&kept_probes);
    let columns: Vec<usize> = (0..first).chain(kept.iter().map(|index| first + index)).collect();
    let mut moments = screened.moments.only(&columns);
    let absorbed = design.absorbed.parameters.saturating_sub(1) as f64;
    let fit_chosen = |moments: &Moments, basis: &Basis<'_>| {
        let larger = Basis::new(moments, own.clone().chain(first..first + chosen.len()));
        let [without, with] = [basis, &larger].map(|basis| {
            let Regression { line, residual, .. } = basis.regress(response);
            (line, residual.value() / (moments.n as f64 - basis.rank() as f64 - absorbed).sqrt())
        });
        (missed(without.1, with.1), with)
    };
    let mut fitted = (!chosen.is_empty()).then(|| fit_chosen(&moments, &basis.on(&moments)));
    let matters = fitted.as_ref().is_some_and(|of| of.0 >= 0.1);
    let is_summed = !design.clusters.is_empty()
        || design.time.is_some()
        || design.has_groups()
        || fit.options().unit.is_some();
    let basis = if matters && sample.is_some() && is_summed || design.absorbs() {
        // A sample's coefficients leave small errors of their own in the other rows' residuals,
        // which would add up in the totals of clusters or times.
        // Measuring also takes absorbed effects from the probes.
        let whole = measure(executor, probed.design.clone())?;
        (probed.design, moments) = (Arc::unwrap_or_clone(whole.design), whole.moments);
        let basis = Basis::new(&moments, own.clone());
        fitted = fitted.map(|_| fit_chosen(&moments, &basis));
        basis
    } else {
        basis.on(&moments)
    };
    probed.design.lay_out()?;
    if let Some((size, (line, sigma))) = fitted {
        probed.missed = size;
        if matters && sigma > 0.0 {
            (probed.residual, probed.sigma) = (line.subtracted_from(response), sigma);
        }
    }
    let growth = (fit.n as f64 / moments.n as f64).sqrt();
    let is_best = |(position, _): &(usize, Probe)| best.contains(&kept[*position]);
    let tested = kept_probes.into_iter().enumerate().filter(is_best);
    probed.best = tested
        .map(|(position, probe)| (probe, direction(&basis, first + position, growth)))
        .collect();
    Ok(probed)
}

/// The size of what a larger model catches, in standard deviations of what it leaves.
fn missed(sigma: f64, smaller_sigma: f64) -> f64 {
    ((sigma / smaller_sigma).powi(2) - 1.0).max(0.0).sqrt()
}

/// What a basis leaves of a column, scaled to unit length over rows that make it `growth` longer.
fn direction(basis: &Basis<'_>, column: usize, growth: f64) -> LinearCombination {
    let regression = basis.regress(column);
    let mut line = regression.line.subtracted_from(column);
    line.slopes.iter_mut().for_each(|slope| *slope /= regression.residual.value() * growth);
    line
}

/// A predictor that can be curved or multiplied.
struct Variable {
    /// As a formula would write it.
    typed: String,
    /// The same for a power or a product, which far from zero would be aliased unless centred.
    centered: String,
    name: String,
    /// Its term as a formula spells it, and how many columns that has.
    term: (String, usize),
    expr: Expr,
    /// The same, standardised, so that its powers are not nearly collinear with it.
    standard: Expr,
    /// Whether it is positive, and not a log already.
    takes_log: bool,
    /// Whether it runs from zero to so much that one more makes little difference to its log.
    is_amount: bool,
}

fn variables(measured: &Measured) -> Vec<Variable> {
    let Measured { design, moments, spans, .. } = measured;
    let numbers = &design.frame.numbers;
    let variable = |term: &Term| {
        // The first number with this expression is the one that keeps any absorbed effects.
        let mut number = numbers.iter().position(|of| of.expr == numbers[term.numbers[0]].expr)?;
        let mut is_basis = term.numbers.len() > 1;
        if let Expr::Learned { of, family, .. } = &numbers[number].expr
            && design.frame.learned[*family].inverse().is_none()
        {
            is_basis = true;
            number = numbers.iter().position(|inner| inner.expr == **of)?;
        }
        let (expr, span) = (numbers[number].expr.clone(), spans[number]);
        let input = |input: usize| &design.frame.inputs[input].name;
        let (name, typed) = match expr {
            Expr::Power(..) => return None,
            Expr::Input(at) => (input(at).clone(), Formula::quote(input(at))),
            _ if is_basis => return None,
            _ if term.name.ends_with(')') => (term.name.clone(), term.name.clone()),
            _ => (term.name.clone(), format!("({})", term.name)),
        };
        let is_own = number == term.numbers[0];
        let center = if is_own { moments.mean(term.columns.start) } else { span.middle() };
        let moved = expr.clone().minus(Expr::Constant(center));
        let standard = Expr::binary(Operator::Times, moved, Expr::Constant(span.radius().recip()));
        let is_far = span.radius() < 0.01 * span.magnitude();
        let centered = if is_far { format!("center({typed})") } else { typed.clone() };
        let logs = [Function::Log, Function::Log2, Function::Log10, Function::Log1p];
        let takes_log = span.min > 0.0 && !matches!(expr, Expr::Apply(of, _) if logs.contains(&of));
        let term = (design.typed(term), term.columns.len());
        let is_amount = span.min == 0.0 && span.max >= 50.0 && matches!(expr, Expr::Input(_));
        let variable =
            Variable { centered, typed, name, term, takes_log, is_amount, expr, standard };
        span.radius().is_normal().then_some(variable)
    };
    let simple = design
        .predictor_terms()
        .filter(|term| matches!(&term.parts[..], [part] if part.coding.factor().is_none()));
    simple.filter_map(variable).take(SQUARED).collect()
}

pub(super) fn candidates(measured: &Measured, paired: usize) -> Vec<Probe> {
    let variables = variables(measured);
    let times = |a: &Expr, b: &Expr| Expr::binary(Operator::Times, a.clone(), b.clone());
    let power = |variable: &Variable, exponent: u32| {
        format!("I({}^{exponent})", operand(&variable.centered))
    };
    let curve = |variable: &Variable, own: String, expr| {
        let (typed, (term, columns)) = (variable.typed.clone(), variable.term.clone());
        let ([square, cube], is_amount) =
            ([2, 3].map(|of| power(variable, of)), variable.is_amount);
        let curve = Some(Curve { typed, square, cube, is_amount, term, columns });
        Probe { curve, ..Probe::new(format!("a curve in `{}`", variable.name), own, expr) }
    };
    let mut probes = Vec::new();
    for (index, each) in variables.iter().enumerate() {
        let square = times(&each.standard, &each.standard);
        probes.push(curve(each, power(each, 2), square.clone()));
        if index < CURVED {
            let log = Expr::Apply(Function::Log, each.expr.clone().into());
            probes.extend(each.takes_log.then(|| curve(each, log_of(&each.typed), log)));
            let log1p = Expr::Apply(Function::Log1p, each.expr.clone().into());
            let term = || format!("log1p({})", each.typed);
            probes.extend(each.is_amount.then(|| curve(each, term(), log1p)));
            let cube = times(&square, &each.standard);
            probes.push(curve(each, power(each, 3), cube));
        }
        probes.extend(variables[..index].iter().filter(|_| index < paired).map(|earlier| {
            let term = format!("{}:{}", earlier.centered, each.centered);
            Probe::interaction(
                [&earlier.name, &each.name],
                term,
                [&earlier.standard, &each.standard],
            )
        }));
    }
    probes.extend(by_level(&measured.design, &variables[..variables.len().min(BY_LEVEL)]));
    probes
}

/// A number's greatest value over its least, or 0 if it has no log in some row.
pub(super) fn log_range(measured: &Measured, expr: &Expr) -> f64 {
    let frame = &measured.design.frame;
    // The first number with this expression is the one that keeps any absorbed effects.
    let number = frame.numbers.iter().position(|of| of.expr == *expr);
    let span = number.filter(|&at| frame.kind_of(at) == Kind::Number).map(|at| measured.spans[at]);
    span.filter(|span| span.min > 0.0).map_or(0.0, |span| span.max / span.min)
}

/// A term as arithmetic takes it, which needs no `I`.
fn operand(typed: &str) -> &str {
    typed.strip_prefix('I').filter(|rest| rest.starts_with('(')).unwrap_or(typed)
}

pub(super) fn log_of(typed: &str) -> String {
    match operand(typed) {
        bracketed if bracketed != typed => format!("log{bracketed}"),
        _ => format!("log({typed})"),
    }
}

/// For the first few small factors, each level times each variable and each level of the others.
fn by_level(design: &Design, variables: &[Variable]) -> Vec<Probe> {
    let small = design.predictor_terms().filter(|term| term.parts.len() == 1).filter_map(|term| {
        let (factor, frame) = (term.factor?, &design.frame);
        let Label::Input(input) = frame.factors[factor].label else { return None };
        let levels = Some(frame.levels(factor)).filter(|levels| levels.len() <= BY_LEVEL)?;
        // With two levels, one says all.
        let names = levels.names().skip(usize::from(levels.len() == 2));
        Some((term, Vec::from_iter(names.map(|level| Expr::Is(input, level.to_owned())))))
    });
    let (small, mut probes) = (Vec::from_iter(small.take(CROSSED)), Vec::new());
    for (index, (term, levels)) in small.iter().enumerate() {
        let sloped = variables.iter().filter(|_| index < 2);
        let sloped = sloped.map(|of| (&of.name, of.typed.clone(), &of.standard));
        let crossed = small[..index].iter().flat_map(|(earlier, levels)| {
            levels.iter().map(|level| (&earlier.name, design.typed(earlier), level))
        });
        for (name, typed, expr) in sloped.chain(crossed) {
            let both = format!("{typed}:{}", design.typed(term));
            let probe = |level| Probe::interaction([name, &term.name], both.clone(), [level, expr]);
            probes.extend(levels.iter().map(probe));
        }
    }
    probes
}

/// Positions among the probes.
struct Selection {
    tried: usize,
    /// Those that help most alone.
    best: Vec<usize>,
    /// Those that forward selection takes, in order.
    chosen: Vec<usize>,
}

fn select(
    moments: &Moments,
    basis: &Basis<'_>,
    probes: std::ops::Range<usize>,
    response: usize,
) -> Selection {
    let (count, columns): (usize, Vec<usize>) = (probes.len(), probes.chain([response]).collect());
    let left = basis.partialled(&columns);
    let mut squares: Vec<Double> = (0..=count).map(|index| left(index, index)).collect();
    let mut with_response: Vec<Double> = (0..=count).map(|index| left(index, count)).collect();
    let floor = |&column: &usize| {
        let rounding = 1e-13 * moments.size(column) * moments.shifts[column].scale;
        (1e-18 * moments.get(column, column).value()).max(rounding * rounding)
    };
    let floors: Vec<f64> = columns.iter().map(floor).collect();
    let ranked = |squares: &[Double], with_response: &[Double]| {
        let open = (0..count).filter(|&index| squares[index].value() > floors[index]);
        let gain = |at: usize| with_response[at] / squares[at] * with_response[at] / squares[count];
        let mut gains: Vec<_> = open.map(|index| (index, gain(index).value())).collect();
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        gains
    };
    let alone = ranked(&squares, &with_response);
    let (tried, mut chosen, mut steps) = (alone.len(), Vec::new(), Vec::<Vec<Double>>::new());
    while let Some(&(next, share)) =
        ranked(&squares, &with_response).first().filter(|_| chosen.len() < MOST_CHOSEN)
    {
        let df = moments.n as f64 - (basis.rank() + chosen.len() + 1) as f64;
        let p_value = Distribution::F(1.0, df).upper_tail(df * share / (1.0 - share).max(0.0));
        if df < 2.0 || p_value * tried as f64 > 0.1 || squares[count].value() <= floors[count] {
            break;
        }
        let earlier =
            |index: usize| steps.iter().map(|step| step[next] * step[index]).sum::<Double>();
        let step: Vec<Double> = (0..=count)
            .map(|index| (left(next, index) - earlier(index)) / squares[next].sqrt())
            .collect();
        for index in 0..=count {
            squares[index] += -step[index] * step[index];
            with_response[index] += -step[index] * step[count];
        }
        chosen.push(next);
        steps.push(step);
    }
    let best = alone.into_iter().take(TESTED).map(|(index, _)| index).collect();
    Selection { tried, best, chosen }
}
