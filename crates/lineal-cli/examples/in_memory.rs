//! Times the library on columns that are already in memory, for `benchmarks/run rust`.
//!
//! Arguments: a file of numbers, a formula, and how many runs to take the best of.

use std::time::{Duration, Instant};

use lineal::source::{Column, Form, Request};
use lineal::{Coefficient, Options, Result, Source, Table};
use serde_json::{Map, Value, json};

fn load(file: &dyn Source) -> Result<Table<'static>> {
    let request = |column| Request { column, form: Form::Numbers };
    let requests: Vec<_> = (0..file.columns().len()).map(request).collect();
    let (scan, mut columns) = (file.scan(&requests)?, vec![Vec::new(); requests.len()]);
    let (mut reader, mut part) = (scan.reader(), 0);
    while reader.read(part, &mut |batch| {
        for (all, column) in columns.iter_mut().zip(batch.columns) {
            if let Column::Numbers(values) = column {
                all.extend_from_slice(values);
            }
        }
        Ok(())
    })? {
        part += 1;
    }
    let named = file.columns().iter().zip(columns);
    Ok(named.fold(Table::new(), |table, (name, values)| table.numbers(name, values)))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, formula, runs] = &arguments[..] else {
        return Err("usage: in_memory FILE FORMULA RUNS".into());
    };
    let table = load(&lineal_io::open(path, &Default::default())?)?;
    let fit = || lineal::fit(formula.as_str(), &table, &Options::default());
    let (runs, mut times): (usize, Vec<Duration>) = (runs.parse()?, Vec::new());
    // A call that takes microseconds needs many more runs to show its best.
    while times.len() < runs || times.iter().sum::<Duration>().as_millis() < 300 {
        let start = Instant::now();
        fit()?;
        times.push(start.elapsed());
    }
    let fit = fit()?;
    let by_term = |of: fn(&Coefficient) -> Option<f64>| -> Map<String, Value> {
        fit.coefficients.iter().map(|each| (each.term.clone(), json!(of(each)))).collect()
    };
    let answer =
        json!({ "estimate": by_term(|of| of.estimate), "std_error": by_term(|of| of.std_error) });
    let seconds = times.iter().min().map(Duration::as_secs_f64);
    println!("{}", json!({ "seconds": seconds, "answer": answer }));
    Ok(())
}
