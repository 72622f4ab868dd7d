//! Runs the `console` blocks of the README and the docs.
//!
//! A block holds `$ command` lines, each followed by its output, in which `...` stands for any
//! lines. With `LINEAL_UPDATE_DOCS=1`, output that does not match is rewritten.

use std::path::Path;

use crate::shell::Shell;

fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match expected {
        [] => actual.is_empty(),
        ["...", rest @ ..] => (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..])),
        [line, rest @ ..] => {
            actual.first().map(|first| first.trim_end()) == Some(line.trim_end())
                && matches(rest, &actual[1..])
        }
    }
}

/// The page with what its commands really print, and a report of each that differs.
fn rerun(page: &str) -> (String, Vec<String>) {
    let (shell, mut lines) = (Shell::new(), page.lines().peekable());
    shell.write("sales.csv", include_str!("../../../../docs/data/sales.csv"));
    let (mut updated, mut differences, mut in_console) = (String::new(), Vec::new(), false);
    while let Some(line) = lines.next() {
        if line.starts_with("```") {
            in_console = line == "```console";
        }
        let mut command = format!("{line}\n");
        while in_console && command.ends_with("\\\n") {
            command += &format!("{}\n", lines.next().unwrap());
        }
        updated += &command;
        let Some(command) = command.strip_prefix("$ ").filter(|_| in_console) else { continue };
        let expected: Vec<&str> =
            std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("$ ") && *line != "```"))
                .collect();
        let output = shell.run(&format!("exec 2>&1\n{command}")).out;
        let actual: Vec<&str> = output.lines().collect();
        let is_right = matches(&expected, &actual);
        if !is_right {
            differences.push(format!("$ {command}{output}"));
        }
        updated
            .extend(if is_right { expected } else { actual }.iter().flat_map(|line| [line, "\n"]));
    }
    (updated, differences)
}

#[test]
fn examples_print_what_the_docs_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut report = String::new();
    for path in
        pages.filter(|path| path.extension() == Some("md".as_ref())).chain([root.join("README.md")])
    {
        let (updated, differences) = rerun(&std::fs::read_to_string(&path).unwrap());
        if !differences.is_empty() && std::env::var_os("LINEAL_UPDATE_DOCS").is_some() {
            std::fs::write(&path, updated).unwrap();
        } else if !differences.is_empty() {
            report += &format!(
                "{} shows other output for:\n{}\n",
                path.display(),
                differences.join("\n")
            );
        }
    }
    assert!(report.is_empty(), "{report}");
}
