"""`convert`. It first does all that bad input can fail, and then changes one layer at a time, to spare memory."""

import collections
import os
import warnings
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import torch

from .. import _native
from . import _sites
from ._experts import Experts, GroupedLinear
from ._layer import Layer
from ._linear import Linear, TiedLinear
from ._load import Loaded, load
from ._scheme import FLOATS, USUAL_ARCH, Target
from ._sites import Site
from ._tables import Tables
from ._weights import Weights, from_floats, scheme_for

Model = TypeVar("Model", bound=torch.nn.Module)

_SCHEMES = ("w8a8", "w4a16")
# A module keeps its hooks and its mode, and gets these from the layer that it becomes.
_KEPT = vars(torch.nn.Module()).keys() - {"_parameters", "_buffers", "_non_persistent_buffers_set"}


class _Floats(NamedTuple):
    weight: torch.Tensor
    """[n, k], after any axis for the experts."""
    bias: torch.Tensor | None
    quantise: str | None


class _Product(NamedTuple):
    """A launch of a layer that is still to be packed."""

    name: str
    source: _Floats | Weights
    target: Target
    tables: dict[str, str]

    def weights(self, layer: str) -> Weights:
        return self.source if isinstance(self.source, Weights) else from_floats(*self.source, self.target, layer)


