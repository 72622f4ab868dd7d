//! Model files: versioned JSON that holds no rows.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::effects::GroupEffects;
use super::saved_line::SavedLine;
use super::{Fit, Fits, Model, Overview, Summary, Working};
use crate::base::{Error, Result, SAVE};
use crate::design::{Design, LinearCombination, MOST_JOINT, SavedDesign};
use crate::estimate::ModelKind;
use crate::spec::{Options, Spec};

const FORMAT: &str = "lineal model";
const VERSION: u32 = 2;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
    overview: Option<serde::de::IgnoredAny>,
}

/// A file of one fit.
#[derive(Serialize, Deserialize)]
struct File<'a> {
    format: String,
    version: u32,
    summary: Cow<'a, Summary>,
    options: Cow<'a, Options>,
    design: SavedDesign,
    model: Model<SavedLine>,
}

/// A file of several fits. Those with one design share it.
#[derive(Serialize, Deserialize)]
struct Several<'a> {
    format: String,
    version: u32,
    overview: Cow<'a, Overview>,
    options: Cow<'a, Options>,
    designs: Vec<SavedDesign>,
    fits: Vec<Member<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Member<'a> {
    summary: Cow<'a, Summary>,
    design: usize,
    model: Model<SavedLine>,
}

fn written(file: &impl Serialize) -> Result<String> {
    serde_json::to_string(file)
        .map_err(|error| Error::model(format!("cannot save the model: {error}")))
}

fn damaged(why: &str) -> Error {
    Error::model(format!("this is not a whole lineal model: {why}"))
        .help(format!("make one with `lineal fit ... {}`", SAVE.is("MODEL.json")))
}

fn parsed<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T> {
    serde_json::from_slice(text).map_err(|error| damaged(&error.to_string()))
}

impl Fits {
    /// The text of a model file. Loaded again, it predicts bit for bit as these fits do.
    pub fn to_json(&self) -> Result<String> {
        let Some(overview) = &self.overview else { return self[0].to_json() };
        let (mut designs, mut places) = (Vec::new(), HashMap::default());
        let mut fits = Vec::with_capacity(self.len());
        // A design names every response, so one for each of many would be most of the file.
        let is_shared = self.responses() > MOST_JOINT && self[0].spec.shares_moments();
        let sharing = if is_shared { self.responses() } else { 1 };
        for (index, fit) in self.iter().enumerate() {
            // Responses that are fitted from one set of moments have learned the same.
            let first = &self[index - index % sharing];
            let design = *places.entry(Arc::as_ptr(&first.design)).or_insert_with(|| {
                designs.push(SavedDesign::new(&fit.design));
                designs.len() - 1
            });
            let (summary, model) = (Cow::Borrowed(&fit.summary), fit.saved_model());
            fits.push(Member { summary, design, model });
        }
        let (overview, options) = (Cow::Borrowed(overview), Cow::Borrowed(self[0].options()));
        let (format, version) = (FORMAT.to_owned(), VERSION);
        written(&Several { format, version, overview, options, designs, fits })
    }

    /// Loads the text of a model file, of one fit or of several.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        let text = text.as_ref();
        // Editors on Windows add a byte-order mark.
        let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text);
        let header: Header = parsed(text)?;
        if header.format != FORMAT {
            return Err(damaged("it is some other JSON file"));
        }
        if !(1..=VERSION).contains(&header.version) {
            let problem = format!(
                "this model has format version {}, and this lineal reads up to version {VERSION}",
                header.version
            );
            return Err(Error::model(problem).help("upgrade lineal"));
        }
        match header.overview {
            Some(_) => parsed::<Several<'_>>(text)?.restore(),
            None => parsed::<File<'_>>(text)?.restore().map(Self::from),
        }
        .map_err(|error| damaged(error.problem.unspelled()))
    }
}

impl File<'_> {
    fn restore(self) -> Result<Fit> {
        let Self { version, summary, options, mut design, model, .. } = self;
        options.validate()?;
        if version == 1 {
            let groups = summary.group.as_deref().into_iter();
            SavedDesign::migrate(std::slice::from_mut(&mut design), options.by.as_deref(), groups);
        }
        let formula = summary.formula.parse()?;
        let design = design_of(&design.restore(&formula, options.roles())?.into(), &summary)?;
        Fit::restored(summary.into_owned(), Spec::new(&options, &formula, &design)?, design, model)
    }
}

