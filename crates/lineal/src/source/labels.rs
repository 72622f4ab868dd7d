//! Labels as small integers.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use super::Kind;

/// The code of a missing label.
pub const MISSING: u32 = u32::MAX;

/// The labels of one column in a batch.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    /// For each row, a position in the dictionary's levels, or [`MISSING`].
    pub codes: &'a [u32],
    /// What the codes stand for. It may hold levels that no row has.
    pub dictionary: &'a Dictionary,
}

/// Distinct names, numbered in order of arrival.
#[derive(Clone, Debug, Default)]
pub struct Levels {
    text: String,
    ends: Vec<usize>,
    /// Built when a name is first looked up, as a part's levels are only ever listed.
    index: OnceLock<HashTable<Slot>>,
    translation: Translation,
}

/// The last translation of a dictionary's codes to some levels', which spares each later pass over
/// the same rows from looking up every name again. It holds for one dictionary and one count of levels.
#[derive(Debug, Default)]
struct Translation(Mutex<((u64, usize), Vec<u32>)>);

impl Clone for Translation {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// A code with its name's hash, so that the table can grow without fetching every name.
#[derive(Clone, Copy, Debug)]
struct Slot {
    hash: u32,
    code: u32,
}

fn hash(name: &str) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(name.as_bytes());
    hasher.finish() as u32
}

/// The table reads both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline]
fn span(ends: &[usize], code: u32) -> Range<usize> {
    code.checked_sub(1).map_or(0, |before| ends[before as usize])..ends[code as usize]
}

fn add_to(index: &mut HashTable<Slot>, name: &str, code: u32) {
    let hash = hash(name);
    index.insert_unique(widened(hash), Slot { hash, code }, |slot| widened(slot.hash));
}

impl Levels {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The name that has this code.
    #[inline]
    pub fn name(&self, code: u32) -> &str {
        &self.text[span(&self.ends, code)]
    }

    /// Keeps a translation from the codes of the dictionary that has this id.
    pub(crate) fn remember(&self, dictionary: u64, codes: Vec<u32>) {
        if let Ok(mut last) = self.translation.0.lock() {
            *last = ((dictionary, self.len()), codes);
        }
    }

    /// That translation, or an empty one.
    pub(crate) fn recall(&self, dictionary: u64) -> Vec<u32> {
        let last = self.translation.0.lock().ok().filter(|last| last.0 == (dictionary, self.len()));
        last.map(|last| last.1.clone()).unwrap_or_default()
    }

    /// The names, in order of code.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|code| self.name(code))
    }

    /// The names in a data frame's `own` order, else in numeric order, else by code point.
    pub(crate) fn in_order(&self, own: &[String]) -> Vec<&str> {
        let number = |name: &str| name.parse().ok().filter(|number: &f64| number.is_finite());
        let numbers: Option<Vec<f64>> = self.names().map(number).collect();
        let number = |code: usize| numbers.as_ref().map_or(0.0, |all| all[code] + 0.0);
        let mut keyed =
            Vec::from_iter(self.names().enumerate().map(|(code, name)| (number(code), name)));
        keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(b.1)));
        let mut names = Vec::from_iter(keyed.into_iter().map(|of| of.1));
        let own: Levels = own.iter().collect();
        if !own.is_empty() {
            names.sort_by_cached_key(|name| own.find(name).unwrap_or(MISSING));
        }
        names
    }

    /// The code of a name.
    pub fn find(&self, name: &str) -> Option<u32> {
        let index = self.index.get_or_init(|| {
            let mut index = HashTable::with_capacity(self.len());
            self.names().zip(0..).for_each(|(name, code)| add_to(&mut index, name, code));
            index
        });
        let (text, hash) = (self.text.as_bytes(), hash(name));
        let is_it = |slot: &Slot| {
            slot.hash == hash && text[span(&self.ends, slot.code)] == *name.as_bytes()
        };
        index.find(widened(hash), is_it).map(|slot| slot.code)
    }

    /// The code of a name, which is added if it is new.
    pub fn intern(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.push(name))
    }

    /// Adds a name that is known to be new.
    pub(crate) fn push(&mut self, name: &str) -> u32 {
        let code = self.len() as u32;
        self.text.push_str(name);
        self.ends.push(self.text.len());
        if let Some(index) = self.index.get_mut() {
            add_to(index, name, code);
        }
        code
    }

    /// Adds the levels of `other`, and returns the code here of each of them.
    pub fn absorb(&mut self, other: &Levels) -> Vec<u32> {
        other.names().map(|name| self.intern(name)).collect()
    }
}

impl<T: AsRef<str>> FromIterator<T> for Levels {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        let mut levels = Self::default();
        for name in names {
            levels.intern(name.as_ref());
        }
        levels
    }
}

impl Serialize for Levels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.names())
    }
}

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<String>::deserialize(deserializer)?.into_iter().collect())
    }
}

