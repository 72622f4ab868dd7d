//! Options that override what is inferred from a file.

use encoding_rs::Encoding;
use lineal::message::option::{CENTURY, DECIMAL, SEPARATOR};
use lineal::source::Percent;
use lineal::source::dates::DateOrder;
use lineal::{Error, Result};
use serde::{Deserialize, Serialize};

/// How to read the data. Whatever is left unset is inferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct ReadOptions {
    /// One more value that means missing, such as -999; can be repeated. '' keeps NA as a label
    #[cfg_attr(feature = "clap", arg(long, value_name = "VALUE", allow_hyphen_values = true))]
    pub na: Vec<String>,

    /// The sheet of a workbook, by name or by number from 1
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub sheet: Option<String>,

    /// What separates fields: a character, `tab`, or `space` for runs of spaces
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR", aliases = ["sep", "delimiter"]))]
    pub separator: Option<String>,

    /// The decimal mark, `.` or `,`; the other may then group thousands
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub decimal: Option<char>,

    /// Whether the first row names the columns; if not, they are x1, x2, ...
    #[cfg_attr(feature = "clap", arg(
        long,
        value_name = "yes|no",
        value_parser = clap::builder::BoolishValueParser::new(),
        hide_possible_values = true,
    ))]
    pub header: Option<bool>,

    /// How many lines stand above the table
    #[cfg_attr(feature = "clap", arg(long, value_name = "LINES"))]
    pub skip: Option<usize>,

    /// How many rows under the header, such as units, are not data
    #[cfg_attr(feature = "clap", arg(long, value_name = "ROWS"))]
    pub subheader: Option<usize>,

    /// The line on which the table ends
    #[cfg_attr(feature = "clap", arg(long, value_name = "LINE"))]
    pub last_line: Option<u64>,

    /// How a quote is written inside a quoted field
    #[cfg_attr(feature = "clap", arg(long, value_name = "STYLE"))]
    pub quotes: Option<Quotes>,

    /// Whether the last row holds totals, and is left out
    #[cfg_attr(feature = "clap", arg(
        long,
        value_name = "yes|no",
        value_parser = clap::builder::BoolishValueParser::new(),
        hide_possible_values = true,
    ))]
    pub totals: Option<bool>,

    /// The text's encoding, such as utf-16le or shift_jis
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub encoding: Option<String>,

    /// The order of day, month and year in dates such as 01/02/2024
    #[cfg_attr(feature = "clap", arg(long, value_name = "ORDER"))]
    pub dates: Option<DateOrder>,

    /// The first of the hundred years that two-digit years stand for, such as 1930
    #[cfg_attr(feature = "clap", arg(long, value_name = "YEAR"))]
    pub century: Option<i32>,

    /// What a number without a sign means, where only a model or only its new rows have %
    #[cfg_attr(feature = "clap", arg(long, value_name = "UNIT"))]
    pub percent: Option<Percent>,

    /// A column to read as text, whatever it looks like; can be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub text: Vec<String>,

    /// The bytes of text in each part, which tests make tiny.
    #[doc(hidden)]
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub part_bytes: Option<usize>,
}

/// How a quote is written inside a quoted field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Quotes {
    /// Twice, as spreadsheets do
    Double,
    /// After a backslash, as Spark does
    Backslash,
}

impl ReadOptions {
    pub(crate) fn check(&self) -> Result<()> {
        self.separator_byte()?;
        self.named_encoding()?;
        if let Some(year) = self.century.filter(|year| !(1000..9900).contains(year)) {
            return Err(Error::usage(format!("{CENTURY} is a year such as 1930, not {year}")));
        }
        match self.decimal {
            None | Some('.' | ',') => Ok(()),
            Some(other) => Err(Error::usage(format!("{DECIMAL} is `.` or `,`, not `{other}`"))),
        }
    }

    pub(crate) fn separator_byte(&self) -> Result<Option<u8>> {
        let byte = |text: &str| match text.as_bytes() {
            b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
            b"space" => Ok(b' '),
            b"comma" => Ok(b','),
            b"semicolon" => Ok(b';'),
            b"pipe" => Ok(b'|'),
            &[byte] if !byte.is_ascii_digit() && !b"\"\r\n".contains(&byte) => Ok(byte),
            _ => Err(Error::usage(format!("{text:?} cannot separate fields"))
                .help(format!("give {SEPARATOR} one ASCII character, `tab` or `space`"))),
        };
        self.separator.as_deref().map(byte).transpose()
    }

    pub(crate) fn named_encoding(&self) -> Result<Option<&'static Encoding>> {
        let find = |name: &str| {
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                Error::usage(format!("`{name}` is not a known encoding"))
                    .help("use a name such as utf-8, utf-16le, windows-1251, gbk or shift_jis")
            })
        };
        self.encoding.as_deref().map(find).transpose()
    }
}
