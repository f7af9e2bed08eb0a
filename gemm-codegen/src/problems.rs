//! The part of a kernel that turns its parameters into problems: one, a batch, or a problem for each group.
//!
//! Whatever a group list holds, the problems stay inside the tensors that the host checked.

use askama::Template;
use gemm_dsl::internal::Family;
use gemm_dsl::{Argument, LayoutKind, ListKind, Split};

use crate::blueprint::{Blueprint, Repack, Side, cpp_type};
use crate::ir::Code;

#[derive(Template)]
#[template(path = "problems.cpp", escape = "none")]
struct Problems<'a> {
    kernel: &'a Blueprint,
    offsets: [(&'static str, &'static str); 3],
    entry_type: Option<&'static str>,
    next: String,
    counters: &'static [&'static str],
    tile_m: &'static str,
}

pub(crate) fn text(kernel: &Blueprint) -> String {
    let layouts = [kernel.cube_layout(Side::A), kernel.cube_layout(Side::B), kernel.c().layout()];
    Problems {
        kernel,
        offsets: [0, 1, 2].map(|index| (["A", "B", "C"][index], offset(layouts[index]))),
        entry_type: kernel.group_list().map(|list| cpp_type(list.element())),
        next: next(kernel).text(2),
        counters: match kernel.family {
            Family::Dense | Family::Batched => &["entry"],
            Family::Grouped(..) => &["entry", "start"],
            Family::Unrelated => &["entry", "start", "startColumn"],
        },
        tile_m: kernel.tile().m,
    }
    .to_string()
}

/// In the fractal layouts, the inner coordinate is always the start of a strip.
fn offset(layout: LayoutKind) -> &'static str {
    match layout {
        LayoutKind::RowMajor => "row * ld + column",
        LayoutKind::ColumnMajor => "column * ld + row",
        LayoutKind::FractalNz => "column * ld + row * C0",
        _ => "row * ld + column * C0",
    }
}

fn next(kernel: &Blueprint) -> Code {
    let mut code = Code::default();
    let entries = match kernel.family {
        Family::Dense => {
            describe(kernel, &mut code);
            put!(code, "return entry++ == 0 && p.m > 0 && p.n > 0");
            return code;
        }
        Family::Grouped(_, ListKind::Sparse) => "p.pairs",
        _ => "p.count",
    };
    code.repeat(format!("while (entry < {entries})"), |code| {
        read_entry(kernel, code);
        describe(kernel, code);
        match kernel.family {
            Family::Grouped(..) => put!(code, "start += size"),
            Family::Unrelated => {
                put!(code, "start += problem.m");
                put!(code, "startColumn += problem.n");
            }
            _ => {}
        }
        put!(code, "++entry");
        code.when("problem.m > 0 && problem.n > 0", |code| put!(code, "return true"));
    });
    put!(code, "return false");
    code
}

fn read_entry(kernel: &Blueprint, code: &mut Code) {
    let Family::Grouped(split, kind) = kernel.family else { return put!(code, "problem.group = entry") };
    let total = if split == Split::M { "p.m" } else { "p.k" };
    match kind {
        ListKind::Sparse => {
            put!(code, "problem.group = ClampedEntry(p, 2 * entry, 0, p.count)");
            define!(code, "size", "ClampedEntry(p, 2 * entry + 1, 0, {total} - start)");
            code.when("size == 0 || problem.group == p.count", |code| put!(code, "return false"));
            return;
        }
        ListKind::Cumulative => define!(code, "size", "ClampedEntry(p, entry, start, {total}) - start"),
        _ => define!(code, "size", "ClampedEntry(p, entry, 0, {total} - start)"),
    }
    put!(code, "problem.group = entry");
}

fn describe(kernel: &Blueprint, code: &mut Code) {
    let [a, b, c] = [kernel.operand(Side::A), kernel.operand(Side::B), kernel.c()];
    for matrix in [a, b, c] {
        locate(kernel, code, matrix);
    }
    // A group cannot be longer than its own tensors.
    let clamped = |limits: [(&Argument, &str); 2]| {
        let lists = limits.into_iter().filter(|(matrix, _)| matrix.is_list());
        lists.fold("size".to_string(), |size, (matrix, axis)| format!("MinOf({size}, {}.{axis})", matrix.name()))
    };
    let [m, n, k] = match kernel.family {
        Family::Dense | Family::Batched => ["p.m", "p.n", "p.k"].map(String::from),
        Family::Unrelated => ["a.rows", "b.columns", "a.columns"].map(String::from),
        Family::Grouped(Split::M, _) => [clamped([(a, "rows"), (c, "rows")]), "p.n".into(), "p.k".into()],
        Family::Grouped(..) => ["p.m".into(), "p.n".into(), clamped([(a, "columns"), (b, "rows")])],
    };
    put!(code, "problem.m = {m}");
    put!(code, "problem.n = {n}");
    put!(code, "problem.k = {k}");
    if kernel.has_first_row() {
        put!(code, "problem.firstRow = {}", if kernel.stacks_rows() { "start" } else { "0" });
    }
    if kernel.is_unrelated() {
        put!(code, "problem.firstColumn = startColumn");
    }
}

/// Sets the problem's pointer and leading dimension for `a`, `b` or `c`.
fn locate(kernel: &Blueprint, code: &mut Code, matrix: &Argument) {
    let (name, upper) = (matrix.name(), matrix.name().to_uppercase());
    let element = if name == "c" { "Result" } else { "Element" };
    if matrix.is_list() {
        put!(code, "const ListItem {name} = ItemOf(p.{name}, problem.group)");
        put!(code, "problem.ld{name} = {name}.ld");
        return put!(code, "problem.{name} = Typed<{element}>({name}.data)");
    }
    let repack = Side::BOTH.into_iter().find(|side| side.lower() == name).and_then(|side| kernel.repack(side));
    let choose = |packed: String, given: String| match repack {
        None => given,
        Some(Repack::Always) => packed,
        Some(Repack::IfUnaligned) => format!("p.repack{upper} ? {packed} : {given}"),
    };
    let base = choose(format!("p.workspace + p.packed{upper}"), format!("p.{name}"));
    put!(code, "problem.ld{name} = {}", choose(format!("p.packedLd{upper}"), format!("p.ld{name}")));
    let offset = if kernel.is_strided(matrix) {
        let stride = choose(format!("p.packedStride{upper}"), format!("p.{name}Stride"));
        format!(" + problem.group * {}", if stride.contains('?') { format!("({stride})") } else { stride })
    } else {
        match (kernel.split(), name) {
            (None, _) => String::new(),
            (Some(Split::K), "a") => " + OffsetInA(0, start, problem.lda)".into(),
            (Some(_), _) => format!(" + OffsetIn{upper}(start, 0, problem.ld{name})"),
        }
    };
    put!(code, "problem.{name} = Typed<{element}>({base}){offset}");
}
