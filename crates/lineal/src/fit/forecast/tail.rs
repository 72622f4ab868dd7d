//! The last rows of the data, gaps and all.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::design::Block;
use crate::pass::{Pass, Recode};
use crate::source::{Column, MISSING, RowId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Value {
    Number(f64),
    Label(Option<String>),
}

impl Value {
    pub fn number(&self) -> f64 {
        if let Self::Number(value) = *self { value } else { f64::NAN }
    }

    pub fn label(&self) -> Option<String> {
        if let Self::Label(label) = self { label.clone() } else { None }
    }
}

/// Keeps the rows whose time has reached `from`, and the names of all the units.
#[derive(Serialize, Deserialize)]
pub(crate) struct TailPass {
    pub(super) time: usize,
    pub(super) from: f64,
    /// How many inputs name the unit. They follow the first.
    pub(super) units: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tail {
    pub(super) rows: Vec<(RowId, Vec<Value>)>,
    pub(super) units: BTreeSet<Vec<String>>,
    /// The codes of those, as one reader has them.
    #[serde(skip)]
    seen: HashSet<Vec<u32>>,
}

fn value(column: &Column<'_>, row: usize) -> Value {
    match column {
        Column::Numbers(values) => Value::Number(values[row]),
        Column::Labels(labels) => {
            let code = Some(labels.codes[row]).filter(|&code| code != MISSING);
            Value::Label(code.map(|code| labels.dictionary.levels().name(code).to_owned()))
        }
    }
}

impl Pass for TailPass {
    type State = Tail;

    fn start(&self) -> Tail {
        Tail::default()
    }

    fn fold(&self, tail: &mut Tail, block: &Block<'_>) -> Result<()> {
        let (units, mut codes) = (&block.raw[1..=self.units], Vec::new());
        for row in 0..block.len() {
            codes.clear();
            codes.extend(units.iter().filter_map(|column| match column {
                Column::Labels(labels) => Some(labels.codes[row]),
                Column::Numbers(_) => None,
            }));
            if !tail.seen.contains(&codes) {
                tail.seen.insert(codes.clone());
                let unit: Option<_> =
                    units.iter().map(|column| value(column, row).label()).collect();
                tail.units.extend(unit);
            }
            if value(&block.raw[self.time], row).number() >= self.from {
                tail.rows.push((
                    block.id(row),
                    block.raw.iter().map(|column| value(column, row)).collect(),
                ));
            }
        }
        Ok(())
    }

    fn merge(&self, tail: &mut Tail, later: Tail, _: &Recode<'_>) -> Result<()> {
        tail.rows.extend(later.rows);
        tail.units.extend(later.units);
        Ok(())
    }
}
