//! The codes for gaps that a file declares in the lines above or below its table.

/// What such a line says, in lower case.
const PHRASES: &[&str] =
    &["missing", "no data", "nodata", "no_data", "fill value", "fillvalue", "not available"];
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
}

/// The numbers that a line may declare missing. `99 rows are missing` shows why some are in doubt.
pub fn in_line(text: &str, line: u64) -> Vec<Declared> {
    let text = text.to_lowercase().replace('=', " = ").replace('\u{2212}', "-");
    if !PHRASES.iter().any(|phrase| text.contains(phrase)) {
        return Vec::new();
    }
    let words: Vec<&str> = (text.split(|c: char| c.is_whitespace() || ";:()[]\"'|".contains(c)))
        .map(|word| word.trim_end_matches(['.', ',']))
        .filter(|word| !word.is_empty())
        .collect();
    let declared = |(at, word): (usize, &&str)| {
        let marker = word.replace(',', ".");
        let value = marker.parse::<f64>().ok().filter(|value| value.is_finite())?;
        let digits = value.abs().to_string().replace('.', "");
        let is_nines = digits.len() > 1 && digits.bytes().all(|digit| digit == b'9');
        let mut beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|at| words.get(at));
        let is_linked = beside.any(|word| LINKS.contains(word));
        let is_certain = is_nines && (value < 0.0 || is_linked);
        (is_nines || is_linked || value < 0.0).then_some(Declared {
            marker,
            value,
            line,
            is_certain,
        })
    };
    words.iter().enumerate().filter_map(declared).take(8).collect()
}
