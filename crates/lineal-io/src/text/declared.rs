//! The codes for gaps that a file declares in the lines above or below its table.

/// What such a line says, in lower case.
const PHRASES: &[&str] =
    &["missing", "no data", "nodata", "no_data", "fill value", "fillvalue", "not available"];
/// How much of a line is looked at.
const MOST_WORDS: usize = 200;
/// What ties a code to such a phrase.
const LINKS: &[&str] = &["as", "by", "=", "code", "coded", "means", "denotes", "indicates"];

#[derive(Clone, PartialEq)]
pub struct Declared {
    pub marker: String,
    pub value: f64,
    /// The line that declares it.
    pub line: u64,
    /// Whether it can hardly be anything but a code. Otherwise the user is asked.
    pub is_certain: bool,
    /// The words of that line, in lower case, which may name the columns that it is about.
    pub words: Vec<String>,
}

/// The numbers that some numbered lines may declare missing.
pub fn in_lines(lines: impl IntoIterator<Item = (String, u64)>) -> Vec<Declared> {
    let (mut found, mut unfinished) = (Vec::new(), String::new());
    for (text, line) in lines {
        let text = format!("{unfinished} {text}").to_lowercase();
        let text = text.replace('=', " = ").replace('\u{2212}', "-");
        let text = PHRASES.iter().fold(text, |text, phrase| text.replace(phrase, " missing "));
        let is_edge = |c: char| c.is_whitespace() || ";:()[]\"'|#".contains(c);
        let words = text.split(is_edge).map(|word| word.trim_end_matches(['.', ',']));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(MOST_WORDS).collect();
        found.extend(in_words(&words, line));
        let runs_on = words.last().is_some_and(|last| LINKS.contains(last));
        unfinished = if runs_on { words.join(" ") } else { String::new() };
    }
    found
}

/// `99 rows are missing` and `longitude -99, no missing data` show why some are in doubt.
fn in_words(words: &[&str], line: u64) -> Vec<Declared> {
    let beside = |at: usize| [at.wrapping_sub(1), at + 1].map(|at| *words.get(at).unwrap_or(&""));
    let is_phrase = |&at: &usize| match words[at] {
        "na" | "n/a" => beside(at).contains(&"="),
        word => word == "missing" && beside(at)[0] != "no",
    };
    let Some(phrase) = (0..words.len()).find(is_phrase) else { return Vec::new() };
    let declared = |(at, word): (usize, &&str)| {
        let marker = word.replace(',', ".");
        let value = marker.parse::<f64>().ok().filter(|value| value.is_finite())?;
        let digits = value.abs().to_string().replace('.', "");
        let is_repeated = digits.len() > 1 && digits.trim_start_matches(&digits[..1]).is_empty();
        let is_linked = beside(at).iter().any(|word| LINKS.contains(word));
        let is_absurd =
            value.abs() >= 1e15 || (is_repeated && value < 0.0 && digits.ends_with('9'));
        (is_repeated || is_linked || is_absurd || value < 0.0).then(|| Declared {
            marker,
            value,
            line,
            is_certain: is_absurd && (is_linked || at > phrase),
            words: words.iter().map(|&word| word.to_owned()).collect(),
        })
    };
    words.iter().enumerate().filter_map(declared).take(8).collect()
}
