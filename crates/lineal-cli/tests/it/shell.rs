//! A shell in an empty folder, with `lineal` on its path.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

pub struct Shell(TempDir);

pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Shell {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    pub fn run(&self, command: &str) -> Ran {
        let folder = Path::new(env!("CARGO_BIN_EXE_lineal")).parent().unwrap();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let output = Command::new("bash")
            .args(["-c", command])
            .env("PATH", path)
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code(), out, err }
    }

    /// The output of a command that must succeed.
    pub fn output(&self, command: &str) -> String {
        let ran = self.run(command);
        assert_eq!(ran.status, Some(0), "{command}: {}", ran.err);
        ran.out
    }

    pub fn json(&self, command: &str) -> serde_json::Value {
        serde_json::from_str(&self.output(&format!("{command} --json"))).unwrap()
    }
}
