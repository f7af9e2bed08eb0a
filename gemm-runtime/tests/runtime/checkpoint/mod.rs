//! Small checkpoints, written here. `tests/checkpoints` has those that each format's own library writes.

mod activations;
mod folders;
mod formats;
mod fuzz;

use std::collections::BTreeMap;
use std::fs;

use gemm_dsl::ElementType::{self, Bf16, E8M0, F8E4M3, F16, F32, I8, I32, I64};
use gemm_dsl::{ArchKind, PolicyKind};
use gemm_runtime::check::{HostTensor, Operands, Problem};
use gemm_runtime::checkpoint::{Checkpoint, Layer};
use gemm_runtime::{Device, ErrorKind, LaunchOptions};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(Clone, Default)]
struct Model {
    texts: BTreeMap<String, Value>,
    tensors: BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>,
    arch: Option<ArchKind>,
}

impl Model {
    fn quantised(settings: Value) -> Self {
        Self::default().text("config.json", json!({ "quantization_config": settings }))
    }

    fn on_950(self) -> Self {
        Self { arch: Some(ArchKind::Ascend950), ..self }
    }

    fn text(mut self, file: &str, text: Value) -> Self {
        self.texts.insert(file.into(), text);
        self
    }

    /// Changes one of config.json's quantisation settings.
    fn set(mut self, key: &str, value: Value) -> Self {
        self.texts.get_mut("config.json").unwrap()["quantization_config"][key] = value;
        self
    }

    /// `pattern` repeats until the tensor is full.
    fn raw(mut self, name: &str, dtype: Dtype, shape: &[usize], pattern: &[u8]) -> Self {
        let bytes = pattern.iter().copied().cycle().take(shape.iter().product::<usize>() * dtype.bitsize() / 8);
        self.tensors.insert(name.into(), (dtype, shape.into(), bytes.collect()));
        self
    }

    fn words(self, name: &str, shape: &[usize], pattern: &[u32]) -> Self {
        self.raw(name, Dtype::I32, shape, bytemuck::cast_slice(pattern))
    }

    fn with(self, name: &str, element: ElementType, shape: &[usize], pattern: &[f64]) -> Self {
        let dtype = serde_json::from_value(element.format().safetensors.into()).unwrap();
        self.raw(name, dtype, shape, tensor(element, &[pattern.len()], pattern).bytes())
    }

    fn without(mut self, name: &str) -> Self {
        self.tensors.remove(name).unwrap();
        self
    }

    fn file(&self) -> Vec<u8> {
        let views = self
            .tensors
            .iter()
            .map(|(name, (dtype, shape, bytes))| (name, TensorView::new(*dtype, shape.clone(), bytes).unwrap()));
        safetensors::serialize(views, None).unwrap()
    }

    fn write(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("model.safetensors"), self.file()).unwrap();
        for (file, text) in &self.texts {
            fs::write(folder.path().join(file), text.to_string()).unwrap();
        }
        folder
    }

    #[track_caller]
    fn visit<T>(&self, name: &str, visit: impl FnOnce(&Layer) -> T) -> T {
        let folder = self.write();
        visit(
            &self.arch.into_iter().fold(Checkpoint::open(&folder).unwrap(), Checkpoint::with_arch).layer(name).unwrap(),
        )
    }

    /// What the weights of `fc` mean, as `[k, n]`.
    #[track_caller]
    fn weights(&self) -> Vec<f64> {
        self.visit("fc", dequantised)
    }

    /// Launches a layer on one row for each expert, which `pattern` fills.
    #[track_caller]
    fn output(&self, name: &str, pattern: &[f64]) -> Vec<f64> {
        self.visit(name, |layer| {
            let (m, groups) = (layer.experts().unwrap_or(1), layer.experts().map(|experts| vec![1; experts]));
            // `Auto` would compile several kernels.
            let (spec, mut tensors) =
                (layer.spec(F16).unwrap().with_policy(PolicyKind::Pingpong), layer.tensors(F16).unwrap());
            let x = tensor(F16, &[m, layer.k()], pattern);
            tensors.insert("a".into(), layer.activation(&x, groups.as_deref()).unwrap());
            let (problem, device) =
                (Problem::of(&spec, &tensors, groups.as_deref()).unwrap(), Device::simulator_for(spec.arch()).unwrap());
            let stream = device.stream().unwrap();
            let mut operands = Operands::upload(&stream, &spec, &problem, &tensors).unwrap();
            operands.launch(&stream, &device.load(&spec).unwrap(), LaunchOptions::new()).unwrap();
            operands.download(&stream).unwrap()["c"].values().collect()
        })
    }

    #[track_caller]
    fn refuses(&self, name: &str, cause: &str) {
        let folder = self.write();
        let error = Checkpoint::open(&folder).unwrap().layer(name).and_then(|layer| layer.tensors(F16)).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with(&format!("layer {name}: ")) && message.contains(cause), "{message}");
        assert_eq!(error.kind(), ErrorKind::Input);
    }
}

fn tensor(element: ElementType, shape: &[usize], pattern: &[f64]) -> HostTensor {
    let mut values = pattern.iter().copied().cycle();
    HostTensor::from_fn(element, shape, || values.next().unwrap()).unwrap()
}

