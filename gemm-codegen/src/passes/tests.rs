//! The passes on small programs that no part builds.

use gemm_dsl::ArchKind;
use gemm_dsl::ElementType::F32;
use gemm_dsl::internal::Number;

use crate::ir::{
    Block, Buffer, Constant, Core, Elementwise, Function, Index, Kernel, Layout, Memory, Pointer, Ring, RingId, Role,
    View,
};
use crate::target::{self, cpp};

fn buffer(kernel: &mut Kernel, name: &str, bytes: Index, ring: Option<RingId>) -> View {
    let buffer = Buffer { ring, ..Buffer::new(name, Memory::Unified, F32, Some(bytes)) };
    kernel.add_view(buffer, Layout::Rows { pitch: 8.into() }, [1.into(), 8.into()])
}

fn work<const N: usize>(kernel: &mut Kernel, names: [&str; N]) -> [View; N] {
    names.map(|name| buffer(kernel, name, 32.into(), None))
}

fn move_to(code: &mut Block, target: View, source: View) {
    code.map(target, Elementwise::Convert(source));
}

/// The lines of the printed kernel that start with one of `starts`.
fn lines(mut kernel: Kernel, starts: &[&str], body: impl FnOnce(&mut Block)) -> Vec<String> {
    let target = target::of(ArchKind::AtlasA2);
    kernel.add_function(Function {
        body: Block::build(body),
        ..Function::new("", "Test").playing(Role::Main(Core::Vector))
    });
    super::run(&mut kernel, target);
    let text = cpp::kernel_file(&kernel, target);
    let wanted = text.lines().map(str::trim).filter(|line| starts.iter().any(|start| line.starts_with(start)));
    wanted.map(|line| line.replace(", 1.0f, 8)", ")").replace("HardEvent::", "")).collect()
}

const ORDER: [&str; 2] = ["Muls", "PipeBarrier<PIPE_V"];
const BARRIER: &str = "PipeBarrier<PIPE_V>();";

#[test]
fn a_barrier_that_a_later_pass_of_a_loop_makes_needless_is_taken_out() {
    let mut kernel = Kernel::default();
    let [u, v, w, x, y, z] = work(&mut kernel, ["u", "v", "w", "x", "y", "z"]);
    let found = lines(kernel, &ORDER, |code| {
        move_to(code, x, v);
        code.count("i", Index::named("n"), |code, _| {
            move_to(code, y, w);
            move_to(code, z, x);
            move_to(code, u, z);
            move_to(code, w, v);
        });
    });
    assert_eq!(
        found,
        [BARRIER, "Muls(x, v);", BARRIER, "Muls(y, w);", "Muls(z, x);", BARRIER, "Muls(u, z);", "Muls(w, v);"]
    );
}

#[test]
fn the_passes_of_a_short_loop_are_told_apart() {
    let mut kernel = Kernel::default();
    let [v, x, y] = work(&mut kernel, ["v", "x", "y"]);
    let found = lines(kernel, &ORDER, |code| {
        code.count("i", 2, |code, i| {
            code.when(i.equals(0), |code| move_to(code, x, v));
            code.when(i.equals(1), |code| move_to(code, y, v));
        });
    });
    assert_eq!(found, [BARRIER, "Muls(x, v);", "Muls(y, v);"]);
}

#[test]
fn a_stage_is_held_from_its_first_writer_to_its_last_reader() {
    let mut kernel = Kernel::default();
    let ring = kernel.add_ring(Ring::new("input", 1u64));
    let (input, [v, w, x, y, z]) =
        (buffer(&mut kernel, "input", 32.into(), Some(ring)), work(&mut kernel, ["v", "w", "x", "y", "z"]));
    let source = View::global(Pointer::at(Index::named("gm"), F32), input.layout, input.extent);
    let found = lines(kernel, &["Muls", "SetFlag", "WaitFlag", "ReadRows(input"], |code| {
        code.stage(ring, |code| {
            move_to(code, w, v);
            code.copy(input, source);
            move_to(code, x, input);
            move_to(code, z, y);
        });
    });
    let expected = [
        "SetFlag<V_MTE2>(0);",
        "Muls(w, v);",
        "WaitFlag<V_MTE2>(0);",
        "ReadRows(input, 8, Typed<float>(gm), 8, 1, 8);",
        "SetFlag<MTE2_V>(0);",
        "WaitFlag<MTE2_V>(0);",
        "Muls(x, input);",
        "SetFlag<V_MTE2>(0);",
        "Muls(z, y);",
        "WaitFlag<V_MTE2>(0);",
    ];
    assert_eq!(found, expected);
}

#[test]
fn the_first_choice_that_fits_is_taken() {
    let (mut kernel, size) = (Kernel::default(), Index::named("SIZE"));
    kernel.choices = [47 * 1024, 46 * 1024, 1024].map(|value| vec![Constant { name: size, value }]).into();
    let [x, y] = ["x", "y"].map(|name| buffer(&mut kernel, name, 2 * size, None));
    let found = lines(kernel, &["constexpr uint64_t SIZE", "const LocalTensor<float> y"], |code| move_to(code, y, x));
    assert_eq!(found, ["constexpr uint64_t SIZE = 47104;", "const LocalTensor<float> y = At<float>(ub, 2 * SIZE);"]);
}