impl Several<'_> {
    fn restore(self) -> Result<Fits> {
        let Self { version, overview, options, mut designs, fits: members, .. } = self;
        options.validate()?;
        if version == 1 {
            let groups = members.iter().filter_map(|member| member.summary.group.as_deref());
            SavedDesign::migrate(&mut designs, overview.by.as_deref(), groups);
        }
        let (formula, responses) = (overview.formula.parse()?, &overview.responses);
        let mismatch = || Error::model("its fits do not match its formula");
        let (mut unused, mut designs) = (designs.into_iter(), Vec::<Arc<Design>>::new());
        let mut fits = Vec::<Fit>::with_capacity(members.len());
        for Member { summary, design, model } in members {
            if design == designs.len() {
                let saved = unused.next().ok_or_else(mismatch)?;
                designs.push(saved.restore(&formula, options.roles())?.into());
            }
            let design = design_of(designs.get(design).ok_or_else(mismatch)?, &summary)?;
            let shared = fits.first().map(|first| Ok(first.spec.clone()));
            let spec = shared.unwrap_or_else(|| Spec::new(&options, &formula, &design))?;
            fits.push(Fit::restored(summary.into_owned(), spec, design, model)?);
        }
        let mut seen = foldhash::HashSet::default();
        let is_whole = |group: &[Fit]| {
            let name = &group[0].group;
            group.iter().map(|fit| &fit.response).eq(responses)
                && group.iter().all(|fit| fit.group == *name && fit.formula == overview.formula)
                && name.is_some() == overview.by.is_some()
                && seen.insert(name.clone())
        };
        let is_square = |table: &Vec<Vec<Option<f64>>>| {
            table.iter().map(Vec::len).eq(responses.iter().map(|_| responses.len()))
        };
        let are_square = (overview.multivariate.iter())
            .flat_map(|joint| [&joint.residual_covariance, &joint.residual_correlation])
            .all(is_square);
        if fits.is_empty() || !fits.chunks(responses.len().max(1)).all(is_whole) || !are_square {
            return Err(mismatch());
        }
        Ok(Fits { fits, overview: Some(overview.into_owned()) })
    }
}

/// The design, as a model of the summary's response.
fn design_of(whole: &Arc<Design>, summary: &Summary) -> Result<Arc<Design>> {
    let Some(response) = whole.responses.iter().position(|of| of.name == summary.response) else {
        return Err(Error::model("its response is not in its formula"));
    };
    if whole.responses.len() == 1 && summary.outcome().is_none() {
        return Ok(whole.clone());
    }
    let mut design = whole.of_response(response);
    summary.outcome().into_iter().for_each(|label| design.set_outcome(label));
    Ok(design.into())
}

impl Fit {
    /// The text of a model file. Loaded again, it predicts bit for bit as this fit does.
    pub fn to_json(&self) -> Result<String> {
        let (summary, options) = (Cow::Borrowed(&self.summary), Cow::Borrowed(self.options()));
        let (design, model) = (SavedDesign::new(&self.design), self.saved_model());
        let (format, version) = (FORMAT.to_owned(), VERSION);
        written(&File { format, version, summary, options, design, model })
    }

    /// Loads the text of a file of one model. [`Fits::from_json`] loads any model file.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        match Fits::from_json(text)? {
            Fits { mut fits, overview: None } => Ok(fits.remove(0)),
            _ => Err(Error::model("this file holds several models, but one is needed here")
                .help("load it with `lineal::Fits::from_json`")),
        }
    }

    fn saved_model(&self) -> Model<SavedLine> {
        let line = SavedLine::new(&self.model.line, &self.design, &self.coefficients);
        self.model.clone().with_line(line)
    }

    fn restored(
        mut summary: Summary,
        spec: Arc<Spec>,
        design: Arc<Design>,
        model: Model<SavedLine>,
    ) -> Result<Self> {
        let line = model.line.restore(&design, &summary)?;
        let mut model = model.with_line(line);
        let width = design.predictors().end;
        let line_fits =
            |line: &LinearCombination| line.origin.len() == width && line.slopes.len() == width;
        let covariance = model.covariance.as_ref();
        let mut probes =
            model.unestimable.iter().chain(covariance.iter().flat_map(|of| &of.unknown));
        let names = design.columns[design.predictors()].iter().map(|column| &column.name);
        let fits = names.eq(summary.coefficients.iter().map(|coefficient| &coefficient.term))
            && probes.all(|probe| line_fits(&probe.0))
            && covariance.is_none_or(|covariance| {
                covariance.root.fits(width) && covariance.std_errors.len() == width
            })
            && model.whitener.as_ref().is_none_or(|root| root.fits(width))
            && (model.term_means.iter()).all(|of| of.len() == design.predictor_terms().count())
            && model.ranges.len() == design.predictor_inputs().count()
            && match spec.profile.kind {
                ModelKind::Generalized(_) => summary.generalized.is_some(),
                ModelKind::Linear | ModelKind::Mixed => summary.generalized.is_none(),
            };
        // A file holds nothing twice.
        let has_own_dfs = summary.has_own_dfs();
        for (each, column) in summary.coefficients.iter_mut().zip(design.predictors()) {
            each.joints.clone_from(&design.columns[column].joints);
            if let Some(covariance) = &mut model.covariance {
                if has_own_dfs {
                    covariance.own_dfs.resize(width, None);
                    covariance.own_dfs[column] = each.df;
                } else if each.std_error.is_some() {
                    each.df = covariance.df;
                }
            }
        }
        let fit = Fit { summary, spec, design, model, working: Working::default() };
        if !fits || !GroupEffects::are_whole(&fit) {
            return Err(Error::model("its numbers do not match its formula"));
        }
        Ok(fit)
    }
}