/// Turns a column's raw values into codes. A reader keeps one for each column of labels.
///
/// Labels that differ only by outer spaces, no-break spaces or Unicode normalisation are one level,
/// and a blank label is missing.
#[derive(Debug)]
pub struct Dictionary {
    id: u64,
    levels: Levels,
    by_bytes: HashMap<Box<[u8]>, u32>,
    by_short_bytes: HashMap<u128, u32>,
    by_number: HashMap<u64, u32>,
}

impl Default for Dictionary {
    fn default() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            levels: Levels::default(),
            by_bytes: HashMap::default(),
            by_short_bytes: HashMap::default(),
            by_number: HashMap::default(),
        }
    }
}

impl Dictionary {
    /// Tells dictionaries apart. While it stays the same, codes keep their meaning.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The levels met so far.
    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    /// The form in which `label` names a level.
    pub fn canonical(label: &str) -> Cow<'_, str> {
        let label = label.trim();
        if label.is_ascii() {
            return label.into();
        }
        let plain_space = |c| if matches!(c, '\u{A0}' | '\u{202F}') { ' ' } else { c };
        label.nfc().map(plain_space).collect::<String>().into()
    }

    /// The code of a label.
    pub fn text(&mut self, label: &str) -> u32 {
        match &*Self::canonical(label) {
            "" => MISSING,
            label => self.levels.intern(label),
        }
    }

    /// The code of a number's label.
    pub fn number(&mut self, value: f64) -> u32 {
        self.value(Kind::Number, value)
    }

    /// The code of the label of a number, truth value, date or date-time.
    pub fn value(&mut self, kind: Kind, value: f64) -> u32 {
        // Adding zero turns -0 into 0.
        self.number_named(value + 0.0, || kind.label(value + 0.0))
    }

    pub(super) fn number_named(&mut self, value: f64, name: impl FnOnce() -> String) -> u32 {
        if value.is_nan() {
            return MISSING;
        }
        *self.by_number.entry(value.to_bits()).or_insert_with(|| self.levels.intern(&name()))
    }

    /// The code of some raw bytes. `code` is asked only the first time that they are met.
    #[inline]
    pub fn raw<E>(
        &mut self,
        bytes: &[u8],
        code: impl FnOnce(&mut Self) -> Result<u32, E>,
    ) -> Result<u32, E> {
        let short = packed(bytes);
        let known = match short {
            Some(key) => self.by_short_bytes.get(&key),
            None => self.by_bytes.get(bytes),
        };
        if let Some(&known) = known {
            return Ok(known);
        }
        let code = code(self)?;
        match short {
            Some(key) => self.by_short_bytes.insert(key, code),
            None => self.by_bytes.insert(bytes.into(), code),
        };
        Ok(code)
    }
}

/// Up to 15 bytes and their count as one number, which is quicker to hash and compare. The loads
/// overlap, and between them cover every byte.
#[inline]
fn packed(bytes: &[u8]) -> Option<u128> {
    let (low, high) = match *bytes {
        [] => (0, 0),
        [first, ..] if bytes.len() < 4 => {
            let rest = [bytes[bytes.len() / 2], bytes[bytes.len() - 1]];
            (u64::from(first), u64::from(u16::from_le_bytes(rest)))
        }
        _ if bytes.len() < 8 => (
            u32::from_le_bytes(*bytes.first_chunk()?).into(),
            u32::from_le_bytes(*bytes.last_chunk()?).into(),
        ),
        _ if bytes.len() < 16 => (
            u64::from_le_bytes(*bytes.first_chunk()?),
            u64::from_le_bytes(*bytes.last_chunk()?) >> 8,
        ),
        _ => return None,
    };
    Some(u128::from(low) | u128::from(high) << 64 | (bytes.len() as u128) << 120)
}

/// Column names made distinct: the third is `x3` if it is blank, and a second `a` is `a_2`.
pub fn distinct_names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Vec<String> {
    let given: Vec<T> = names.into_iter().collect();
    let mut taken: Levels = given.iter().collect();
    if taken.len() == given.len() && given.iter().all(|name| !name.as_ref().trim().is_empty()) {
        return given.iter().map(|name| name.as_ref().to_owned()).collect();
    }
    let mut copies: HashMap<String, usize> = HashMap::default();
    let distinct = |(index, name): (usize, &T)| {
        let (name, is_blank) = (name.as_ref(), name.as_ref().trim().is_empty());
        let stem = if is_blank { format!("x{}", index + 1) } else { name.to_owned() };
        let copy = copies.entry(if is_blank { format!(" {index}") } else { stem.clone() });
        let copy = copy.or_default();
        loop {
            *copy += 1;
            let candidate = if *copy == 1 { stem.clone() } else { format!("{stem}_{copy}") };
            if candidate == name || taken.find(&candidate).is_none() {
                taken.intern(&candidate);
                return candidate;
            }
        }
    };
    given.iter().enumerate().map(distinct).collect()
}
