//! Reports, in a real browser.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Headless Chromium, spoken to in its DevTools protocol over a pair of pipes.
struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
    sent: u64,
}

fn chromium() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut places =
        std::env::split_paths(&path).flat_map(|folder| names.map(|name| folder.join(name)));
    let found = places.find(|place| place.is_file());
    if found.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs Chromium on the PATH");
        // The test harness hides `eprintln!`, and this should be seen.
        std::io::stderr()
            .write_all(b"left out: a browser test, as Chromium is not on the PATH\n")
            .unwrap();
    }
    found
}

impl Browser {
    fn open(chromium: &Path, folder: &Path, page: &str) -> Self {
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe";
        // The protocol runs on descriptors 3 and 4. Chromium's sandbox cannot start as root.
        let script = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 >/dev/null 2>&1"#;
        let mut process = Command::new("sh")
            .args(["-c", script, "sh"])
            .arg(chromium)
            .args(flags.split(' '))
            .arg(format!("--user-data-dir={}", folder.join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, events: Vec::new(), sent: 0 };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Network", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.events.clear();
        browser.call(
            "Page.navigate",
            json!({"url": format!("file://{}", folder.join(page).display())}),
        );
        while browser.value("location.protocol + document.readyState") != "file:complete" {}
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut message = json!({"id": self.sent, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.process.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop().is_some(), "Chromium ended during {method}");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            assert_ne!(reply["method"], "Page.javascriptDialogOpening", "a name ran as a script");
            if reply["id"] == self.sent {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
            self.events.push(reply);
        }
    }

    fn value(&mut self, expression: &str) -> Value {
        let mut reply =
            self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    fn press(&mut self, key: &str, code: u32) {
        for kind in ["rawKeyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code}),
            );
        }
    }

    /// The page alone was loaded, and nothing went wrong.
    fn assert_quiet(&self) {
        let of = |method: &'static str| {
            self.events.iter().filter(move |event| event["method"] == method)
        };
        let urls = of("Network.requestWillBeSent")
            .map(|event| event["params"]["request"]["url"].as_str().unwrap());
        let urls: Vec<_> = urls.filter(|url| !url.starts_with("data:")).collect();
        assert!(matches!(urls[..], [page] if page.ends_with("report.html")), "{urls:?}");
        for method in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"] {
            assert_eq!(of(method).next(), None);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium shuts down when its pipe closes, and waiting closes it.
        let _ = self.process.wait();
    }
}

fn report(folder: &Path, arguments: &[&str]) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lineal"));
    let output = command
        .current_dir(folder)
        .arg("report")
        .args(arguments)
        .args(["-o", "report.html"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The texts that overlap another or leave their picture, as the browser has set them.
const ILLEGIBLE: &str = "[...document.querySelectorAll('svg')].flatMap(svg => {
    const page = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')].map(t => [t.textContent, t.getBoundingClientRect()]);
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const leaves = a => a.left < page.left || a.right > page.right || a.top < page.top || a.bottom > page.bottom;
    return texts.filter(([, a], i) => leaves(a) || texts.slice(0, i).some(([, b]) => meet(a, b))).map(t => t[0]);
})";

#[test]
fn the_slider_moves_the_line_with_no_error_and_no_request() {
    let (Some(chromium), folder) = (chromium(), TempDir::new().unwrap()) else { return };
    report(folder.path(), &["sample:houses", "price ~ area", "--method", "descent"]);
    let mut browser = Browser::open(&chromium, folder.path(), "report.html");
    let seen = "[...document.querySelectorAll('[data-step]')]
        .filter(part => getComputedStyle(part).display != 'none')
        .map(part => part.querySelector('path')?.getAttribute('d') ?? part.textContent)";
    let before = browser.value(seen);
    browser.value("document.querySelector('input[type=range]').focus()");
    browser.press("ArrowRight", 39);
    let next = browser.value(seen);
    browser.press("End", 35);
    let last = browser.value(seen);
    assert!(
        before[0].as_str().unwrap().starts_with("Step 0:")
            && next[0].as_str().unwrap().starts_with("Step 1:")
    );
    assert_eq!(last.as_array().unwrap().len(), 3, "a caption, a line and a mark");
    (0..3).for_each(|part| assert_ne!(before[part], last[part]));

    let phone = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.value("document.documentElement.scrollWidth"), 360);
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.call("Emulation.setEmulatedMedia", dark);
    let paper = browser.value("getComputedStyle(document.body).backgroundColor");
    assert_ne!(paper, "rgb(255, 255, 255)");
    assert_eq!(browser.value("getComputedStyle(document.querySelector('svg rect')).fill"), paper);
    assert_eq!(browser.value(ILLEGIBLE), json!([]));
    browser.assert_quiet();
}

#[test]
fn names_and_levels_stay_text() {
    let (Some(chromium), folder) = (chromium(), TempDir::new().unwrap()) else { return };
    let names =
        ["<script>alert(1)</script>", "\"'><img src=x>", "$a$ &amp; \u{1b}[31m", "</title></svg>"];
    let levels = ["<b>", "$x$", "a\u{7}\"b"];
    let cell = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let mut file = names.map(cell).join(",");
    for row in 0..90 {
        let (a, b) = (f64::from(row).sin(), f64::from(row * row).cos());
        file += &format!("\n{a},{b},{},{}", cell(levels[row as usize % 3]), (a + b * b).exp());
    }
    std::fs::write(folder.path().join("<i>.csv"), file).unwrap();
    report(folder.path(), &["<i>.csv", "--method", "descent"]);
    let mut browser = Browser::open(&chromium, folder.path(), "report.html");
    assert_eq!(
        browser.value("document.querySelectorAll('script, img, b, i').length"),
        1,
        "the slider's script"
    );
    for selector in ["td, p", "svg text"] {
        let text = browser.value(&format!(
            "[...document.querySelectorAll('{selector}')].map(e => e.textContent).join()"
        ));
        for name in names.iter().chain(&levels) {
            assert!(
                text.as_str().unwrap().contains(&lineal_view::printable(name)),
                "{name:?} in {selector}"
            );
        }
    }
    assert_eq!(browser.value(ILLEGIBLE), json!([]));
    browser.assert_quiet();
}
