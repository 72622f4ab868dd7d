//! The groups of several fits, as the values that the data's own columns have.

use std::sync::Arc;

use super::{Fit, Fits, Tidy, Values};
use crate::source::{Field, Kind, Levels, on_clock, uncross_level};

/// A group's label for each of so many columns.
fn parts(group: &str, columns: usize) -> Vec<String> {
    if columns == 1 { vec![group.to_owned()] } else { uncross_level(group) }
}

impl Fits {
    /// A row for each fit, and a column for each of those that make the groups, if any do.
    pub fn keys(&self) -> Tidy {
        let Some(by) = self.by() else { return Tidy::default() };
        let (fields, notations) = (self[0].design.fields_named(by), self[0].design.notations());
        let groups = self.iter().filter_map(|fit| Some(parts(fit.group.as_ref()?, fields.len())));
        let groups = Vec::from_iter(groups);
        let column = |(at, &(name, field)): (usize, &(&str, Option<&Field>))| {
            let mut levels = Levels::default();
            let code =
                |parts: &Vec<String>| levels.intern(parts.get(at).map_or("", String::as_str));
            let codes = groups.iter().map(code).collect();
            let kind = field.map_or(Kind::Text, |field| field.kind);
            (name.to_owned(), Values::Labels(codes, Arc::new(levels), kind))
        };
        Tidy { columns: fields.iter().enumerate().map(column).collect(), notations }
    }
}

impl Fit {
    /// Its group for a reader. Where `group` has a time in UTC, this has it in its column's zone.
    pub fn group_on_clock(&self) -> Option<String> {
        let group = self.group.as_ref()?;
        if self.design.notations().is_empty() {
            return Some(group.clone());
        }
        let fields = self.design.fields_named(self.options().by.as_ref()?);
        let local =
            parts(group, fields.len()).into_iter().zip(fields).map(|(label, (_, field))| {
                let zone = field.and_then(|field| field.notation.zone.as_deref());
                zone.and_then(|zone| on_clock(zone, &label)).unwrap_or(label)
            });
        Some(Vec::from_iter(local).join(":"))
    }
}
