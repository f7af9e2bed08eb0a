//! Faults that grouped kernels of other libraries have had.

use gemm_dsl::ElementType::{F16, F32, I8, I32, I64};
use gemm_dsl::ListKind::{Counts, Cumulative};
use gemm_dsl::{ElementType, Expr, KernelSpec, LayoutKind, ListKind, Role, Split, Tile, f16};
use gemm_runtime::check::{Case, Fill, HostTensor, Problem};
use gemm_runtime::{Arguments, ErrorKind, Result};

use crate::draw::pick;
use crate::{Rig, Signature, gemm, naive, numbers, tensor, whole_numbers};

const SIDE: usize = 32;
/// What `c` holds before a launch. No product of whole numbers is this.
const UNTOUCHED: f64 = 0.5;

#[derive(Clone, Copy)]
enum List {
    Checked,
    OnDevice,
}

fn experts(element: ElementType, kind: ListKind) -> Rig {
    Rig::new(&gemm(F16, F32).input("groups", Role::Groups(Split::M, kind), element))
}

/// Launches with the very entries given, which need not be valid.
fn launch(rig: &Rig, m: usize, weights: usize, entries: &[i64], list: List) -> Result<Vec<f64>> {
    let (stream, groups) = (&rig.stream, rig.kernel.spec().argument("groups").unwrap());
    let Role::Groups(_, kind) = groups.role() else { unreachable!() };
    let upload =
        |element, values: &[f64]| stream.upload_bytes(element, tensor(element, &[values.len()], values).bytes());
    let (a, b) = (upload(F16, &whole_numbers(m * SIDE, 1))?, upload(F16, &whole_numbers(weights * SIDE * SIDE, 2))?);
    let mut c = stream.upload(&vec![UNTOUCHED as f32; m * SIDE])?;
    let arguments = Arguments::new().matrix("a", &a, (m, SIDE)).matrix("b", &b, (weights, SIDE, SIDE));
    let arguments = arguments.matrix_mut("c", &mut c, (m, SIDE));
    match list {
        List::Checked => stream.launch(
            &rig.kernel,
            arguments.groups("groups", &stream.upload_groups_as(groups.element(), kind, entries)?),
        )?,
        List::OnDevice => {
            let entries: Vec<_> = entries.iter().map(|&entry| entry as f64).collect();
            stream.launch(&rig.kernel, arguments.vector("groups", &upload(groups.element(), &entries)?))?;
        }
    }
    Ok(stream.download(&c)?.into_iter().map(f64::from).collect())
}

/// `c`, given the expert of each row that has one.
fn expected(m: usize, experts: &[usize]) -> Vec<f64> {
    let (a, b) = (whole_numbers(m * SIDE, 1), whole_numbers(8 * SIDE * SIDE, 2));
    let row = |row: usize| match experts.get(row) {
        Some(expert) => naive(&a[row * SIDE..], &b[expert * SIDE * SIDE..], [1, SIDE, SIDE]),
        None => vec![UNTOUCHED; SIDE],
    };
    (0..m).flat_map(row).collect()
}

#[test]
fn a_list_is_read_in_the_form_that_its_type_names() {
    let read_as = |kind| launch(&experts(I64, kind), 6, 3, &[1, 2, 3], List::OnDevice).unwrap();
    assert_eq!(read_as(Counts), expected(6, &[0, 1, 1, 2, 2, 2]));
    assert_eq!(read_as(Cumulative), expected(6, &[0, 1, 2]));
    let sparse = launch(&experts(I32, ListKind::Sparse), 6, 4, &[3, 2, 1, 3, 0, 0], List::OnDevice).unwrap();
    assert_eq!(sparse, expected(6, &[3, 3, 1, 1, 1]));
}

#[test]
fn both_widths_of_list_give_one_result() {
    for element in [I32, I64] {
        let c = launch(&experts(element, Counts), 8, 4, &[1, 0, 4, 3], List::OnDevice).unwrap();
        assert_eq!(c, expected(8, &[0, 2, 2, 2, 2, 3, 3, 3]));
    }
}

