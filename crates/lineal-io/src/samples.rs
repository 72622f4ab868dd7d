//! The built-in data sets.

use lineal::{Error, Result, words};

/// A built-in data set, which [`open`](crate::open) knows as `sample:NAME`.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Sample {
    /// What follows `sample:`.
    pub name: &'static str,
    /// How many rows it has.
    pub rows: u64,
    /// What it holds.
    pub description: &'static str,
    /// A formula to try.
    pub formula: &'static str,
    /// Where it comes from.
    pub credit: &'static str,
    #[serde(skip)]
    csv: &'static [u8],
}

/// The built-in data sets.
pub const SAMPLES: &[Sample] = &[
    Sample {
        name: "houses",
        rows: 2930,
        description: "House sales in Ames, Iowa, with prices in dollars and areas in square feet.",
        formula: "price ~ area + year_built + central_air",
        credit: "De Cock (2011), Journal of Statistics Education 19(3); nine columns, renamed, \
                 from the R package modeldata (MIT).",
        csv: include_bytes!("../samples/houses.csv"),
    },
    Sample {
        name: "boston",
        rows: 506,
        description: "Boston census tracts; `target` is the median home value in $1000s, capped at \
                      50. Column `B` turns the share of Black residents into a score that rests on \
                      an unsupported assumption about segregation, which is why scikit-learn \
                      withdrew this data.",
        formula: "target ~ RM + LSTAT",
        credit: "Harrison and Rubinfeld (1978), Journal of Environmental Economics and \
                 Management 5, as in the R package MASS. No licence is stated.",
        csv: include_bytes!("../samples/boston.csv"),
    },
    Sample {
        name: "penguins",
        rows: 344,
        description: "Measurements of three species of penguin, some of them missing.",
        formula: "body_mass_g ~ flipper_length_mm + species",
        credit: "Palmer Station LTER; Gorman, Williams and Fraser (2014), PLoS ONE 9(3). CC0.",
        csv: include_bytes!("../samples/penguins.csv"),
    },
];

pub(crate) fn csv(name: &str) -> Result<&'static [u8]> {
    let found = SAMPLES.iter().find(|sample| sample.name.eq_ignore_ascii_case(name));
    found.map(|sample| sample.csv).ok_or_else(|| {
        let names = words::names(SAMPLES.iter().map(|sample| sample.name));
        Error::data(format!("there is no sample called `{name}`"))
            .help(format!("the samples are {names}"))
    })
}
