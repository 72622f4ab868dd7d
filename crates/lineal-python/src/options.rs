//! Keyword arguments as the library's option types, which alone say what options there are.

use lineal::message::as_flag;
use lineal::{Error, words};
use lineal_io::ReadOptions;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value, json};

use crate::errors::exception;

/// The names of the options of reading.
#[pyfunction]
pub fn reading_options() -> Vec<&'static str> {
    fields::<ReadOptions>().to_vec()
}

/// An option as Python spells it: `se="hac"`, `lags=4`, `time=...`, or just its name.
pub fn as_keyword(name: &str, value: Option<&str>) -> String {
    match value {
        // No keyword does this, so the message is about the command line.
        _ if name == "save" => as_flag(name, value),
        None => format!("`{name}`"),
        Some(value)
            if value.starts_with(['"', '\'']) || value.parse().is_ok_and(f64::is_finite) =>
        {
            format!("{name}={value}")
        }
        Some("COL" | "N" | "L" | "A") if !reading_options().contains(&name) => {
            format!("{name}=...")
        }
        Some(value) => format!("{name}={value:?}"),
    }
}

/// Reads keyword arguments. `None` stands for an option's default.
pub fn parse<T: DeserializeOwned + Default>(arguments: &Bound<'_, PyDict>) -> PyResult<T> {
    if arguments.is_empty() {
        return Ok(T::default());
    }
    let refuse = |error| exception(arguments.py(), &error);
    let mut options = Map::new();
    for (name, value) in arguments {
        let name: String = name.extract()?;
        if !fields::<T>().contains(&name.as_str()) {
            return Err(refuse(unknown(&name, fields::<T>())));
        }
        if !value.is_none() {
            let value = accepted::<T>(&name, &value).map_err(refuse)?;
            options.insert(name, value);
        }
    }
    serde_json::from_value(options.into()).map_err(|why| refuse(Error::usage(why.to_string())))
}

fn unknown(name: &str, known: &[&str]) -> Error {
    let every = known.iter().chain(fields::<ReadOptions>()).copied().filter(|&other| other != name);
    Error::usage(format!("there is no option `{name}`")).help(match words::nearest(name, every) {
        _ if matches!(name, "freq_weights" | "fweights" | "frequency") => {
            "for rows that stand for several, use `counts`".into()
        }
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the options are {}", known.join(", ")),
    })
}

/// The value in a form that its option takes. As in the shell, one value may stand for a list of
/// one, and a number for its digits. `1e6` is a count, and `"HC3"` is `"hc3"`.
fn accepted<T: DeserializeOwned>(name: &str, given: &Bound<'_, PyAny>) -> lineal::Result<Value> {
    let Some(value) = plain(given) else {
        let kind = given.get_type().name().map(|kind| kind.to_string()).unwrap_or_default();
        return Err(Error::usage(format!("`{name}` cannot be this {kind}"))
            .help("options are names of columns, words, finite numbers and truth values"));
    };
    let refusal = |value: &Value| serde_json::from_value::<T>(json!({ name: value })).err();
    let Some(why) = refusal(&value) else { return Ok(value) };
    let takes = match refusal(&json!([value])).filter(|_| why.to_string().ends_with("a sequence")) {
        Some(of_item) => wanted(&of_item) + ", or a list of them",
        None => wanted(&why),
    };
    let digits = as_text(&value);
    let count = value.as_f64().filter(|size| size.fract() == 0.0 && (0.0..9e15).contains(size));
    let word = value.as_str().map(str::to_lowercase);
    [json!([value]), json!([digits]), digits]
        .into_iter()
        .chain(count.map(|count| json!(count as u64)))
        .chain(word.map(Value::from))
        .find(|form| refusal(form).is_none())
        .ok_or_else(|| Error::usage(format!("`{name}` cannot be {}: {takes}", shown(given))))
}

fn shown(value: &Bound<'_, PyAny>) -> String {
    value.repr().map(|text| text.to_string()).unwrap_or_default()
}

/// What an option takes, from serde's words for it, which are Rust's.
fn wanted(refusal: &serde_json::Error) -> String {
    let refusal = refusal.to_string();
    let Some((_, expected)) = refusal.rsplit_once(", expected ") else { return refusal };
    let expected = match expected {
        "usize" | "u64" | "u32" => "a whole number, from 0 up",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "True or False",
        "string or map" => "a string",
        other => &other.replace('`', "\""),
    };
    format!("it must be {expected}")
}

fn plain(value: &Bound<'_, PyAny>) -> Option<Value> {
    if value.is_instance_of::<PyString>() {
        value.extract::<String>().ok().map(Value::from)
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        value.try_iter().ok()?.map(|item| plain(&item.ok()?)).collect()
    } else if let Ok(truth) = value.extract::<bool>() {
        Some(truth.into())
    } else if let Ok(whole) = value.extract::<u64>() {
        Some(whole.into())
    } else if let Ok(whole) = value.extract::<i64>() {
        Some(whole.into())
    } else {
        serde_json::Number::from_f64(value.extract().ok()?).map(Value::from)
    }
}

fn as_text(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        other => other.clone(),
    }
}

/// The fields of a struct, which its `Deserialize` tells any deserializer.
fn fields<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    let _ = T::deserialize(Listener(&mut fields));
    fields
}

struct Listener<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Listener<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only the names are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
