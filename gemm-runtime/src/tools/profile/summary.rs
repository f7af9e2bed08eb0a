//! A profile as a short report.

use std::fmt;

use indicatif::DecimalBytes;

use super::{CoreKind, Profile, describe};

const BAR: usize = 30;

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (estimate, bound) = (&self.estimate, self.bound);
        let limit = if bound.cube_us() >= bound.memory_us() { "cube peak" } else { "HBM's bandwidth" };
        writeln!(f, "{}. Every figure is an estimate.", self.title())?;
        writeln!(f, "  estimated time  {:.1} us, of which {:.1} to launch", self.estimated_us(), estimate.launch_us())?;
        writeln!(f, "  accuracy        {}", self.describe_accuracy())?;
        writeln!(f, "  lower bound     {:.1} us, set by {limit}", bound.us())?;
        writeln!(f, "  cube peak       {:.1}% reached", 100.0 * self.peak_share())?;
        writeln!(
            f,
            "  memory          {} read from HBM, {} from L2, {} written; HBM {:.0}% busy",
            DecimalBytes(estimate.hbm_read_bytes()),
            DecimalBytes(estimate.l2_read_bytes()),
            DecimalBytes(estimate.hbm_written_bytes()),
            100.0 * self.hbm_share()
        )?;
        let (working, cores, balance) = (self.working_cores(), estimate.soc().cube_cores(), 100.0 * self.balance());
        writeln!(f, "  balance         {balance:.0}%; {working} of {cores} cube cores work on tiles of {}", self.tile)?;
        writeln!(f, "  pipes, each on its busiest core")?;
        for (kind, pipe, share) in self.busy_shares() {
            let side = if kind == CoreKind::Cube { "cube" } else { "vector" };
            let bar = "#".repeat((share * BAR as f64).round() as usize);
            writeln!(f, "    {side:6} {pipe:4} {:9} {bar:.<BAR$} {:3.0}%", describe(kind, pipe), 100.0 * share)?;
        }
        write!(f, "{}", self.advice())
    }
}
