//! The verdicts on a fit's assumptions.

use lineal::check::{Assumption, Classic, NextStep, Outliers, Statistic};
use lineal::message::{Message, separator};
use lineal::{Check, Fit, Verdict};

use crate::document::{Block, Cell, Document, Table};
use crate::summary;

/// With more terms than this, only those with the largest factors are listed.
const VIF_ROWS: usize = 20;

/// The fit, the verdicts, collinearity, influential rows and the next step. `verbose` adds the
/// classic tests.
pub fn check(fit: &Fit, check: &Check, verbose: bool) -> Document {
    let mut document = summary(fit);
    document.heading("Assumptions");
    document.notes(check.summary.notes.get(fit.notes.len()..).unwrap_or_default());
    let outliers = &check.outliers;
    document.push(Block::Finding {
        title: format!("{}: {}", Outliers::TITLE, outliers.verdict.label()),
        text: outliers.message.to_string(),
        code: outliers.remedy.as_ref().map(pasteable),
    });
    for (number, assumption) in (1..).zip(&check.assumptions) {
        document.push(Block::Finding {
            title: format!("{number}. {}: {}", assumption.name.title(), assumption.verdict.label()),
            text: assumption.message.to_string(),
            code: assumption.remedy.as_ref().map(pasteable),
        });
    }
    document.blocks.extend(crate::generalized::binned(check));
    add_inflation(&mut document, check);
    if let Some(table) = influential(check) {
        document.heading("The most influential rows");
        document.push(table);
    }
    if verbose {
        let evidence = check.assumptions.iter().filter(|assumption| assumption.effect.is_some());
        let row = |each: &Assumption| {
            let (effect, p) = (Cell::number(each.effect, 3), Cell::p_value(each.p_value));
            vec![Cell::text(each.name.title()), effect, p]
        };
        document.heading("The evidence for the verdicts");
        document.push(Block::Table(Table::new(["assumption", "effect", "p"], evidence.map(row))));
        check.classic.iter().for_each(|tests| add_classic(&mut document, tests));
    }
    if let Some(focus) = &check.focus {
        document.heading(crate::focus::title(focus));
        crate::focus::add(&mut document, fit, focus, crate::figure::ALONE);
    }
    if let Some(next) = &check.next {
        let remedies =
            check.assumptions.iter().map(|of| &of.remedy).chain([&check.outliers.remedy]);
        let is_above = |option| remedies.clone().flatten().any(|remedy| remedy == option);
        let all = match next.options.iter().all(is_above) {
            true => "This holds all the advice above.",
            false => "This holds the advice above, with options for what its formula leaves.",
        };
        document.push(Block::Finding {
            title: "What to try next".to_owned(),
            text: check.advice.as_ref().map_or(all, |advice| &advice.message).to_owned(),
            code: Some(next_step(next)),
        });
    }
    let row = |name,
               verdict: Verdict,
               [effect, p]: [Option<f64>; 2],
               message: &Message,
               remedy: Option<&Message>| {
        let [name, verdict]: [Cell; 2] = [name, serde_json::json!(verdict)]
            .map(|name| Cell::text(name.as_str().unwrap_or_default()));
        let [message, remedy] = [Some(message), remedy]
            .map(|of| Cell::text(of.map(Message::to_string).unwrap_or_default()));
        vec![name, verdict, Cell::number(effect, 3), Cell::p_value(p), message, remedy]
    };
    let header = ["name", "verdict", "effect", "p_value", "message", "remedy"];
    let rows = check.assumptions.iter().map(|each| {
        let Assumption { name, verdict, effect, p_value, message, remedy, .. } = each;
        row(serde_json::json!(name), *verdict, [*effect, *p_value], message, remedy.as_ref())
    });
    let Outliers { verdict, effect, p_value, message, remedy, .. } = outliers;
    let last = row("outliers".into(), *verdict, [*effect, *p_value], message, remedy.as_ref());
    document.data = Some(Table::new(header, rows.chain([last])));
    document
}

/// The command, or where there is none, its formula and options.
pub(crate) fn next_step(next: &NextStep) -> String {
    let arguments = || {
        let options = next.options.iter().map(Message::to_string);
        options.fold(lineal::words::shell(&next.formula), |all, of| all + separator(&of) + &of)
    };
    next.command.clone().unwrap_or_else(arguments)
}

/// A remedy as it is typed: options as they are, and a formula in quotes.
pub(crate) fn pasteable(remedy: &Message) -> String {
    if remedy.starts_with("--") { remedy.to_string() } else { lineal::words::shell(remedy) }
}

fn add_inflation(document: &mut Document, check: &Check) {
    if check.vif.len() > 1 {
        let mut factors: Vec<_> = check.vif.iter().collect();
        let largest = "The largest variance inflation factors";
        document.heading(if factors.len() > VIF_ROWS { largest } else { "Variance inflation" });
        if factors.len() > VIF_ROWS {
            factors.sort_by(|a, b| {
                b.vif.unwrap_or(f64::INFINITY).total_cmp(&a.vif.unwrap_or(f64::INFINITY))
            });
        }
        let rows = factors.iter().take(VIF_ROWS).map(|each| {
            vec![Cell::text(&each.term), Cell::count(each.df as u64), Cell::number(each.vif, 3)]
        });
        document.push(Block::Table(Table::new(["term", "columns", "VIF"], rows)));
    }
}

pub(crate) fn influential(check: &Check) -> Option<Block> {
    let first = check.influential.first()?;
    let has_files =
        check.influential.iter().any(|row| row.source != first.source || row.row.is_none());
    let rows = check.influential.iter().map(|row| {
        let number = row.line.or(row.row).unwrap_or_default();
        let place = if has_files { format!("{}:{number}", row.source) } else { number.to_string() };
        let place = row.name.iter().fold(place, |place, name| format!("{place} ({name})"));
        let numbers = [
            Some(row.leverage),
            row.studentized_residual,
            Some(row.cooks_distance).filter(|of| of.is_finite()),
        ];
        [Cell::text(place)].into_iter().chain(numbers.map(|of| Cell::number(of, 3))).collect()
    });
    let place = if first.line.is_some() { "line" } else { "row" };
    let header = [place, "leverage", "studentised residual", "Cook's distance"];
    Some(Block::Table(Table::new(header, rows)))
}

fn add_classic(document: &mut Document, tests: &Classic) {
    let row = |(name, test): (&str, Statistic)| {
        vec![Cell::text(name), Cell::number(test.statistic, 5), Cell::p_value(test.p_value)]
    };
    let always = [
        ("RESET", tests.reset),
        ("Breusch-Pagan", tests.breusch_pagan),
        ("Durbin-Watson", tests.durbin_watson),
        ("Jarque-Bera", tests.jarque_bera),
    ];
    let replicated = tests.lack_of_fit.statistic.map(|_| ("Lack of fit", tests.lack_of_fit));
    document.heading("The classic tests, which reject even trivial departures given enough rows");
    document.push(Block::Table(Table::new(
        ["test", "statistic", "p"],
        always.into_iter().chain(replicated).map(row),
    )));
}
