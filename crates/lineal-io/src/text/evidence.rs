//! What the values of a column say about it. Nothing here depends on the order of the rows.

use lineal::source::Kind;
use lineal::source::dates::{DateOrder, Written};

use super::spelling::{Clock, Dated, Digits, ORDERS, Spelling, measure_unit};

/// How many distinct values of each class are told apart.
const VARIETY: usize = 16;

/// Where a value stands: its file, its part and its row there.
pub type At = (usize, usize, usize);

/// All the values of one spelling.
#[derive(Clone)]
pub struct Entry {
    pub spelling: Spelling,
    count: u64,
    /// The first of them.
    pub example: String,
    pub at: At,
}

#[derive(Clone, Default)]
pub struct Evidence {
    entries: Vec<Entry>,
    /// Some distinct values of each [`Class`].
    distinct: [Vec<Box<str>>; 5],
    /// For each of [`ORDERS`], a bit for each two-digit year.
    short_years: [u128; 3],
    /// The units of the measures. More than two are not told apart.
    measure_units: Vec<Box<str>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Truth,
    Date,
    Number,
    Word,
    Marker,
}

fn class(spelling: Spelling) -> Option<Class> {
    match spelling {
        Spelling::Gap => None,
        Spelling::Marker => Some(Class::Marker),
        Spelling::Word { .. } | Spelling::Week => Some(Class::Word),
        Spelling::Truth => Some(Class::Truth),
        Spelling::Number(_) => Some(Class::Number),
        Spelling::Date(_) => Some(Class::Date),
    }
}

fn remember(seen: &mut Vec<Box<str>>, text: &str, most: usize) {
    if seen.len() < most && !seen.iter().any(|other| **other == *text) {
        seen.push(text.into());
    }
}

/// The choice with the most votes. Ties go to the least, wherever the votes were cast.
fn commonest<T: Copy + Ord>(votes: impl Iterator<Item = (T, u64)> + Clone) -> Option<T> {
    let total = |choice: T| votes.clone().filter(|vote| vote.0 == choice).map(|vote| vote.1).sum();
    let rank = |&choice: &T| -> (u64, _) { (total(choice), std::cmp::Reverse(choice)) };
    votes.clone().map(|vote| vote.0).max_by_key(rank)
}

impl Evidence {
    /// Takes account of a value, which has a `count` of 0 if it has been counted before.
    #[inline]
    pub fn add(&mut self, spelling: Spelling, text: &str, at: At, count: u64) {
        match self.entries.iter_mut().find(|entry| entry.spelling == spelling) {
            Some(entry) => entry.count += count,
            None => self.entries.push(Entry { spelling, count, example: text.to_owned(), at }),
        }
        if let Some(class) = class(spelling) {
            remember(&mut self.distinct[class as usize], text, VARIETY);
        }
        match spelling {
            Spelling::Date(Dated { has_short_year: true, .. }) => {
                let date = Written::parse(text);
                for (years, order) in self.short_years.iter_mut().zip(ORDERS) {
                    *years |=
                        date.as_ref().and_then(|of| of.short_year(order)).map_or(0, |y| 1 << y);
                }
            }
            Spelling::Word { is_measure: true } => {
                remember(&mut self.measure_units, measure_unit(text).unwrap_or_default(), 2);
            }
            _ => {}
        }
    }

    /// Adds the evidence of later rows.
    pub fn merge(&mut self, later: Self) {
        for more in later.entries {
            match self.entries.iter_mut().find(|entry| entry.spelling == more.spelling) {
                Some(entry) => entry.count += more.count,
                None => self.entries.push(more),
            }
        }
        for (seen, more) in self.distinct.iter_mut().zip(later.distinct) {
            more.iter().for_each(|text| remember(seen, text, VARIETY));
        }
        self.short_years.iter_mut().zip(later.short_years).for_each(|(years, more)| *years |= more);
        later.measure_units.iter().for_each(|unit| remember(&mut self.measure_units, unit, 2));
    }

    pub fn spellings(&self) -> impl Iterator<Item = Spelling> {
        self.entries.iter().map(|entry| entry.spelling)
    }

