//! Checks that need other programs or public data. `.ci/run` installs those and runs these.

mod common;

use common::Sandbox;
use serde_json::{Value, json};
use std::path::PathBuf;

#[test]
#[ignore = "needs util-linux's machine dumps in $PUBLIC_DATA/machines"]
fn cpus_are_right_on_real_machines() {
    let (sandbox, machines) = (Sandbox::new(), PathBuf::from(std::env::var("PUBLIC_DATA").unwrap()).join("machines"));
    let expected = std::fs::read_to_string(machines.join("expected.tsv")).unwrap();
    assert!(expected.lines().count() > 1);
    for line in expected.lines().skip(1) {
        let [name, logical, physical] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        sandbox.expect(0, &format!("tar xzf '{}/{name}.tar.gz'", machines.display()));
        let cpus = sandbox.json(&format!("taskscope cpus --json --sysroot {name}"));
        let found =
            ["logical", "physical", "allowed_logical", "allowed_physical", "quota"].map(|key| cpus[key].to_string());
        assert_eq!(found, [logical, physical, logical, physical, "null"], "{name}");
        assert_eq!(
            cpus["classes"].as_array().unwrap().len(),
            if name.starts_with("arm-A510") { 3 } else { 0 },
            "{name}"
        );
    }
}

/// Loads `report.html` at a phone's and a desktop's width, light and dark, and writes what it finds.
const INSPECTOR: &str = r#"<body><script>
const found = [];
for (const [width, scheme] of [[375, "light"], [375, "dark"], [1280, "light"], [1280, "dark"]]) {
  const frame = Object.assign(document.createElement("iframe"), { src: "report.html", width, height: 900 });
  frame.style.colorScheme = scheme;
  frame.onload = () => {
    const page = frame.contentDocument, style = (node, part) => frame.contentWindow.getComputedStyle(node, part);
    const light = (colour) => colour.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + +part, 0) / 765;
    const background = light(style(page.body).backgroundColor), label = page.querySelector("svg text");
    const tips = [...page.querySelectorAll(".plot")].map((plot) => plot.querySelector("i")).filter((spot) => {
      spot.focus();
      return style(spot, "::after").content.includes(spot.dataset.tip.split("\n")[0]);
    });
    found.push({
      charts: page.querySelectorAll("svg").length,
      tips: tips.length,
      fits: page.documentElement.scrollWidth <= width,
      follows_scheme: (background < 0.5) === (scheme === "dark"),
      readable: Math.abs(light(style(label).fill) - background) > 0.4 && label.getBoundingClientRect().height >= 9,
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    });
    document.title = JSON.stringify(found);
  };
  document.body.append(frame);
}
</script>"#;

#[test]
#[ignore = "needs chromium"]
fn the_report_works_in_chromium() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "taskscope sweep skew --cores 1,2,8 --partitions 2,16 --samples 1e6 --repeat 3 --out out");
    sandbox.write("out/inspector.html", INSPECTOR);
    let as_root = sandbox.expect(0, "id -u").stdout.trim() == "0";
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
        --disable-sync --user-data-dir=profile --allow-file-access-from-files --dump-dom";
    let page = sandbox.path("out/inspector.html");
    let dom = sandbox
        .expect(
            0,
            &format!("chromium {flags} {} 'file://{}'", if as_root { "--no-sandbox" } else { "" }, page.display()),
        )
        .stdout;
    let found: Value =
        serde_json::from_str(dom.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0).unwrap();
    let expected =
        json!({"charts": 5, "tips": 5, "fits": true, "follows_scheme": true, "readable": true, "fetched": 0});
    assert_eq!(found, json!([expected, expected, expected, expected]));
}
