//! Numbers and lists as they are written in messages and tables.

/// A count with thousands separators: `2,930`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A count and its noun, with a regular plural: `1 row`, `2,930 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A number rounded to `digits` significant digits, without trailing zeros. Very large and very
/// small numbers get an exponent.
pub fn number(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return (value + 0.0).to_string();
    }
    let scientific = format!("{value:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    match exponent.parse::<i32>() {
        Ok(exponent @ -4..9) => {
            let decimals = (digits as i32 - 1 - exponent).max(0) as usize;
            trimmed(&format!("{value:.decimals$}"))
        }
        _ => format!("{}e{exponent}", trimmed(mantissa)),
    }
}

/// `a`, `a and b` or `a, b and c`. A long list ends in `and 12 more`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let mut shown: Vec<String> =
        items.by_ref().take(SHOWN).map(|item| item.as_ref().into()).collect();
    let last = match items.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{} more", count(more as u64)),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

/// A [`list`] of names, each in backticks.
pub fn names<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    list(items.into_iter().map(|item| format!("`{}`", item.as_ref())))
}

/// The names in a list that a user typed. A comma in brackets belongs to its name.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_joint = move |letter: char| {
        depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
        letter == ',' && depth == 0
    };
    list.split(is_joint).map(str::trim)
}

/// One argument as a shell takes it: in single quotes, unless it is plain.
pub fn shell(argument: &str) -> String {
    let is_plain = !argument.is_empty()
        && argument.chars().all(|c| c.is_alphanumeric() || "-_./:=,+@%".contains(c));
    if is_plain { argument.to_owned() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
}

/// What a shell makes of an argument that [`shell`] wrote.
pub(crate) fn unquoted(argument: &str) -> String {
    let inner = argument.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    inner.map_or(argument.to_owned(), |inner| inner.replace(r"'\''", "'"))
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|other| (strsim::jaro_winkler(&name, &other.to_lowercase()), other));
    let best = scored.reduce(|best, other| if other.0 > best.0 { other } else { best })?;
    (best.0 > 0.75).then_some(best.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits() {
        let cases = [(111.694, "111.7"), (13289.6, "13290"), (0.00012346, "0.0001235"), (2.0, "2")];
        for (value, text) in cases.into_iter().chain([(-1.5e-15, "-1.5e-15"), (3.193e9, "3.193e9")])
        {
            assert_eq!(number(value, 4), text);
        }
    }

    #[test]
    fn counts_and_lists_read_as_prose() {
        assert_eq!(counted(1_234_567, "row"), "1,234,567 rows");
        assert_eq!(names(["a", "b", "c"]), "`a`, `b` and `c`");
        assert_eq!(list((0..10).map(|i| i.to_string())), "0, 1, 2, 3, 4, 5, 6, 7 and 2 more");
    }
}
