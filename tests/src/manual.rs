//! What can be checked of the manual besides its Rust.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).chain([root().join("README.md")])
}

fn events(page: &Path) -> Vec<Event<'static>> {
    Parser::new_ext(&fs::read_to_string(page).unwrap(), Options::ENABLE_TABLES).map(Event::into_static).collect()
}

/// The anchors of a page's headings, as code hosts make them.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text.to_lowercase().replace(' ', "-"),
            Event::End(TagEnd::Heading(_)) => {
                anchors.push(heading.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn every_page_with_rust_is_compiled() {
    let is_rust = |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) if kind.starts_with("rust"));
    for page in pages().filter(|page| events(page).iter().any(is_rust)) {
        assert!(crate::TESTED.iter().any(|path| root().join(path) == page), "add {} to lib.rs", page.display());
    }
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for event in events(&page) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event else {
                continue;
            };
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let leads =
                || target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor));
            if !link.contains("://") && !leads() {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