def convert(
    model: Model,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    quantise: str | None = None,
    tables: str | os.PathLike[str] | None = None,
    skip: str | Iterable[str] = (),
    soc: str | None = None,
    quantize: str | None = None,
) -> Model:
    """Swaps a model's linear layers and experts for ones that run on our kernels, in place, and returns the model.

    checkpoint: A folder to load every tensor from, in any format that `run --layer` reads. The model may be on the
        meta device, and then ends up on the CPU.
    quantise: "w8a8" or "w4a16", for float weights that are not tied. `quantize` is the same.
    tables: The folder that `tune --model` wrote.
    skip: Modules to leave to PyTorch, by whole parts of their names, with `*` for any text: "lm_head", "layers.0".
    soc: A chip of the architecture to simulate. On an NPU, layers take that NPU's.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"`model` must be a torch.nn.Module, not {type(model).__name__}")
    for name, folder in [("checkpoint", checkpoint), ("tables", tables)]:
        if not isinstance(folder, str | os.PathLike | None):
            raise TypeError(f"`{name}` must be the path of a folder, not {type(folder).__name__}")
    if not isinstance(soc, str | None):
        raise TypeError(f"`soc` must be the name of a chip, not {type(soc).__name__}")
    planner = _Planner(_scheme(quantise, quantize), Tables(tables), soc)
    sites = _sites.find(model, skip)
    wanted = collections.deque(site for site in sites if site.is_wanted)
    is_converted = any(isinstance(module, Layer) for module in model.modules())
    if is_converted and (checkpoint is not None or not wanted and (planner.quantise or tables or soc)):
        raise ValueError("`model` is converted already, so its layers cannot be made anew")
    for site in wanted:
        planner.check(site, needs_values=checkpoint is None)

    loaded = Loaded({}, {}) if checkpoint is None else load(model, sites, checkpoint, planner.target_of)
    tied = _tied(model, loaded)
    plans = collections.deque(planner.plan(site, loaded, site.module in tied) for site in wanted)
    planner.tables.report_unused({product.target.arch for plan in plans for product in plan})
    _report(sites, is_converted)

    loaded.quantised.clear()
    while loaded.tensors:
        (module, leaf), tensor = loaded.tensors.popitem()
        setattr(module, leaf, tensor)
    while wanted:
        site = wanted.popleft()
        _replace(site, plans.popleft(), site.module in tied)
    return model


def _scheme(quantise: str | None, quantize: str | None) -> str | None:
    if quantise is not None and quantize is not None:
        raise TypeError("`quantise` and `quantize` are the same argument; give one")
    scheme = quantize if quantise is None else quantise
    if scheme is not None and not (isinstance(scheme, str) and scheme.lower() in _SCHEMES):
        raise ValueError(f'`quantise` must be "w8a8" or "w4a16", not {scheme!r}')
    return scheme and scheme.lower()


class _Planner:
    def __init__(self, quantise: str | None, tables: Tables, soc: str | None) -> None:
        self.quantise, self.tables, self.soc = quantise, tables, soc
        self.arch = USUAL_ARCH if soc is None else _native.soc_arch(soc)

    def target_of(self, weight: torch.Tensor) -> Target:
        device = torch.device("cpu") if weight.is_meta else weight.device
        target = Target(self.arch, weight.dtype, device).moved(weight.dtype, device)
        if self.soc is not None and target.arch != self.arch:
            raise ValueError(f"`soc` is {self.soc}, which is {self.arch}, but the model's {device} is {target.arch}")
        return target

    def check(self, site: Site, needs_values: bool) -> None:
        for weight in (site.module.get_parameter(leaf) for leaf, _ in site.leaves()):
            if weight.dtype not in FLOATS:
                raise TypeError(f"layer {site.title} is {weight.dtype}, but must be float16, bfloat16 or float32")
            if weight.device.type not in ("cpu", "npu", "meta"):
                raise ValueError(f"layer {site.title} is on {weight.device}, but must be on the CPU or an NPU")
        if needs_values and any(each.is_meta for each in site.module.parameters()):
            raise ValueError(f"layer {site.title} is on the meta device, so it needs a `checkpoint`")

    def plan(self, site: Site, loaded: Loaded, is_tied: bool) -> list[_Product]:
        products = []
        for leaf, bias_leaf in site.leaves():
            target = self.target_of(site.module.get_parameter(leaf))
            sources: list[_Floats | Weights] = [*loaded.quantised.get((site.module, leaf), [])]
            if not sources:
                weight = loaded.tensors.get((site.module, leaf), site.module.get_parameter(leaf)).detach()
                bias = loaded.tensors.get((site.module, bias_leaf), site.module._parameters.get(bias_leaf))
                floats = _Floats(weight.mT if site.has_k_first else weight, bias, None if is_tied else self.quantise)
                if floats.quantise and not weight.isfinite().all():
                    raise ValueError(f"layer {site.title} has weights that are not finite, so it cannot be quantised")
                sources += self._parts(site, leaf, floats, target)
            for name, source in zip([leaf] if len(sources) == 1 else ["gate_proj", "up_proj"], sources, strict=True):
                scheme = source.scheme if isinstance(source, Weights) else scheme_for(*source)
                k, n = (source.shape if isinstance(source, Weights) else source.weight.mT.shape)[-2:]
                products.append(_Product(name, source, target, self.tables.take(scheme.spec(target, site.title), k, n)))
        return products

    def _parts(self, site: Site, leaf: str, floats: _Floats, target: Target) -> list[_Floats]:
        """Gate and up are one launch, unless they were tuned as a checkpoint of numbered experts has them."""
        spec, (n, k) = scheme_for(*floats).spec(target, site.title), floats.weight.shape[-2:]
        if leaf != "gate_up_proj" or self.tables.serves(spec, k, n) or not self.tables.serves(spec, k, n // 2):
            return [floats]
        biases = [None, None] if floats.bias is None else floats.bias.chunk(2, 1)
        return [_Floats(*half, floats.quantise) for half in zip(floats.weight.chunk(2, 1), biases, strict=True)]


def _tied(model: torch.nn.Module, loaded: Loaded) -> set[torch.nn.Module]:
    """The modules that will share a parameter with another."""
    quantised = {module for module, _ in loaded.quantised}
    holders = collections.defaultdict(list)
    for module in model.modules():
        for leaf, parameter in module._parameters.items():
            if parameter is not None and module not in quantised:
                holders[id(loaded.tensors.get((module, leaf), parameter))].append(module)
    return {module for modules in holders.values() if len(modules) > 1 for module in modules}


def _report(sites: list[Site], is_converted: bool) -> None:
    left = collections.defaultdict(list)
    for site in sites:
        if site.obstacle is not None and not site.is_skipped:
            left[site.obstacle].append(site.title)
    for obstacle, (first, *others) in left.items():
        more = f" So are {len(others)} more." if others else ""
        warnings.warn(f"layer {first} is left to PyTorch, since {obstacle}.{more}", stacklevel=3)
    if not sites and not is_converted:
        warnings.warn("the model has no linear layers to convert", stacklevel=3)


def _replace(site: Site, plan: list[_Product], is_tied: bool) -> None:
    """The module itself changes class, so that its hooks and every reference to it still hold."""
    module, name = site.module, site.title
    if site.is_experts:
        projections = {
            each.name: GroupedLinear(f"{name}.{each.name}", each.weights(name), each.target, each.tables)
            for each in plan
        }
        Experts.replace(module, projections)
        return
    (product,) = plan
    kind = TiedLinear if is_tied else Linear
    layer = kind(name, product.weights(name), product.target, product.tables, site.has_k_first)
    if isinstance(layer, TiedLinear):
        layer.tie(module.get_parameter("weight"), module._parameters.get("bias"))
    vars(module).update({key: value for key, value in vars(layer).items() if key not in _KEPT})
    module.__class__ = kind
