//! What one variable does, in plain words that are true of this kind of model.

use lineal::effects::Effect;
use lineal::picture::{Event, Evidence, Finding, Findings, Interaction, Shape};
use lineal::results::FTest;

use lineal::{Fit, words};

use crate::document::number;

use crate::units::{Units, about};

/// The most levels of another variable at which an effect is spelled out.
const MOST_SPELLED: usize = 4;

pub(super) struct Teller<'a> {
    pub fit: &'a Fit,
    pub findings: &'a Findings,
    pub units: Units,
}

fn p_value(test: &FTest) -> String {
    if test.p_value < 0.001 {
        "p < 0.001".to_owned()
    } else {
        format!("p = {}", number(test.p_value, 2))
    }
}

impl<'a> Teller<'a> {
    pub fn new(fit: &'a Fit, findings: &'a Findings) -> Self {
        let units = match &findings.linked {
            Some(subject) => Units::plain(subject),
            None => Units::new(fit, findings.logarithm.as_ref(), false),
        };
        Self { fit, findings, units }
    }

    /// The p-value under which something is clear.
    fn chance(&self) -> f64 {
        1.0 - self.fit.level
    }

    /// The factors whose effects are absorbed.
    pub fn absorbed(&self) -> impl Iterator<Item = &'a String> {
        self.fit.absorption.iter().flat_map(|of| &of.absorbed).map(|of| &of.factor)
    }

    pub fn is_clear(&self, test: Option<FTest>) -> bool {
        test.is_some_and(|test| test.p_value < self.chance())
    }

    /// A sentence that starts with a word of ours gets a capital, but a name keeps its case.
    pub fn opened(&self, text: String) -> String {
        let is_ours = !self.fit.response.starts_with("the ");
        text.strip_prefix("the ")
            .filter(|_| is_ours)
            .map_or_else(|| text.clone(), |rest| format!("The {rest}"))
    }

    /// Which rows a finding compares, to stand before it.
    pub fn scope(&self, finding: &Finding) -> String {
        let random =
            self.fit.hierarchy.iter().flat_map(|of| &of.random_effects).map(|of| &of.group);
        match words::list(self.absorbed().chain(random)) {
            groups if groups.is_empty() => groups,
            groups if finding.is_within_groups => format!("Within {groups}, "),
            groups => format!("Allowing for {groups}, "),
        }
    }

    /// A few words on the direction or the shape.
    pub fn claim(&self, finding: &Finding) -> String {
        let (subject, name) = (&self.units.subject, &finding.variable);
        let s = if self.units.is().ends_with(" are") { "" } else { "s" };
        let sign = |effect: &Effect| match effect.as_fitted {
            [_, Some(low), Some(high)] if low < 0.0 && 0.0 < high => None,
            [estimate, ..] => estimate.map(|estimate| estimate > 0.0),
        };
        let reversed = finding.interaction.as_ref().filter(|of| {
            [true, false]
                .iter()
                .all(|&way| of.effects.iter().any(|effect| sign(effect) == Some(way)))
        });
        let is_up = finding.effect.as_ref().and_then(sign);
        match (&finding.shape, is_up, &finding.effect) {
            _ if let Some(Interaction { with, .. }) = reversed => {
                format!("the link between {name} and {subject} changes direction with {with}")
            }
            (Shape::Peak(_), ..) => format!("{subject} rise{s} with {name}, then fall{s}"),
            (Shape::Trough(_), ..) => {
                format!("{subject} fall{s} as {name} rises, then rise{s} again")
            }
            (Shape::Levels(2), Some(is_up), Some(Effect { level: Some(level), .. })) => {
                format!(
                    "{} {} with {name} = {level}",
                    self.units.is(),
                    if is_up { "higher" } else { "lower" }
                )
            }
            (Shape::Levels(_), ..) => format!("{subject} differ{s} by {name}"),
            (Shape::Jumps, ..) | (_, None, _) => format!("{subject} change{s} with {name}"),
            (_, Some(true), _) => format!("{subject} rise{s} with {name}"),
            (_, Some(false), _) => format!("{subject} fall{s} as {name} rises"),
        }
    }

    /// The sentence that says most of a variable.
    pub fn lead(&self, finding: &Finding) -> String {
        let (name, subject) = (&finding.variable, &self.units.subject);
        let (size, tested) =
            (self.size(finding), finding.test.as_ref().map(|test| format!(" ({})", p_value(test))));
        let tested = tested.unwrap_or_default();
        let text = match (finding.evidence, &finding.shape) {
            (Evidence::Separates, _) => {
                let rows = self
                    .fit
                    .generalized
                    .iter()
                    .flat_map(|of| &of.separation)
                    .map(|of| of.rows)
                    .sum();
                let is_alone = self
                    .findings
                    .variables
                    .iter()
                    .filter(|of| of.evidence == Evidence::Separates)
                    .count()
                    == 1;
                let together = if is_alone { "" } else { "Together with others, " };
                format!(
                    "{together}{name} separates the outcomes: {} is predicted perfectly in {}. The link is strong there, but has no finite size.",
                    self.fit.response,
                    words::counted(rows, "row")
                )
            }
            (Evidence::Unmeasured, _) if finding.effect.is_none() => {
                format!("These rows cannot tell the effect of {name} from that of other terms.")
            }
            (Evidence::Unmeasured, _) => format!(
                "These rows cannot say how sure the link between {subject} and {name} is, so none is claimed."
            ),
            (Evidence::Absent, _)
                if finding.test.is_none()
                    && finding.effect.iter().all(|of| of.p_value.is_none()) =>
            {
                format!("The fit leaves {name} out.")
            }
            (Evidence::Absent, Shape::Levels(3..) | Shape::Jumps) => {
                format!("There is no clear difference by {name}, taken as a whole{tested}.")
            }
            (Evidence::Absent, _)
                if finding
                    .effect
                    .iter()
                    .any(|of| of.p_value.is_some_and(|p| p < self.chance())) =>
            {
                format!("There is no clear link with {name}, taken through all its terms{tested}.")
            }
            (Evidence::Absent, _) => {
                let average = if self.group_slopes(finding).is_some() { " on average" } else { "" };
                format!(
                    "There is no clear link with {name}{average}{}.",
                    size.map(|size| format!(": {size}")).unwrap_or_default()
                )
            }
            _ if let Some(text) = self.by_parts(finding) => text,
            (_, Shape::Levels(3..) | Shape::Jumps) => {
                // The pair was picked from many, so it must stand out among them.
                let levels =
                    if let Shape::Levels(count) = finding.shape { count as f64 } else { 2.0 };
                let p_value = finding.effect.as_ref().and_then(|effect| effect.p_value);
                let size = size.filter(|_| {
                    p_value.is_none_or(|p| p * levels * (levels - 1.0) / 2.0 < self.chance())
                });
                let whole = if tested.is_empty() {
                    self.claim(finding)
                } else {
                    format!("{name} matters as a whole{tested}")
                };
                let size = size.map(|size| {
                    if tested.is_empty() {
                        size.replacen(&self.units.is(), "it is", 1)
                    } else {
                        size
                    }
                });
                format!("{whole}{}.", size.map(|size| format!(": {size}")).unwrap_or_default())
            }
            (_, Shape::Peak(at) | Shape::Trough(at)) => {
                format!(
                    "{}. It turns near {name} = {at}{}.",
                    self.claim(finding),
                    self.span(finding).map(|span| format!(", and is {span}")).unwrap_or_default()
                )
            }
            // The slope varies too much for its average to be known.
            (_, Shape::Curved)
                if let Some(span) = self.span(finding)
                    && finding
                        .effect
                        .iter()
                        .any(|of| of.p_value.is_some_and(|p| p >= self.chance())) =>
            {
                format!("{} {span}.", self.units.is())
            }
            _ => size.unwrap_or_else(|| self.claim(finding)) + ".",
        };
        self.opened(text)
    }

    fn span(&self, finding: &Finding) -> Option<String> {
        let span = finding.span.as_ref()?;
        Some(format!("about {} {}", self.units.change(span)?, Units::cause(span)))
    }

    /// The sentence for a variable whose effects in different rows cancel on average.
    fn by_parts(&self, finding: &Finding) -> Option<String> {
        let (effect, interaction) = finding.effect.as_ref().zip(finding.interaction.as_ref())?;
        let is_cancelled = self.is_clear(interaction.test) && effect.p_value? >= self.chance();
        let each = self.each(interaction).filter(|_| is_cancelled)?;
        let (name, with, cause) = (&finding.variable, &interaction.with, Units::cause(effect));
        Some(format!(
            "The link with {name} depends on {with} ({}): {cause}, {} {each}.",
            p_value(&interaction.test?),
            self.units.is()
        ))
    }

    /// An effect at each of a few levels of another variable, or at the two extremes of many.
    fn each(&self, Interaction { with, effects, .. }: &Interaction) -> Option<String> {
        let at = |of: &Effect| {
            Some(format!("{} where {with} is {}", self.units.change(of)?, of.within.as_ref()?))
        };
        if effects.len() <= MOST_SPELLED {
            return (effects.len() > 1)
                .then(|| Vec::from_iter(effects.iter().filter_map(at)).join("; "));
        }
        let order = |a: &&Effect, b: &&Effect| {
            a.estimate.partial_cmp(&b.estimate).unwrap_or(std::cmp::Ordering::Equal)
        };
        Some(format!(
            "at the extremes, {} and {}",
            at(effects.iter().min_by(order)?)?,
            at(effects.iter().max_by(order)?)?
        ))
    }

    /// Its one figure, as a clause.
    fn size(&self, finding: &Finding) -> Option<String> {
        let mut effect = finding.effect.clone()?;
        let (is, mut cause) = (self.units.is(), Units::cause(&effect));
        let mut hedge = "";
        match finding.shape {
            // An interval would not allow for the choice of these two.
            Shape::Levels(3..) | Shape::Jumps => {
                (effect.as_fitted[1], effect.as_fitted[2], hedge) = (None, None, "about ")
            }
            Shape::Logarithmic => cause = format!("for each 10% more {}", effect.variable),
            Shape::Curved | Shape::Peak(_) | Shape::Trough(_) => cause += ", on average",
            Shape::Levels(_) if finding.interaction.is_some() => cause += ", on average",
            Shape::Straight | Shape::Levels(_) => {}
        }
        if finding.shape == Shape::Jumps {
            cause = "at its highest than at its lowest".to_owned();
        }
        if self.fit.is_shrunken() {
            hedge = "about ";
        }
        Some(format!("{is} {hedge}{} {cause}", self.units.change(&effect)?))
    }

    /// What qualifies the lead.
    pub fn details(&self, finding: &Finding) -> Vec<String> {
        let mut details = Vec::new();
        if finding.evidence == Evidence::Weak {
            let count = self.findings.variables.len() + self.findings.more;
            details.push(format!(
                "The evidence is weak: among {count} variables, one could look so by chance."
            ));
        }
        if matches!(finding.evidence, Evidence::Separates | Evidence::Unmeasured) {
            return details;
        }
        let is_told = finding.evidence != Evidence::Absent && self.by_parts(finding).is_some();
        details
            .extend(finding.interaction.iter().filter(|_| !is_told).map(|of| self.interaction(of)));
        details.extend(self.group_slopes(finding).map(|(group, ends)| {
            let step = finding.effect.as_ref().map_or(1.0, |effect| effect.step);
            let [low, high] =
                ends.map(|slope| about(self.units.size(step * slope), 2) + self.units.unit());
            format!("Each level of {group} has a slope of its own, from {low} to {high} for each {} more.", about(step, 1))
        }));
        details
    }

    fn interaction(&self, interaction @ Interaction { with, test, .. }: &Interaction) -> String {
        let each = self.each(interaction).map(|each| format!(": {each}")).unwrap_or_default();
        match test {
            Some(own) if self.is_clear(*test) => {
                format!("That depends on {with} ({}){each}.", p_value(own))
            }
            Some(own) => {
                format!("There is no clear sign of an interaction with {with} ({}).", p_value(own))
            }
            None => format!("The model lets that vary with {with}{each}."),
        }
    }

    /// If the groups of a mixed model have their own slopes on it: the factor, and their range.
    pub fn group_slopes(&self, finding: &Finding) -> Option<(&'a str, [f64; 2])> {
        let average = finding.effect.as_ref().filter(|effect| effect.level.is_none())?.estimate?;
        self.fit.hierarchy.iter().flat_map(|of| &of.random_effects).find_map(|of| {
            let at = of
                .components
                .iter()
                .position(|own| own.term == finding.variable && own.std_dev > 0.0)?;
            let slopes = || of.effects.iter().map(|effect| average + effect.estimates[at]);
            Some((
                of.group.as_str(),
                [slopes().fold(f64::NAN, f64::min), slopes().fold(f64::NAN, f64::max)],
            ))
        })
    }

    /// A headline for an event study, and the sentences under it.
    pub fn event(&self, event: &Event) -> (String, Vec<String>) {
        let (units, period) = (Units::of_event(self.fit, event), &event.period);
        let base = event.base.map_or("", |at| &event.periods[at]);
        let with = event
            .series
            .first()
            .filter(|of| !of.0.is_empty())
            .map(|of| format!(" with {}", of.0))
            .unwrap_or_default();
        let each = if event.is_dose {
            with.replacen("with", "for each extra unit of", 1)
        } else {
            with.clone()
        };
        let after = event.after.as_ref().and_then(|effect| {
            Some(format!(
                "After {period} = {base}, {} {}{each}, on average over those periods.",
                units.is(),
                units.change(effect)?
            ))
        });
        let before = event.before.as_ref().map(|test| match self.is_clear(Some(*test)) {
            true => format!("Take care: the paths already differ before {period} = {base} ({}), so later differences may have other causes.", p_value(test)),
            false => format!("Before {period} = {base} the paths show no clear difference ({}), which the comparison needs.", p_value(test)),
        });
        let headline = match event.after.as_ref().map(|effect| effect.as_fitted) {
            _ if self.is_clear(event.before) => {
                format!("{} was already moving apart{with} before {period} = {base}", units.subject)
            }
            Some([_, Some(low), Some(high)]) if low > 0.0 || high < 0.0 => {
                format!(
                    "After {period} = {base}, {} {}{with}",
                    units.is(),
                    if low > 0.0 { "higher" } else { "lower" }
                )
            }
            _ if self.is_clear(event.later) => {
                format!("After {period} = {base}, {} differs{with} in some periods", units.subject)
            }
            Some([_, Some(_), Some(_)]) => format!(
                "These rows show no clear change in {}{with} after {period} = {base}",
                units.subject
            ),
            _ => format!("The effects on {} by {period}", units.subject),
        };
        let is_cancelled =
            event.after.iter().all(|of| of.p_value.is_none_or(|p| p >= self.chance()));
        let later = event.later.filter(|_| is_cancelled && self.is_clear(event.later));
        let later = later.map(|test| {
            format!("Period by period the later effects are clear ({}).", p_value(&test))
        });
        (self.opened(headline), after.into_iter().chain(later).chain(before).collect())
    }
}
