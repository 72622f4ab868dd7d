//! From what is wanted to a pass, and from its state to [`Pictures`].

use std::sync::Arc;

use super::effect::{Along, Group, describe, number_of};
use super::findings::{Findings, Inquiry};
use super::normal::Sorted;
use super::pass::{Drawn, Notable, PicturePass, View};
use super::{
    Cloud, Estimate, Extent, Leverage, Picture, Pictures, Point, Relation, Sampling, Variable,
    Wanted, gather, normal,
};
use crate::analysis::check::Check;
use crate::base::{Error, Result, Span, words};
use crate::design::{CONSTANT, Design, Input, Inverse, Label, starts};
use crate::estimate::ModelKind;
use crate::fit::{Fit, Interval, PredictOptions, Residuals};
use crate::loss::Family;
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::{Field, Form, Place, Table};

/// How many straight pieces make a curve.
const PIECES: u32 = 96;

type Axis = (Variable, Extent);

impl Fit {
    /// Gathers pictures from the data that was fitted, in one reading. Many rows with a far
    /// outlier take two.
    pub fn pictures<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        wanted: Wanted<'_>,
    ) -> Result<Pictures> {
        self.pictures_with(&self.options().executor(data), wanted, [None; 2], |_| None)
    }

    /// What the variable `of` does, or each of the `most` that matter most, with its response. A
    /// response has a curve for each level of `within`, or by default of its clearest interaction.
    pub fn findings<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        of: Option<&str>,
        within: Option<&str>,
        most: usize,
    ) -> Result<Findings> {
        let wanted = Wanted { kinds: &[Picture::Response], term: None, most_effects: most };
        Ok(self
            .pictures_with(&self.options().executor(data), wanted, [of, within], |_| None)?
            .findings)
    }

    /// The same with the [`check`](Self::check), in one reading fewer than they take apart.
    pub fn pictures_and_check<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        wanted: Wanted<'_>,
    ) -> Result<(Pictures, Result<Check>)> {
        let (executor, mut check) = (self.options().executor(data), None);
        let pictures = self.pictures_with(&executor, wanted, [None; 2], |pass| {
            // Taking groups' effects from a check's probes gives it rows of its own.
            if check.is_some() || self.design.has_groups() {
                return None;
            }
            let mut drawn = None;
            check = Some(self.judge(&executor, Some((pass, &mut drawn))));
            drawn
        })?;
        Ok((pictures, check.unwrap_or_else(|| self.check(&executor))))
    }

    /// `carry` may run the pass as part of other work.
    fn pictures_with(
        &self,
        executor: &Executor<'_>,
        wanted: Wanted<'_>,
        names: [Option<&str>; 2],
        mut carry: impl FnMut(&PicturePass) -> Option<Drawn>,
    ) -> Result<Pictures> {
        let measured = self.measured(executor)?;
        let plan =
            Plan { fit: self, measured: &measured, wanted, groups: Group::all(self, &measured) };
        let (views, more_effects) = plan.views(!executor.is_remote())?;
        let (sampling, residuals) = (Sampling::of(self.n), Residuals::new(self, &measured));
        let axes: Vec<[Axis; 2]> =
            views.iter().map(|view| plan.axes(view, residuals.rank)).collect();
        let is_small = |view: &View| matches!(view, View::Effect(_)) && views.len() > 1;
        let grids =
            views.iter().zip(&axes).map(|(view, [x, y])| sampling.grid(x.1, y.1, is_small(view)));
        let mut grids: Vec<_> = grids.collect();
        let mut frame = measured.design.frame.clone();
        let inquiry =
            || Inquiry::new(self, executor.source(), &mut frame, names, wanted.most_effects);
        let inquiry = plan.wants(Picture::Response).then(inquiry).transpose()?;
        let binomial = self.generalized.as_ref().filter(|of| of.family == Family::Binomial);
        let Drawn { gathered, quantiles, notable, calibration, sampled, .. } =
            gather(&mut grids, |grids| {
                let pass = PicturePass {
                    residuals: residuals.clone(),
                    plain_spread: self.rmse.filter(|_| !self.has_leverage()).map(|rmse| {
                        rmse * measured.moments.length(CONSTANT) / (self.n as f64).sqrt()
                    }),
                    views: views.clone(),
                    grids: grids.to_vec(),
                    sampling,
                    wants_quantiles: plan.wants(Picture::Qq) || plan.wants(Picture::Histogram),
                    wants_calibration: plan.wants(Picture::Fit) && binomial.is_some(),
                    sampler: inquiry.as_ref().map(|inquiry| inquiry.sampler(self)),
                };
                if let Some(state) = carry(&pass) {
                    return Ok(state);
                }
                let folded = executor.run(&frame, &pass)?;
                self.check_rows(executor, folded.tally.used).map(|()| folded.state)
            })?;

        let located = |row: Notable| (executor.source().locate(row.id), row);
        let [largest, influential]: [Vec<_>; 2] =
            notable.map(|rows| rows.into_iter().map(located).collect());
        let mut pictures = Pictures { more_effects, ..Pictures::default() };
        if let Some(inquiry) = inquiry {
            pictures.findings = inquiry.findings(self, (&measured, &frame), sampled)?;
        }
        let are_trials = binomial.is_some_and(|of| !of.has_sampling_weights);
        pictures.calibration =
            calibration.pools(self.spec.confidence.critical_value(None), are_trials);
        let quantiles = quantiles.sorted();
        pictures.histogram = plan.wants(Picture::Histogram).then(|| quantiles.histogram());
        pictures.qq = plan.wants(Picture::Qq).then(|| qq(&quantiles, &largest));
        for (index, (gathered, [x, y])) in gathered.into_iter().zip(axes).enumerate() {
            let cloud = grids[index].cloud(gathered, x.0, y.0);
            let with = |rows: &[(Place, Notable)]| {
                let notable = rows.iter().map(|(place, row)| (row.places[index], place.clone()));
                Cloud { notable: notable.collect(), ..cloud.clone() }
            };
            match &views[index] {
                View::Fit(_, group) => {
                    pictures.fit = Some(plan.whole(with(&influential), group.as_ref())?)
                }
                View::Residuals => pictures.residuals = Some(with(&largest)),
                View::Time(_) | View::Order(_) => pictures.order = Some(with(&largest)),
                View::Scale => pictures.scale = Some(with(&largest)),
                View::Leverage => {
                    let worst = influential.first().map_or(0.0, |(_, row)| row.score);
                    let (pinned, rank) = (self.n - cloud.rows, residuals.rank);
                    pictures.leverage =
                        Some(Leverage { cloud: with(&influential), worst, pinned, rank })
                }
                View::Effect(group) => pictures.effects.push(plan.effect(cloud, group, &views)),
            }
        }
        Ok(pictures)
    }
}

