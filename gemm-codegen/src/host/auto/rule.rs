//! The constants of the auto policy's rule of thumb. `cargo run --release --bin auto-rule -- --fit` takes them from the
//! timing model, and writes them into `chips/`. They are fitted together to rank well, so one may stand in for another.
//! One that is 0 is of something that the architecture lacks, and stays 0.

use gemm_dsl::ArchKind;

macro_rules! rule {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Times are in cycles of a core.
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug)]
        pub struct Rule {
            $($(#[$doc])* pub $name: f32,)*
        }

        #[doc(hidden)]
        impl Rule {
            pub fn fitted(arch: ArchKind) -> Self {
                super::chips::of(arch).rule
            }

            pub fn constants_mut(&mut self) -> Vec<&mut f32> {
                vec![$(&mut self.$name),*]
            }
        }
    };
}

rule! {
    /// A request to GM.
    request,
    /// Each further request of a misaligned read.
    split_read,
    /// The same for a write.
    split_write,
    /// What missing L2 adds for each line.
    line_miss,
    /// And for each row.
    run_miss,
    /// And for each further request.
    split_miss,
    /// How many times that a first stage's misses cost, when all cores start at once.
    first_misses,
    /// A factor on the misses of an operand that several tiles read.
    shared,
    /// How many times its even share of the misses a core pays at least.
    follower,
    /// How much of its start ahead of its neighbour a core keeps.
    lead,
    /// The share of its misses that a core pays when it moves on in a held operand.
    held_misses,
    /// Factors for what the rule leaves out, of the kernels that hold an operand, cut tiles, cut k and pad.
    holding,
    /// See `holding`.
    pieces,
    /// See `holding`.
    cutting,
    /// See `holding`.
    padded,
    /// The tiles that a group takes beyond its share of the rows.
    ragged_end,
    /// The tiles that the last core takes beyond its share, among groups.
    straggler,
    /// The share by which 512-byte rows 16 KiB apart slow L2 and HBM.
    crowding,
    /// Bytes a cycle, for all cores.
    l2_rate,
    /// The same.
    hbm_rate,
    /// The most that stays in L2 from one band of tiles to the next.
    l2_bytes,
    /// From a load's end to the first use of its data.
    latency,
    /// From a store's end to the next use of its accumulator.
    store_latency,
    /// An Mmad, beyond its arithmetic.
    step_gap,
    /// A step's loads into L0, beyond their bytes.
    step_loads,
    /// And for each 16 rows of them.
    band_load,
    /// The scalar unit's work for a step.
    shortest_step,
    /// Finding a tile and starting on it.
    tile,
    /// The share of the shorter of two overlapping times that shows, if they are equal.
    interference,
    /// The same for HBM and the cores.
    queueing,
    /// How far many rounds even out the smaller tiles on the edge.
    edges,
    /// A launch, before its blocks.
    launch,
    /// Starting a block.
    block,
    /// The same with its vector cores.
    mixed_block,
    /// From the last store to the end of the vector cores, beyond their work.
    handover,
    /// What that takes more among all blocks.
    barrier,
    /// Adding one more part of a sum, beyond its bytes.
    part,
    /// One term of an epilogue, for each element on one core.
    term,
    /// Repacking a byte on one core.
    repack,
    /// The share of a line's time that HBM loses on each further line that a row enters.
    scattering,
    /// What each byte of a first stage waits for each other core that reads it too.
    turn,
    /// Loading one lane's MX scales for a span of k.
    lane_scales,
    /// `handover`, if the sums go straight to UB.
    direct_handover,
    /// Scaling a group's sums in UB: for each sum on one core.
    group_sum,
    /// And for each column.
    group_column,
    /// And for the group.
    group,
}
