//! Each kind of picture, from the library's numbers to a chart.

mod cloud;
mod coefficients;
mod event;
mod explore;
mod response;
mod rows;
mod steps;
mod time;

use lineal::message::option::{AHEAD, KIND, OF, TERM, WINDOW, WITHIN};
use lineal::picture::{Picture, Wanted};
use lineal::{Error, Executor, Fit, Fits, PredictOptions, Result, words};
use serde::{Deserialize, Serialize};

use coefficients::coefficients;
pub(crate) use coefficients::inflation;
pub(crate) use event::event;
pub use explore::{exploration, plot_exploration};
pub(crate) use response::{response, response_caption};
pub(crate) use rows::{binned, diagnostic, whole};
pub(crate) use steps::{loss, path, surface, with_steps};
pub use time::plot_windows;

use crate::document::percent;
use crate::figure::Figure;

/// The most panels in a figure, and the most rows of coefficients.
const MOST_PANELS: usize = 120;
/// The most variables whose responses are drawn together.
const MOST_RESPONSES: usize = 36;

/// What to draw.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct PlotOptions {
    /// Which picture
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t, help_heading = "Picture"))]
    pub kind: Picture,

    /// With `--kind effects`, draw this term alone; with `--kind focus`, follow this one
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", help_heading = "Picture"))]
    pub term: Option<String>,

    /// With `--kind response` or `event`, draw this variable alone
    #[cfg_attr(feature = "clap", arg(long, value_name = "VAR", help_heading = "Picture"))]
    pub of: Option<String>,

    /// With `--kind response`, a line for each level of this column, or each third of a number
    #[cfg_attr(feature = "clap", arg(long, value_name = "VAR", help_heading = "Picture"))]
    pub within: Option<String>,

    /// With `--kind forecast`, how many times to draw after the data ends; 12 by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Picture"))]
    pub ahead: Option<usize>,

    /// A title of your own
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT", help_heading = "Picture"))]
    pub title: Option<String>,
}

impl PlotOptions {
    /// Refuses options that contradict each other.
    pub fn validate(&self) -> Result<()> {
        let misplaced = [
            (self.term.is_some() && self.kind != Picture::Focus, TERM, Picture::Effects),
            (self.of.is_some() && self.kind != Picture::Event, OF, Picture::Response),
            (self.within.is_some(), WITHIN, Picture::Response),
            (self.ahead.is_some(), AHEAD, Picture::Forecast),
        ];
        match misplaced.into_iter().find(|&(is_given, _, kind)| is_given && self.kind != kind) {
            Some((_, option, kind)) => {
                Err(Error::usage(format!("{option} needs {}", KIND.is(kind.name()))))
            }
            None => Ok(()),
        }
    }

    /// The same for a picture of windows, which have only one.
    pub fn validate_for_windows(&self) -> Result<()> {
        match self.kind {
            Picture::Fit | Picture::Rolling => self.validate(),
            _ => {
                Err(Error::usage(format!("{WINDOW} has only one picture, {}", KIND.is("rolling"))))
            }
        }
    }
}

/// One picture of a fit, from the data that it was fitted on.
///
/// ```
/// let data = lineal::Table::new().numbers("x", vec![1.0, 2.0, 3.0, 4.0]).numbers("y", vec![2.0, 4.5, 5.5, 8.0]);
/// let fit = lineal::fit("y ~ x", &data, &Default::default())?;
/// let figure = lineal_view::plot(&fit, &data, &Default::default())?;
/// assert!(figure.svg().contains("y = 0.25 + 1.9 × x"));
/// # Ok::<(), lineal::Error>(())
/// ```
pub fn plot<'a>(fit: &Fit, data: impl Into<Executor<'a>>, options: &PlotOptions) -> Result<Figure> {
    options.validate()?;
    options.kind.require(fit)?;
    let mut figure = figure(fit, &data.into(), options)?;
    match (&options.title, &mut figure.charts[..]) {
        (Some(title), [chart]) if figure.title.is_empty() => chart.title.clone_from(title),
        (Some(title), _) => figure.title.clone_from(title),
        (None, _) => {}
    }
    Ok(figure)
}

