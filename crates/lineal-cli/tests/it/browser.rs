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

/// Names of 40 characters and one from right to left, levels with backticks, and two groups.
fn awkward(folder: &Path, more: &[&str]) {
    let mut file = "the_floor_area_of_the_house_in_square_ft,مساحة,the_kind_of_neighborhood_that_it_lies_in,g,y".to_owned();
    for row in 0..400 {
        let (a, b) = (f64::from(row).sin(), f64::from(row * row).cos());
        file += &format!(
            "\n{a},{b},a`level`{},{},{}",
            row % 25,
            row % 2,
            1e6 * (a + b + f64::from(row * 7).sin())
        );
    }
    std::fs::write(folder.join("data.csv"), file).unwrap();
    report(folder, &[&["data.csv", "y ~ . - g"], more].concat());
}

#[test]
fn on_a_phone_a_name_stays_beside_its_number_and_captions_can_be_read() {
    let (Some(chromium), folder) = (chromium(), TempDir::new().unwrap()) else { return };
    awkward(folder.path(), &["--by", "g"]);
    let mut browser = Browser::open(&chromium, folder.path(), "report.html");
    let phone = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.value("document.documentElement.scrollWidth"), 390);
    let apart = "[...document.querySelectorAll('.table')].filter(box => {
        const row = box.querySelector('tbody tr'), seen = cell => {
            const at = cell.getBoundingClientRect();
            return at.left >= 0 && at.right <= 391;
        };
        const atFirst = [...row.cells].slice(0, [...row.cells].findIndex(cell => cell.className == 'n') + 1).every(seen);
        box.scrollLeft = 9999;
        return !(atFirst && seen(row.cells[0]) && seen(row.lastElementChild));
    }).map(box => box.querySelector('thead').textContent)";
    assert_eq!(browser.value(apart), json!([]));
    let smallest = "Math.min(...[...document.querySelectorAll('svg text')].map(text => text.getAttribute('font-size') * text.ownerSVGElement.getScreenCTM().a))";
    assert!(browser.value(smallest).as_f64().unwrap() >= 12.0);
    assert_eq!(browser.value(ILLEGIBLE), json!([]));

    let links = browser.value(
        "[...document.querySelectorAll('a')].map(a => document.querySelectorAll(a.hash).length)",
    );
    assert!(
        links.as_array().is_some_and(|all| all.len() > 10 && all.iter().all(|count| count == 1)),
        "{links}"
    );
    assert_eq!(
        browser.value("document.querySelector('main').textContent.split('a`level`').length > 50"),
        true
    );
    let reordered = "[...document.querySelectorAll('.code span')].filter(span => span.textContent.includes('× مساحة')).map(span => {
        const before = document.createRange();
        before.selectNode(span.firstChild);
        return before.getBoundingClientRect().right > span.lastChild.getBoundingClientRect().left + 1;
    })";
    assert!(
        browser
            .value(reordered)
            .as_array()
            .is_some_and(|all| !all.is_empty() && all.iter().all(|is| is == false))
    );
}

#[test]
fn print_cuts_nothing_and_shows_where_descent_ends() {
    for more in [&[][..], &["--method", "descent"]] {
        let (Some(chromium), folder) = (chromium(), TempDir::new().unwrap()) else { return };
        awkward(folder.path(), more);
        let mut browser = Browser::open(&chromium, folder.path(), "report.html");
        // What Letter paper leaves inside margins of an inch.
        let sheet = json!({"width": 624, "height": 864, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", sheet);
        browser.call("Emulation.setEmulatedMedia", json!({"media": "print"}));
        let cut = "[...document.querySelectorAll('table, figure, p, pre')].filter(part => {
            const at = part.getBoundingClientRect();
            return at.right > 625 || part.matches('figure') && (at.height > 864 || getComputedStyle(part).breakInside != 'avoid');
        }).map(part => part.textContent.slice(0, 60))";
        assert_eq!(browser.value(cut), json!([]));
        let steps = "[...document.querySelectorAll('[data-step]')].filter(part => getComputedStyle(part).display != 'none')
            .map(part => part.dataset.step == document.querySelector('input').max)";
        assert_eq!(browser.value(steps), json!(vec![true; if more.is_empty() { 0 } else { 3 }]));
    }
}