#[test]
fn a_list_of_another_width_or_form_is_never_reinterpreted() {
    let Rig { stream, kernel } = experts(I64, Counts);
    let (x, mut y) = (stream.zeros::<f16>(2).unwrap(), stream.zeros::<f32>(1).unwrap());
    let narrow = stream.upload(&[1_i32, 0, 0, 0]).unwrap();
    let [checked, totals] =
        [(I32, Counts), (I64, Cumulative)].map(|(width, form)| stream.upload_groups_as(width, form, &[1, 1]).unwrap());
    let named = Arguments::new;
    for list in
        [named().vector("groups", &narrow), named().groups("groups", &checked), named().groups("groups", &totals)]
    {
        let arguments = list.matrix("a", &x, (1, 1)).matrix("b", &x, (2, 1, 1)).matrix_mut("c", &mut y, (1, 1));
        let error = stream.launch(&kernel, arguments).unwrap_err();
        assert!(error.to_string().contains("groups is given as"), "{error}");
    }
}

#[test]
fn rows_past_the_last_group_are_untouched() {
    let rig = experts(I64, Counts);
    for list in [List::Checked, List::OnDevice] {
        assert_eq!(launch(&rig, 8, 2, &[2, 3], list).unwrap(), expected(8, &[0, 0, 1, 1, 1]));
        assert_eq!(launch(&rig, 3, 3, &[1, 1, 1], list).unwrap(), expected(3, &[0, 1, 2]));
        for (m, entries) in [(0, &[0, 0, 0][..]), (4, &[0, 0, 0]), (0, &[]), (4, &[])] {
            assert_eq!(launch(&rig, m, entries.len(), entries, list).unwrap(), expected(m, &[]));
        }
    }
}

#[test]
fn a_bad_list_is_named_and_does_no_harm() {
    let lists = [(Cumulative, &[5, 3, 8][..], "entry 1"), (Counts, &[-1, 9], "entry 0"), (Counts, &[6, 6], "entry 1")];
    for (kind, entries, culprit) in lists {
        let rig = experts(I64, kind);
        let error = launch(&rig, 8, entries.len(), entries, List::Checked).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(culprit), "{error}");
        // A stray access would be the kernel's fault, and so an error of another kind.
        match launch(&rig, 8, entries.len(), entries, List::OnDevice) {
            Ok(_) => assert!(!rig.stream.device().is_simulator()),
            Err(error) => assert!(error.kind() == ErrorKind::Input && error.to_string().contains(culprit), "{error}"),
        }
    }
}