struct Plan<'a> {
    fit: &'a Fit,
    measured: &'a Measured,
    wanted: Wanted<'a>,
    groups: Vec<Group>,
}

impl Plan<'_> {
    fn design(&self) -> &Design {
        &self.measured.design
    }

    fn wants(&self, kind: Picture) -> bool {
        self.wanted.kinds.contains(&kind) && kind.why_not(self.fit).is_none()
    }

    /// The views, and how many effects are not among them.
    fn views(&self, has_order: bool) -> Result<(Vec<View>, usize)> {
        let response = self.design().responses[0].number;
        let fit = match self.only_group() {
            Some(group) => {
                let column = self.inverse().and_then(|way| number_of(self.design(), way.input));
                View::Fit(column.unwrap_or(response), Some(group.clone()))
            }
            None => View::Fit(response, None),
        };
        let views = [
            (Picture::Fit, fit),
            (Picture::Residuals, View::Residuals),
            (Picture::Scale, View::Scale),
            (Picture::Leverage, View::Leverage),
        ];
        let order = has_order.then(|| View::Order(starts(&self.measured.rows_by_part)));
        let order = self.design().time.map(View::Time).or(order);
        let views = views.into_iter().chain(order.map(|view| (Picture::Order, view)));
        let views = views.filter(|(kind, _)| self.wants(*kind)).map(|(_, view)| view);
        if !self.wants(Picture::Effects) {
            return Ok((views.collect(), 0));
        }
        let effects = match self.wanted.term {
            Some(term) => vec![self.named(term)?],
            None => {
                let mut order: Vec<usize> = (0..self.groups.len()).collect();
                order.sort_by(|&a, &b| self.groups[b].spread.total_cmp(&self.groups[a].spread));
                order.truncate(self.wanted.most_effects);
                order.sort_unstable();
                order.into_iter().map(|index| &self.groups[index]).collect()
            }
        };
        let more = if self.wanted.term.is_some() { 0 } else { self.groups.len() - effects.len() };
        Ok((views.chain(effects.into_iter().cloned().map(View::Effect)).collect(), more))
    }

    fn named(&self, term: &str) -> Result<&Group> {
        let is_it = |group: &&Group| {
            let column = group.axis(self.measured).0.name;
            let mut names = group.name.split(" + ").chain([&*group.name, &column]);
            names.any(|name| name.trim_matches('`') == term.trim_matches('`'))
        };
        self.groups.iter().find(is_it).ok_or_else(|| {
            let names = words::names(self.groups.iter().map(|group| &group.name));
            Error::usage(format!("the model has no term `{term}`"))
                .help(format!("its terms are {names}"))
        })
    }

    /// The predictor, if one column is all that a prediction needs.
    fn only_group(&self) -> Option<&Group> {
        if self.design().has_groups() {
            return None;
        }
        let frame = self.design().for_prediction().frame;
        let is_column = |group: &&Group| match group.along {
            Along::Number(_) => true,
            Along::Factor(factor) => matches!(frame.factors[factor].label, Label::Input(_)),
            Along::Within(_) | Along::Itself => false,
        };
        let is_alone = frame.inputs.len() == 1 && self.groups.len() == 1;
        self.groups.first().filter(|_| is_alone).filter(is_column)
    }

    fn inverse(&self) -> Option<Inverse> {
        Inverse::of_response(self.design())
    }

    fn axes(&self, view: &View, rank: usize) -> [Axis; 2] {
        let (moments, response) = (&self.measured.moments, self.design().response_column());
        let (rows, total) = (self.fit.n as f64, moments.spread(response));
        let noise = self.fit.rmse.unwrap_or(total);
        let signal = total * (1.0 - (noise / total).powi(2)).max(0.0).sqrt();
        let fitted = || {
            let kind = describe(self.measured, self.design().responses[0].number).0.kind;
            let name = format!("fitted {}", self.fit.response);
            let extent = Extent::around(moments.mean(response), signal);
            (Variable { kind, ..Variable::named(name) }, extent)
        };
        let plain = |name: &str, extent| (Variable::named(name), extent);
        let residual = || match self.fit.kind() {
            ModelKind::Generalized(_) => plain("standardised residual", Extent::around(0.0, 1.0)),
            ModelKind::Linear | ModelKind::Mixed => plain("residual", Extent::around(0.0, noise)),
        };
        match view {
            View::Fit(response, group) => [
                group.as_ref().map_or_else(fitted, |group| group.axis(self.measured)),
                describe(self.measured, *response),
            ],
            View::Residuals => [fitted(), residual()],
            View::Time(time) => [describe(self.measured, *time), residual()],
            View::Order(_) => {
                [plain("place among the fitted rows", Extent::between(1.0, rows)), residual()]
            }
            View::Scale => {
                let extent = Extent::between(0.0, 3.2).within(Span { min: 0.0, max: f64::MAX });
                [fitted(), plain("√|standardised residual|", extent)]
            }
            View::Leverage => {
                let mean = (rank as f64 / rows).log10();
                let extent = Extent::between(mean - 1.2, (mean + 2.0).min(1e-6));
                let up = plain("standardised residual", Extent::around(0.0, 1.0));
                [plain("leverage", extent), up]
            }
            View::Effect(group) => [
                group.axis(self.measured),
                plain("effect + residual", Extent::around(0.0, group.spread.hypot(noise))),
            ],
        }
    }

    /// The model's predictions along its one predictor.
    fn whole(&self, cloud: Cloud, group: Option<&Group>) -> Result<Relation> {
        let name = self.fit.formula.clone();
        let Some(group) = group else { return Ok(Relation { name, cloud, ..Relation::default() }) };
        let (places, column) = (places(&cloud), &self.design().frame.inputs[0].name);
        let table = match cloud.x.levels.is_empty() {
            true => Table::new().numbers(column, &places[..]),
            false => Table::new().text(column, &cloud.x.levels),
        };
        // The places are that input's values as the model reads them, whether dates or lags.
        let mut plain = self.fit.clone();
        let input = &mut Arc::make_mut(&mut plain.design).frame.inputs[0];
        input.lag = None;
        if input.form != Form::Labels {
            *input = Input::new(column, Field::default(), Form::Numbers);
        }
        let predict =
            |interval| plain.predict(&table, &PredictOptions { interval, ..Default::default() });
        // A model that gives no such interval has no such band. Nor has a new row a known weight.
        let band = |interval| predict(Some(interval)).ok().and_then(|found| found.interval);
        let new_row = band(Interval::Prediction).filter(|_| self.fit.options().weights.is_none());
        let (bands, values) = ([band(Interval::Mean), new_row], predict(None)?.values);
        let estimate = |(at, (&x, value)): (usize, (&f64, f64))| {
            let [confidence, prediction] =
                bands.each_ref().map(|band| band.as_ref().map(|(low, high)| [low[at], high[at]]));
            Estimate { x, value, confidence, prediction }
        };
        let curve = places.iter().zip(values).enumerate().map(estimate).collect();
        Ok(Relation { name, steps: self.steps(group, &places, false), cloud, curve })
    }

    fn effect(&self, cloud: Cloud, group: &Group, views: &[View]) -> Relation {
        let is_stronger = |view: &View| match view {
            View::Effect(other) => other.along != Along::Itself && other.spread > group.spread,
            _ => false,
        };
        let (places, is_strongest) =
            (places(&cloud), group.along != Along::Itself && !views.iter().any(is_stronger));
        let steps = if is_strongest { self.steps(group, &places, true) } else { Vec::new() };
        Relation { name: group.name.clone(), curve: group.curve(self.fit, &places), cloud, steps }
    }

    /// A group's part at each step of a descent, or with it the whole prediction.
    fn steps(&self, group: &Group, places: &[f64], is_part: bool) -> Vec<Vec<Point>> {
        let design = self.design();
        let trace = self.fit.trace().filter(|trace| trace.is_descent());
        let trace = trace.filter(|_| is_part || design.offset.is_none());
        let inverse = self.inverse().filter(|_| !is_part).unwrap_or_default();
        let curve = |estimates: &Vec<f64>| {
            let slopes = [&[0.0][..design.predictors().start], estimates].concat();
            let constant = if is_part { 0.0 } else { slopes[0] };
            let heights = group.heights(design, places, &slopes, is_part);
            let point = |(&x, height): (&f64, f64)| [x, inverse.apply(constant + height)];
            places.iter().zip(heights).map(point).collect()
        };
        trace.iter().flat_map(|of| &of.points).map(|point| curve(&point.estimates)).collect()
    }
}

