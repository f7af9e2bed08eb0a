//! `ascend-gemm doctor`: what this machine has, and what to do about the rest.

use gemm_runtime::internal::{Finding, diagnose};
use gemm_runtime::{DeviceName, Error, ErrorKind, Result};
use serde_json::json;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm doctor
  ascend-gemm doctor --device npu:0

The exit status is 3 if the device lacks something that it needs.";

/// Say what this machine has (compilers, CANN, driver, NPUs), and what to do about each thing missing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The device that has to work: sim or npu:N [default: $ASCEND_GEMM_DEVICE, or sim]
    #[arg(long)]
    device: Option<DeviceName>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let device = args.device.map_or_else(DeviceName::from_env, Ok)?;
    let findings = diagnose(device);
    let lacking: Vec<_> =
        findings.iter().filter(|each| each.needed && each.outcome.is_err()).map(|each| each.item.as_str()).collect();
    if args.json {
        let item = |Finding { item, needed, outcome }: &Finding| {
            let problem = outcome.as_ref().err().map(Error::to_string);
            json!({"item": item, "needed": needed, "found": outcome.as_ref().ok(), "problem": problem})
        };
        let items: Vec<_> = findings.iter().map(item).collect();
        say!("{:#}", json!({"device": device.to_string(), "ready": lacking.is_empty(), "findings": items}));
    } else {
        findings.iter().for_each(|finding| say!("{finding}"));
        if lacking.is_empty() {
            say!("\n{device} is ready");
        }
    }
    match lacking[..] {
        [] => Ok(()),
        _ => Err(Error::new(ErrorKind::Environment, format!("{device} is not ready; see: {}", lacking.join(", ")))),
    }
}
