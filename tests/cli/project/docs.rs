//! The README and the manual say what the binary does.

use super::help::helps;
use super::{files, root};
use crate::support::World;

fn readme() -> String {
    std::fs::read_to_string(root().join("README.md")).unwrap()
}

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let manual = files(&root().join("docs"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end == "md"));
    manual
        .chain([root().join("README.md")])
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn the_manual_leaves_out_no_command() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let commands =
        helps(&World::new(), "").into_iter().map(|(command, _)| command.trim().to_owned());
    let is_told = |command: &String| {
        ["runwatch ", "`"].iter().any(|lead| manual.contains(&format!("{lead}{command}")))
    };
    assert_eq!(commands.filter(|command| !is_told(command)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            let slug = |line: &str| {
                line.trim_start_matches('#')
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|it: char| it.is_ascii_punctuation() && !"-_".contains(it), "")
            };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(anchor.is_empty() || has_anchor(), "{}: {link}", path.display());
        }
        let name = path.strip_prefix(root()).unwrap().display().to_string();
        assert!(name == "README.md" || readme().contains(&format!("({name})")), "{name}");
    }
}
