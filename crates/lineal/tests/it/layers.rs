//! The shape of the source, as docs/architecture.md describes it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::tests_folder;

/// Each line may import only from the lines above it, so no import can close a circle.
const LAYERS: [&[&str]; 12] = [
    &["base"],
    &["formula", "source"],
    &["design"],
    &["pass"],
    &["moments"],
    &["loss", "prepare"],
    &["infer"],
    &["estimate"],
    &["spec"],
    &["fit"],
    &["analysis"],
    &["remote"],
];

/// Each file under a folder, as its module's path and its code without comments.
fn modules(folder: &Path, parents: &[String]) -> Vec<(Vec<String>, String)> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = [parents, &[name]].concat();
        if path.is_dir() {
            found.extend(modules(&path, &own));
        } else if path.extension().is_some_and(|of| of == "rs") && !path.ends_with("lib.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            let module = if path.ends_with("mod.rs") { parents.to_vec() } else { own };
            found.push((module, code.collect::<Vec<_>>().join("\n")));
        }
    }
    found
}

/// What is wrong with a module's paths into the rest of the crate.
fn faults(module: &[String], code: &str) -> Vec<String> {
    let layer = |name: &str| LAYERS.iter().position(|line| line.contains(&name));
    let own = layer(&module[0]).unwrap_or_else(|| panic!("`{}` is in no layer", module[0]));
    let mut faults = Vec::new();
    // The root's own names could lead anywhere, and so could `crate::{a, b}`.
    for rest in code.split("crate::").skip(1) {
        let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
        if name != module[0] && layer(name).is_none_or(|other| other >= own) {
            faults.push(format!(
                "{} imports crate::{}",
                module.join("::"),
                rest.lines().next().unwrap()
            ));
        }
    }
    let outside_tests = code.split("#[cfg(test)]").next().unwrap();
    if outside_tests.contains(&"super::".repeat(module.len())) {
        faults.push(format!("{} reaches the root through `super`", module.join("::")));
    }
    faults
}

#[test]
fn modules_import_only_from_lower_layers() {
    let modules = modules(&tests_folder().join("../src"), &[]);
    let seen: BTreeSet<&str> = modules.iter().map(|(module, _)| &*module[0]).collect();
    assert_eq!(seen, LAYERS.concat().into_iter().collect());
    let all: Vec<_> = modules.iter().flat_map(|(module, code)| faults(module, code)).collect();
    assert!(all.is_empty(), "{all:#?}");
}

#[test]
fn each_way_into_a_circle_is_seen() {
    let module = ["loss".to_owned(), "family".to_owned()];
    let bad = [
        "crate::fit::Fit",
        "crate::prepare::Folds",
        "crate::Fit",
        "crate::{fit, base}",
        "super::super::Fit",
    ];
    assert!(bad.iter().all(|path| faults(&module, &format!("use {path};")).len() == 1));
    assert!(faults(&module, "use crate::base::Error; use super::Loss;").is_empty());
}

#[test]
fn no_library_spells_a_flag() {
    for library in ["lineal", "lineal-io", "lineal-view", "lineal-python"] {
        for (module, code) in modules(&tests_folder().join(format!("../../{library}/src")), &[]) {
            let is_flag = |rest: &&str| rest.starts_with(|c: char| c.is_ascii_lowercase());
            let flag =
                [" --", "\"--", "(--"].iter().find_map(|of| code.split(of).skip(1).find(is_flag));
            assert!(flag.is_none(), "{library}::{} has --{:.20}", module.join("::"), flag.unwrap());
        }
    }
}

#[test]
fn few_places_ask_the_kind_of_a_model_and_each_names_every_kind() {
    let mut places = 0;
    for (module, code) in modules(&tests_folder().join("../src"), &[]) {
        let asks = ["fit.kind()", "self.kind()", "profile.kind {"];
        let asked: usize = asks.iter().map(|ask| code.matches(ask).count()).sum();
        if asked > 0 {
            for kind in ["ModelKind::Linear", "ModelKind::Generalized", "ModelKind::Mixed"] {
                assert_eq!(code.matches(kind).count(), asked, "{kind} in {module:?}");
            }
        }
        places += asked;
    }
    assert!((1..=15).contains(&places), "{places}");
}
