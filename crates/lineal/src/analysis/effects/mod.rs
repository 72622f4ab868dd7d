//! What each variable does to the response, on average over the fitted rows.
//!
//! The rows are predicted again with a variable set to each of its levels, or differentiated along
//! it. Each average is a function of the coefficients, whose error comes by the delta method.

mod averages;
mod contrasts;
mod plan;
mod sample;
mod variables;

use serde::{Deserialize, Serialize};

pub(crate) use averages::{Average, AveragesPass};
pub(crate) use contrasts::Contrasts;
use plan::Plan;
pub(crate) use plan::Scenario;
pub(crate) use sample::{Kept, Sample, Sampled, Sampler};
pub(crate) use variables::{Value, ValuesPass, Variable, Variables};

use crate::base::{Error, Note, Result, note};
use crate::design::{Expr, Inverse};
use crate::fit::Fit;
use crate::loss::Link;
use crate::pass::Executor;
use crate::source::Kind;

/// Which effects to find.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Effects"))]
pub struct EffectOptions {
    /// Only this variable; again for another
    #[cfg_attr(feature = "clap", arg(long, value_name = "VAR"))]
    pub of: Vec<String>,

    /// Among the rows of each level of this column
    #[cfg_attr(feature = "clap", arg(long, value_name = "VAR"))]
    pub within: Option<String>,

    /// With a variable set to these values, as in 'age = 40, 60'; again for another variable
    #[cfg_attr(feature = "clap", arg(long, value_name = "VALUES"))]
    pub at: Vec<String>,

    /// Compare all the levels with each other, and allow for their number
    #[cfg_attr(feature = "clap", arg(long))]
    pub pairs: bool,

    /// Weigh the levels of the other factors equally
    #[cfg_attr(feature = "clap", arg(long))]
    pub balanced: bool,

    /// As a share of the mean: lift
    #[cfg_attr(feature = "clap", arg(long))]
    pub relative: bool,
}

/// What [`Fit::effects`] gives.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effects {
    /// Slopes, and differences between levels.
    pub effects: Vec<Effect>,
    /// The average prediction with every row set to a level.
    pub means: Vec<Effect>,
    /// The column of the `within` option.
    pub within: Option<String>,
    /// Whether the effects are shares, and not differences.
    pub relative: bool,
    /// If the response is a logarithm: its column, and what turns it into a natural one.
    #[serde(skip)]
    pub logarithm: Option<(String, f64)>,
    /// The fit's, and then its own.
    pub notes: Vec<Note>,
}

/// One slope, difference or mean. What the data cannot determine is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The column.
    pub variable: String,
    /// Its level, unless this is a slope.
    pub level: Option<String>,
    /// The level that a difference is measured from.
    pub versus: Option<String>,
    /// The level of the rows that were averaged.
    pub within: Option<String>,
    /// The values that other variables were set to.
    pub at: Option<String>,
    /// In the response as typed, or in its mean for a generalised model.
    pub estimate: Option<f64>,
    /// The standard error.
    pub std_error: Option<f64>,
    /// The degrees of freedom. `None` for the normal distribution.
    pub df: Option<f64>,
    /// Of the test that an effect is zero. A mean has none.
    pub p_value: Option<f64>,
    /// The lower end of the interval.
    pub conf_low: Option<f64>,
    /// The upper end of the interval.
    pub conf_high: Option<f64>,
    /// For a slope, a round change in the variable that a reader would think of.
    #[serde(skip)]
    pub step: f64,
    /// What the variable holds.
    #[serde(skip)]
    pub kind: Kind,
    /// An effect and the ends of its interval, before any logarithm is undone.
    #[serde(skip)]
    pub as_fitted: [Option<f64>; 3],
}

impl Fit {
    /// What its response is the logarithm of, and what makes that a natural one.
    pub(crate) fn logarithm(&self) -> Option<(String, f64)> {
        let frame = &self.design.frame;
        if let Some(inverse) =
            Inverse::of_response(&self.design).filter(|of| of.apply(f64::MIN) == 0.0)
        {
            return Some((frame.inputs[inverse.input].name.clone(), inverse.exponent()?));
        }
        let Expr::Apply(function, _) = frame.numbers[self.design.responses[0].number].expr else {
            return None;
        };
        Some((self.response.split_once('(')?.1.strip_suffix(')')?.to_owned(), function.ln_base()?))
    }

    /// The average effect of each variable, through all its terms. `data` must be what was fitted.
    ///
    /// ```
    /// let houses = lineal_io::open("sample:houses", &Default::default())?;
    /// let fit = lineal::fit("price ~ ns(area, 4) * central_air", &houses, &Default::default())?;
    /// let found = fit.effects(&houses, &Default::default())?;
    /// assert!(found.effects.iter().map(|effect| &effect.variable).eq(["area", "central_air"]));
    /// # Ok::<(), lineal::Error>(())
    /// ```
    pub fn effects<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        options: &EffectOptions,
    ) -> Result<Effects> {
        let executor = self.options().executor(data);
        let link = self.generalized.as_ref().map_or(Link::Identity, |figures| figures.link);
        if self.design.absorbs() && link != Link::Identity {
            let problem = "the effects of a generalised model depend on its absorbed effects, whose errors are unknown";
            return Err(Error::model(problem)
                .help("read the coefficients as ratios, or write those factors as predictors"));
        }
        let logarithm = self.logarithm().filter(|_| link == Link::Identity);
        if options.relative && logarithm.is_none() && self.design.absorbs() {
            return Err(Error::model(
                "beside absorbed effects there are no means for an effect to be relative to",
            )
            .help("fit the logarithm of the response"));
        }
        let mut frame = self.measured(&executor)?.design.frame.clone();
        let variables = Variables::survey(self, &executor, &mut frame, options)?;
        let plan = Plan::new(self, &variables, options)?;
        let pass = AveragesPass::new(self, &self.design, link).of(&variables, &plan);
        let averages = pass.finish(executor.run(&frame, &pass)?.state);

        let exponent = logarithm.as_ref().map(|(_, exponent)| *exponent);
        let [effects, means] = self.with_inference(|inference| {
            let inference = inference.filter(|_| !self.is_separated());
            Contrasts { fit: self, inference, options, exponent }.all(&variables, &plan, &averages)
        });
        let is_withheld = effects.iter().any(|of| of.as_fitted[0].is_none())
            || means.iter().any(|of| of.estimate.is_none());
        let withheld = is_withheld.then(|| {
            let share = if options.relative { " A share also needs a mean that is clearly positive." } else { "" };
            note!(NoEffect, "What has no estimate rests on combinations that the data lacks, as with an empty cell, or is undefined for some row.{share}")
        });
        let adjusted = (options.pairs && plan.questions.iter().any(|of| of.averages.len() > 2))
            .then(|| match self.has_robust_errors() {
                true => note!(
                    Adjusted,
                    "The pairs of each factor have Holm's p-values and Bonferroni's intervals."
                ),
                false => {
                    note!(Adjusted, "The pairs of each factor have Tukey's p-values and intervals.")
                }
            });
        let notes =
            self.notes.iter().cloned().chain(plan.notes).chain(withheld).chain(adjusted).collect();
        let within = variables.within.map(|within| within.name);
        Ok(Effects { effects, means, within, relative: options.relative, logarithm, notes })
    }
}
