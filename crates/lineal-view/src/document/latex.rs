//! LaTeX that needs only booktabs, and in which users' text stays text.

use super::{Block, Cell, Table, UNDEFINED, printable};

/// The digits that evening a column's decimals leaves to a number that had as many.
const KEPT_DIGITS: i32 = 4;

/// A character, then what sets it in a formula. Capitals that look Latin have no name there.
const MATH: &str = r"α\alpha β\beta γ\gamma δ\delta ε\varepsilon ζ\zeta η\eta θ\theta ι\iota κ\kappa
    λ\lambda μ\mu µ\mu ν\nu ξ\xi οo π\pi ρ\rho ς\varsigma σ\sigma τ\tau υ\upsilon φ\varphi χ\chi ψ\psi
    ω\omega Α\mathrm{A} Β\mathrm{B} Γ\Gamma Δ\Delta Ε\mathrm{E} Ζ\mathrm{Z} Η\mathrm{H} Θ\Theta
    Ι\mathrm{I} Κ\mathrm{K} Λ\Lambda Μ\mathrm{M} Ν\mathrm{N} Ξ\Xi Ο\mathrm{O} Π\Pi Ρ\mathrm{P} Σ\Sigma
    Τ\mathrm{T} Υ\Upsilon Φ\Phi Χ\mathrm{X} Ψ\Psi Ω\Omega ŷ\hat{y} √\surd ×\times ±\pm ·\cdot •\bullet
    ≥\geq ≤\leq ≠\neq ≈\approx ∞\infty −{-} →\rightarrow ‖\| °{}^\circ ₀{}_0 ₁{}_1 ₂{}_2 ₃{}_3 ₄{}_4
    ₅{}_5 ₆{}_6 ₇{}_7 ₈{}_8 ₉{}_9 ₙ{}_n ⁺{}^+ ⁻{}^-";
const RAISED: &str = "⁰0 ¹1 ²2 ³3 ⁴4 ⁵5 ⁶6 ⁷7 ⁸8 ⁹9 ᵀT";
/// Latin letters that the default encoding of fonts lacks, and those that every encoding does.
const ONLY_IN_T1: &str = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų";
const IN_NO_ENCODING: &str = "ĦħĸĿŀŉŦŧſ";

fn escape_letter(letter: char) -> String {
    let listed =
        |table: &'static str| table.split_whitespace().find_map(|entry| entry.strip_prefix(letter));
    match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        // At the start of a row these would be read as part of the `\\` before it.
        '[' | ']' | '*' => format!("{{{letter}}}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        '`' => r"\textasciigrave{}".to_owned(),
        '"' => "\\texttt{\"}".to_owned(),
        _ if letter.is_ascii() => letter.to_string(),
        _ if let Some(math) = listed(MATH) => format!("${math}$"),
        _ if let Some(raised) = listed(RAISED) => format!("\\textsuperscript{{{raised}}}"),
        _ if ONLY_IN_T1.contains(letter) => {
            format!("{{\\fontencoding{{T1}}\\selectfont {letter}}}")
        }
        '\u{A0}'..='ſ' | '–' | '—' | '‘' | '’' | '“' | '”' | '…' | '€' | 'Ș'..='ț'
            if !IN_NO_ENCODING.contains(letter) =>
        {
            letter.to_string()
        }
        // XeTeX and LuaTeX take any character. pdfTeX would stop, so it shows the code.
        _ => format!("{{\\ifdefined\\Umathcode {letter}\\else[U+{:04X}]\\fi}}", u32::from(letter)),
    }
}

fn escape(text: &str) -> String {
    let escaped: String = printable(text).chars().map(escape_letter).collect();
    // Two hyphens would be joined into a dash.
    escaped.replace("--", "-{}-").replace("--", "-{}-")
}

/// A formula's tilde stands on the line, unlike an accent.
fn heading(text: &str) -> String {
    format!("\\textbf{{{}}}", Vec::from_iter(text.split(" ~ ").map(escape)).join(r" $\sim$ "))
}

/// Text about one number: what stands before it, the number, and what follows.
fn split_number(text: &str) -> Option<[&str; 3]> {
    let rest = text.trim_start_matches(['(', '<']);
    let number = rest.trim_end_matches([')', '*', '.', ',', ';', ':', '%']);
    let is_number =
        number.ends_with(|last: char| last.is_ascii_digit()) && number.parse::<f64>().is_ok();
    is_number.then(|| [&text[..text.len() - rest.len()], number, &rest[number.len()..]])
}

/// With a real minus sign and a real exponent.
fn number(digits: &str) -> String {
    match digits.split_once('e') {
        Some(("1", exponent)) => format!("$10^{{{exponent}}}$"),
        Some((mantissa, exponent)) => format!("${mantissa} \\times 10^{{{exponent}}}$"),
        None if digits.starts_with('-') => format!("${digits}$"),
        None => digits.to_owned(),
    }
}

