//! Sentences that name options, which the shell and Python spell differently.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize, Serializer};

/// Unicode keeps these two for a program's own use. They fence an option off from its sentence.
const FENCES: [char; 2] = ['\u{FDD0}', '\u{FDD1}'];

/// The options that messages name. Format them only into what becomes a [`Message`].
pub mod option {
    macro_rules! names {
        ($($name:ident),*) => {
            $(#[doc = concat!("`", stringify!($name), "`")]
            pub const $name: super::OptionName = super::OptionName(stringify!($name));)*
            /// All of them.
            pub const ALL: &[super::OptionName] = &[$($name),*];
        };
    }
    names! {
        WHERE, WEIGHTS, COUNTS, LOSS, QUANTILE, NONNEGATIVE, UNPENALIZED,
        FAMILY, LINK, BY, ML, METHOD, RATE, STEPS, PLAIN, RIDGE, LASSO, L1_RATIO,
        SE, CLUSTER, TIME, UNIT, WINDOW, AHEAD, LAGS, LEVEL, TEST, ANOVA, CV, FOLDS, HOLDOUT, THREADS, SAVE,
        OF, WITHIN, AT, PAIRS, BALANCED, RELATIVE, FOCUS,
        INTERVAL, SCALE, TERMS, KEEP, LABEL, DIGITS, KIND, TERM, TARGET, ROWS, SLOPES, INTERCEPT, NOISE,
        NA, TEXT, SEPARATOR, DECIMAL, DATES, CENTURY, PERCENT, ENCODING, QUOTES, SHEET,
        SKIP, SUBHEADER, LAST_LINE, TOTALS
    }
}

/// One of the constants in [`option`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionName(&'static str);

impl OptionName {
    /// The option with a value, or with a placeholder in capitals, for a [`Message`].
    pub fn is(self, value: impl fmt::Display) -> String {
        format!("{}{} {value}{}", FENCES[0], self.0, FENCES[1])
    }

    /// The same with a user's text, in quotes.
    pub fn quoted(self, text: impl fmt::Debug) -> String {
        self.is(format_args!("{text:?}"))
    }
}

impl fmt::Display for OptionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", FENCES[0], self.0, FENCES[1])
    }
}

/// How a front end spells an option, given its field's name and any value.
pub type Spelling = fn(&str, Option<&str>) -> String;

/// The shell's [`Spelling`], which messages have outside [`with_spelling`].
pub fn as_flag(name: &str, value: Option<&str>) -> String {
    let flag = ["--", &name.replace('_', "-")].concat();
    value.map_or_else(|| flag.clone(), |value| format!("{flag} {value}"))
}

/// The [`Spelling`] for text that becomes a [`Message`] again, and is spelled later.
pub fn as_fenced(name: &str, value: Option<&str>) -> String {
    let value = value.map(|value| format!(" {value}")).unwrap_or_default();
    format!("{}{}{value}{}", FENCES[0], name.to_uppercase(), FENCES[1])
}

thread_local! {
    static SPELLING: Cell<Option<Spelling>> = const { Cell::new(None) };
}

/// Does `work`, during which messages display and serialise with this spelling on this thread.
/// Neither `Display` nor `Serialize` can be handed one.
pub fn with_spelling<T>(spelling: Spelling, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Spelling>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SPELLING.set(self.0);
        }
    }
    let _restore = Restore(SPELLING.replace(Some(spelling)));
    work()
}

/// What goes between two arguments, of which the second is `next`: a call needs a comma.
pub fn separator(next: &str) -> &'static str {
    if next.starts_with(['-', FENCES[0]]) { " " } else { ", " }
}

/// Words for people. It dereferences to its text, with any options spelled [`as_flag`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Message {
    text: String,
    /// The text with its options still fenced, if it has any.
    fenced: Option<Box<str>>,
}

impl Message {
    /// Its text, with the options spelled in some way.
    pub fn spelled(&self, spelling: Spelling) -> String {
        let mut pieces = self.unspelled().split(FENCES[0]);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut follows_option = false;
        for piece in pieces {
            let is_option = option::ALL.iter().any(|name| piece.starts_with(name.0));
            let Some((option, rest)) = piece.split_once(FENCES[1]).filter(|_| is_option) else {
                text.extend([&FENCES[0].to_string(), piece]);
                continue;
            };
            let (name, value) =
                option.split_once(' ').map_or((option, None), |(a, b)| (a, Some(b)));
            let spelled = spelling(&name.to_lowercase(), value);
            if follows_option {
                text.pop();
                text.push_str(separator(&spelled));
            }
            text.extend([&spelled, rest]);
            follows_option = rest == " ";
        }
        text
    }

    fn shown(&self) -> Cow<'_, str> {
        let spelling = self.fenced.as_ref().and(SPELLING.get());
        spelling.map_or(self.text.as_str().into(), |spelling| self.spelled(spelling).into())
    }

    /// The options that it gives a value, each as its field's name with that value.
    pub(crate) fn options(&self) -> Vec<(String, String)> {
        let pieces = self.unspelled().split(FENCES[0]).skip(1);
        let options = pieces.filter_map(|piece| piece.split_once(FENCES[1])?.0.split_once(' '));
        options.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect()
    }

    /// What to format into another message, so that its options can still be spelled in any way.
    pub fn unspelled(&self) -> &str {
        self.fenced.as_deref().unwrap_or(&self.text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        if !text.contains(FENCES[0]) {
            return Self { text, fenced: None };
        }
        let message = Self { text: String::new(), fenced: Some(text.into()) };
        Self { text: message.spelled(as_flag), ..message }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Message {
    fn eq(&self, other: &T) -> bool {
        self.text == other.as_ref()
    }
}

impl AsRef<str> for Message {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A worker's error travels in binary, and is spelled where it arrives.
        let is_read = serializer.is_human_readable();
        serializer.serialize_str(&if is_read { self.shown() } else { self.unspelled().into() })
    }
}

#[cfg(test)]
mod tests {
    use super::option::{SE, TIME};
    use super::*;

    #[test]
    fn a_spelling_holds_only_for_its_work() {
        let message = Message::from(format!("add {} {}.", SE.is("hac"), TIME.is("day")));
        let keyword = |name: &str, value: Option<&str>| format!("{name}={}", value.unwrap());
        assert_eq!(with_spelling(keyword, || message.to_string()), "add se=hac, time=day.");
        assert_eq!(with_spelling(as_fenced, || message.to_string()), message.unspelled());
        assert_eq!(message.to_string(), message.spelled(as_flag));
    }
}
