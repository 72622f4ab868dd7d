//! A fit that has no closed form: what it makes least, and the balance that shows that it has.

use lineal::explain::{Balance, ExampleRow};
use lineal::{Family, Fit, Link, ResistantLoss, words};

use super::{Page, cell, figure};
use crate::document::{Block, Cell};
use crate::summary::equation;

/// A net pull under this share of its two parts is their rounding.
const ROUNDING: f64 = 1e-6;

pub(super) const BOUND: &str =
    "A coefficient that is held at 0 keeps a pull downward, which its bound resists.";

/// How the fit was found, what a row's loss is, and its pull.
fn loss_in_words(fit: &Fit) -> (String, String, String) {
    let newton = "It is found by Newton's method: each step is a weighted least squares fit.";
    match (&fit.generalized, &fit.resistance, &fit.quantile) {
        (Some(model), ..) => {
            let pull = match (model.family, model.link, model.theta) {
                (_, _, Some(theta)) => format!("e / (1 + ŷ / {})", figure(theta)),
                (_, Link::Probit, _) => {
                    "e × the normal density at the line / (ŷ (1 - ŷ))".to_owned()
                }
                (_, Link::Inverse, _) => "-e".to_owned(),
                (Family::Gamma, ..) => "e / ŷ".to_owned(),
                _ => "e".to_owned(),
            };
            let family =
                if model.family == Family::Quasipoisson { Family::Poisson } else { model.family };
            let how = format!(
                "The line gives ŷ through the {} link, and makes the rows as likely as they can be under the {family} family. {newton}",
                model.link
            );
            (
                how,
                "its deviance: twice the log-likelihood that it lacks of an exact fit's".to_owned(),
                pull,
            )
        }
        (_, Some(resistance), _) => {
            let (corner, scale) = (resistance.loss.corner(), fit.sigma.unwrap_or(0.0));
            let how = format!(
                "Far rows must not decide the line, so the loss stops growing like e² near c = {corner} × the residual SD = {}. {newton}",
                figure(corner * scale)
            );
            let (loss, pull) = match resistance.loss {
                ResistantLoss::Huber => {
                    ("e² up to c, and c (2|e| - c) beyond", "e, but at most c in size")
                }
                ResistantLoss::Bisquare => (
                    "c² (1 - (1 - e²/c²)³) / 3 up to c, and c² / 3 beyond",
                    "e (1 - e²/c²)² up to c, and 0 beyond",
                ),
            };
            (how, loss.to_owned(), pull.to_owned())
        }
        (_, _, Some(quantile)) => {
            let [above, below] = [quantile.share, 1.0 - quantile.share].map(figure);
            let how = "Only a row's side of the line decides its pull, however far it is. The line is found by linear programming, and passes through some rows.";
            (
                how.to_owned(),
                format!("{above} |e| above the line, and {below} |e| below"),
                format!("{above} above the line, and -{below} below"),
            )
        }
        _ if fit.options().nonnegative.is_some() => (
            "That is least squares, with no bounded coefficient below 0.".to_owned(),
            "e²".to_owned(),
            "e".to_owned(),
        ),
        _ => ("That is least squares.".to_owned(), "e²".to_owned(), "e".to_owned()),
    }
}

impl Page<'_> {
    pub(super) fn balance(&mut self, balance: &Balance) {
        let (fit, working) = (self.fit, self.working);
        self.section("What is made least");
        let (how, loss, pull) = loss_in_words(fit);
        self.say(format!("The fit makes the sum of the rows' losses least. {how}"));
        let weighted = fit.options().weights.as_ref().map(|_| match fit.resistance {
            Some(_) => "Both are multiplied by its weight w, and its own c is c / √w.".to_owned(),
            None => "Both are multiplied by its weight.".to_owned(),
        });
        let rules =
            [format!("A row's loss is {loss}."), format!("Its pull on the line is {pull}.")];
        self.document.push(Block::Bullets(rules.into_iter().chain(weighted).collect()));

        self.section("The line, and what it leaves");
        self.document.push(Block::Code(equation(fit)));
        if let Some(first) = working.rows.first() {
            let header = ["y", "ŷ", "e"]
                .into_iter()
                .chain(first.weight.map(|_| "weight"))
                .chain(["loss", "pull"]);
            let row = |row: &ExampleRow| {
                let values = [row.observed, row.fitted, row.residual].into_iter().chain(row.weight);
                values.chain(row.loss_and_pull.into_iter().flatten()).map(cell).collect()
            };
            self.say(format!("In the first {}:", words::counted(working.rows.len() as u64, "row")));
            self.table(header, working.rows.iter().map(row));
        }
        self.say(format!("Over all rows, the losses sum to {}.", figure(balance.loss)));
        if !balance.pulls.is_empty() {
            self.pulls(balance);
        }
    }

    fn pulls(&mut self, balance: &Balance) {
        let (fit, names) = (self.fit, &self.working.columns);
        self.section("The balance that sets each coefficient");
        let all = fit.coefficients.iter().filter(|each| each.estimate.is_some()).count();
        let sentences = [
            Some("A coefficient could lower the loss by moving, unless Σ column × pull is 0: its part from the rows that pull up must cancel that from those that pull down.".to_owned()),
            fit.absorption.as_ref().map(|_| "The absorbed effects make the pulls cancel within each level, so each column first loses what those effects explain of it.".to_owned()),
            fit.quantile.as_ref().map(|_| "The rows on the line take up what is left, as each may pull by anything between the two.".to_owned()),
            fit.options().nonnegative.as_ref().map(|_| BOUND.to_owned()),
            (names.len() < all).then(|| format!("These are the first {} of {all} columns.", names.len())),
        ];
        self.say(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "));
        let row = |(name, &[up, down]): (&String, &[Option<f64>; 2])| {
            let net = up.zip(down).map(|(up, down)| {
                if (up + down).abs() > ROUNDING * up.abs() { up + down } else { 0.0 }
            });
            [Cell::text(name)]
                .into_iter()
                .chain([up, down, net, fit.estimate(name)].map(cell))
                .collect()
        };
        self.table(
            ["column", "Σ, pulling up", "Σ, pulling down", "Σ, all", "estimate"],
            names.iter().zip(&balance.pulls).map(row),
        );
    }
}