/// A sentence, with its numbers set as numbers and what stands between backticks as code.
fn prose(text: &str) -> String {
    let word = |word: &str| match split_number(word) {
        Some([before, digits, after]) => escape(before) + &number(digits) + &escape(after),
        None if word == "-" => "$-$".to_owned(),
        None if word == "~" => r"$\sim$".to_owned(),
        None => escape(word),
    };
    let words = |text: &str| Vec::from_iter(text.split(' ').map(word)).join(" ");
    if !text.matches('`').count().is_multiple_of(2) {
        return words(text);
    }
    let piece = |(index, piece)| if index % 2 == 0 { words(piece) } else { code(piece) };
    text.split('`').enumerate().map(piece).collect()
}

fn code(text: &str) -> String {
    format!("\\texttt{{{}}}", escape(text))
}

pub(super) fn block(block: &Block) -> String {
    let ragged = |text: String| format!("\\begin{{flushleft}}\n{text}\n\\end{{flushleft}}\n");
    match block {
        Block::Heading(text) => ragged(heading(text)),
        Block::Paragraph(text) => ragged(prose(text)),
        Block::Code(pieces) if pieces.iter().any(|piece| piece.contains('=')) => {
            ragged(prose(&pieces.join(" ")))
        }
        Block::Code(pieces) => ragged(code(&pieces.join(" "))),
        Block::Lines(lines) => Block::each_line(lines, self::block).collect(),
        Block::Facts(facts) => ragged(prose(&facts.join("; "))),
        Block::Bullets(items) => {
            let items: String = items.iter().map(|of| format!("\\item {}\n", prose(of))).collect();
            format!("\\begin{{itemize}}\n{items}\\end{{itemize}}\n")
        }
        Block::Finding { title, text, code } => {
            let code: String = code.iter().map(|of| format!(" Try: {}", self::code(of))).collect();
            ragged(format!("\\textbf{{{}.}} {}{code}", escape(title), prose(text)))
        }
        Block::Picture { .. } => String::new(),
        Block::Table(table) => self::table(table),
    }
}

/// The value of a cell that shows a rounded number in plain decimals, with how many it has. A whole
/// number may be a count, and so stays as it is.
fn rounded(cell: &Cell) -> Option<(f64, usize)> {
    let Cell::Number(Some(value), text) = cell else { return None };
    let [_, digits, _] = split_number(text).filter(|[before, ..]| !before.contains('<'))?;
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let is_shown =
        digits.parse().is_ok_and(|of: f64| (of - value).abs() <= 0.1_f64.powi(decimals as i32));
    (is_shown && !digits.contains('e') && (value.fract() != 0.0 || decimals > 0))
        .then_some((*value, decimals))
}

/// The decimals that all of these are to have, unless they agree already.
fn even_decimals<'a>(cells: impl Iterator<Item = &'a Cell>) -> Option<usize> {
    let numbers = Vec::from_iter(cells.filter_map(rounded));
    let needed = |&(value, shown): &(f64, usize)| {
        shown.min((f64::from(KEPT_DIGITS - 1) - value.abs().log10().floor()) as usize)
    };
    numbers.iter().map(needed).max().filter(|_| numbers.array_windows().any(|[a, b]| a.1 != b.1))
}

fn cell(cell: &Cell, decimals: Option<usize>) -> String {
    let text = match cell {
        Cell::Text(text) => return escape(text),
        Cell::Number(_, text) => text,
    };
    let Some([before, digits, after]) = split_number(text) else {
        return if text.trim_matches(['(', ')']) == UNDEFINED {
            text.replace(UNDEFINED, "--")
        } else {
            escape(text)
        };
    };
    let evened =
        rounded(cell).zip(decimals).map(|((value, _), decimals)| format!("{value:.decimals$}"));
    // Stars and brackets hang out, so that the points stay in line.
    let after = match after {
        ")" => r"\rlap{)}".to_owned(),
        _ if after.starts_with('*') => format!("\\rlap{{$^{{{after}}}$}}"),
        _ => escape(after),
    };
    escape(before) + &number(evened.as_deref().unwrap_or(digits)) + &after
}

fn table(table: &Table) -> String {
    let columns = 0..table.header.len();
    let alignment = |column: usize| match table
        .rows
        .iter()
        .filter_map(|row| row.get(column))
        .any(Cell::is_starred)
    {
        // Three stars take up half of this.
        true => r"r@{\hspace{3em}}",
        false if table.is_numeric(column) => "r",
        false => "l",
    };
    let line = |cells: Vec<String>| cells.join(" & ") + " \\\\\n";
    let mut parts = vec![line(table.header.iter().map(|name| escape(name)).collect())];
    for rows in table.rows.split(Vec::is_empty) {
        let even = |column| {
            even_decimals(rows.iter().filter_map(|row| row.get(column)))
                .filter(|_| !table.is_laid_out)
        };
        let decimals = Vec::from_iter(columns.clone().map(even));
        let row = |row: &Vec<Cell>| {
            line(row.iter().zip(&decimals).map(|(of, &even)| cell(of, even)).collect())
        };
        parts.push(rows.iter().map(row).collect());
    }
    let (alignment, rows) = (String::from_iter(columns.map(alignment)), parts.join("\\midrule\n"));
    format!("\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{rows}\\bottomrule\n\\end{{tabular}}\n")
}