/// Where a curve is evaluated: at each level, or in even steps across the cloud.
fn places(cloud: &Cloud) -> Vec<f64> {
    let [[low, high], _] = cloud.extent();
    match cloud.x.levels.len() {
        0 => (0..=PIECES)
            .map(|piece| low + (high - low) * (f64::from(piece) / f64::from(PIECES)))
            .collect(),
        levels => (0..levels).map(|level| level as f64).collect(),
    }
}

fn qq(quantiles: &Sorted, largest: &[(Place, Notable)]) -> Relation {
    let mut cloud = quantiles.cloud();
    let rows = cloud.rows as f64;
    let mut ranks = [0.0, rows + 1.0];
    for (place, row) in largest {
        let side = usize::from(row.standardized > 0.0);
        ranks[side] += [1.0, -1.0][side];
        cloud
            .notable
            .push(([normal::expected(ranks[side], rows), row.standardized], place.clone()));
    }
    let reach = normal::expected(rows, rows);
    let estimate = |piece: u32| {
        let x = reach * (2.0 * f64::from(piece) / f64::from(PIECES) - 1.0);
        let leeway = normal::leeway(x, rows);
        Estimate { x, value: x, confidence: Some([x - leeway, x + leeway]), prediction: None }
    };
    Relation { curve: (0..=PIECES).map(estimate).collect(), cloud, ..Relation::default() }
}
