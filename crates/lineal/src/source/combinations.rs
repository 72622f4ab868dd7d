//! The combinations of several columns' labels.

use super::MISSING;
use crate::base::Pairs;

/// Numbers the combinations of codes that occur. Those of one column are its own codes.
#[derive(Default)]
pub(crate) struct Combinations(Vec<Pairs>);

impl Combinations {
    /// `None` if any code is missing.
    #[inline]
    pub fn code(&mut self, mut codes: impl Iterator<Item = u32>) -> Option<u32> {
        let first = Some(codes.next().unwrap_or(0)).filter(|&code| code != MISSING)?;
        codes.enumerate().try_fold(first, |left, (depth, right)| {
            self.0.resize_with(self.0.len().max(depth + 1), Pairs::default);
            (right != MISSING).then(|| self.0[depth].index(left, right) as u32)
        })
    }
}

/// The name of a combination of levels. Escaping keeps different combinations apart.
pub(crate) fn cross_level<'a>(levels: impl IntoIterator<Item = &'a str>) -> String {
    let mut name = String::with_capacity(24);
    for level in levels {
        for letter in level.chars() {
            name.extend(matches!(letter, '\\' | ':').then_some('\\'));
            name.push(letter);
        }
        name.push(':');
    }
    name.pop();
    name
}

/// The levels that such a name is made of.
pub(crate) fn uncross_level(name: &str) -> Vec<String> {
    let (mut levels, mut level, mut letters) = (Vec::new(), String::new(), name.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => levels.push(std::mem::take(&mut level)),
            '\\' => level.extend(letters.next()),
            _ => level.push(letter),
        }
    }
    levels.push(level);
    levels
}
