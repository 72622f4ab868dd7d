//! What becomes of files when a run fails, and of a run when its reader goes.

use crate::shell::Shell;

const HOUSES: &str = "sample:houses 'price ~ area'";

/// Runs a command whose standard output nobody reads any more.
fn unread(command: &str) -> String {
    format!("exec 3> >(true); wait $!; lineal {command} >&3")
}

#[test]
fn a_failed_run_changes_no_file() {
    let shell = Shell::new();
    for command in [
        "plot sample:houses 'price ~ area' --kind loss --save m.json -o f.svg",
        "explain sample:houses 'price ~ area | neighborhood' --save m.json >/dev/full",
        "fit sample:houses 'price ~ area' --ridge 1 --save m.json --trace t.xlsx",
        "fit sample:houses 'price ~ area' --ridge 1 --save m.json --trace t.csv >/dev/full",
        "check sample:houses 'price ~ area' --save m.json --rows t.csv >/dev/full",
        "report sample:houses 'price ~ area' --save m.json -o - >/dev/full",
    ] {
        shell.output("echo old | tee m.json t.csv f.svg");
        let ran = shell.run(&format!("lineal {command}"));
        assert!(matches!(ran.status, Some(1 | 2)) && !ran.err.contains("Usage"), "{}", ran.err);
        let files = shell.output("ls -A; cat *");
        assert_eq!(files, "f.svg\nm.json\nt.csv\nold\nold\nold\n", "{command}");
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_status_nor_the_files() {
    let shell = Shell::new();
    for (command, status, file) in [
        (format!("check {HOUSES} --strict --rows r.csv"), 3, "r.csv"),
        (format!("check {HOUSES} --strict --rows - --save a.json"), 3, "a.json"),
        (format!("plot {HOUSES} --save b.json"), 0, "b.json"),
        (format!("fit {HOUSES} --by central_air --json --save c.json"), 0, "c.json"),
        (format!("report {HOUSES} -o - --save d.json"), 0, "d.json"),
        ("explore sample:penguins -o f.png".to_owned(), 0, "f.png"),
    ] {
        let ran = shell.run(&unread(&command));
        assert_eq!((ran.status, ran.err.as_str()), (Some(status), ""), "{command}");
        shell.output(&format!("test -s {file}"));
    }
}

#[test]
fn a_dangling_link_is_written_through() {
    let shell = Shell::new();
    shell.output("mkdir runs && ln -s runs/next.json m.json && ln -s 7.json runs/next.json");
    shell.output(&format!("lineal fit {HOUSES} --save m.json"));
    shell.output("test -L m.json && test -L runs/next.json && lineal show runs/7.json");
    for target in ["missing/m.json", "bad.json"] {
        let command = format!("ln -sfn {target} bad.json; lineal fit {HOUSES} --save bad.json");
        assert_eq!(shell.run(&command).status, Some(1));
        shell.output("test -L bad.json");
    }
}

#[test]
fn an_overwritten_file_keeps_its_group_and_owner() {
    let shell = Shell::new();
    // Root may give a file to anyone, and others to one of their own groups.
    shell.output(
        "touch m.json; chown 12:34 m.json || chgrp $(id -G | tr ' ' '\n' | tail -1) m.json",
    );
    let before = shell.output("chmod 664 m.json; stat -c '%u %g %a' m.json");
    shell.output(&format!("lineal fit {HOUSES} --save m.json && test -s m.json"));
    assert_eq!(shell.output("stat -c '%u %g %a' m.json"), before);
}

#[test]
fn a_temporary_folder_without_room_is_named() {
    let shell = Shell::new();
    shell.output("lineal simulate --rows 500000 -o a.csv && mkdir small");
    for (setting, folder) in [("trap '' XFSZ; ulimit -f 100", "small"), ("true", "missing")] {
        let ran = shell.run(&format!("{setting}; cat a.csv | TMPDIR={folder} lineal fit -"));
        let is_named = ran.err.starts_with(&format!("error: {folder}: this temporary folder"));
        assert!(is_named && ran.err.contains("TMPDIR"), "{}", ran.err);
    }
}

#[test]
fn predictions_do_not_join_the_input_folder() {
    let shell = Shell::new();
    shell.output("mkdir in && lineal simulate -o in/a.csv && lineal fit in --save in/m.json");
    for command in
        ["lineal predict in/m.json in -o in/p.csv", "cd in; lineal check '*.csv' --rows p.csv"]
    {
        let ran = shell.run(command);
        assert!(ran.status == Some(2) && ran.err.contains("next run"), "{}", ran.err);
    }
    shell.output("lineal predict in/m.json in -o p.csv");
}
