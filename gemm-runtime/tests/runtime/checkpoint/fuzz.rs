//! Damaged configs and headers give an error, or tensors that suit their spec.

use fastrand::Rng;

use super::*;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn damage_value(rng: &mut Rng, value: &mut Value) {
    let odd = json!([
        null,
        true,
        false,
        -2,
        -1,
        0,
        1,
        2,
        4,
        8,
        16,
        33,
        0.5,
        4_294_967_295_u32,
        u64::MAX,
        "",
        "re:(",
        "group",
        "block",
        "float",
        "W8A16",
        "pack-quantized",
        "gptq",
        [],
        [0, 0],
        [16, 4_294_967_295_u32],
        {}
    ]);
    match value {
        Value::Object(object) if !object.is_empty() && rng.u8(..12) > 0 => {
            let index = rng.usize(..object.len());
            damage_value(rng, object.values_mut().nth(index).unwrap());
        }
        Value::Array(items) if !items.is_empty() && rng.bool() => damage_value(rng, items.last_mut().unwrap()),
        _ => *value = pick(rng, odd.as_array().unwrap()),
    }
}

fn damage(rng: &mut Rng, mut model: Model) -> Model {
    let name = pick(rng, &Vec::from_iter(model.tensors.keys().cloned()));
    let (mut dtype, mut shape, mut bytes) = model.tensors[&name].clone();
    let axis = rng.usize(..shape.len().max(1));
    match rng.u8(..8) {
        0..3 => model.texts.values_mut().for_each(|text| damage_value(rng, text)),
        3 if model.tensors.len() > 1 => return model.without(&name),
        4 => dtype = pick(rng, &[Dtype::I8, Dtype::U8, Dtype::I32, Dtype::I64, Dtype::F32, Dtype::F64, Dtype::F8_E5M2]),
        5 if !shape.is_empty() => {
            drop(shape.splice(axis..=axis, (0..rng.u8(..3)).map(|_| pick(rng, &[0, 1, 1, 2, 17]))))
        }
        6 => shape.reverse(),
        _ => rng.fill(&mut bytes),
    }
    bytes.push(0);
    model.raw(&name, dtype, &shape, &bytes)
}

#[test]
fn damage_never_panics_and_what_is_read_can_be_uploaded() {
    let models = [
        act_order(),
        awq(1, 2),
        fp8("fc.weight_scale_inv"),
        compressed_w8a8(),
        packed(),
        modelslim_static(),
        modelslim_w4a8(),
        mxfp4(["fc_blocks", "fc_scales", "fc_bias"]),
    ];
    let (stream, mut outcomes) = (Device::simulator().unwrap().stream().unwrap(), [0; 2]);
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let model = (0..rng.u8(1..3)).fold(pick(rng, &models), |model, _| damage(rng, model));
        let folder = model.write();
        if rng.u8(..8) == 0 {
            let mut file = model.file();
            let place = rng.usize(..file.len());
            file[place] = pick(rng, b"0129-\"]\xff");
            fs::write(folder.path().join("model.safetensors"), file).unwrap();
        }
        let read = Checkpoint::open(&folder).and_then(|checkpoint| {
            checkpoint.layer_names().iter().for_each(|name| drop(checkpoint.layer(name).map(|layer| layer.split(2))));
            let layer = checkpoint.layer("fc")?;
            let problem = Problem::new(0, layer.n(), layer.k());
            let problem =
                layer.experts().into_iter().fold(problem, |problem, count| problem.with_groups(&vec![0; count]));
            Ok((layer.spec(F16)?, problem, layer.tensors(F16)?))
        });
        outcomes[usize::from(read.is_ok())] += 1;
        match read {
            Ok((spec, problem, mut tensors)) => {
                tensors.insert("a".into(), tensor(spec.arguments()[0].element(), &[0, problem.k()], &[]));
                Operands::upload(&stream, &spec, &problem, &tensors)
                    .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Input, "seed {seed}: {error}"),
        }
    }
    assert!(outcomes.iter().all(|&count| count > 300), "{outcomes:?}");
}
