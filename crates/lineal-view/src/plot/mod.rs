//! Each kind of picture, from the library's numbers to a chart.

mod cloud;
mod coefficients;
mod explore;
mod rows;
mod steps;
mod time;

use lineal::message::option::{AHEAD, KIND, TERM, WINDOW};
use lineal::picture::{Picture, Wanted};
use lineal::{Error, Executor, Fit, Fits, PredictOptions, Result, words};
use serde::{Deserialize, Serialize};

pub(crate) use coefficients::{coefficients, inflation};
pub use explore::{exploration, plot_exploration};
pub(crate) use rows::{binned, diagnostic, effect, fit_chart};
pub(crate) use steps::{loss, path, surface, with_steps};
pub use time::plot_windows;

use crate::document::percent;
use crate::figure::Figure;

/// The most panels in a figure, and the most rows of coefficients.
const MOST_PANELS: usize = 120;

/// What to draw.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct PlotOptions {
    /// Which picture
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t, help_heading = "Picture"))]
    pub kind: Picture,

    /// With `--kind effects`, draw this term alone
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", help_heading = "Picture"))]
    pub term: Option<String>,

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
            (self.term.is_some(), TERM, Picture::Effects),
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
        Picture::Fit => pictures()?.fit.map(|relation| fit_chart(fit, &relation)),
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
                charts: pictures.effects.iter().map(effect).collect(),
            });
        }
        _ => diagnostic(kind, &pictures()?),
    };
    chart
        .map(Figure::from)
        .ok_or_else(|| Error::model(format!("there is no `{}` picture", kind.name())))
}

/// How to read the effects.
pub(crate) fn effects_caption(fit: &Fit, more: usize) -> String {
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