/// Every part that reads the list has to clamp it: the cube's schedule, the repacking and both kinds of epilogue.
#[test]
fn no_list_on_the_device_leads_any_core_astray() {
    let scaled = |spec: KernelSpec| {
        let spec = spec.input("row", Role::PerRow, F32).input("column", Role::PerColumn, F32);
        spec.with_epilogue(Expr::ACC * Expr::input("row") * Expr::input("column")).with_l1(Tile::new(16, 32, 32))
    };
    let specs = [
        scaled(gemm(F16, F16)).input("b", Role::In, I8).with_padding(64).grouped(Split::M, ListKind::Sparse),
        scaled(gemm(I8, I8)).input("scales", Role::RowScales, F32).grouped(Split::M, Counts),
        scaled(gemm(F16, F16)).with_stream_k(true).with_padding(64).grouped(Split::K, Cumulative),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for spec in specs {
        let Rig { stream, kernel } = Rig::new(&spec);
        let case = Case::new(&spec, &Problem::new(37, 40, 37).with_groups(&[9, 9, 9]), Fill::Random, 0).unwrap();
        let tensors = case.tensors().iter().filter(|(name, _)| *name != "groups");
        let upload = |tensor: &HostTensor| stream.upload_bytes(tensor.element(), tensor.bytes()).unwrap();
        let mut buffers: Vec<_> = tensors.map(|(name, tensor)| (name, tensor.shape(), upload(tensor))).collect();
        let is_sparse = spec.argument("groups").unwrap().role() == Role::Groups(Split::M, ListKind::Sparse);
        for _ in 0..30 {
            let wild = [0, 1, 1, 2, 2, 3, 17, 37, 38, -1, 1 << 32, i64::MAX, i64::MIN];
            let entries: Vec<_> = (0..if is_sparse { 6 } else { 3 }).map(|_| pick(&mut rng, &wild)).collect();
            let list = stream.upload(&entries).unwrap();
            let arguments = buffers.iter_mut().fold(Arguments::new(), |bound, (name, shape, buffer)| match **shape {
                _ if *name == "scales" => bound.vector_mut(name, buffer),
                _ if name.len() > 1 => bound.vector(name, buffer),
                [ref count @ .., rows, columns] => {
                    let geometry = (count.iter().product(), rows, columns);
                    if *name == "c" {
                        bound.matrix_mut(name, buffer, geometry)
                    } else {
                        bound.matrix(name, buffer, geometry)
                    }
                }
                _ => unreachable!("a, b and c are matrices"),
            });
            stream.launch(&kernel, arguments.vector("groups", &list)).unwrap();
            if let Err(error) = stream.synchronize() {
                assert!(error.to_string().contains("clamped a bad group list"), "{entries:?}: {error}");
            }
        }
    }
}

#[test]
fn the_list_and_the_weights_must_agree() {
    let message = launch(&experts(I64, Counts), 4, 2, &[1, 1, 1, 1], List::OnDevice).unwrap_err().to_string();
    assert!(message.contains(" 2") && message.contains(" 4"), "{message}");
}

#[test]
fn an_empty_group_along_k_gives_zeros() {
    let rig = Rig::new(&gemm(F16, F16).grouped(Split::K, Counts));
    let inputs = [("a", &[16, 32][..], &[1.0][..]), ("b", &[32, 16], &[2.0]), ("c", &[4, 16, 16], &[UNTOUCHED])];
    let outputs = rig.run(&Problem::new(16, 16, 32).with_groups(&[0, 24, 0, 8]), &inputs);
    assert_eq!(numbers(&outputs["c"]), [[0.0; 256], [48.0; 256], [0.0; 256], [16.0; 256]].concat());
}

#[test]
fn packed_experts_lie_a_padded_size_apart() {
    let (a, b) = (whole_numbers(5 * 24, 1), whole_numbers(2 * 24 * 40, 2));
    let right = [naive(&a, &b, [2, 40, 24]), naive(&a[2 * 24..], &b[24 * 40..], [3, 40, 24])].concat();
    for layout in [LayoutKind::FractalNz, LayoutKind::FractalNzTransposed] {
        let rig = Rig::new(&gemm(I8, I32).layout("b", layout).grouped(Split::M, Counts));
        let outputs =
            rig.run(&Problem::new(5, 40, 24).with_groups(&[2, 3]), &[("a", &[5, 24], &a), ("b", &[2, 24, 40], &b)]);
        assert_eq!(numbers(&outputs["c"]), right);
    }
}

#[test]
fn groups_need_not_cover_the_axis_where_some_tensors_are_lists() {
    let by = |split| gemm(F16, F16).grouped(split, ListKind::Counts);
    let scaled = by(Split::M)
        .input("token", Role::PerRow, F16)
        .with_epilogue(gemm_dsl::Expr::input("token") * gemm_dsl::Expr::ACC);
    for spec in [
        by(Split::M).role("c", Role::OutList),
        by(Split::M).role("a", Role::InList),
        by(Split::K).role("a", Role::InList),
        by(Split::K).role("b", Role::InList),
        scaled.role("a", Role::InList).role("c", Role::OutList),
    ] {
        Rig::new(&spec).check(&Problem::new(8, 16, 8).with_groups(&[3, 2]), None);
    }
}
