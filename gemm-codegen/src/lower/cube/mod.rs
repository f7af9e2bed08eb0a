//! The cube core's program: for each tile, feed L1, multiply through L0, and store the accumulator.
//!
//! The cube computes `c` the way it is stored. For a column-major `c` that is its transpose, so `b` goes to L0A.

mod feed;
mod multiply;
mod mx;
mod operand;
mod prepared;
mod store;
pub(super) mod walk;

use self::feed::Feeds;
use self::multiply::Multiply;
pub(super) use self::operand::Operand;
use self::store::Store;
use super::context::{Context, takes_params};
use super::schedule::Schedule;
use super::tiles::Tile;
use crate::ir::{Core, Function, Kernel, Role, Step};

const PROGRAM: &str = "RunCube";

/// Returns the name of the program.
pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) -> &'static str {
    walk::add(context, kernel);
    let mut program = Function::new("Multiplies this core's tiles.", PROGRAM).playing(Role::Main(Core::Cube));
    takes_params(&mut program);
    let code = &mut program.body;
    let feeds = Feeds::declare(context, kernel, code);
    let multiply = Multiply::new(context, kernel);
    let store = Store::open(context, kernel, code);
    if let Some(repacked) = context.handovers.repacked {
        code.when(context.repacks_any(), |code| code.step(repacked, Step::Wait));
    }

    code.gap();
    let (schedule, tile) = (Schedule::declare(code), Tile::declare(context, code));
    prepared::open(context, code);
    feeds.load_weights_early(code, &tile);
    code.repeat_while(schedule.next(&tile), |code| {
        store.begin_tile(code, &tile);
        prepared::begin_tile(context, code, &tile);
        let product = multiply.begin(code, &tile);
        if context.design.method.group.is_some_and(|group| group > 0) {
            return store.all_groups(code, |code| {
                feeds.walk(code, &tile, |code, walk| {
                    product.add_groups(code, &feeds, walk, |code, group| store.group(code, &product, group));
                });
            });
        }
        product.accumulate(code, |code| {
            feeds.walk(code, &tile, |code, walk| product.add_slab(code, &feeds, walk));
            code.gap();
            store.tile(code, &product, schedule);
        });
    });
    store.close(code, schedule);
    prepared::close(context, code);
    kernel.add_function(program);
    PROGRAM
}
