//! Holds the manual to the code. Its plain Rust blocks are doc tests, listed in src/lib.rs.

use std::fs;
use std::path::{Path, PathBuf};

fn files(roots: &[&str], extensions: &[&str]) -> Vec<(PathBuf, String)> {
    let (mut pending, mut found): (Vec<PathBuf>, _) =
        (roots.iter().map(Into::into).collect(), vec![]);
    while let Some(path) = pending.pop() {
        if path.is_dir() && !path.ends_with("target") {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if extensions
            .iter()
            .any(|extension| path.extension().is_some_and(|e| e == *extension))
        {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}

fn pages() -> Vec<(PathBuf, String)> {
    files(&["README.md", "docs"], &["md"])
}

/// The lines of the fenced blocks in these languages, in Markdown or in doc comments.
fn lines_in<'a>(text: &'a str, languages: &[&str]) -> Vec<&'a str> {
    let (mut is_inside, mut lines) = (false, Vec::new());
    for line in text.lines().map(|line| line.trim_start().trim_start_matches("///").trim_start()) {
        match line.strip_prefix("```") {
            Some(language) => is_inside = languages.contains(&language),
            None if is_inside => lines.push(line),
            None => {}
        }
    }
    lines
}

/// Without comments, and without what a formatter may move: spaces and commas.
fn bare(code: &str) -> String {
    let lines = code.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    lines.flat_map(str::chars).filter(|&c| !c.is_whitespace() && c != ',').collect()
}

/// Some examples span a build script and a crate, or are CUDA, so no doc test can hold them.
#[test]
fn examples_that_are_no_doc_tests_are_quoted_from_compiled_code() {
    let sources = files(&["examples", "tests/gpu", "kernels-cu"], &["rs", "cu", "cuh"]);
    let compiled: String = sources.iter().map(|(_, code)| bare(code)).collect();
    let mut strays = Vec::new();
    for (path, text) in pages().into_iter().chain(files(&["src"], &["rs"])) {
        let lines = lines_in(&text, &["ignore", "rust,ignore", "cuda", "cpp"]);
        let missing = lines.into_iter().filter(|line| !compiled.contains(&bare(line)));
        strays.extend(missing.map(|line| format!("{}: {line}", path.display())));
    }
    assert!(strays.is_empty(), "no example or GPU test has these lines:\n{}", strays.join("\n"));
}

#[test]
fn every_page_with_rust_in_it_is_a_doc_test() {
    let listed = fs::read_to_string("src/lib.rs").unwrap();
    for (path, text) in pages() {
        let has_rust = !lines_in(&text, &["rust", "rust,no_run", "rust,compile_fail"]).is_empty();
        assert!(!has_rust || listed.contains(&path.display().to_string()), "{path:?}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| link.contains(['.', '#']) && !link.contains([':', ' '])) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = |page: &Path| {
                let page = fs::read_to_string(page).unwrap();
                page.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let leads = target.exists() && (heading.is_empty() || has_heading(&target));
            assert!(leads, "{} links to {link}", path.display());
        }
    }
}

/// A command's output follows it, and a picture that it draws is in docs/images.
#[cfg(all(feature = "cli", unix))]
#[test]
fn the_command_line_prints_and_draws_what_the_pages_show() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    for (path, text) in pages() {
        let lines = lines_in(&text, &["console"]).join("\n");
        for session in format!("\n{lines}").split("\n$ ") {
            let (command, shown) = session.split_once('\n').unwrap_or((session, ""));
            let Some(arguments) = command.strip_prefix("tilewright ") else { continue };
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", &format!("\"$0\" {arguments}"), env!("CARGO_BIN_EXE_tilewright")]);
            let output = shell.current_dir(&folder).env_remove("CLICOLOR_FORCE").output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(
                printed.split_whitespace().eq(shown.split_whitespace()),
                "{path:?}:\n{printed}"
            );
            if let Some((_, image)) = arguments.split_once("--svg ") {
                let read = |folder: &Path| fs::read(folder.join(image)).unwrap();
                assert!(read(folder.path()) == read("docs/images".as_ref()), "{image} is stale");
            }
            count += 1;
        }
    }
    assert!(count > 4);
}