/// Of the first expert.
fn dequantised(layer: &Layer) -> Vec<f64> {
    let (spec, tensors, n) = (layer.spec(F32).unwrap(), layer.tensors(F32).unwrap(), layer.n());
    let at = |name: &str, index: usize| {
        let [row, column] = [0, 1].map(|axis| {
            [index / n, index % n][axis].checked_div(spec.argument(name).map_or(0, |it| it.block()[axis]) as usize)
        });
        let blocks = tensors.get(name)?;
        blocks.values().nth(row.unwrap_or(0) * blocks.shape().last()? + column.unwrap_or(0))
    };
    let codes = tensors["b"].values().take(n * layer.k()).enumerate();
    codes.map(|(index, code)| (code - at("zeros", index).unwrap_or(0.0)) * at("scales", index).unwrap_or(1.0)).collect()
}

/// n is 8 and k is 64, in two groups.
fn gptq(format: &str, word: u32, zeros: u32) -> Model {
    Model::quantised(
        json!({ "quant_method": "gptq", "bits": 4, "group_size": 32, "sym": false, "checkpoint_format": format }),
    )
    .words("fc.qweight", &[8, 8], &[word])
    .words("fc.qzeros", &[2, 1], &[zeros])
    .with("fc.scales", F16, &[2, 8], &[1.0])
}

/// Weights of 1 whose groups alternate, with scales of 1 and 4.
fn act_order() -> Model {
    gptq("gptq", 0x9999_9999, 0x7777_7777).set("desc_act", json!(true)).with("fc.g_idx", I32, &[64], &[0.0, 1.0]).with(
        "fc.scales",
        F16,
        &[2, 8],
        &[[1.0; 8], [4.0; 8]].concat(),
    )
}

fn awq(word: u32, zeros: u32) -> Model {
    Model::quantised(json!({ "quant_method": "awq", "bits": 4, "group_size": 32, "version": "GEMM" }))
        .words("fc.qweight", &[64, 1], &[word])
        .words("fc.qzeros", &[2, 1], &[zeros])
        .with("fc.scales", F16, &[2, 8], &[1.0])
}

fn fp8(scale_name: &str) -> Model {
    Model::quantised(json!({ "quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128] }))
        .with("fc.weight", F8E4M3, &[2, 3], &[2.0])
        .with(scale_name, F32, &[1, 1], &[0.25])
}

fn compressed(format: &str, weights: Value, inputs: Value) -> Model {
    let group = json!({ "targets": ["Linear"], "weights": weights, "input_activations": inputs });
    Model::quantised(
        json!({ "quant_method": "compressed-tensors", "format": format, "config_groups": { "group_0": group } }),
    )
}

fn compressed_w8a8() -> Model {
    compressed("int-quantized", json!({ "strategy": "channel" }), json!({ "strategy": "token", "dynamic": true }))
        .with("fc.weight", I8, &[1, 2], &[-3.0, 4.0])
        .with("fc.weight_scale", Bf16, &[1, 1], &[0.5])
}

/// n is 9 and k is 20, so the last word is short along both.
fn packed() -> Model {
    compressed("pack-quantized", json!({ "num_bits": 4, "group_size": 16, "symmetric": false }), Value::Null)
        .words("fc.weight_packed", &[9, 3], &[0xFCBA_9870])
        .with("fc.weight_shape", I64, &[2], &[9.0, 20.0])
        .words("fc.weight_zero_point", &[2, 2], &[0x8888_8898, 0x8888_8888, 0xFFFF_FFFA, 0xFFFF_FFF7])
        .with("fc.weight_scale", F16, &[9, 2], &[1.0, 2.0])
}

fn modelslim(kind: &str) -> Model {
    Model::default()
        .text("quant_model_description.json", json!({ "version": "1.0.0", "group_size": 0, "fc.weight": kind }))
}

fn modelslim_static() -> Model {
    modelslim("W8A8")
        .with("fc.weight", I8, &[1, 2], &[3.0, -2.0])
        .with("fc.input_scale", F32, &[1], &[0.5])
        .with("fc.input_offset", F32, &[1], &[3.0])
        .with("fc.deq_scale", I64, &[1], &[0x3E00_0000.into()])
        .with("fc.quant_bias", I32, &[1], &[5.0])
        .with("fc.bias", F32, &[1], &[1.0])
}

fn modelslim_w4a8() -> Model {
    modelslim("W4A8_DYNAMIC")
        .raw("fc.weight", Dtype::I8, &[1, 2], &[0x81, 0x7E])
        .with("fc.weight_scale", F32, &[2, 1], &[0.5, 0.25])
        .with("fc.weight_offset", F32, &[2, 1], &[0.0])
        .with("fc.scale_bias", F32, &[2, 1], &[-4.0, -2.0])
}

/// Two experts with n = 1 and k = 32, each of which has all 16 codes.
fn mxfp4([blocks, scales, bias]: [&str; 3]) -> Model {
    Model::quantised(json!({ "quant_method": "mxfp4" }))
        .raw(blocks, Dtype::U8, &[2, 1, 1, 16], &[0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE])
        .raw(scales, Dtype::U8, &[2, 1, 1], &[127, 126])
        .with(bias, Bf16, &[2, 1], &[10.0, 20.0])
}
