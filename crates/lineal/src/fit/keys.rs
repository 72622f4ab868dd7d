//! The groups of several fits, as the values that the data's own columns have.

use std::sync::Arc;

use super::{Fits, Tidy, Values};
use crate::source::{Field, Kind, Levels, uncross_level};

impl Fits {
    /// A row for each fit, and a column for each of those that make the groups, if any do.
    pub fn keys(&self) -> Tidy {
        let fields = self.by().map(|by| self[0].design.fields_named(by)).unwrap_or_default();
        let parts = |group: &str| match fields.len() {
            1 => vec![group.to_owned()],
            _ => uncross_level(group),
        };
        let groups = Vec::from_iter(self.iter().filter_map(|fit| fit.group.as_deref()).map(parts));
        let column = |(at, &(name, field)): (usize, &(&str, Option<&Field>))| {
            let mut levels = Levels::default();
            let code =
                |parts: &Vec<String>| levels.intern(parts.get(at).map_or("", String::as_str));
            let codes = groups.iter().map(code).collect();
            let kind = field.map_or(Kind::Text, |field| field.kind);
            (name.to_owned(), Values::Labels(codes, Arc::new(levels), kind))
        };
        Tidy { columns: fields.iter().enumerate().map(column).collect() }
    }
}
