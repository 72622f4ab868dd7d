//! Model files: versioned JSON that holds no rows.

use serde::{Deserialize, Serialize};

use super::fit::Model;
use super::{Fit, Summary};
use crate::design::{Line, SavedDesign};
use crate::{Error, Options, Result};

const FORMAT: &str = "lineal model";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u32,
    summary: Summary,
    options: Options,
    design: SavedDesign,
    model: Model,
}

impl Fit {
    /// The text of a model file. Loaded again, it predicts bit for bit as this fit does.
    pub fn to_json(&self) -> Result<String> {
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            summary: self.summary.clone(),
            options: self.options.clone(),
            design: SavedDesign::new(&self.design),
            model: self.model.clone(),
        };
        serde_json::to_string(&file)
            .map_err(|error| Error::model(format!("cannot save the model: {error}")))
    }

    /// Loads the text of a model file.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        let text = text.as_ref();
        let damaged = |why: &str| {
            Error::model(format!("this is not a whole lineal model: {why}"))
                .help("make one with `lineal fit ... --save MODEL.json`")
        };
        let header: Header =
            serde_json::from_slice(text).map_err(|error| damaged(&error.to_string()))?;
        if header.format != FORMAT {
            return Err(damaged("it is some other JSON file"));
        }
        if header.version != VERSION {
            let problem = format!(
                "this model has format version {}, and this lineal reads version {VERSION}",
                header.version
            );
            return Err(Error::model(problem).help("upgrade lineal"));
        }
        let file: File =
            serde_json::from_slice(text).map_err(|error| damaged(&error.to_string()))?;
        file.restore().map_err(|error| damaged(&error.problem))
    }
}

impl File {
    fn restore(self) -> Result<Fit> {
        let Self { summary, options, design, model, .. } = self;
        options.validate()?;
        let design = design.restore(&summary.formula.parse()?, &options)?;
        let width = design.predictors().end;
        let line_fits = |line: &Line| line.origin.len() == width && line.slopes.len() == width;
        let covariance = model.covariance.as_ref();
        let mut blinds = model
            .unestimable
            .iter()
            .chain(covariance.and_then(|covariance| covariance.blind.as_ref()));
        let names = design.columns[design.predictors()].iter().map(|column| &column.name);
        let fits = names.eq(summary.coefficients.iter().map(|coefficient| &coefficient.term))
            && line_fits(&model.line)
            && blinds.all(|blind| line_fits(&blind.0))
            && covariance.is_none_or(|covariance| {
                covariance.root.fits(width) && covariance.std_errors.len() == width
            })
            && model.ranges.len() == design.predictor_inputs().count();
        if !fits {
            return Err(Error::model("its numbers do not match its formula"));
        }
        Ok(Fit { summary, options, design: design.into(), model, measured: None, trace: None })
    }
}