fn figure(fit: &Fit, data: &Executor<'_>, options: &PlotOptions) -> Result<Figure> {
    let (kind, term) = (options.kind, options.term.as_deref());
    let pictures =
        || fit.pictures(data, Wanted { kinds: &[kind], term, most_effects: MOST_PANELS });
    let chart = match kind {
        Picture::Coefficients => Some(coefficients(fit, &fit.term_scales(data)?, MOST_PANELS)),
        Picture::Loss => fit.trace().map(loss),
        Picture::Path => fit
            .trace()
            .map(|trace| Ok::<_, Error>(path(trace, &fit.term_scales(data)?)))
            .transpose()?,
        Picture::Surface => Some(surface(fit, &fit.surface(data)?)),
        Picture::Fit => whole(fit, &pictures()?),
        Picture::Focus => {
            let term =
                term.ok_or_else(|| Error::usage(format!("{} needs {TERM}", KIND.is("focus"))))?;
            Some(crate::focus::chart(fit, &fit.focus(data, term)?))
        }
        Picture::Event => Some(event(fit, &fit.event(options.of.as_deref())?)),
        Picture::Response => {
            return responses(fit, data, options.of.as_deref(), options.within.as_deref());
        }
        // An interaction has no part of its own that the choice of a reference does not move.
        Picture::Effects if let Some(parts) = fit.interaction(term) => {
            return responses(
                fit,
                data,
                parts.first().map(String::as_str),
                parts.get(1).map(String::as_str),
            );
        }
        Picture::Forecast => {
            let ahead = options.ahead.unwrap_or(12);
            let (fits, past) = (Fits::from(fit.clone()), ahead.saturating_mul(8).max(60));
            let forecast =
                fits.forecast_with_past(data, ahead, &PredictOptions::default(), past)?;
            return Ok(time::forecast(&forecast));
        }
        Picture::Effects => {
            let pictures = pictures()?;
            return Ok(Figure {
                title: format!("Effects on {}", crate::generalized::left_side(fit)),
                subtitle: effects_caption(fit, pictures.more_effects),
                charts: pictures.effects.iter().map(rows::effect).collect(),
            });
        }
        _ => diagnostic(kind, &pictures()?),
    };
    chart
        .map(Figure::from)
        .ok_or_else(|| Error::model(format!("there is no `{}` picture", kind.name())))
}

/// The response along one variable, or along each.
fn responses(
    fit: &Fit,
    data: &Executor<'_>,
    of: Option<&str>,
    within: Option<&str>,
) -> Result<Figure> {
    let findings = fit.findings(data, of, within, MOST_RESPONSES)?;
    let responses = Vec::from_iter(findings.variables.iter().filter_map(|of| of.response.as_ref()));
    let mut charts = Vec::from_iter(responses.iter().flat_map(|each| response(fit, each)));
    let Some(first) = responses.first().and_then(|of| of.series.first()) else {
        return Err(Error::model("no variable has a response of its own to draw").help(format!(
            "try {} or {}",
            KIND.is("event"),
            KIND.is("coefficients")
        )));
    };
    let along = if responses.len() == 1 { &first.cloud.x.name } else { "each variable" };
    let title = format!("{} by {along}", first.cloud.y.name);
    let subtitle = [Some(response_caption(fit, &findings)), left_out(findings.more)];
    let subtitle = Vec::from_iter(subtitle.into_iter().flatten()).join(" ");
    if let [only] = &mut charts[..] {
        (only.title, only.subtitle) = (title, subtitle);
        return Ok(charts.remove(0).into());
    }

    Ok(Figure { title, subtitle, charts })
}

/// How to read the effects.
fn effects_caption(fit: &Fit, more: usize) -> String {
    let band =
        fit.standard_errors.as_ref().map(|_| format!(", with its {}% interval", percent(fit)));
    let more = left_out(more).map(|sentence| format!(" {sentence}"));
    format!(
        "Solid: each term's part with the others held at their means{}. Dashed: the trend of the rows, which should follow it.{}",
        band.unwrap_or_default(),
        more.unwrap_or_default(),
    )
}

fn left_out(terms: usize) -> Option<String> {
    (terms > 0).then(|| format!("Left out: {}.", words::counted(terms as u64, "smaller term")))
}

#[cfg(test)]
mod tests;