    pub fn first(&self, spelling: Spelling) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.spelling == spelling)
    }

    pub fn numbers(&self) -> impl Iterator<Item = (Digits, &Entry)> + Clone {
        self.entries.iter().filter_map(|entry| match entry.spelling {
            Spelling::Number(digits) => Some((digits, entry)),
            _ => None,
        })
    }

    pub fn dates(&self) -> impl Iterator<Item = (Dated, &Entry)> + Clone {
        self.entries.iter().filter_map(|entry| match entry.spelling {
            Spelling::Date(dated) => Some((dated, entry)),
            _ => None,
        })
    }

    /// The markers of gaps, as they are spelled.
    pub fn markers(&self) -> impl Iterator<Item = &str> {
        self.distinct[Class::Marker as usize].iter().map(|marker| &**marker)
    }

    /// Some of the words.
    pub fn words(&self) -> &[Box<str>] {
        &self.distinct[Class::Word as usize]
    }

    /// How many values each class has, and how many different ones. `2001-02` is a month only
    /// among other dates: by itself it is a season, and beside `2001-14` a week, and so a word. So
    /// is `1:20` a time only among other times.
    fn tallies(&self) -> [(u64, usize); 4] {
        let mut tallies = [Class::Truth, Class::Date, Class::Number, Class::Word].map(|wanted| {
            let entries = self.entries.iter().filter(|entry| class(entry.spelling) == Some(wanted));
            (entries.map(|entry| entry.count).sum(), self.distinct[wanted as usize].len())
        });
        let is_other_word = |spelling| matches!(spelling, Spelling::Word { .. });
        let has_weeks = self.words().len() > 1 && !self.spellings().any(is_other_word);
        let has_seasons = self.dates().all(|(dated, _)| dated.may_be_season);
        let has_ratios = self.numbers().all(|(digits, _)| digits.clock == Some(Clock::Ratio));
        for (class, is_text) in [(1, has_seasons || has_weeks), (2, has_ratios)] {
            if is_text {
                let (moved, words) = (std::mem::take(&mut tallies[class]), tallies[3]);
                tallies[3] = (words.0 + moved.0, VARIETY.min(words.1 + moved.1));
            }
        }
        tallies
    }

    /// The kind of the values, if there are any.
    ///
    /// Words make a column text only if they outnumber the other values and are no less varied.
    /// Otherwise they are mistakes, or markers of gaps, and reading them is an error.
    pub fn kind(&self) -> Option<Kind> {
        let [truths, dates, numbers, words] = self.tallies();
        let has_times = self.dates().any(|(dated, _)| dated.has_time);
        let dated = if has_times { Kind::DateTime } else { Kind::Date };
        let kinds = [(Kind::Boolean, truths), (dated, dates), (Kind::Number, numbers)];
        let (kind, best) = kinds.into_iter().max_by_key(|(_, tally)| tally.0)?;
        if best.0 < words.0 && best.1 <= words.1 {
            return Some(Kind::Text);
        }
        (best.0 > 0).then_some(kind)
    }

    /// Whether the values are of one class, so that no count is needed to give the kind. One word
    /// alone may mark the gaps among numbers that are still to come.
    pub fn shows_kind(&self) -> bool {
        let tallies = self.tallies();
        tallies.iter().filter(|tally| tally.0 > 0).count() == 1 && tallies[3].1 != 1
    }

    pub fn is_one_word(&self) -> bool {
        self.tallies()[3].1 == 1 && self.kind() == Some(Kind::Text)
    }

    /// Whether all the numbers that show a decimal mark or a unit show the same.
    pub fn numbers_agree(&self) -> bool {
        self.numbers().all(|(digits, _)| {
            digits.point.is_none_or(|point| Some(point) == self.point())
                && digits.unit.is_none_or(|unit| unit == self.unit())
        })
    }

    /// The decimal mark that most values show.
    pub fn point(&self) -> Option<u8> {
        let votes = self.numbers().filter_map(|(of, entry)| Some((of.point? == b',', entry.count)));
        commonest(votes).map(|is_comma| if is_comma { b',' } else { b'.' })
    }

    /// The unit that most values have, or nothing.
    pub fn unit(&self) -> &'static str {
        commonest(self.numbers().filter_map(|(digits, entry)| Some((digits.unit?, entry.count))))
            .unwrap_or_default()
    }

    /// The unit, if all the words are measures that share one.
    pub fn measure_unit(&self) -> Option<&str> {
        let [unit] = &self.measure_units[..] else { return None };
        let is_other = |of| matches!(of, Spelling::Word { is_measure: false } | Spelling::Week);
        (!self.spellings().any(is_other)).then_some(unit)
    }

    /// Whether the words are too varied to be a few named levels.
    pub fn has_many_words(&self) -> bool {
        self.words().len() == VARIETY
    }

    /// The orders that suit the most of the dates that have this gap.
    pub fn best_orders(&self, gap: usize) -> Vec<DateOrder> {
        let dates = self.dates().filter(|(dated, _)| dated.gap == Some(gap));
        let suited = |order: usize| -> u64 {
            dates.clone().filter(|(dated, _)| dated.fits[order]).map(|(_, of)| of.count).sum()
        };
        let most = (0..3).map(suited).max().filter(|&most| most > 0);
        (0..3).filter(|&order| Some(suited(order)) == most).map(|order| ORDERS[order]).collect()
    }

    /// The first of the hundred years round the run that the two-digit years form, if it shows them.
    ///
    /// The years lie on a circle, which is cut at its one wide gap. Those from 69 on are in the
    /// 1900s, and carry the others with them.
    pub fn first_year(&self, order: DateOrder) -> Option<i32> {
        let bits = self.short_years[order as usize];
        let years: Vec<i32> = (0..100).filter(|year| bits >> year & 1 == 1).collect();
        let before = years.last().into_iter().chain(&years);
        let pairs = years.iter().zip(before);
        let mut gaps: Vec<_> =
            pairs.map(|(&year, last)| ((year - last + 99) % 100, year)).collect();
        gaps.sort_unstable();
        let (widest, first) = gaps.pop()?;
        let is_plain = widest > 2 * gaps.last().map_or(0, |next| next.0);
        // New rows may lie on either side of the run, so the gap is shared between them.
        let start = 1900 + first - widest / 2;
        (is_plain && years.last() >= Some(&super::spelling::DISPUTED_YEARS.end)).then_some(start)
    }
}
