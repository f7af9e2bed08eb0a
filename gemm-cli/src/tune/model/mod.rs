//! `tune --model`: a table for each signature among a checkpoint's layers. A table is saved after each shape, and a
//! shape that it holds is not tuned again.

mod plan;
mod table;

use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use gemm_runtime::checkpoint::Checkpoint;
use gemm_runtime::internal::{printable, tunable};
use gemm_runtime::tune::tune;
use gemm_runtime::{ErrorKind, Result, Soc};
use serde_json::json;

use self::plan::Plan;
use self::table::TableFile;
use super::{Args, summary};
use crate::bad_input;

const USUAL_TOKENS: RangeInclusive<usize> = 1..=4096;
const MOST_TOKENS: usize = 1 << 24;

#[derive(clap::Args)]
pub(super) struct ModelArgs {
    /// Tune every distinct linear layer of this checkpoint's folder, with no spec. Run it again to resume
    #[arg(long, value_name = "DIR", requires = "out", conflicts_with_all = ["spec", "shape", "shapes", "groups", "batch"])]
    model: Option<PathBuf>,
    /// With --model: tune what each of N devices holds under tensor parallelism [default: 1]
    #[arg(long, value_name = "N", conflicts_with = "spec", value_parser = clap::value_parser!(u32).range(1..))]
    tp: Option<u32>,
    /// With --model: the fewest and the most tokens in a batch [default: 1..4096]
    #[arg(long, value_name = "LOW..HIGH", conflicts_with = "spec", value_parser = tokens)]
    m: Option<RangeInclusive<usize>>,
    /// With --model: list the shapes that would be tuned, and stop
    #[arg(long, conflicts_with = "spec")]
    dry_run: bool,
}

fn tokens(text: &str) -> Result<RangeInclusive<usize>, String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    match (low.trim().parse(), high.trim_start_matches('=').trim().parse()) {
        (Ok(low @ 1..), Ok(high @ ..=MOST_TOKENS)) if low <= high => Ok(low..=high),
        _ => Err(format!("it must be a number or a rising range, such as 1..512, from 1 to {MOST_TOKENS}")),
    }
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (Some(model), Some(folder)) = (&args.model.model, &args.out) else { unreachable!("clap asks for both") };
    let (ranks, tokens) = (args.model.tp.unwrap_or(1) as usize, args.model.m.clone().unwrap_or(USUAL_TOKENS));
    let plan = Plan::new(&Checkpoint::open(model)?.with_arch(args.device.arch()?), ranks, &tokens);
    plan.refusals.iter().for_each(|refusal| note!("error: {refusal}"));
    if plan.signatures.is_empty() {
        return Err(bad_input(format!("{} has no linear layer that can be tuned", model.display())));
    }
    let device = args.device.open_or(Soc::default())?;
    let open = |(name, signature): (&String, &plan::Signature)| {
        TableFile::new(folder.join(format!("{name}.toml")), &signature.spec, &device, args)
    };
    let files = plan.signatures.iter().map(open).collect::<Result<Vec<_>>>()?;
    if !args.model.dry_run {
        fs::create_dir_all(folder).map_err(|error| bad_input(format!("cannot make {}: {error}", folder.display())))?;
        files.iter().try_for_each(|file| file.destination().map(drop))?;
    }

    let total: usize = plan.signatures.values().map(|signature| signature.jobs.len()).sum();
    let (mut tables, mut count, mut failures) = (Vec::new(), 0, 0);
    for (signature, file) in plan.signatures.values().zip(&files) {
        let mut shapes = Vec::new();
        for job in signature.jobs.values() {
            count += 1;
            let (problem, label) = (&job.problem, format!("[{count}/{total}] {job}"));
            let mut report = json!({ "shape": problem.shape(), "layers": job.layers });
            let outcome = match file.has(problem.shape())? {
                true => Ok("already tuned".into()),
                false if args.model.dry_run => {
                    tunable(&device, &file.fallback, problem, args.options()).map(|()| "to be tuned".into())
                }
                false => match tune(&device, &file.fallback, problem, args.options()) {
                    Ok(tuned) => {
                        file.add(problem.shape(), tuned.best().spec())?;
                        report["estimated_us"] = tuned.best().estimated_us().into();
                        report["measured_us"] = tuned.best().measured_us().into();
                        Ok(summary(&tuned))
                    }
                    Err(error) => Err(error),
                },
            };
            match outcome {
                Ok(text) if args.json => note!("{label}: {text}"),
                Ok(text) => say!("{}: {text}", printable(&label)),
                Err(error) if error.kind() == ErrorKind::Input => {
                    note!("error: {label}: {error}");
                    failures += 1;
                }
                Err(error) => return Err(error.context(job)),
            }
            shapes.push(report);
        }
        if !args.json {
            say!(
                "{}: {} shape{}",
                printable(file.path.display()),
                shapes.len(),
                if shapes.len() == 1 { "" } else { "s" }
            );
        }
        tables.push(json!({ "file": file.path.to_string_lossy(), "shapes": shapes }));
    }

    if plan.refused + failures > 0 {
        return Err(bad_input(format!(
            "not everything was tuned; layers left out: {}, shapes left out: {failures}",
            plan.refused
        )));
    }
    if args.json {
        say!("{:#}", json!({ "device": device.name().to_string(), "soc": device.soc().to_string(), "tables": tables }));
    }
    Ok(())
}
