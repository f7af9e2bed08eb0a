"""One rank of a tensor-parallel layer: it multiplies its share of k on its own device."""

import sys

import dense_f32_op
import torch
import torch.distributed as dist
from support import npu, whole

rank, meeting_place = int(sys.argv[1]), sys.argv[2]
dist.init_process_group(
    "gloo", init_method=f"file://{meeting_place}", rank=rank, world_size=2
)
torch.manual_seed(0)
x, weight = whole(9, 64, dtype=torch.float32), whole(64, 40, dtype=torch.float32)
shares = npu(x.chunk(2, dim=1)[rank], weight.chunk(2)[rank], device=f"npu:{rank}")
dist.barrier()
y = dense_f32_op.run(*shares).cpu()
dist.all_reduce(y)
assert torch.equal(y, x @ weight)
dist.destroy_process_group()
