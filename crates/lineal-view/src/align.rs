//! Several models' coefficients, lined up in rows.

use std::collections::HashMap;
use std::hash::Hash;

use lineal::results::AbsorbedFactor;
use lineal::source::Levels;
use lineal::{Coefficient, Summary};

/// A row for each coefficient that any model has, in order of appearance, with its position in
/// each. `a:b` and `b:a` share a row.
pub(crate) fn coefficients(models: &[&Summary]) -> Vec<Vec<Option<usize>>> {
    by_key(models.iter().map(|model| model.coefficients.iter().map(Coefficient::id)))
}

/// The same, where those with equal keys share a row.
pub(crate) fn by_key<K: Hash + Eq>(
    models: impl ExactSizeIterator<Item = impl Iterator<Item = K>>,
) -> Vec<Vec<Option<usize>>> {
    let (mut places, mut rows) = (HashMap::new(), Vec::<Vec<Option<usize>>>::new());
    let count = models.len();
    for (index, keys) in models.enumerate() {
        for (position, key) in keys.enumerate() {
            let mut place = *places.entry(key).or_insert(rows.len());
            if rows.get(place).is_none_or(|row| row[index].is_some()) {
                place = rows.len();
                rows.push(vec![None; count]);
            }
            rows[place][index] = Some(position);
        }
    }
    rows
}

/// The first model that has a row's coefficient, and its position there.
pub(crate) fn first(row: &[Option<usize>]) -> (usize, usize) {
    let found = row.iter().enumerate().find_map(|(model, position)| Some((model, (*position)?)));
    found.expect("some model has each row's coefficient")
}

/// The same for absorbed factors: each as typed, but for `label`, with its count of levels.
pub(crate) fn absorbed(
    models: &[&Summary],
    label: impl Fn(&str) -> String,
) -> Vec<(String, Vec<Option<u64>>)> {
    let typed = |of: &AbsorbedFactor| {
        let slopes = Vec::from_iter(of.slopes.iter().map(|slope| label(slope))).join(", ");
        if slopes.is_empty() {
            label(&of.factor)
        } else {
            format!("{}[{slopes}]", label(&of.factor))
        }
    };
    fn factors(model: &Summary) -> impl Iterator<Item = &AbsorbedFactor> {
        model.absorption.iter().flat_map(|of| &of.absorbed)
    }
    let names: Levels = models.iter().flat_map(|model| factors(model)).map(typed).collect();
    let row = |name: &str| {
        let levels = |model: &&Summary| Some(factors(model).find(|of| typed(of) == name)?.levels);
        (format!("{name} (levels absorbed)"), models.iter().map(levels).collect())
    };
    names.names().map(row).collect()
}
