//! Which averages the options ask for, and the settings of the variables that give them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::EffectOptions;
use super::variables::{Value, Variable, Variables};
use crate::base::{AT, BALANCED, Error, Note, OF, PAIRS, Result, WITHIN, note, words};
use crate::fit::Fit;

/// Each costs about as much as predicting every row.
const MOST_SCENARIOS: usize = 5_000;
const MOST_SUMS: usize = 20_000_000;
const MOST_PAIRED: usize = 50;

/// Some variables, each with a value.
type Setting = Vec<(usize, Value)>;

/// The rows with some inputs set, and the averages to which they add.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Scenario {
    pub setting: Vec<(usize, Value)>,
    /// Each with the input along which it is a slope, unless it is a mean.
    pub averages: Vec<(usize, Option<usize>)>,
}

/// One variable at one setting of others.
pub(crate) struct Question {
    pub variable: usize,
    pub at: Option<String>,
    /// The mean at each level; or the slope, and then the mean if it is needed.
    pub averages: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub scenarios: Vec<Scenario>,
    pub averages: usize,
    pub questions: Vec<Question>,
    pub notes: Vec<Note>,
    /// The position of each scenario, by the labels that it sets.
    known: BTreeMap<Vec<(usize, String)>, usize>,
}

fn too_many() -> Error {
    Error::usage(format!(
        "these effects need too many averages: the limit is {} settings of the variables",
        words::count(MOST_SCENARIOS as u64)
    ))
    .help(format!("choose variables with {OF}, or ask for less with {AT}, {WITHIN} and {BALANCED}"))
}

/// Each of some settings with each value of one more variable.
fn crossed(settings: Vec<Setting>, (variable, values): (usize, &[Value])) -> Result<Vec<Setting>> {
    if settings.len() * values.len() > MOST_SCENARIOS {
        return Err(too_many());
    }
    let with =
        |setting: &Setting, value: &Value| [&setting[..], &[(variable, value.clone())]].concat();
    Ok(settings
        .iter()
        .flat_map(|setting| values.iter().map(|value| with(setting, value)))
        .collect())
}

fn chosen_settings(variables: &Variables, at: &[String]) -> Result<Vec<Setting>> {
    at.iter().try_fold(vec![Vec::new()], |settings, text| {
        let (name, values) = text.split_once('=').ok_or_else(|| {
            Error::usage(format!("{AT} needs a variable and its values"))
                .help(format!("write {}", AT.quoted("age = 40, 60")))
        })?;
        let variable = variables.find(name)?;
        let own = &variables.all[variable];
        if own.is_absorbed || settings[0].iter().any(|(other, _)| *other == variable) {
            return Err(Error::usage(format!(
                "{AT} cannot set `{}`, which is absorbed or set already",
                own.name
            )));
        }
        // A level may hold a comma.
        let values = own
            .read(values)
            .map(|one| vec![one])
            .or_else(|_| values.split(',').map(|typed| own.read(typed)).collect())?;
        crossed(settings, (variable, &values))
    })
}

