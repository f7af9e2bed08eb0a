//! One kernel's text behind `mutant.h`, which reads at each launch what to leave out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use gemm_sim::{Fault, FaultKind};
use tempfile::TempDir;

pub struct Mutants {
    name: String,
    text: String,
    dir: TempDir,
    /// Each piece, with the first report of its loss.
    pub verdicts: BTreeMap<String, Option<FaultKind>>,
}

impl Mutants {
    pub fn new(name: &str, text: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let [selected, used, header] = ["selected", "used", "mutant.h"].map(|name| dir.path().join(name));
        let paths = format!("#define SELECTED {selected:?}\n#define USED {used:?}\n");
        fs::write(&header, paths + include_str!("mutant.h")).unwrap();
        // The kernel's first line is a comment, so its lines keep their numbers.
        Self { name: name.into(), text: format!("#include {header:?} {text}"), dir, verdicts: BTreeMap::new() }
    }

    /// What to compile.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Launches the whole kernel, and then each mutant that has survived so far. Returns whether any still does.
    pub fn survive(&mut self, mut launch: impl FnMut() -> Option<Fault>) -> bool {
        let selected = self.dir.path().join("selected");
        let mut launch_without = |piece: &str| {
            fs::write(&selected, format!("{piece}\n")).unwrap();
            launch()
        };
        if let Some(fault) = launch_without("nothing") {
            panic!("{}: {fault}", self.name);
        }
        for piece in self.pieces() {
            let verdict = self.verdicts.entry(format!("{}: {piece}", self.name)).or_default();
            *verdict = verdict.or_else(|| launch_without(&piece).map(|fault| fault.kind()));
        }
        self.verdicts.values().any(Option::is_none)
    }

    /// What the launches so far have used, and every barrier in the text, so that one that is never reached shows.
    fn pieces(&self) -> BTreeSet<String> {
        let used = fs::read_to_string(self.dir.path().join("used")).unwrap();
        let barriers = (1..).zip(self.text.lines()).filter(|(_, line)| line.contains("PipeBarrier<"));
        let name = |(number, _)| format!("barrier on line {number}");
        let mut pieces: BTreeSet<_> = used.lines().map(String::from).chain(barriers.clone().map(name)).collect();
        // The simulator's Select has the barriers of one release of CANN, so the loss of ours cannot show.
        for doubled in barriers.filter(|(_, line)| line.ends_with("// CANN may have its own.")) {
            pieces.remove(&name(doubled));
        }
        pieces
    }
}
