//! Text to tokens.

use std::ops::Range;

use super::Operator;
use crate::base::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Number(f64),
    Name(String),
    Text(String),
    Operator(Operator),
    Plus,
    Minus,
    Not,
    In,
    Dot,
    Open,
    Close,
    OpenSquare,
    CloseSquare,
    Comma,
    Assign,
    End,
}

/// Longer symbols come before those that begin them.
const SYMBOLS: [(&str, Token); 25] = [
    ("%in%", Token::In),
    ("**", Token::Operator(Operator::Power)),
    ("==", Token::Operator(Operator::Equal)),
    ("!=", Token::Operator(Operator::NotEqual)),
    ("<=", Token::Operator(Operator::AtMost)),
    (">=", Token::Operator(Operator::AtLeast)),
    ("||", Token::Operator(Operator::DoubleBar)),
    ("^", Token::Operator(Operator::Power)),
    ("<", Token::Operator(Operator::Less)),
    (">", Token::Operator(Operator::Greater)),
    ("|", Token::Operator(Operator::Bar)),
    ("&", Token::Operator(Operator::And)),
    ("~", Token::Operator(Operator::Tilde)),
    ("*", Token::Operator(Operator::Times)),
    ("/", Token::Operator(Operator::Divide)),
    (":", Token::Operator(Operator::Colon)),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("!", Token::Not),
    ("(", Token::Open),
    (")", Token::Close),
    ("[", Token::OpenSquare),
    ("]", Token::CloseSquare),
    (",", Token::Comma),
    ("=", Token::Assign),
];

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric()
        || matches!(character, '_' | '.')
        || unicode_normalization::char::is_combining_mark(character)
}

pub(super) fn is_plain_name(name: &str) -> bool {
    matches!(tokens(name).as_deref(), Ok([(Token::Name(read), _), _]) if read == name)
}

/// The tokens of `text` and their spans, ending with [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(Token, Range<usize>)>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let fail =
            |length: usize, problem: String| Error::formula(text, start..start + length, problem);
        let (token, length) = if is_name_character(first) {
            word(rest).map_err(|length| {
                let name = &rest[..length];
                let help = format!("a name that starts with a digit needs backticks: `{name}`");
                fail(length, "this is neither a number nor a name".into()).help(help)
            })?
        } else if matches!(first, '`' | '"' | '\'') {
            let (content, length) = quoted(rest, first)
                .ok_or_else(|| fail(1, format!("this {first} is never closed")))?;
            (if first == '`' { Token::Name(content) } else { Token::Text(content) }, length)
        } else if let Some((symbol, token)) =
            SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol))
        {
            (token.clone(), symbol.len())
        } else {
            let help = "if it is part of a column's name, put backticks round the name";
            let problem = format!("{first:?} has no meaning in a formula");
            return Err(fail(first.len_utf8(), problem).help(help));
        };
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.len()..text.len()));
    Ok(tokens)
}

/// A name, a number or a dot, and its length. The error is the length of a malformed number.
fn word(text: &str) -> Result<(Token, usize), usize> {
    let end_from = |from: usize| {
        text[from..].find(|c| !is_name_character(c)).map_or(text.len(), |end| from + end)
    };
    let mut length = end_from(0);
    if !text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        let name = &text[..length];
        return Ok((if name == "." { Token::Dot } else { Token::Name(name.to_owned()) }, length));
    }
    if text[..length].ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) {
        length = end_from(length + 1);
    }
    let number = text[..length].parse().ok().filter(|number: &f64| number.is_finite());
    number.map(|number| (Token::Number(number), length)).ok_or(length)
}

/// The content and the whole length of a quoted token. A backslash escapes the quote or itself.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let mut content = String::new();
    let mut characters = text.char_indices().skip(1).peekable();
    loop {
        match characters.next()? {
            (at, character) if character == quote => return Some((content, at + 1)),
            (_, '\\') => {
                let escaped = characters.next_if(|&(_, next)| next == quote || next == '\\');
                content.push(escaped.map_or('\\', |(_, next)| next));
            }
            (_, character) => content.push(character),
        }
    }
}