impl Plan {
    pub fn new(fit: &Fit, variables: &Variables, options: &EffectOptions) -> Result<Self> {
        let (mut plan, settings) = (Self::default(), chosen_settings(variables, &options.at)?);
        let is_fixed = |at: usize| {
            settings[0].iter().any(|(other, _)| *other == at)
                || variables.within.iter().any(|within| within.name == variables.all[at].name)
        };
        let asked: Vec<usize> =
            options.of.iter().map(|name| variables.find(name)).collect::<Result<_>>()?;
        let is_asked = |&at: &usize| {
            asked.contains(&at) || asked.is_empty() && !variables.all[at].is_only_offset
        };
        let outside = settings.iter().flatten().find(|(at, value)| {
            let Variable { levels, span, .. } = &variables.all[*at];
            levels.is_empty() && !(span.min..=span.max).contains(&value.number)
        });
        plan.notes.extend(outside.map(|(at, value)| {
            note!(
                OutsideRange,
                "`{}` = {} lies outside the range that was fitted.",
                variables.all[*at].name,
                value.label
            )
        }));
        let mut order = Vec::from_iter((0..variables.all.len()).filter(is_asked));
        order.sort_by_key(|at| asked.iter().position(|other| other == at));
        for at in order {
            let variable @ Variable { name, levels, .. } = &variables.all[at];
            if let Some(reason) = why_not(variable, is_fixed(at), options) {
                if !options.of.is_empty() {
                    return Err(Error::usage(format!(
                        "`{name}` has no effect to give, as {reason}"
                    )));
                }
                plan.notes.extend(
                    (!is_fixed(at)).then(|| note!(NoEffect, "`{name}` is left out, as {reason}.")),
                );
                continue;
            }
            plan.notes.extend((variable.has_jumps && levels.is_empty()).then(|| {
                note!(Jumps, "The slope of `{name}` leaves out any jumps, as at a threshold or between seasons.")
            }));
            let others = variables.all.iter().enumerate().filter(|&(other, of)| {
                options.balanced
                    && other != at
                    && !is_fixed(other)
                    && !of.is_absorbed
                    && !of.levels.is_empty()
            });
            for setting in &settings {
                let cells =
                    others.clone().try_fold(vec![setting.clone()], |so_far, (other, of)| {
                        crossed(so_far, (other, &of.levels))
                    })?;
                let averages = match &levels[..] {
                    [] => [variable.slope, None][..1 + usize::from(options.relative)]
                        .iter()
                        .map(|&slope| plan.average(variables, &cells, slope))
                        .collect(),
                    _ => levels
                        .chunks(1)
                        .map(|level| {
                            plan.average(variables, &crossed(cells.clone(), (at, level))?, None)
                        })
                        .collect::<Result<_>>(),
                };
                let label = |(other, value): &(usize, Value)| {
                    format!("{} = {}", variables.all[*other].name, value.label)
                };
                let at_label = (!setting.is_empty())
                    .then(|| Vec::from_iter(setting.iter().map(label)).join(", "));
                plan.questions.push(Question { variable: at, at: at_label, averages: averages? });
            }
        }
        let groups = variables.within.as_ref().map_or(1, |within| within.levels.len());
        match plan.averages * groups * fit.model.line.slopes.len() {
            0 => Err(Error::model("the model has no variable with an effect to give")
                .help("its coefficients say all that it can")),
            1..=MOST_SUMS => Ok(plan),
            _ => Err(too_many()),
        }
    }

    /// A new average, over the rows at each of some settings.
    fn average(
        &mut self,
        variables: &Variables,
        settings: &[Setting],
        slope: Option<usize>,
    ) -> Result<usize> {
        for setting in settings {
            let mut labels = Vec::from_iter(
                setting.iter().map(|(variable, value)| (*variable, value.label.clone())),
            );
            labels.sort_unstable();
            let position = *self.known.entry(labels).or_insert(self.scenarios.len());
            if position == self.scenarios.len() {
                let inputs = setting.iter().flat_map(|(at, value)| {
                    variables.all[*at].inputs.iter().map(|&input| (input, value.clone()))
                });
                self.scenarios.push(Scenario { setting: inputs.collect(), averages: Vec::new() });
            }
            self.scenarios[position].averages.push((self.averages, slope));
        }
        self.averages += 1;
        if self.scenarios.len() > MOST_SCENARIOS { Err(too_many()) } else { Ok(self.averages - 1) }
    }
}

fn why_not(variable: &Variable, is_fixed: bool, options: &EffectOptions) -> Option<String> {
    Some(match variable.levels.len() {
        _ if variable.is_absorbed => "it is absorbed".to_owned(),
_ if variable.lacks_own_term => "the absorbed effects may have taken all of it but its interactions: see their coefficients".to_owned(),
        0 if variable.slope.is_none() => {
            "it has no slope, and acts only through categories: see their coefficients".to_owned()
        }
        0 => return None,
        1 => "it has only one level".to_owned(),
        _ if is_fixed => "it is held fixed".to_owned(),
        count if options.pairs && count > MOST_PAIRED => {
            format!("{PAIRS} takes up to {MOST_PAIRED} levels")
        }
        _ => return None,
    })
}
