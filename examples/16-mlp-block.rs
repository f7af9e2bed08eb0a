//! A transformer's MLP block, from the residual stream back to it, in two launches.
//!
//! It runs on random weights, or on a layer of a Llama-like model with bf16 weights:
//! `cargo run --release --example 16-mlp-block -- model.safetensors LAYER`.

use gemm_dsl::{Auto, ColumnMajor, In, InOut, Kernel, Out, PerDepth, bf16};
use gemm_examples::{Number, product, random, transposed};
use gemm_runtime::Device;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Kernel)]
#[kernel(policy = Auto, prologue = a * gamma * ((a * a).row_mean() + eps).rsqrt(), gated = gate.silu() * up)]
struct GateUp<'a> {
    a: In<'a, bf16>,
    b: In<'a, bf16, ColumnMajor>,
    up: In<'a, bf16, ColumnMajor>,
    c: Out<'a, bf16>,
    gamma: PerDepth<'a, bf16>,
    eps: f32,
}

#[derive(Kernel)]
#[kernel(policy = Auto, epilogue = c + acc)]
struct Down<'a> {
    a: In<'a, bf16>,
    b: In<'a, bf16, ColumnMajor>,
    c: InOut<'a, bf16>,
}

const TOKENS: usize = 32;
const EPS: f32 = 1e-5;

/// Weights are `[outputs, inputs]`, as PyTorch keeps them.
struct Layer {
    x: Vec<bf16>,
    gamma: Vec<bf16>,
    gate: Vec<bf16>,
    up: Vec<bf16>,
    down: Vec<bf16>,
}

impl Layer {
    fn random(hidden: usize, inner: usize) -> Self {
        let weight = |seed| random::<bf16>(hidden * inner, seed).iter().map(|x| x * bf16::from_f32(0.125)).collect();
        Self {
            x: random(TOKENS * hidden, 1),
            gamma: random(hidden, 2),
            gate: weight(3),
            up: weight(4),
            down: weight(5),
        }
    }

    /// The stream holds the embeddings of some tokens.
    fn read(path: &str, layer: &str) -> Result<Self> {
        let bytes = std::fs::read(path)?;
        let file = safetensors::SafeTensors::deserialize(&bytes)?;
        let tensor = |name: &str| -> Result<Vec<bf16>> {
            let tensor = file.tensor(&format!("model.{name}.weight"))?;
            if tensor.dtype() != safetensors::Dtype::BF16 {
                return Err(format!("{name} is {}, not bf16", tensor.dtype()).into());
            }
            Ok(tensor.data().as_chunks().0.iter().map(|&bits| bf16::from_le_bytes(bits)).collect())
        };
        let weight = |name| tensor(&format!("layers.{layer}.mlp.{name}_proj"));
        let gamma = tensor(&format!("layers.{layer}.post_attention_layernorm"))?;
        let x =
            tensor("embed_tokens")?.chunks(gamma.len()).step_by(997).cycle().take(TOKENS).flatten().copied().collect();
        Ok(Self { x, gamma, gate: weight("gate")?, up: weight("up")?, down: weight("down")? })
    }

    fn sizes(&self) -> (usize, usize) {
        (self.gamma.len(), self.gate.len() / self.gamma.len())
    }

    fn on_device(&self) -> Result<Vec<bf16>> {
        let (device, (hidden, inner)) = (Device::from_env()?, self.sizes());
        let (stream, gate_up, down) = (device.stream()?, device.load(&GateUp::SPEC)?, device.load(&Down::SPEC)?);
        let (mut x, gamma, mut h) =
            (stream.upload(&self.x)?, stream.upload(&self.gamma)?, stream.zeros(TOKENS * inner)?);
        let (w1, w3, w2) = (stream.upload(&self.gate)?, stream.upload(&self.up)?, stream.upload(&self.down)?);

        let (a, b, up) = (x.matrix(TOKENS, hidden)?, w1.matrix(hidden, inner)?, w3.matrix(hidden, inner)?);
        stream.launch(
            &gate_up,
            GateUp { a, b, up, c: h.matrix_mut(TOKENS, inner)?, gamma: gamma.per_depth(), eps: EPS },
        )?;
        let (a, b) = (h.matrix(TOKENS, inner)?, w2.matrix(inner, hidden)?);
        stream.launch(&down, Down { a, b, c: x.in_out((TOKENS, hidden))? })?;
        Ok(stream.download(&x)?)
    }

    /// The block in f64. `store` is applied wherever the kernels store a bf16.
    fn reference(&self, store: fn(f64) -> f64) -> Vec<f64> {
        let (hidden, inner) = self.sizes();
        let norm = |row: &[bf16]| -> Vec<f64> {
            let mean = row.iter().map(|x| x.wide().powi(2)).sum::<f64>() / hidden as f64;
            row.iter()
                .zip(&self.gamma)
                .map(|(x, g)| store(x.wide() * g.wide() / (mean + f64::from(EPS)).sqrt()))
                .collect()
        };
        let normed: Vec<_> = self.x.chunks(hidden).flat_map(norm).collect();
        let [gate, up] =
            [&self.gate, &self.up].map(|w| product(&normed, &transposed(w, inner, hidden), [TOKENS, inner, hidden]));
        let h: Vec<_> = gate.iter().zip(up).map(|(gate, up)| store(gate / (1.0 + (-gate).exp()) * up)).collect();
        let y = product(&h, &transposed(&self.down, hidden, inner), [TOKENS, hidden, inner]);
        y.iter().zip(&self.x).map(|(y, x)| store(x.wide() + y)).collect()
    }
}

/// The root mean square of the difference, over that of `expected`.
fn error(found: impl Iterator<Item = f64>, expected: &[f64]) -> f64 {
    let difference: f64 = found.zip(expected).map(|(found, expected)| (found - expected).powi(2)).sum();
    (difference / expected.iter().map(|x| x * x).sum::<f64>()).sqrt()
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let layer = match &arguments[..] {
        [path, layer] if path.ends_with(".safetensors") => Layer::read(path, layer)?,
        [path] if path.ends_with(".safetensors") => Layer::read(path, "0")?,
        _ => Layer::random(200, 328),
    };
    let found: Vec<_> = layer.on_device()?.iter().map(|x| x.wide()).collect();
    let (exact, rounded) = (layer.reference(|x| x), layer.reference(|x| bf16::from_f64(x).wide()));
    let (ours, unavoidable) = (error(found.iter().copied(), &exact), error(rounded.iter().copied(), &exact));
    let same =
        found.iter().zip(&rounded).filter(|(found, rounded)| found == rounded).count() as f64 / found.len() as f64;
    println!(
        "error against f64: {ours:.2e}; storing bf16 alone gives {unavoidable:.2e}, and the same bits in {:.1}%",
        100.0 * same
    );
    assert!(ours < 1.05 * unavoidable && same > 0.9);
    Ok(())
}
